"""Write houses.csv beside this file. The houses are made up: price follows the formula below, plus noise."""

import csv
import sys
from pathlib import Path

import numpy as np

ROWS = 160
DISTRICTS = {"centre": 60_000, "harbour": 35_000, "hills": 10_000, "suburb": 0}


def write_houses(path: Path) -> None:
    rng = np.random.RandomState(0)  # NumPy keeps this generator's stream the same in every version
    area = np.round(rng.lognormal(4.7, 0.3, ROWS))
    rooms = np.clip(np.round(area / 28 + rng.normal(0, 0.7, ROWS)), 1, None)
    age = rng.randint(0, 100, ROWS)
    garden = np.round(rng.gamma(2, 90, ROWS))
    street_number = rng.randint(1, 150, ROWS)  # has no effect
    district = rng.choice(list(DISTRICTS), ROWS, p=[0.2, 0.2, 0.25, 0.35])
    # New and old houses both fetch more than those between.
    price = 40_000 + 1_800 * area + 4_000 * rooms + 22 * (age - 60) ** 2 + 70 * garden
    price += np.array([DISTRICTS[name] for name in district]) + rng.normal(0, 30_000, ROWS)
    unmeasured = rng.random_sample(ROWS) < 0.04
    columns = {
        "area": area.astype(int),
        "rooms": rooms.astype(int),
        "age": age,
        "garden": np.where(unmeasured, "", garden.astype(int).astype(str)),
        "street_number": street_number,
        "district": district,
        "price": np.round(price, -2).astype(int),
    }
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([list(columns), *zip(*columns.values(), strict=True)])


if __name__ == "__main__":
    write_houses(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("houses.csv"))
