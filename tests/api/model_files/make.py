"""Writes the model files beside it from generated data, with the rows and predictions that they must keep giving.

They stand for files that users hold, so they are never written again: a new version of the format gets new files.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl

import shrinkwise as sw
from shrinkwise.api.model_schema import VERSION

HERE = Path(__file__).parent


def table(seed, rows):
    rng = np.random.default_rng(seed)
    age, dose = rng.uniform(20, 70, rows).round(1), rng.uniform(0, 1, rows).round(2)
    city, exposure = rng.choice(["Bergen", "Oslo", "Tromsø"], rows), rng.uniform(0, 1, rows).round(2)
    signal = ((age - 45) / 20) ** 2 + 2 * dose + (city == "Oslo") - 2
    noisy = signal + rng.normal(0, 0.5, rows)
    columns = {"age": age, "dose": np.where(np.arange(rows) % 9, dose, np.nan), "city": city, "exposure": exposure}
    columns["day"] = [f"2024-03-{day:02}" for day in rng.integers(1, 29, rows)]
    targets = {
        "gaussian": noisy,
        "binomial": np.where(noisy > 0, "yes", "no"),
        "multinomial": np.digitize(noisy, [-0.5, 0.5]),
        "poisson": rng.poisson(np.exp(signal + exposure)),
    }
    return pl.DataFrame(columns).fill_nan(None), targets


ARGUMENTS = {
    "gaussian": {"basis": {"age": sw.Legendre(3), "dose": sw.Spline(2)}},
    "binomial": {"basis": {"age": sw.Orthonormal(2)}, "penalty": "l1"},
    "multinomial": {"penalty": "elasticnet"},
    "poisson": {"basis": {"age": sw.Monomial(2)}, "offset": "exposure"},
}

if __name__ == "__main__":
    folder = HERE / f"version-{VERSION}"
    folder.mkdir()
    frame, targets = table(0, 120)
    new = table(1, 6)[0]
    new.write_csv(folder / "rows.csv")
    expected = {}
    for family, arguments in ARGUMENTS.items():
        model = sw.fit(frame.with_columns(y=targets[family]), "y", family=family, lambdas=[10, 1, 0.1], **arguments)
        model.save(folder / f"{family}.json")
        expected[family] = {"predict": model.predict(new).tolist(), "predict_link": model.predict_link(new).tolist()}
        if family == "gaussian":
            expected[family]["predict_interval"] = np.array(model.predict_interval(new)).tolist()
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
