"""Bad input names its cause, and no input is changed."""

import numpy as np
import pytest
from known import base
from oracle import FAMILIES, Case
from scipy import sparse

import shrinkwise as sw

X, y, _ = base(0, 20, 3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": y[1:]}, "19"),
        ({"y": np.r_[y[1:], np.nan]}, "NaN at row 19"),
        ({"X": X[:0], "y": y[:0]}, "no rows"),
        ({"X": X[:, :0]}, "no columns"),
        ({"X": X[..., None]}, "dimensions"),
        ({"X": X * 1j}, "real numbers"),
        ({"X": X * 1e200}, "Rescale"),
        ({"X": [["a", "b"]] * 20}, "numbers"),
        ({"X": X[:1], "y": y[:1]}, "at least 2 rows"),
        ({"lam": -1}, "lam must be finite and not negative"),
        ({"lam": [1, 2]}, "use lambdas"),
        ({"lambdas": []}, "lambdas"),
        ({"lam": 1, "dof": 2}, "only one"),
        ({"dof": 4.5}, "unreachable"),
        ({"dof": 0.5}, "unreachable"),
        ({"dof": 2.5, "penalty": "l1"}, "whole number"),
        ({"dof": 9, "penalty": "l0"}, "unreachable"),
        ({"budget": 0.1, "bounds": (1, 2)}, "cannot be met"),
        ({"sample_weight": -np.ones(20)}, "negative"),
        ({"sample_weight": np.zeros(20)}, "zero"),
        ({"offset": np.ones(3)}, "offset has shape"),
        ({"penalty": "lasso"}, "l1"),
        ({"penalty": sw.L1([1, 1])}, "3"),
        ({"penalty": sw.L1([1, -1, 1])}, "'x1' is -1"),
        ({"penalty": sw.L1({"x7": 1})}, "x7"),
        ({"penalty": sw.L2(matrix=-np.eye(3))}, "semidefinite"),
        ({"penalty": sw.Smoothness()}, "basis"),
        ({"bounds": (1, 0)}, "leave no value"),
        ({"cv": 1}, "cv"),
        ({"cv": 21}, "20"),
        ({"cv": 2.5}, "cv"),
        ({"cv": [([0, 1], [25])]}, "from 0 to 19"),
        ({"cv": "bic", "rule": "1se"}, "standard error"),
        ({"metric": "auc"}, "classes"),
        ({"family": "poisson", "y": y - 3}, "negative"),
        ({"y": ["a"] * 20}, "one class"),
        ({"family": "binomial", "y": np.arange(20) % 3}, "3"),
        ({"family": "binomial", "y": X[:, 0] > 0, "penalty": sw.L1([0, 1, 1])}, "unpenalized terms"),
        ({"tol": 0}, "tol"),
        ({"threads": 0}, "threads"),
    ],
)
def test_the_cause_is_named(arguments, cause):
    with pytest.raises(sw.InputError, match=cause):
        sw.fit(**{"X": X, "y": y, **arguments})


def test_path_refuses_what_chooses():
    for arguments in ({"lam": 1}, {"cv": 5}, {"rule": "1se"}, {"penality": "l1"}):
        with pytest.raises(sw.InputError, match=next(iter(arguments))):
            sw.path(X, y, **arguments)
    assert len(sw.path(X, y, rule="".join(["m", "in"]), lambdas=[1]).lambdas) == 1


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("shape", [(40, 5), (20, 310)])
@pytest.mark.parametrize("store", [np.array, sparse.csc_array])
def test_the_callers_arrays_are_untouched(family, penalty, shape, store):
    case = Case.draw(0, family, penalty, *shape)
    design = store(case.X)
    given = {"y": case.y * 1.0, "sample_weight": np.linspace(1, 2, shape[0]), "offset": np.linspace(0, 1, shape[0])}
    given["lambdas"] = np.array([30.0, 10.0])
    arrays = [*given.values(), design.data if sparse.issparse(design) else design]
    copies = [array.copy() for array in arrays]
    sw.fit(design, family=family, penalty=penalty, cv=2, **given)
    assert all(np.array_equal(a, b) and a.flags.writeable for a, b in zip(arrays, copies, strict=True))


@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet", "groupl1", "l0"])
@pytest.mark.parametrize("columns", [3, 400])
def test_nothing_to_learn_gives_the_mean(penalty, columns):
    design = base(0, 20, columns)[0]
    for inputs, target in ((design, np.full(20, 0.1)), (design * 0 + 7, y), (sparse.csr_array(design * 0), y)):
        model = sw.fit(inputs, target, penalty=penalty)
        assert not model.coef.any()
        assert model.intercept == pytest.approx(target.mean())


@pytest.mark.parametrize("kind", [np.int8, np.uint8, np.bool_, np.float16, np.float32, np.int64])
@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("columns", [3, 400])
def test_any_real_type_is_read_in_double_precision(kind, penalty, columns):
    design = (np.abs(base(1, 20, columns)[0]) * 30).astype(int).astype(kind)
    expected = sw.fit(design.astype(float), y, penalty=penalty)
    np.testing.assert_allclose(sw.fit(design, y, penalty=penalty).predict(design), expected.predict(design), rtol=1e-9)
