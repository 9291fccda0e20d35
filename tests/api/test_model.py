import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from known import base

import shrinkwise as sw

X, Y, _ = base(0, 60, 4)


def test_a_prediction_is_the_linear_formula():
    model = sw.fit(X, Y)
    for rows in (X, X.tolist(), scipy.sparse.csr_array(X), pd.DataFrame(X)):
        np.testing.assert_allclose(model.predict(rows), X @ model.coef + model.intercept)


def test_probabilities_follow_the_classes():
    model = sw.fit(X, np.where(Y > 3, "yes", "no"), lam=1)
    yes = 1 / (1 + np.exp(-X @ model.coef - model.intercept))
    np.testing.assert_allclose(model.predict_proba(X), np.column_stack([1 - yes, yes]))
    assert model.predict(X).tolist() == np.where(yes > 0.5, "yes", "no").tolist()


def test_a_model_cannot_be_changed():
    model = sw.fit(X, Y)
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.lam = 1
    for array in (model.coef, model.path.coefs, model.path.lambdas, model.validation.mean):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


@pytest.mark.parametrize("arguments", [{}, {"penalty": "l1"}, {"basis": sw.Spline(2)}, {"basis": {"a": np.sin}}])
def test_a_model_pickles(arguments):
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0, "p", "q"), "y": Y})
    model = sw.fit(frame, "y", **arguments)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_interval(frame), model.predict_interval(frame))
    np.testing.assert_array_equal(copy.path.coefs, model.path.coefs)
    assert not copy.coef.flags.writeable


def test_an_offset_is_needed_again():
    model = sw.fit(X, Y, offset=X[:, 3])
    np.testing.assert_allclose(model.predict(X, offset=X[:, 3]) - model.predict(X, offset=0), X[:, 3])
    with pytest.raises(sw.InputError, match="offset"):
        model.predict(X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict(X[:, :3]), "3 columns, but the model was fitted to 4"),
        (lambda model: model.predict(X[0]), "pass a list of one row"),
        (lambda model: model.predict([[1, 2, np.nan, 4]]), "row 0, column 2"),
        (lambda model: model.predict_proba(X), "needs classes"),
        (lambda model: model.predict_interval(X, 90), "between 0 and 1"),
        (lambda model: model.power_coefs(), "one variable"),
        (lambda model: model.summary(-1), "number of weights"),
    ],
)
def test_a_wrong_call_names_its_cause(call, message):
    with pytest.raises(sw.InputError, match=message):
        call(sw.fit(X, Y))


def test_a_model_of_an_array_reads_a_file_by_name_or_position_and_guesses_nothing(tmp_path):
    model, path = sw.fit(X[:, :2], Y), tmp_path / "rows.csv"
    for text in ("a,b\n1,2\n", "x1,note,x0\n2,any,1\n"):
        path.write_text(text)
        np.testing.assert_allclose(model.predict(path), model.predict([[1, 2]]))
    for text, message in [("a\nu\nv\n", "array of 2 columns"), ("a,b\n1,2\n,3\n", "'a' has no value in row 3")]:
        path.write_text(text)
        with pytest.raises(sw.InputError, match=message):
            model.predict(path)


@pytest.mark.parametrize(("rows", "is_copied"), [(80, True), (60_000, False)])
def test_a_paths_dof_waits_until_it_is_read_and_knows_its_data(rows, is_copied):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 5))
    y, options = X[:, 0] > rng.logistic(size=rows), {"penalty": "elasticnet"}
    read, pickled, late = (sw.path(X, y, lambdas=[3, 1e6], **options) for _ in range(3))
    assert read.dof == pytest.approx([sw.fit(X, y, lam=3, **options).dof, 1], rel=1e-5)
    assert not read.dof.flags.writeable
    pickled = pickle.loads(pickle.dumps(pickled))
    X[7] *= 2
    assert np.array_equal(pickled.dof, read.dof)
    if is_copied:
        assert np.array_equal(late.dof, read.dof)
    else:
        with pytest.raises(sw.InputError, match="changed since"):
            _ = late.dof
