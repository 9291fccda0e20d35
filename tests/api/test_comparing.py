import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from known import base, data_file
from matplotlib import pyplot
from scipy import sparse
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold

import shrinkwise as sw


def pairs_of(rows, count):
    return list(KFold(count, shuffle=True, random_state=1).split(np.zeros(rows)))


def ridge_errors(X, y, lam, pairs):
    errors = []
    for train, test in pairs:
        mean, centre = X[train].mean(axis=0), y[train].mean()
        Z = X[train] - mean
        w = np.linalg.solve(Z.T @ Z + lam * np.eye(X.shape[1]), Z.T @ (y[train] - centre))
        errors.append(np.mean((y[test] - centre - (X[test] - mean) @ w) ** 2))
    return np.array(errors)


def table(rows=90):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows), "w": rng.integers(0, 4, rows)})
    frame["city"] = rng.choice(["Oslo", "Rome", "Lima"], rows)
    frame["y"] = frame.a**2 + frame.b + (frame.city == "Rome") + 0.3 * rng.normal(size=rows)
    frame.loc[::7, "b"] = np.nan
    frame.loc[5::31, "y"] = np.nan
    return frame


@pytest.mark.parametrize("cv", [pairs_of(60, 5), "loo"])
def test_scores_and_paired_errors_match_explicit_loops(cv):
    X, y = base(0, 60, 8)[:2]
    result = sw.compare(X, y, {"strong": {"lam": 100}, "weak": {"lam": 1}}, cv=cv, standardize=False)
    strong, weak = (ridge_errors(X, y, lam, pairs_of(60, 60) if cv == "loo" else cv) for lam in (100, 1))
    assert result.names == ["weak", "strong"]
    assert result.best.lam == 1
    assert (result["weak"].score, result["strong"].score) == pytest.approx((weak.mean(), strong.mean()))
    assert result["strong"].behind == pytest.approx((strong - weak).mean())
    assert result["strong"].behind_se == pytest.approx((strong - weak).std(ddof=1) / np.sqrt(len(weak)))
    assert [each.verdict for each in result.ranking] == ["best", "worse"]


def test_closed_form_and_refitted_leave_one_out_pair_row_by_row():
    X, y = base(1, 30, 4)[:2]
    candidates = {"ridge": {"lam": 40}, "plain": {"penalty": "l1", "lam": 0}}
    result = sw.compare(X, y, candidates, cv="loo", standardize=False)
    gaps = ridge_errors(X, y, 40, pairs_of(30, 30)) - ridge_errors(X, y, 0, pairs_of(30, 30))
    assert result["ridge"].behind_se == pytest.approx(gaps.std(ddof=1) / np.sqrt(30), rel=1e-4)


@pytest.mark.parametrize(
    "cv",
    [
        lambda: KFold(5, shuffle=True, random_state=np.random.RandomState(0)),
        lambda: iter(pairs_of(60, 5)),
        lambda: None,
    ],
)
def test_every_candidate_gets_the_same_folds(cv):
    X, y = base(2, 60, 5)[:2]
    result = sw.compare(X, y, {"first": {}, "again": {}, "by basis": sw.Monomial(1)}, cv=cv())
    assert result.names == ["first", "again", "by basis"]
    assert [each.behind for each in result.ranking] == [0, 0, 0]


def test_degrees_match_the_published_errors():
    cars = pd.read_csv(data_file("auto_mpg.csv")).dropna(subset="horsepower")
    result = sw.compare(cars[["horsepower", "mpg"]], "mpg", [1, 2, 7], lam=0, cv="loo")
    assert result.names == ["degree 7", "degree 2", "degree 1"]
    assert [each.score for each in result.ranking] == pytest.approx([18.83305, 19.24821, 24.23151])
    assert [each.verdict for each in result.ranking] == ["best", "within noise", "worse"]


def test_a_wild_candidate_is_not_called_a_tie():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 40)
    wild = sw.compare(x, np.sin(3 * x) + 0.3 * rng.normal(size=40), [5, 20], lam=0)["degree 20"]
    assert 100 < wild.behind < 2 * wild.behind_se
    assert wild.verdict == "erratic"


