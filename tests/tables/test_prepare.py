import datetime as dt
import subprocess
import sys

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from known import data_file
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from shrinkwise.errors import ExtrapolationWarning, InputError
from shrinkwise.tables.detect import is_table
from shrinkwise.tables.encoding import Encoding
from shrinkwise.tables.files import TableFile
from shrinkwise.tables.prepare import apply, prepare
from shrinkwise.tables.replay import encode_apart

MESSY = {
    "age": [20.0, None, 40.0, 90.0, 30.0],
    "city": ["Oslo", " Bergen ", None, "Rome", "None"],
    "member": [True, False, True, False, None],
    "since": [dt.date(1970, 1, day) for day in (1, 2, 3, 4, 11)],
    "y": [1.0, 2.0, 3.0, None, 5.0],
}
KINDS = [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, lambda data: pd.DataFrame(data).convert_dtypes()]
every_frame = pytest.mark.parametrize("make", KINDS)


def encode(encoding, table):
    return apply(encoding, table, target=None).matrix


def one_column(values, **options):
    return prepare(pl.DataFrame({"x": values}), target=None, **options)


@every_frame
def test_a_messy_frame_gives_the_expected_terms(make):
    prepared = prepare(make(MESSY), target="y")
    expected = {
        "age": [20, 30, 40, 30],
        "age is missing": [0, 1, 0, 0],
        "city=Bergen": [0, 1, 0, 0],
        "city=None": [0, 0, 0, 1],
        "city=Oslo": [1, 0, 0, 0],
        "city is missing": [0, 0, 1, 0],
        "member": [1, 0, 1, 2 / 3],
        "member is missing": [0, 0, 0, 1],
        "since": [0, 1, 2, 10],
    }
    assert prepared.encoding.terms == list(expected)
    assert_allclose(prepared.matrix.T, list(expected.values()))
    assert prepared.encoding.numeric == [True] + [False] * 7 + [True]
    assert prepared.encoding.sources == ["age"] * 2 + ["city"] * 4 + ["member"] * 2 + ["since"]
    assert_array_equal(prepared.kept, [0, 1, 2, 4])
    assert_array_equal(prepared.roles["target"], [1, 2, 3, 5])
    assert "Left out 1 row with no value for 'y'." in prepared.notes


@every_frame
def test_prediction_goes_by_name_and_averages_what_it_never_saw(make):
    stored = msgspec.json.encode(prepare(pl.DataFrame(MESSY), target="y").encoding)
    encoding = msgspec.json.decode(stored, type=Encoding)
    new = {"extra": [[1], [2]], "since": ["1970-02-01", None], "MEMBER": [0, 1], "city": ["OSLO", "Paris"]}
    with pytest.warns(match=r"1 row.*'Paris'"), pytest.warns(ExtrapolationWarning, match="no gaps: 'since'"):
        matrix = encode(encoding, make(new | {"age": ["1,000.5", "n/a"]}))
    assert_allclose(matrix, [[1000.5, 0, 0, 0, 1, 0, 0, 0, 31], [30, 1, 0.25, 0.25, 0.25, 0.25, 1, 0, 3.25]])
    with pytest.raises(InputError, match=r"no column 'age'.*Did you mean 'ages'"):
        encode(encoding, make(new | {"ages": [1, 2]}))


def test_weights_are_repeats_and_weight_zero_is_no_row():
    frame = pd.DataFrame({"x": [1, np.nan, 4, 1e9], "c": ["a", None, "b", "z"], "w": [2, 3, 1, 0], "y": range(4)})
    repeated = prepare(frame.loc[frame.index.repeat(frame.w)], target="y", drop=["w"])
    for prepared in prepare(frame, target="y", weight="w"), prepare(frame, target="y", drop="w", weights=frame.w):
        assert prepared.encoding == repeated.encoding
        assert prepared.encoding.means[0] == 2
        assert_array_equal(prepared.kept, [0, 1, 2])
    masked = prepare(frame, target=None, usable=np.array([True, True, True, False]))
    assert masked.encoding.categories["c"].names == ["a", "b", ""]


