"""Small files are streamed here in small chunks, and compared with the same rows in memory."""

import gzip
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from known import base
from numpy.testing import assert_allclose
from scale_checks import FAMILY_CASES, GAUSSIAN, GRID, UNTIDY_CASES, assert_same_fit, only, table, untidy

import shrinkwise as sw
from shrinkwise.api import large_files
from shrinkwise.api.chunks import Chunk
from shrinkwise.designs import spill
from shrinkwise.runtime import progress
from shrinkwise.selection.splitting import dealt
from shrinkwise.tables import delimited, sources


@pytest.fixture(autouse=True)
def rows_read(monkeypatch):
    """Makes every file large, and lists the sizes of the chunks that are read."""
    monkeypatch.setattr(large_files, "STREAMED_BYTES", 0)
    monkeypatch.setattr(large_files, "SLICE_CELLS", 1100)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 20_000)
    sizes = []

    def counting(piece, given):
        sizes.append(piece.rows)
        return Chunk(piece, given)

    monkeypatch.setattr(large_files, "Chunk", counting)
    return sizes


@pytest.fixture
def too_large_to_load(monkeypatch):
    monkeypatch.setattr(large_files, "LOADED_COPIES", 10**15)


def written(folder, frame, kind="parquet", cuts=()):
    for number, (start, stop) in enumerate(pairwise([0, *cuts, len(frame)])):
        getattr(frame[start:stop], f"to_{kind}")(folder / f"part{number}.{kind}", index=False)
    return str(folder / f"*.{kind}")