def targets():
    X, y = base(4, 120, 25)[:2]
    counts = np.random.default_rng(0).poisson(np.exp(0.5 * X[:, 0]))
    return X, {"gaussian": y, "binomial": y > 3, "multinomial": np.digitize(y, [2, 4]), "poisson": counts}


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "poisson"])
def test_the_usual_penalties_score_as_fit_does(family):
    X, ys = targets()
    result = sw.compare(X, ys[family], family=family, cv=4)
    assert sorted(result.names) == ["elastic net", "lasso", "ridge"]
    assert result.names[-1] == "ridge"  # 3 of the 25 columns matter
    assert result["lasso"].score == pytest.approx(sw.fit(X, ys[family], family=family, penalty="l1", cv=4).e_val)


def test_the_usual_penalties_suit_the_data_and_the_arguments():
    assert {"group lasso", "best subset"} < set(sw.compare(table(), "y").names)
    assert sorted(sw.compare(table(), "y", bounds=(0, None)).names) == ["elastic net", "lasso", "ridge"]


def test_a_larger_auc_ranks_first():
    X, ys = targets()
    result = sw.compare(X, ys["binomial"], [{"lam": 1e4}, {"lam": 3}], penalty="l1", metric="auc", cv=4)
    assert result.names == ["lam=3", "lam=10000.0"]
    assert result.ranking[1].behind == pytest.approx(result.ranking[0].score - 0.5)


def test_many_targets_are_averaged():
    X, y = base(5, 50, 4)[:2]
    Y = np.column_stack([y, X[:, 3] - y])
    for cv in (5, "loo"):
        [only] = sw.compare(X, Y, ["l2"], cv=cv).ranking
        assert only.score == pytest.approx(sw.fit(X, Y, cv=cv).e_val.mean())


def test_a_file_that_can_be_read_only_once_serves_all():
    def pipe():
        return io.BytesIO(table().to_csv(index=False).encode())

    candidates = {"line": {}, "curve": {"basis": {"a": sw.Legendre(2)}}, "no b": {"drop": "b"}}
    assert sw.compare(pipe(), "y", candidates).names[0] == "curve"
    assert sw.assess(pipe(), "y", outer=3).error == pytest.approx(sw.assess(table(), "y", outer=3).error)


def test_a_holdout_claims_no_standard_error():
    X, y = base(6, 60, 4)[:2]
    result = sw.compare(X, y, [{"lam": 1}, {"lam": 2}], cv=pairs_of(60, 3)[:1])
    last = json.loads(json.dumps(result.to_dict(), allow_nan=False))["ranking"][1]
    assert (last["behind_se"], last["verdict"]) == (None, "unknown")
    assert "no standard error" in result.summary()


def test_names_stay_text():
    X, y = base(6, 60, 4)[:2]
    name = "$\\bad{$\x1b[2J"
    result = pickle.loads(pickle.dumps(sw.compare(X, y, {name: {}, "null": {"lam": 1e9}})))
    assert result.to_dict()["best"] == name
    assert "\x1b" not in result.summary()
    figure = result.plot()
    figure.savefig(io.BytesIO())
    assert figure.axes[0].get_yticklabels()[1].get_text() == "null"
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("candidates", "shared", "message"),
    [
        ([], {}, "empty"),
        ("l1", {}, "must be a dict"),
        (["l1", "l1"], {}, "Two candidates"),
        ({"a": {"cv": 3}}, {}, "'a' sets cv"),
        ({"a": {"penalti": "l1"}}, {}, "Candidate 'a'.*Did you mean 'penalty'"),
        ({"a": {}, "b": {"penalty": sw.Smoothness()}}, {}, "^Candidate 'b'"),
        (None, {"penalty": "l1"}, "usual penalties"),
        (None, {"cv": "bic"}, "no held-out errors"),
    ],
)
def test_bad_candidates_are_refused(candidates, shared, message):
    with pytest.raises(sw.InputError, match=message):
        sw.compare(*base(0, 30, 3)[:2], candidates, **shared)


