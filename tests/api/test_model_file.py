import copy
import dataclasses
import datetime as dt
import enum
import json
import os
import re
import uuid
import warnings
from decimal import Decimal
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from known import base

import shrinkwise as sw
from shrinkwise.api import model_schema
from shrinkwise.api.model_file import from_json, to_json
from shrinkwise.api.writing import whole_file

STORED = Path(__file__).parent / "model_files" / "version-1"
FAMILIES = ["gaussian", "binomial", "multinomial", "poisson"]
X, Y, _ = base(0, 60, 4)


def reloaded(model):
    return from_json(to_json(model), "the file")


def assert_same(first, second):
    if dataclasses.is_dataclass(first):
        for field in dataclasses.fields(first):
            if field.name not in ("sample", "calibration"):
                assert_same(getattr(first, field.name), getattr(second, field.name))
    else:
        assert np.shape(first) == np.shape(second)
        np.testing.assert_equal(first, second)


@pytest.mark.parametrize(
    ("y", "arguments"),
    [
        (Y, {}),
        (Y, {"lam": 0}),
        (Y, {"budget": 0, "penalty": "l1"}),
        (Y, {"cv": "bic", "penalty": "l1"}),
        (Y, {"penalty": "l1", "relax": True}),
        (Y, {"penalty": "l0"}),
        (Y, {"penalty": sw.L2([np.inf, 0, 1, 1, 1]), "intercept": "penalized"}),
        (Y, {"basis": sw.Legendre(3, interactions=True)}),
        (Y, {"basis": sw.Orthonormal(2, interactions=True)}),
        (Y, {"basis": sw.Spline(3), "penalty": "smoothness"}),
        (Y[:, None], {}),
        (np.column_stack([Y, X[:, 3], -Y]), {}),
        (Y > 3, {"metric": "auc"}),
        (np.digitize(Y, [2, 4]), {"family": "multinomial", "lam": 1}),
        (Y > 3, {"family": "multinomial", "lam": 1}),
        (np.abs(np.column_stack([Y, X[:, 0]])).round(), {"family": "poisson", "lam": 1}),
    ],
)
def test_a_loaded_model_is_the_same(tmp_path, y, arguments):
    model = sw.fit(X, y, **arguments)
    model.save(tmp_path / "model.json")
    loaded = sw.load(tmp_path / "model.json")
    assert_same(model, loaded)
    np.testing.assert_array_equal(loaded.predict_link(X), model.predict_link(X), strict=True)
    np.testing.assert_array_equal(loaded.path.predict(X), model.path.predict(X), strict=True)
    if model.family == "gaussian":
        np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert loaded.summary() == model.summary()
    assert to_json(loaded) == (tmp_path / "model.json").read_bytes()
    json.loads(to_json(model), parse_constant=pytest.fail)


def test_numbers_that_json_lacks_come_back():
    model = dataclasses.replace(sw.fit(X, Y), lam=np.inf, e_val=-np.inf, dof=np.nan)
    loaded = reloaded(model)
    np.testing.assert_equal([loaded.lam, loaded.e_val, loaded.dof], [np.inf, -np.inf, np.nan])


def test_a_basis_is_replayed_after_loading():
    x = np.random.default_rng(8).uniform(-1, 1, 50)
    model = reloaded(sw.fit(x, 1 + x - 2 * x**3, basis=sw.Legendre(3), lam=0))
    with pytest.warns(sw.ExtrapolationWarning):
        np.testing.assert_allclose(model.predict([0, 0.5, 3]), [1, 1.25, -50])
    np.testing.assert_allclose(model.power_coefs(), [1, 1, 0, -2], atol=1e-13)