def test_roles_keep_their_types_and_are_not_predictors():
    frame = pl.DataFrame(
        {
            "x": [1, 2, 3],
            "n": [7, 8, 7],
            "word": ["a", "?", "None"],
            "flag": [True, False, True],
            "id": [2**60 + 1, 2**60, 1],
        }
    )
    assert prepare(frame, target="word").roles["target"].tolist() == ["a", "None"]
    assert prepare(frame, target="flag").roles["target"].dtype == bool
    labels = prepare(frame, target="n", categories=["n"]).roles["target"]
    assert (labels.dtype, labels.tolist()) == (object, [7, 8, 7])
    assert prepare(frame, target=["n", "x"]).roles["target"].tolist() == [[7, 1], [8, 2], [7, 3]]
    prepared = prepare(frame, target="flag", offset="n", group="id", drop=["word"])
    assert prepared.encoding.terms == ["x"]
    assert len(set(prepared.roles["group"])) == 3
    with pytest.raises(InputError, match="group column 'word' has no value in row 1"):
        prepare(frame, target="x", group="word")
    with pytest.raises(InputError, match="Did you mean 'flag'"):
        prepare(frame, target="flags")


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["$1,200.50", "($3)", "−4", "5-", "1 000", "１２"], [1200.5, -3, -4, -5, 1000, 12]),
        (["1.234,5", "1.000", "0,5"], [1234.5, 1000, 0.5]),
        (["12%", "-0.5 %"], [0.12, -0.005]),
        (["02/01/1970", "13/01/1970"], [1, 12]),
        (["01/02/1970", "1/13/70 6:00 PM"], [1, 12.75]),
        (["2 Jan 1970", "February 1, 1970", "1970-01-02T00:00+06:00", "1970/01/03"], [1, 31, 0.75, 2]),
        (["06:30", "1:15 pm"], [6.5, 13.25]),
        (["TRUE", "false"], [1, 0]),
        ([dt.timedelta(hours=12), dt.timedelta(days=2)], [0.5, 2]),
        ([dt.time(6), dt.time(7, 30)], [6, 7.5]),
    ],
)
def test_values_as_people_write_them(texts, values):
    assert_allclose(one_column(texts).matrix[:, 0], values)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "2", "about 3"], r"'x' holds numbers, but it has 'about 3' in row 2"),
        ([*map(str, range(30)), *["unknown"] * 70], "'unknown' in row 30"),
        ([1.0, np.inf], "'x' has inf in row 1"),
        (["5%", "6%", "7"], "holds percentages, but it has '7'"),
        (["$5", "€6"], "mixes currencies"),
        (["1.5", "2,5"], "decimal point.*'1.5'.*decimal comma.*'2,5'"),
        (["01/02/2024", "03/04/2024"], "ambiguous.*date-format"),
        (["2024-01-01", "2024-02-30", "2024-03-01"], "holds dates, but it has '2024-02-30'"),
        ([f"{kilos} kg" for kilos in range(30)], "unit 'kg'"),
        ([[1], [2]], "not real numbers, text or dates"),
    ],
)
def test_doubtful_columns_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        one_column(values)


@pytest.mark.parametrize(
    ("values", "options", "terms"),
    [
        (["EU", "NA", None], {}, ["x=EU", "x=NA", "x is missing"]),
        (["red", "NA", None], {}, ["x=red", "x is missing"]),
        (["low", "high", "5"], {}, ["x=5", "x=high", "x=low"]),
        (["Aa", "aa", "aa "], {}, ["x=Aa", "x=aa"]),
        ([10.0, 9.0, None], {"categories": ["x"]}, ["x=9", "x=10", "x is missing"]),
        (["1", "2", "3+"], {"categories": ["x"]}, ["x=1", "x=2", "x=3+"]),
    ],
)
def test_levels(values, options, terms):
    assert one_column(values, **options).encoding.terms == terms


def test_identifiers_and_empty_columns_are_left_out_with_notes():
    frame = pd.DataFrame(
        {"Unnamed: 0": range(12), "who": list("abcdefghijkl"), "none": np.nan, "id": range(12), 5: 1.0}
    )
    prepared = prepare(frame, target=5)
    assert prepared.encoding.terms == ["id"]
    for words in "no name", "'who', which looks like an identifier", "1 empty column", "Kept 'id'":
        assert words in " ".join(prepared.notes)


def test_names_are_distinct():
    assert prepare(pl.DataFrame({"a": ["b", "c"], "a=b": [1, 2]}), target=None).encoding.terms == [
        "a=b (2)",
        "a=c",
        "a=b",
    ]
    with pytest.raises(InputError, match="2 columns of the table are named 'a'"):
        prepare(pd.DataFrame([[1, 2]], columns=["a", "a "]), target=None)


def test_every_numeric_type_is_read_exactly():
    types = [pl.Float32, pl.Int64, pl.UInt64, pl.Int8, pl.Decimal(10, 2)]
    for count in (3, 5):
        frame = pl.DataFrame([pl.Series(f"x{at}", [1, 2]).cast(kind) for at, kind in enumerate(types[:count])])
        assert prepare(frame, target=None).matrix.tolist() == [[1.0] * count, [2.0] * count]
    frame = pl.DataFrame({"a": pl.Series([0.5], dtype=pl.Float32), "b": pl.Series([2**24 + 1], dtype=pl.Int32)})
    assert prepare(frame, target=None).matrix.tolist() == [[0.5, 2**24 + 1]]
    assert prepare(frame[:, ["b"]].with_columns(c=pl.lit(1, pl.UInt64)), target=None).matrix.tolist() == [
        [2**24 + 1, 1]
    ]


