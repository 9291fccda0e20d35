import pickle
import warnings

import msgspec
import numpy as np
import polars as pl
import pytest
from scipy import sparse

from shrinkwise.bases.expansion import Expansion, learn_expansion, learn_from_ranges
from shrinkwise.bases.ranges import Ranges
from shrinkwise.bases.specs import Legendre, Monomial, Orthonormal, Spline
from shrinkwise.errors import ExtrapolationWarning, InputError

SPECS = [
    Legendre(4),
    Legendre(3, interactions=True),
    Monomial(3, interactions=True),
    Orthonormal(4),
    Orthonormal(3, interactions=True),
    Spline(5),
]


@pytest.mark.parametrize("basis", SPECS)
def test_weights_are_repeats(learn, rng, basis):
    X, counts = rng.standard_normal((60, 2)), rng.integers(0, 4, 60)
    repeated = X.repeat(counts, axis=0)
    X[counts == 0] *= 1e6
    expected = learn(basis, repeated).transform(repeated, warn=False)
    for weights in (counts * 1.0, counts * 0.1):
        np.testing.assert_allclose(learn(basis, X, weights).transform(repeated, warn=False), expected, atol=1e-11)


@pytest.mark.parametrize("basis", SPECS)
@pytest.mark.parametrize("form", [np.float32, np.int64, np.asfortranarray, sparse.csr_array, sparse.csc_array])
def test_storage_does_not_matter(learn, rng, basis, form):
    X, numeric = rng.integers(-9, 9, (40, 3)).astype(float), [True, False, True]
    Z = learn(basis, form(X), numeric=numeric).transform(form(X), warn=True)
    assert Z.dtype == np.float64
    assert sparse.issparse(Z) == sparse.issparse(form(X))
    expected = learn(basis, X, numeric=numeric).transform(X, warn=True)
    np.testing.assert_allclose(Z.toarray() if sparse.issparse(Z) else Z, expected, atol=1e-12)


@pytest.mark.parametrize("basis", SPECS)
def test_replay_after_json_and_pickle_and_row_by_row(learn, rng, basis):
    X, new = rng.random((50, 3)), rng.uniform(-1, 2, (7, 3))
    expansion = learn(basis, X, numeric=[True, True, False])
    assert expansion.savable
    assert msgspec.json.decode(msgspec.json.encode(expansion), type=Expansion) == expansion
    assert pickle.loads(pickle.dumps(expansion)) == expansion
    singly = np.vstack([expansion.transform(row[None], warn=False) for row in new])
    np.testing.assert_allclose(singly, expansion.transform(new, warn=False), rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize(
    ("basis", "path", "value"),
    [
        (Legendre(2), ["terms"], ["a"]),
        (Legendre(2), ["columns"], 1),
        (Legendre(2), ["blocks", 0, "axes", 0, "high"], -5.0),
        (Legendre(2), ["blocks", 0, "steps", 0, 0], [0.0, 0.0, 0.0]),
        (Legendre(2, interactions=True), ["blocks", 0, "products", 0], [4, 0]),
        (Orthonormal(2, interactions=True), ["blocks", 0, "steps", 0, 1], 3),
        (Spline(2), ["blocks", 0, "knots"], [0.5, 0.1]),
        (Spline(2), ["blocks", 0, "rotation", 1], [1.0]),
        (Legendre(1), ["blocks", 0], {"type": "passed", "start": -1, "width": 1}),
        (Legendre(1), ["blocks", 0], {"type": "function", "function": "print", "column": 0, "width": 1}),
    ],
)
def test_damage_is_noticed_on_loading(learn, rng, basis, path, value):
    place = stored = msgspec.json.decode(msgspec.json.encode(learn(basis, rng.random((30, 2)))))
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    with pytest.raises(msgspec.ValidationError, match=r"damaged|too narrow"):
        msgspec.json.decode(msgspec.json.encode(stored), type=Expansion)


def test_a_dict_picks_columns(rng):
    table = {
        "terms": ["city=Oslo", "city=Rome", "age", "age is missing", "pay", "size"],
        "sources": ["city", "city", "age", "age", "pay", "size"],
        "numeric": [False, False, True, False, True, True],
        "weights": None,
        "intercept": True,
    }
    X = rng.random((20, 6))
    expansion = learn_expansion({"age": Legendre(2), 2: np.log, "size": Monomial(0)}, X, **table)
    assert expansion.terms == ["city=Oslo", "city=Rome", "P1(age)", "P2(age)", "age is missing", "log(pay)"]
    assert expansion.sources == ["city", "city", "age", "age", "age", "pay"]
    assert expansion.keeps_scale.tolist() == [False, False, True, True, False, False]
    assert expansion.expanded.tolist() == [False, False, True, True, False, True]
    assert not expansion.savable
    np.testing.assert_array_equal(
        expansion.transform(X, warn=True)[:, [1, 4, 5]].T, [X[:, 1], X[:, 3], np.log(X[:, 4])]
    )
    for basis, message in [
        ({"agee": Legendre(2)}, "Did you mean 'age'"),
        ({"city": Legendre(2)}, "not a numeric column"),
        ({4: Legendre(2)}, "from 0 to 3"),
        ({1: Legendre(2), "age": Spline(1)}, "twice"),
        ({"age": 3}, "of type int"),
        (Legendre, "Call it"),
    ]:
        with pytest.raises(InputError, match=message):
            learn_expansion(basis, X, **table)


def test_only_equal_specs_interact(learn, rng):
    joint = Monomial(2, interactions=True)
    assert learn({"a": joint, "c": joint}, rng.random((9, 3))).terms == ["a", "a^2", "c", "c^2", "a·c", "b"]


def test_names_stay_unique(learn, rng):
    assert learn({"x": Monomial(2)}, rng.random((9, 2)), names=["x", "x^2"]).terms == ["x", "x^2", "x^2 #2"]


def test_degree_zero_leaves_the_intercept(learn, rng):
    expansion = learn(Legendre(0), rng.random(9))
    assert expansion.transform(np.ones((4, 1)), warn=True).shape == (4, 0)
    assert expansion.keeps_scale.shape == (0,)
    assert expansion.power_coefs(np.empty(0), 2.5).tolist() == [2.5]


def test_a_function_may_return_a_frame_and_cannot_change_x(learn):
    def features(X):
        X *= 2
        return pl.DataFrame({"sum": X.sum(axis=1), "first": X[:, 0]})

    X = np.array([[1.0, 2], [3, 4]])
    expansion = learn(features, X)
    assert expansion.terms == ["sum", "first"]
    assert expansion.transform(X, warn=True).tolist() == [[6, 2], [14, 6]]
    assert X.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X: X.T, r"shape \(2, 3\) for 3 rows"),
        (lambda X: np.where(X == 3, np.inf, X), "inf in row 1, column 1"),
        (lambda X: X * 1j, "real numbers"),
        (lambda X: None, "real numbers"),
        (lambda X: X @ X.T, "returned 2 columns, but 3"),
    ],
)
def test_bad_function_output_is_refused(learn, function, message):
    X = np.arange(6.0).reshape(3, 2)
    with pytest.raises(InputError, match=message):
        learn(function, X).transform(X[:2], warn=False)