def test_assess_matches_nested_loops_in_numpy():
    X, y = base(7, 60, 20)[:2]
    lambdas, outer, errors, chosen = [300, 30, 10, 3, 0.3], pairs_of(60, 4), [], []
    for train, test in outer:
        inner = [ridge_errors(X[train], y[train], lam, pairs_of(45, 45)).mean() for lam in lambdas]
        chosen.append(lambdas[np.argmin(inner)])
        errors += [*ridge_errors(X, y, chosen[-1], [(train, test)])]
    result = sw.assess(X, y, outer=outer, lambdas=lambdas, standardize=False)
    assert result.lambdas.tolist() == chosen
    assert result.by_fold == pytest.approx(errors)
    assert (result.error, result.se) == pytest.approx((np.mean(errors), np.std(errors, ddof=1) / 2))
    assert json.loads(json.dumps(result.to_dict()))["e_val"] == result.model.e_val
    assert "4 outer folds" in result.summary()


@pytest.mark.parametrize("candidates", [None, {"all": {}, "no b": {"drop": "b"}}])
def test_assess_learns_the_encoding_and_the_basis_inside_each_fold(candidates):
    frame, outer, total, weight = table(), pairs_of(90, 3), 0, 0
    arguments = {"basis": {"a": sw.Spline(3)}, "sample_weight": "w", "penalty": "l1", "cv": 4}
    for train, test in outer:
        part, new = frame.iloc[train], frame.iloc[test].dropna(subset="y")
        model = sw.compare(part, "y", candidates, **arguments).best if candidates else sw.fit(part, "y", **arguments)
        with pytest.warns(sw.ExtrapolationWarning):
            predicted = model.predict(pd.concat([new, new[:1].assign(a=9.0)]))[:-1]
        total, weight = total + new.w @ (new.y - predicted) ** 2, weight + new.w.sum()
    assert sw.assess(frame, "y", outer=outer, candidates=candidates, **arguments).error == pytest.approx(total / weight)


@pytest.mark.parametrize(("family", "metric"), [("binomial", None), ("binomial", "auc"), ("multinomial", None)])
def test_assess_scores_classes(family, metric):
    X, ys = targets()
    X, y, outer, scores = sparse.csr_array(X[:, :5]), ys[family], pairs_of(120, 3), []
    for train, test in outer:
        chances = sw.fit(X[train], y[train], family=family, metric=metric, cv=3).predict_proba(X[test])
        scores.append(roc_auc_score(y[test], chances[:, 1]) if metric else log_loss(y[test], chances))
    result = sw.assess(X, y, family=family, metric=metric, cv=3, outer=outer)
    assert result.by_fold == pytest.approx(scores, rel=1e-5)


def test_assess_applies_offsets_and_takes_many_targets():
    X, y = base(8, 50, 3)[:2]
    both = sw.assess(X, np.column_stack([y + X[:, 0] ** 2, 2 * y + X[:, 0] ** 2]), offset=X[:, 0] ** 2, lam=3)
    assert both.error == pytest.approx(sw.assess(X, y, lam=3).error * np.array([1, 4]))


def test_assess_keeps_groups_together():
    rng = np.random.default_rng(9)
    groups = np.repeat(np.arange(20), 3)
    X, y = rng.normal(size=(20, 40))[groups], rng.normal(size=20)[groups]
    assert sw.assess(X, y, outer=5).error < 0.2 * y.var()
    assert sw.assess(X, y, outer=5, groups=groups, cv=4).error > y.var()


def test_assess_leaves_out_a_class_of_one_row():
    X = np.random.default_rng(10).normal(size=(41, 2))
    result = sw.assess(X, ["b"] * 20 + ["c"] * 20 + ["a"], outer=3, lam=1000)
    assert result.error == pytest.approx(np.log(2), abs=0.05)
    assert "1 test row" in result.notes[-1]


def test_e_val_flatters_a_search_of_noise_and_assess_does_not():
    nested, flattering = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(30, 9)), columns=list("abcdefghy"))
        alone = {name: {"drop": sorted(set("abcdefgh") - {name})} for name in "abcdefgh"}
        result = sw.assess(frame, "y", candidates=alone, outer=3, lam=0, cv=5)
        nested.append(result.error / frame.y.var())
        flattering.append(result.model.e_val / frame.y.var())
    assert np.mean(flattering) < 1 < np.mean(nested)


@pytest.mark.parametrize(("outer", "message"), [(1, "outer.*2 folds"), ("loo", "outer must be"), (2.5, "outer")])
def test_bad_outer_folds_are_refused(outer, message):
    with pytest.raises(sw.InputError, match=message):
        sw.assess(*base(0, 30, 3)[:2], outer=outer)