@pytest.mark.usefixtures("too_large_to_load")
class TestAgreement:
    @pytest.mark.parametrize("case", GAUSSIAN)
    def test_gaussian(self, tmp_path, case):
        frame = only("y", table())
        model = sw.fit(written(tmp_path, frame, cuts=[1, 1, 333]), "y", **GAUSSIAN[case])
        assert_same_fit(model, sw.fit(frame, "y", **GAUSSIAN[case]))

    @pytest.mark.parametrize("kind", ["csv", "parquet"])
    @pytest.mark.parametrize("case", UNTIDY_CASES)
    def test_categories_gaps_roles_and_bases(self, tmp_path, kind, case):
        target, arguments = UNTIDY_CASES[case]
        frame = only(target, untidy())
        model = sw.fit(written(tmp_path, frame, kind, [0, 77]), target, **arguments)
        expected = sw.fit(frame, target, **arguments)
        assert_same_fit(model, expected)
        assert model.notes == expected.notes

    @pytest.mark.parametrize("case", FAMILY_CASES)
    def test_other_families_read_the_files_twice(self, tmp_path, rows_read, case):
        target, arguments = FAMILY_CASES[case]
        frame = only(target, table()).sort_values(target)  # most chunks lack some class
        assert_same_fit(
            sw.fit(written(tmp_path, frame, "csv"), target, **arguments), sw.fit(frame, target, **arguments)
        )
        assert sum(rows_read) == 2 * len(frame)

    def test_without_room_for_a_temporary_file(self, tmp_path, rows_read, monkeypatch):
        usage = spill.shutil.disk_usage(tmp_path)._replace(free=0)
        monkeypatch.setattr(spill.shutil, "disk_usage", lambda _: usage)
        frame = only("two", table())
        assert_same_fit(sw.fit(written(tmp_path, frame), "two", lam=5), sw.fit(frame, "two", lam=5))
        assert sum(rows_read) > 2 * len(frame)

    @pytest.mark.parametrize("kind", ["csv", "parquet"])
    @pytest.mark.parametrize(("arguments", "passes"), [({"penalty": "l1"}, 1), ({"cv": 5}, 1), ({"lambdas": GRID}, 2)])
    def test_passes(self, tmp_path, rows_read, kind, arguments, passes):
        sw.fit(written(tmp_path, only("y", table()), kind, [250]), "y", **arguments)
        assert sum(rows_read) == passes * 600
        assert max(rows_read) <= 250

    @pytest.mark.parametrize(("arguments", "passes"), [({"penalty": "l1"}, 1), ({}, 2)])
    def test_passes_with_a_category(self, tmp_path, rows_read, arguments, passes):
        frame = only("y", table()).assign(city=["Oslo", "Bergen", "Bodø"] * 200)
        assert_same_fit(sw.fit(written(tmp_path, frame, "csv"), "y", **arguments), sw.fit(frame, "y", **arguments))
        assert sum(rows_read) == passes * 600

    @pytest.mark.parametrize("threads", [1, 3])
    def test_rows_that_are_left_out_do_not_shift_the_folds(self, tmp_path, threads):
        frame = only("y", table())
        frame.loc[[3, 4, 300], "y"] = np.nan
        model = sw.fit(written(tmp_path, frame), "y", penalty="l1", threads=threads)
        assert_same_fit(model, sw.fit(frame, "y", penalty="l1"))

    def test_many_targets_reordered_columns_and_gzip(self, tmp_path):
        frame = table().drop(columns=["two", "three"])
        frame[:200].to_csv(tmp_path / "a.csv", index=False)
        (tmp_path / "b.csv.gz").write_bytes(gzip.compress(frame[200:].iloc[:, ::-1].to_csv(index=False).encode()))
        for penalty in ("l2", "l1"):
            model = sw.fit(tmp_path / "*.csv*", ["y", "counts"], penalty=penalty)
            assert_same_fit(model, sw.fit(frame, ["y", "counts"], penalty=penalty))

    def test_digits_that_turn_out_to_be_a_category(self, tmp_path):
        frame = only("y", table()).assign(code=["1", "2"] * 50 + ["a", "b"] * 250)
        assert_same_fit(sw.fit(written(tmp_path, frame, "csv", [100]), "y"), sw.fit(frame, "y"))

    def test_a_row_that_alone_determines_a_free_term(self, tmp_path):
        frame, penalty = only("y", table()).assign(alone=1.0 * (np.arange(600) == 444)), sw.L2(weights={"alone": 0})
        model = sw.fit(written(tmp_path, frame), "y", penalty=penalty, lambdas=GRID)
        assert_same_fit(model, sw.fit(frame, "y", penalty=penalty, lambdas=GRID))

    def test_a_huge_mean(self, tmp_path):
        X, y, _ = base(5, 200, 3)
        frame = pd.DataFrame(X + np.array([4e9, 0, 0]), columns=["a", "b", "c"]).assign(y=y)
        model = sw.fit(written(tmp_path, frame, cuts=[1, 33]), "y", lam=1, standardize=False)
        assert_allclose(model.coef, [1.885692, -1.101198, 0.504064], atol=1e-6)

    def test_intervals_follow_the_noise(self, tmp_path):
        rng = np.random.default_rng(0)
        frame = pd.DataFrame({"x": rng.standard_normal(12_000)})
        frame["y"] = frame.x + rng.standard_t(3, 12_000)  # normal theory would cover 67%
        low, high = sw.fit(written(tmp_path, frame[:6000]), "y").predict_interval(frame[6000:], 0.5)
        assert frame.y[6000:].between(low, high).mean() == pytest.approx(0.5, abs=0.04)


def test_a_late_rank_is_dealt_without_the_earlier_ones():
    assert sorted(dealt(np.arange(10) + 10**14, 10, 0)) == list(range(10))


def test_a_small_file_is_loaded(tmp_path, rows_read, monkeypatch):
    monkeypatch.setattr(large_files, "STREAMED_BYTES", 10**5)
    sw.fit(written(tmp_path, only("y", table())), "y")
    assert not rows_read


NEEDS_ROWS = [
    ("y", {"basis": sw.Spline(3)}, "Spline needs all rows"),
    ("y", {"cv": [(range(400), range(400, 600))]}, "pairs or a splitter"),
    ("y", {"sample_weight": np.arange(600)}, "name of a column"),
    ("y", {"penalty": "l1", "cv": "loo", "lambdas": GRID}, "closed form only"),
    ("two", {"metric": "auc", "lambdas": GRID}, "ranks all rows"),
]