def objects(*labels):
    return np.fromiter(labels, dtype=object)


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["no", "ja ✓"]),
        np.array([b"a", b"\xff"]),
        np.array([False, True]),
        np.array([-1, 1], dtype=np.int8),
        np.array([0, 2**64 - 1], dtype=np.uint64),
        np.array([0.1, 2], dtype=np.float32),
        np.array(["2020-01-01", "2021-06-01"], dtype="datetime64[ns]"),
        np.array([1, 5], dtype="timedelta64[D]"),
        objects("1", 1),
        objects("inf", float("inf")),
        objects("a", 10**30),
        objects(("a", 1), ("b", (2.5, True))),
        objects(dt.date(2020, 1, 1), dt.datetime(2020, 1, 1, 5, tzinfo=dt.UTC)),
        objects(dt.time(5), dt.timedelta(1.5)),
        objects(Decimal("1.10"), uuid.UUID(int=7)),
    ],
    ids=repr,
)
def test_labels_come_back_with_their_type(classes):
    model = sw.fit(X, classes[(Y > 3) * 1], family="binomial", lam=1)
    before, after = model.predict(X), reloaded(model).predict(X)
    assert after.dtype == before.dtype
    assert [(type(label), label) for label in after] == [(type(label), label) for label in before]


def test_timestamps_of_pandas_come_back_equal():
    model = sw.fit(X, objects(pd.Timestamp("2020-01-01"), pd.Timestamp("2021-01-01"))[(Y > 3) * 1], lam=1)
    assert list(reloaded(model).classes) == list(model.classes)


def test_what_a_file_cannot_hold_is_refused_and_leaves_the_old_file(tmp_path):
    path, colour = tmp_path / "model.json", enum.Enum("Colour", "red blue")
    path.write_text("old")
    with pytest.raises(sw.InputError, match="callable"):
        sw.fit(X, Y, basis=np.sin).save(path)
    with pytest.raises(sw.InputError, match="of type Colour"):
        sw.fit(X, objects(*colour)[(Y > 3) * 1], lam=1).save(path)
    with pytest.raises(sw.InputError, match="cannot be written"):
        sw.fit(X, Y).save(tmp_path / "absent" / "model.json")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.json", "old")]