@pytest.mark.parametrize("basis", [Legendre(3), Monomial(3), Orthonormal(3), Spline(1)])
def test_only_real_extrapolation_warns(learn, basis):
    x = np.linspace(0.1, 0.7, 20)[:, None]
    with warnings.catch_warnings(action="error"):
        learn(basis, x.astype(np.float32)).transform(x, warn=True)
        learn(basis, x).transform(x + 1, warn=False)
    with pytest.warns(ExtrapolationWarning, match=r"2 of 3 values of 'a' lie outside its domain \[0.1, 0.7\]"):
        learn(basis, x).transform(np.array([[0.0], [0.5], [0.71]]), warn=True)


def test_overflow_is_an_error(learn):
    with pytest.raises(InputError, match="terms of 'a' overflow"):
        learn(Legendre(9), np.arange(9.0)).transform(np.array([[1e99]]), warn=False)


def test_size_limits(learn, rng):
    with pytest.raises(InputError, match="30,045,014 terms"):  # C(30, 10) − 1
        learn(Legendre(10, interactions=True), rng.random((9, 20)))
    with pytest.raises(InputError, match="limit is 2,000"):
        learn(Orthonormal(4, interactions=True), rng.random((9, 20)))
    with pytest.raises(InputError, match="GiB"):
        learn(Legendre(5, interactions=True), rng.random((30_000, 20)))
    with pytest.raises(InputError, match="GiB"):
        learn(Legendre(2), sparse.eye_array(100_000, format="csr"), names=list(map(str, range(100_000))))


@pytest.mark.parametrize("basis", [Legendre(3, interactions=True), {"b": Monomial(2), "d": Legendre(2)}])
def test_merged_ranges_learn_the_same(learn, rng, basis):
    X = np.column_stack([rng.random(90), np.arange(90) // 30, np.ones(90), np.arange(90) // 60])
    weights = np.append(0.0, rng.integers(0, 3, 89))
    ranges = Ranges.of(X[:1], weights[:1])
    for rows in (slice(1, 30), slice(30, 60), slice(60, 90)):
        ranges += Ranges.of(X[rows], weights[rows])
    table = {"terms": "abcd", "sources": "abcd", "numeric": [True] * 4, "intercept": True}
    assert learn_from_ranges(basis, ranges, **table) == learn(basis, X, weights)
    with pytest.raises(InputError, match="Spline needs all rows"):
        learn_from_ranges({"a": Spline(3)}, ranges, **table)
