import csv
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shrinkwise as sw
from shrinkwise.tables import delimited

PREDICT = "predict model.json houses.csv"


def saved(target, **arguments):
    model = sw.fit("houses.csv", target, lam=1, **arguments)
    model.save("model.json")
    return model


def table(ran):
    return pd.DataFrame(ran.rows).map(float)


def test_predictions_and_intervals_keep_every_digit(run):
    model, found = saved("price"), table(run(f"{PREDICT} --interval 0.8"))
    assert list(found) == ["prediction", "low", "high"]
    np.testing.assert_array_equal(found.T, [model.predict("houses.csv"), *model.predict_interval("houses.csv", 0.8)])
    assert run(f"{PREDICT} --out out.csv").out == ""
    assert Path("out.csv").read_text() == run(PREDICT).out == run(f"{PREDICT} --out -").out


def test_many_targets_have_a_column_each(run):
    model, found = saved(["price", "area"]), table(run(PREDICT))
    assert list(found) == ["prediction_price", "prediction_area"]
    np.testing.assert_array_equal(found, model.predict("houses.csv"))


def test_classes_come_with_their_probabilities(run):
    model, found = saved("district"), pd.DataFrame(run(PREDICT).rows)
    assert found.pop("prediction").tolist() == model.predict("houses.csv").tolist()
    assert list(found) == [f"probability_{name}" for name in model.classes]
    np.testing.assert_array_equal(found.map(float), model.predict_proba("houses.csv"))
    assert "need a gaussian model" in run(f"{PREDICT} --interval 0.9").refusal


def test_numeric_labels_are_written_as_they_were_read(run):
    Path("signs.csv").write_text("x,y\n-2,-1\n-1,-1\n1,1\n2,1\n")
    run("fit signs.csv --target y --family binomial --lam 1 --out model.json")
    assert [row["prediction"] for row in run("predict model.json signs.csv").rows] == ["-1", "-1", "1", "1"]


def test_each_row_gets_a_prediction_and_its_copied_cells(run):
    model = saved("price", drop=["rooms", "age", "garden", "street_number"])
    Path("new.csv").write_text("id,district,area\n007,hills\0,80\n,,\n009,moon,NA\n")
    ran = run("predict model.json new.csv --copy id")
    assert [row["id"] for row in ran.rows] == ["007", "", "009"]
    average = pd.read_csv("houses.csv").price.mean()
    first = model.predict(pd.DataFrame({"district": ["hills"], "area": [80]}))[0]
    assert [float(row["prediction"]) for row in ran.rows] == pytest.approx([first, average, average])
    assert "2 rows with a level that the model never saw" in ran.err
    assert "Filled 2 gaps with the training mean, where training had no gaps: 'area'" in ran.err


def test_no_rows_give_a_header(run):
    saved("district")
    Path("new.csv").write_text(Path("houses.csv").read_text().splitlines()[0])
    ran = run("predict model.json new.csv")
    assert (ran.rows, ran.out[:11]) == ([], "prediction,")


def test_text_stays_text(run):
    labels = ["=1+1", "@SUM(A1)", "-2+3", "\x1b[2J", 'a,"b"', "-5", "+"]
    with open("odd.csv", "w", newline="") as file:
        csv.writer(file).writerows([["=x", "y"], *((f"level {at}", label) for at, label in enumerate(labels))])
    run("fit odd.csv --target y --lam 0.01 --out model.json")
    ran = run("predict model.json odd.csv --copy =x --copy y")
    expected = ["'=1+1", "'@SUM(A1)", "'-2+3", r"\x1b[2J", 'a,"b"', "-5", "+"]
    assert [row["prediction"] for row in ran.rows] == [row["y"] for row in ran.rows] == expected
    assert ran.out.startswith("'=x,")
    assert "--verbatim" in ran.err
    assert "\x1b" not in ran.out + run("show model.json").out + run("show model.json --json").out
    assert [row["prediction"] for row in run("predict model.json odd.csv --verbatim").rows] == labels


def repeat_houses(times, end=""):
    header, _, body = Path("houses.csv").read_text().partition("\n")
    Path("long.csv").write_text(f"{header}\n{body * times}{end}")


def test_memory_does_not_grow_with_the_rows(run, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 50_000)
    expected, peaks = saved("price").predict("houses.csv"), []
    for times in (40, 40, 400):
        repeat_houses(times)
        tracemalloc.start()
        run("predict model.json long.csv --out out.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    np.testing.assert_allclose(pd.read_csv("out.csv").prediction, np.tile(expected, 400))
    assert peaks[2] < 1.3 * peaks[1]


def test_a_bad_cell_deep_in_the_file_leaves_the_old_output(run, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 5_000)
    saved("price")
    repeat_houses(10, "big,3,4,5,6,hills,1\n")
    Path("out.csv").write_text("old")
    assert "'big' in row 1602 of long.csv" in run("predict model.json long.csv --out out.csv").refusal
    assert Path("out.csv").read_text() == "old"
    assert len(os.listdir()) == 4


def test_warnings_of_many_batches_are_few(run, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 500)
    saved("price")
    Path("new.csv").write_text(Path("houses.csv").read_text().replace("hills", "moon"))
    lines = run("predict model.json new.csv").err.splitlines()
    assert len(lines) == 7
    assert lines[0].startswith("Note: In rows 1 to ")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out model.json", "would overwrite an input"),
        ("--out houses.csv", "would overwrite an input"),
        ("--interval 90", "between 0 and 1"),
        ("--copy distric", "Did you mean 'district'?"),
    ],
)
def test_bad_input(run, options, message):
    saved("price")
    assert message in run(f"{PREDICT} {options}").refusal


def test_an_offset_that_was_an_array_needs_a_column(run):
    area = pd.read_csv("houses.csv").area.to_numpy()
    model = saved("price", offset=area)
    assert "--offset COL" in run(PREDICT).refusal
    np.testing.assert_allclose(
        table(run(f"{PREDICT} --offset area")).prediction, model.predict("houses.csv", offset=area)
    )