def test_a_write_is_whole_or_absent_and_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "file", tmp_path / "link"
    path.write_text("old")
    path.chmod(0o600)
    link.symlink_to(path)

    def interrupted():
        with whole_file(link) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (sorted(os.listdir(tmp_path)), path.read_text()) == (["file", "link"], "old")
    with whole_file(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_the_file_holds_no_training_rows():
    X, y, _ = base(1, 3000, 3)
    small, large = (to_json(sw.fit(X[:rows], y[:rows], lam=1)).decode() for rows in (100, 3000))
    assert len(large) < 1.2 * len(small)
    assert not any(repr(value) in small for value in [*X[:100].ravel().tolist(), *y[:100].tolist()])


def test_a_wide_path_keeps_its_curves_and_not_its_weights():
    X, y, _ = base(2, 30, 3000)
    model = sw.fit(X, y)
    loaded = reloaded(model)
    assert len(to_json(model)) < 100 * X.shape[1]
    np.testing.assert_array_equal(loaded.predict(scipy.sparse.csr_array(X)), model.predict(scipy.sparse.csr_array(X)))
    assert_same(model.validation, loaded.validation)
    with pytest.raises(sw.InputError, match="too many to keep"):
        loaded.path.predict(X)


@pytest.mark.filterwarnings("ignore::shrinkwise.ExtrapolationWarning")
@pytest.mark.parametrize("family", FAMILIES)
def test_files_of_version_1_still_predict_the_same(family):
    model = sw.load(STORED / f"{family}.json")
    for method, expected in json.loads((STORED / "expected.json").read_text())[family].items():
        found = np.array(getattr(model, method)(STORED / "rows.csv"))
        if found.dtype.kind == "f":
            np.testing.assert_allclose(found, expected, rtol=1e-10)
        else:
            assert found.tolist() == expected


def test_the_page_describes_every_field():
    page = (Path(__file__).parents[2] / "docs" / "model-file.md").read_text()
    schema = msgspec.json.schema(model_schema.StoredModel)["$defs"]
    fields = {field for name, part in schema.items() if name != "Function" for field in part.get("properties", ())}
    assert fields - set(re.findall(r"`(\w+)`", page)) == set()


DOCUMENTS = {family: json.loads((STORED / f"{family}.json").read_bytes()) for family in FAMILIES}


@pytest.mark.parametrize(
    ("family", "change", "message"),
    [
        ("gaussian", {"version": 2, "novel": 1}, "version 2 .* newer .* Upgrade"),
        ("gaussian", {"version": 0}, "no valid version"),
        ("gaussian", {"format": "other"}, "not a shrinkwise model"),
        ("gaussian", {"novel": 1}, "unknown field `novel`"),
        ("gaussian", {"coef": [[1.0]]}, "coef has the shape"),
        ("gaussian", {"intercept": ["nan"]}, r"\$.intercept"),
        ("gaussian", {"family": "binomial"}, "classes do not match"),
        ("gaussian", {"basis": None}, "terms are not those"),
        ("gaussian", {"columns": 3}, "encoding does not match"),
        ("binomial", {"classes": {"dtype": "object", "labels": ["a", "a"]}}, "class is repeated"),
        ("binomial", {"classes": {"dtype": "int8", "labels": [0.5, 1]}}, "not all of type int8"),
        ("multinomial", {"classes": {"dtype": "int64", "labels": [0, 1]}}, "classes do not match"),
        ("poisson", {"calibration": DOCUMENTS["gaussian"]["calibration"]}, "calibration belongs to another"),
    ],
)
def test_an_inconsistent_file_is_refused(family, change, message):
    with pytest.raises(sw.InputError, match=message):
        from_json(json.dumps(DOCUMENTS[family] | change).encode(), "the file")


@pytest.mark.parametrize(
    "text", [b"", b"[1]", b"{}", b"a,b\n1,2", b"\x80\x04pickle", b'{"a":' * 100_000, b'{"\xff":1}'], ids=len
)
def test_other_files_are_refused(tmp_path, text):
    (tmp_path / "other").write_bytes(text)
    with pytest.raises(sw.InputError, match=r"other is (not a shrinkwise model|damaged)"):
        sw.load(tmp_path / "other")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(sw.InputError, match=r"absent\.json cannot be read"):
        sw.load(tmp_path / "absent.json")


def load_and_use(text):
    """Whatever loads must work, or say why not."""
    with warnings.catch_warnings(action="ignore"):
        try:
            model = from_json(text, "the file")
            model.summary()
            to_json(model)
            model.predict(STORED / "rows.csv")
            model.path.predict(STORED / "rows.csv")
            model.predict_interval(STORED / "rows.csv")
        except sw.InputError:
            pass


VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, -1, 2, 10**9, 10**30, 1e308, -1e308, 5e-324, "nan", "inf", "", *FAMILIES])
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["type", "value", "a"]), inner),
    max_leaves=4,
)
FUZZING = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 300)), deadline=None, derandomize=True)


@FUZZING
@given(st.sampled_from(FAMILIES), st.data())
def test_no_change_to_a_value_gives_a_traceback(family, data):
    document = node = copy.deepcopy(DOCUMENTS[family])
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 5))):
            break
        node = node[key]
    action = data.draw(st.sampled_from(["replace", "replace", "delete", "double"]))
    if action == "delete":
        del node[key]
    else:
        node[key] = node[key] * 2 if action == "double" and not isinstance(node[key], dict) else data.draw(VALUES)
    load_and_use(json.dumps(document).encode())


@FUZZING
@given(st.sampled_from(FAMILIES), st.floats(0, 1), st.integers(0, 40), st.binary(max_size=2))
def test_no_change_to_the_bytes_gives_a_traceback(family, place, lost, added):
    text = (STORED / f"{family}.json").read_bytes()
    cut = int(place * (len(text) - 2))
    load_and_use(text[:cut] + added + text[cut + lost :])
    with pytest.raises(sw.InputError):
        from_json(text[:cut], "the file")