def test_a_numeric_frame_is_neither_copied_nor_changed():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 6)))
    prepared = prepare(frame, target=5)
    assert np.shares_memory(prepared.matrix, frame.to_numpy())
    frame.iloc[0, 0] = np.nan
    with pytest.warns(ExtrapolationWarning, match="Filled 1 gap"):
        assert encode(prepared.encoding, frame)[0, 0] == prepared.encoding.means[0]
    assert np.isnan(frame.iloc[0, 0])


def test_a_plain_number_among_percentages_is_a_fraction_and_a_large_one_is_doubted():
    encoding = one_column(["12%", "30%"]).encoding
    assert encode(encoding, pl.DataFrame({"x": [0.12]})).tolist() == [[0.12]]
    with pytest.warns(ExtrapolationWarning, match="12 is read as 1,200%"):
        encode(encoding, pl.DataFrame({"x": [12]}))


def test_an_offset_may_be_the_logarithm_of_a_column():
    frame = pl.DataFrame({"x": [1, 2, 4], "days": [1.0, 0.0, np.e], "y": [3, None, 5]})
    prepared = prepare(frame, target="y", offset="log(days)")
    assert (prepared.encoding.terms, prepared.roles["offset"].tolist()) == (["x"], [0, 1])
    literal = prepare(frame.rename({"x": "log(days)"}), target="y", offset="log(days)")
    assert (literal.encoding.terms, literal.roles["offset"].tolist()) == (["days"], [1, 4])


def test_many_levels_stay_sparse():
    codes = np.arange(8000) % 2000
    prepared = prepare(
        pl.DataFrame({"x": [None, *range(7999)], "shop": [f"s{code:04}" for code in codes]}), target=None
    )
    assert sparse.issparse(prepared.matrix)
    assert_array_equal(prepared.matrix[:, 2:] @ np.arange(2000), codes)
    assert_array_equal(prepared.matrix[:2, :2].toarray(), [[3999, 1], [0, 0]])
    new = pl.DataFrame({"x": 1.0, "shop": ["new"] + ["s0001"] * 7999})
    with pytest.warns(ExtrapolationWarning):
        assert (encode(prepared.encoding, new)[:, 2:] @ np.arange(2000))[:2] == pytest.approx([999.5, 1])
    with pytest.warns(ExtrapolationWarning):
        matrix, [(rows, first, _)] = encode_apart(prepared.encoding, new)
    assert (matrix.nnz, rows.tolist(), first) == (15_999, [0], 2)


@pytest.mark.parametrize(
    "damage",
    [
        {"means": []},
        {"gaps": ["other"]},
        {"categories": {"a": {"names": ["u", "v"], "shares": [0.5, 0.1]}}},
        {"readings": {"a": {"kind": "date", "way": "decimal comma"}}},
    ],
)
def test_a_damaged_encoding_is_refused(damage):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"columns": ["a"], "means": [0.0]} | damage, Encoding)


def test_what_counts_as_a_table():
    assert all(map(is_table, ["a.csv", TableFile("a.csv"), pd.Series([1], name="x"), pl.LazyFrame(), pa.table({})]))
    assert not any(map(is_table, [np.eye(2), sparse.eye_array(2), [[1]], pd.Series([1]), pl.Series([1]), None]))


@pytest.mark.parametrize(("library", "absent"), [("pandas", ["pyarrow", "polars"]), ("polars", ["pyarrow", "pandas"])])
def test_one_frame_library_is_enough(library, absent):
    script = f"""
import sys
sys.modules.update(dict.fromkeys({absent}))
from {library} import DataFrame
from shrinkwise.tables.prepare import prepare
print(prepare(DataFrame({{"c": ["a", "b"], "y": [1, 2]}}), target="y").encoding.terms)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "['c=a', 'c=b']"


def test_ames_agrees_with_pandas():
    prepared = prepare(data_file("ames.csv"), target="SalePrice")
    frame = pd.read_csv(data_file("ames.csv"), keep_default_na=False, na_values=[""]).drop(columns="SalePrice")
    ours = dict(zip(prepared.encoding.terms, prepared.matrix.T, strict=True))
    assert len(prepared.encoding.categories) == 43
    assert sum(values.sum() for term, values in ours.items() if term.endswith(" is missing")) == 13_997
    assert_array_equal(ours["Mas Vnr Type=None"], frame["Mas Vnr Type"] == "None")
    for name, column in frame.select_dtypes("number").items():
        assert_allclose(ours[name], column.fillna(column.mean()))
    assert_array_equal(encode(prepared.encoding, frame), prepared.matrix)
