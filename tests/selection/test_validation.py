from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from known import base
from numpy.testing import assert_allclose
from oracle import FAMILIES, Case
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

import shrinkwise as sw
from shrinkwise.selection.splitting import k_folds


@pytest.mark.parametrize("splitter", [KFold(25), TimeSeriesSplit(4), ShuffleSplit(3, test_size=0.4, random_state=0)])
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_any_splitter_gives_the_mean_and_standard_error_of_refits(splitter, penalty):
    X, y, _ = base(0, 50, 6)
    lambdas = np.geomspace(200, 0.5, 12)
    paths = [(sw.path(X[train], y[train], penalty=penalty, lambdas=lambdas), test) for train, test in splitter.split(X)]
    errors = np.array([np.abs(path.predict(X[test]) - y[test]).mean(axis=1) for path, test in paths])
    mean, se = errors.mean(axis=0), errors.std(axis=0, ddof=1) / np.sqrt(len(errors))
    model = sw.fit(X, y, penalty=penalty, lambdas=lambdas, cv=splitter, metric="mae", rule="1se")
    assert_allclose([model.validation.mean, model.validation.se], [mean, se])
    assert model.validation.lam_min == lambdas[mean.argmin()]
    assert model.lam == lambdas[mean <= mean.min() + se[mean.argmin()]].max()


def test_groups_reach_a_splitter_and_leave_one_out():
    X, y, _ = base(1, 40, 4)
    groups = np.repeat(list("abcde"), 8)
    errors = [sw.fit(X, y, lam=1, groups=groups, cv=cv).e_val for cv in (GroupKFold(5), "loo", 5, None)]
    assert_allclose(errors, sw.fit(X, y, lam=1, cv=KFold(5)).e_val)