@pytest.mark.parametrize(("target", "arguments", "message"), NEEDS_ROWS)
def test_what_needs_the_rows_loads_them_or_is_refused_at_once(tmp_path, request, rows_read, target, arguments, message):
    frame = only(target, table())
    path = written(tmp_path, frame)
    assert_same_fit(sw.fit(path, target, **arguments), sw.fit(frame, target, **arguments))
    request.getfixturevalue("too_large_to_load")
    with pytest.raises(sw.InputError, match=f"{message}.*too much to load"):
        sw.fit(path, target, **arguments)
    assert not rows_read


@pytest.mark.usefixtures("too_large_to_load")
class TestFaults:
    @pytest.mark.parametrize("column", ["c", "y"])
    def test_text_deep_in_a_file(self, tmp_path, rows_read, column):
        frame = only("y", table(2000)).astype({column: object})
        frame.loc[1700, column] = "oops"
        with pytest.raises(sw.InputError, match=rf"Column '{column}'.*'oops' in row 1202 of .*part1.csv"):
            sw.fit(written(tmp_path, frame, "csv", [500]), "y")
        assert sum(rows_read) == 2000

    def test_an_infinity_deep_in_a_parquet_file(self, tmp_path):
        frame = only("y", table(2000))
        frame.loc[1700, "c"] = np.inf
        with pytest.raises(sw.InputError, match=r"Column 'c' has inf in row 1201 of .*part1.parquet"):
            sw.fit(written(tmp_path, frame, cuts=[500]), "y")

    def test_a_negative_count_is_placed(self, tmp_path):
        frame = only("counts", table(2000))
        frame.loc[1700, "counts"] = -1
        with pytest.raises(sw.InputError, match=r"negative \(-1\) at row 1201 of .*part1.parquet"):
            sw.fit(written(tmp_path, frame, cuts=[500]), "counts", family="poisson")

    @pytest.mark.parametrize("kind", ["csv", "parquet"])
    def test_parts_whose_columns_differ(self, tmp_path, kind):
        frame = only("y", table())
        pattern = written(tmp_path, frame, kind)
        getattr(frame.rename(columns={"c": "e"}), f"to_{kind}")(tmp_path / f"part1.{kind}", index=False)
        with pytest.raises(sw.InputError, match=rf"part1.{kind} differ from those of .*part0.*lacks 'c' and adds 'e'"):
            sw.fit(pattern, "y")

    def test_too_wide_is_refused_after_one_chunk(self, tmp_path, rows_read, monkeypatch):
        monkeypatch.setattr(large_files, "memory_bytes", lambda: 10**8)
        frame = pd.DataFrame(np.random.default_rng(0).random((50, 1000))).add_prefix("x")
        with pytest.raises(sw.InputError, match=r"999 terms in 10 folds need 0.4 GB"):
            sw.fit(written(tmp_path, frame, "csv"), "x0", penalty="l1")
        assert len(rows_read) == 1

    def test_no_rows(self, tmp_path):
        with pytest.raises(sw.InputError, match="nothing to fit"):
            sw.fit(written(tmp_path, only("y", table())[:0]), "y")

    def test_a_file_that_grows_between_passes(self, tmp_path, monkeypatch):
        pattern, batches = written(tmp_path, only("y", table()), "csv"), sources.batches

        def then_append(table):
            yield from batches(table)
            with open(tmp_path / "part0.csv", "a") as file:
                file.write("1,2,3,4,5\n")

        monkeypatch.setattr(sources, "batches", then_append)
        with pytest.raises(sw.InputError, match="changed between two passes"):
            sw.fit(pattern, "y")


def test_progress_counts_the_rows_of_each_pass(tmp_path, monkeypatch):
    shown = []
    bar = type("Bar", (), {"update": lambda _, task, **state: shown.append(state), "stop": lambda _: None})
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_start_bar", bar)
    sw.fit(written(tmp_path, only("y", table())), "y", progress=True, threads=1)
    for label in ("Reading rows", "Pass 2 over the rows"):
        assert {"description": label, "total": 600, "completed": 600} in shown
