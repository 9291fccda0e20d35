"""Generated tables give a result or an InputError. FUZZ_EXAMPLES sets how many, and each seed stands alone."""

import datetime as dt
import gzip
import io
import os
import random
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import shrinkwise as sw
from shrinkwise.api.model_file import from_json, to_json
from shrinkwise.tables import delimited
from shrinkwise.tables.prepare import learn
from shrinkwise.tables.replay import batches

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 80))
COLUMNS = [
    ["1", "-2.5", "3e2", "0.25"],
    ["1,5", "1.234", "1.234,5", "7"],
    ["$1,200", "(30)", "5-", "$4"],
    ["12%", "0.5%"],
    ["a", "b", "None", "Köln", "020"],
    ["true", "FALSE"],
    ["2024-01-31", "2023-05-06T10:00:00+02:00"],
    ["01/02/2024", "13/02/2024", "5 Mar 24"],
    ["10:30", "1:05 pm"],
]
ODD = ["", " ", "NA", "#DIV/0!", "inf", "nan", "1e999", "1e308", "1e-320", "9" * 400, "-", "%", "$", "()", "(%", "$%"]
ODD += ["²", "٣", "１", "−1", "\0", "\x85", "\ufeff", '"', '""', "\r", "\n", ",", ";", "\t", "0001-01-01T00:00+23:00"]
ODD += ["9999-12-31", "30/02/2024", "24:00", "Total", "sep=", "y", "x0", "1 2", "1_0", "0x1", "+.", "1e", "\\"]
OPTIONS = [
    {"decimal": ","},
    {"skip_rows": 1},
    {"separator": " "},
    {"date_format": "%d/%m/%Y"},
    {"date_format": "%Y%m%d"},
]
OPTIONS += [{"encoding": "cp1252"}, {"encoding": "utf-16"}, {"separator": "."}, {"skip_rows": 99}, *[{}] * 25]
ROLES = [{"categories": "x0"}, {"sample_weight": "x0"}, {"offset": "x0"}, {"offset": "log(x0)"}, {"drop": "x0"}]
ROLES += [{"groups": "x0", "cv": 2}, *[{}] * 8]
VALUES = [[1, 2.5, -3], [10**30, 1], ["a", "b"], [True, False], [b"a", b"b"], [[1], [2]], [{"a": 1}], [1j, 2], [None]]
VALUES += [[Decimal("1.5"), Decimal(2)], [dt.date(1, 1, 1), dt.date(2024, 1, 1)], [dt.time(5)], [dt.timedelta(1.5)]]
VALUES += [[dt.datetime(2024, 1, 1, tzinfo=dt.UTC)], [np.inf, 1.0], [np.nan, 1.0], [1, "a", 2.5, True], ODD, *COLUMNS]

pytestmark = pytest.mark.filterwarnings("error", "ignore::UserWarning", "ignore:overflow")


def cells(rng, kinds):
    """By name, columns of one kind each, with a few odd cells. The last is y."""
    rows, names = rng.choice([0, 1, 2, 5, 12, 30]), [*(f"x{at}" for at in range(rng.randint(1, 3))), "y"]
    table = {
        name: rng.choices(rng.choice(kinds if name != "y" or rng.random() < 0.2 else kinds[:1]), k=rows)
        for name in names
    }
    for _ in range(rng.choice([0, 0, 1, 3]) if rows else 0):
        table[rng.choice(names)][rng.randrange(rows)] = rng.choice(ODD) if kinds is COLUMNS else None
    return table


def damaged(rng, data):
    for _ in range(rng.choice([0, 0, 1, 4])):
        cut = rng.randint(0, len(data))
        added = rng.choice([rng.choice(ODD).encode(), rng.randbytes(1)])
        data = data[:cut] + added + data[cut + rng.choice([0, len(added), len(added), 9]) :]
    return data


def text_file(rng):
    table, separator = cells(rng, COLUMNS), rng.choice(",;\t")
    quoted = [[f'"{cell}"' if separator in cell else cell for cell in row] for row in zip(*table.values(), strict=True)]
    lines = [*rng.choice([[], [], [], ["A title"], [""]]), *map(separator.join, [table, *quoted]), ""]
    return damaged(rng, rng.choice(["\n", "\r\n", "\r"]).join(lines).encode())


def packed_file(rng):
    frame, file = pl.DataFrame(cells(rng, VALUES[:1] + VALUES[2:4]), strict=False), io.BytesIO()
    gzipped = lambda file: file.write(gzip.compress(text_file(rng), mtime=0))  # noqa: E731
    rng.choice([frame.write_parquet, frame.write_excel, gzipped])(file)
    return damaged(rng, file.getvalue())


def frame(rng):
    table = cells(rng, VALUES)
    with suppress(Exception):  # Polars cannot hold every mixture
        if rng.random() < 0.5:
            return pl.DataFrame(table, strict=False)
    return rng.choice([pd.DataFrame, lambda table: pd.DataFrame(table, dtype=object)])(table)


def fit_and_predict(rng, make):
    table, roles = make(), rng.choice(ROLES)
    with suppress(sw.InputError):
        learn(lambda: batches(table), target="y")
    with suppress(sw.InputError):
        model = sw.fit(table, "y", lam=1, **roles)
        assert np.isfinite(model.coef).all()
        model = from_json(to_json(model), "the file")
        assert len(model.predict(table)) >= model.rows
        model.predict(make())


@pytest.mark.parametrize(("content", "share"), [(text_file, 1), (packed_file, 0.2), (None, 0.6)])
def test_no_table_gives_a_traceback(content, share, tmp_path, monkeypatch):
    def make():
        if content is None:
            return frame(rng)
        (path := tmp_path / str(rng.randrange(9))).write_bytes(content(rng))
        return sw.TableFile(path, **rng.choice(OPTIONS))

    faults = {}
    for seed in range(int(share * EXAMPLES)):
        rng = random.Random(seed)
        monkeypatch.setattr(delimited, "BLOCK_BYTES", rng.choice([50, 1 << 20]))
        try:
            fit_and_predict(rng, make)
        except (Exception, pl.exceptions.PanicException) as error:
            faults.setdefault(repr(error)[:80], seed)
    assert not faults