def test_folds_are_stratified_with_and_without_groups():
    codes = np.repeat([0, 1], [80, 20])
    for groups in (None, np.arange(100) // 2):
        labels = k_folds(5, 100, codes, groups, 0).labels
        assert list(np.bincount(labels[codes == 1])) == [4] * 5
    assert (labels[::2] == labels[1::2]).all()


def test_auc_and_error_rate_of_a_holdout():
    case = Case.draw(2, "binomial", "l1", 200, 5, plain=True)
    holdout, test = [(range(120), range(120, 200))], case.rows(slice(120, None))
    links = case.rows(slice(120)).fit(lam=3).predict_link(test.X)
    assert case.fit(lam=3, cv=holdout, metric="auc").e_val == pytest.approx(roc_auc_score(test.y, links))
    assert case.fit(lam=3, cv=holdout, metric="error").e_val == pytest.approx(np.mean((links > 0) != test.y))
    model = case.fit(metric="auc")
    assert model.e_val == model.validation.mean.max()


@pytest.mark.parametrize(("name", "cost"), [("aic", 2), ("bic", np.log(90))])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_information_criteria(name, cost, family):
    model = Case.draw(3, family, "l1", 90, 10, plain=True).fit(cv=name)
    path = model.path
    misfit = 90 * np.log(path.e_in) if family == "gaussian" else 180 * path.e_in
    assert model.lam == path.lambdas[np.argmin(misfit + cost * (1 + np.count_nonzero(path.coefs, axis=1)))]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", ["l2", "l1", "groupl1"])
def test_approximate_leave_one_out_is_near_the_exact(family, kind):
    case = replace(Case.draw(4, family, kind, 120, 6, plain=True), standardize=False)
    approximate, exact = (case.fit(lambdas=[8, 2, 0.3], cv=cv) for cv in ("alo", "loo"))
    optimism = exact.validation.mean - exact.path.e_in
    assert_allclose(approximate.validation.mean - exact.path.e_in, optimism, rtol=0.25)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_the_grid_grows_and_holds_zero(penalty):
    X, _, rng = base(5, 40, 30)
    exact = sw.fit(X, X @ rng.standard_normal(30), penalty=penalty)
    assert exact.lam == 0
    assert exact.e_val < 1e-15
    X, _, _ = base(5, 40, 100)
    model = sw.fit(X, X[:, 0] + 1e-3 * rng.standard_normal(40), penalty="l1")
    assert model.lam < 1e-2 * model.path.lambdas[0]
    assert any("λ = 0 is not among" in note for note in model.notes)


def test_ties_go_to_the_largest_lambda():
    X, y, _ = base(6, 30, 3)
    assert sw.fit(X, y, penalty="l1", lambdas=[1e5, 1e7, 1e6]).lam == 1e7


@pytest.mark.parametrize(
    ("family", "kind"),
    [
        ("gaussian", "l1"),
        ("gaussian", "groupl1"),
        ("binomial", "l1"),
        ("poisson", "elasticnet"),
        ("multinomial", "groupl1"),
    ],
)
@pytest.mark.parametrize(("columns", "fill"), [(12, 1), (350, 1), (350, 0.09)])
def test_a_relaxed_fit_mixes_the_solution_with_the_plain_fit_of_its_terms(family, kind, columns, fill):
    case = Case.draw(6, family, kind, 160, columns, plain=True, fill=fill)
    store = np.asarray if fill == 1 else sparse.csr_array
    lam = 0.8 * case.fit(budget=0).lam

    def mixed(rows, mix):
        penalized = rows.fit(lam=lam)
        chosen, links = np.atleast_2d(penalized.coef).any(axis=0), penalized.predict_link(case.X)
        with suppress(sw.InputError):  # no terms, or separating ones
            links = mix * links + (1 - mix) * sw.fit(rows.X[:, chosen], rows.y, family=family, lam=0).predict_link(
                case.X[:, chosen]
            )
        return links.reshape(160, -1)

    pairs = list(KFold(4).split(case.X))
    model = case.fit(store, lam=lam, relax=True, cv=pairs)
    scores = {
        mix: np.mean([case.losses(mixed(case.rows(train), mix))[test] for train, test in pairs])
        for mix in (1, 0.75, 0.5, 0.25, 0)
    }
    assert model.e_val == pytest.approx(min(scores.values()), rel=1e-3)
    assert_allclose(model.predict_link(case.X).reshape(160, -1), mixed(case, model.mix), atol=3e-3)
    assert model.e_in == pytest.approx(case.e_in(model.intercept, model.coef))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", [(60, 20), (40, 320)])
def test_relaxing_never_scores_worse(family, shape):
    case, folds = Case.draw(7, family, "l1", *shape), 25 if family == "gaussian" else 3
    assert case.fit(relax=True, cv=folds).e_val <= case.fit(cv=folds).e_val * (1 + 1e-4)


def best_subset(X, y, size):
    fits = [(list(s), *np.linalg.lstsq(np.c_[np.ones(len(y)), X[:, s]], y)[:2]) for s in combinations(range(6), size)]
    subset, weights, rss = min(fits, key=lambda fit: fit[2][0])
    return lambda new: weights[0] + new[:, subset] @ weights[1:], rss[0]


def test_best_subsets_are_searched_again_in_each_fold():
    X, y, _ = base(8, 40, 6)
    errors = [
        np.mean(
            [(best_subset(X[train], y[train], size)[0](X[test]) - y[test]) ** 2 for train, test in KFold(4).split(X)]
        )
        for size in range(7)
    ]
    model = sw.fit(X, y, penalty="l0", cv=KFold(4))
    assert_allclose(model.validation.mean, errors)
    assert model.omega == np.argmin(errors)
    for lam in (0.5, 5, 50):
        least = min(best_subset(X, y, size)[1] + lam * size for size in range(7))
        assert sw.fit(X, y, penalty="l0", lam=lam).e_aug == pytest.approx(least / 40)
    kept = sw.fit(X, y, penalty=sw.L0(keep=["x5"]), budget=1)
    assert (list(np.flatnonzero(kept.coef)), kept.omega, kept.dof) == ([0, 5], 1, 3)


def test_a_search_cut_short_says_so():
    X, _, rng = base(9, 150, 120)
    with pytest.warns(sw.ConvergenceWarning, match="not proved"):
        model = sw.fit(X, rng.standard_normal(150), penalty=sw.L0(time_limit=0.1), budget=20)
    assert not model.converged
    assert 0 < model.gap < 1
    assert "not proved" in str(model.summary())


def test_a_path_that_is_solved_again_from_its_end_is_still_certified():
    case = Case.draw(11, "gaussian", "groupl1", 40, 600, plain=True)
    assert case.fit(relax=True, cv=2).path.gaps.max() <= 1e-6


def test_auc_and_its_standard_error_count_every_pair_with_ties_and_weights():
    rng = np.random.default_rng(0)
    X, weights = rng.integers(0, 3, (120, 2)), rng.uniform(0.5, 2, 120)
    y, train, test = X[:, 0] + rng.logistic(size=120) > 1, np.arange(70), np.arange(70, 120)
    options = {"lam": 1, "cv": [(train, test)], "metric": "auc", "sample_weight": weights}
    scores = sw.fit(X[train], y[train], lam=1, sample_weight=weights[train]).predict_proba(X[test])[:, 1]
    (high, of_high), (low, of_low) = ((scores[side], weights[test][side]) for side in (y[test], ~y[test]))
    wins = (1 + np.sign(high[:, None] - low)) / 2
    by_high, by_low = np.average(wins, 1, of_low), np.average(wins, 0, of_high)
    auc = np.average(by_high, weights=of_high)
    parts = ((by_high, of_high), (by_low, of_low))
    variance = sum(np.average((shares - auc) ** 2, weights=own) / (len(own) - 1) for shares, own in parts)
    curve = sw.fit(X, y, **options).validation
    assert (curve.mean[0], curve.se[0]) == pytest.approx((auc, variance**0.5))


@pytest.mark.parametrize("seed", [117, 213])
def test_a_refit_that_runs_off_leaves_the_penalized_solution_in_its_place(seed):
    case = Case.draw(seed, "multinomial", "groupl1", 75, 45)
    model = case.fit(relax=True, cv=3, lambdas=np.geomspace(8, 0.3, 8))
    assert model.path.gaps.max() <= 1e-6
    assert np.abs(model.path.coefs).max() < 1e3
