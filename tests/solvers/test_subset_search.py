import time
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from known import data_file
from scipy import sparse

from shrinkwise.runtime import clock
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers import subset_search, subset_tree
from shrinkwise.solvers.subset_search import best_subsets

KINDS = ["plain", "correlated", "scales", "monomials", "duplicates", "dummies", "nearly", "hidden", "low rank", "wide"]


def search(X, y, max_size=None, keep=None, seconds=60.0, threads=2, **options):
    keep = np.zeros(X.shape[1], dtype=bool) if keep is None else keep
    max_size = X.shape[1] if max_size is None else max_size
    with Workers(threads) as workers:
        deadline = clock.now() + seconds
        return best_subsets(X, y, keep=keep, max_size=max_size, deadline=deadline, workers=workers, **options)


def correlated(seed, n, p, rho=0.7, signal=1.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return X, signal * X[:, rng.choice(p, 4, replace=False)].sum(axis=1) + 2 * rng.standard_normal(n)


def awkward(kind, seed, p):
    rng = np.random.default_rng(seed)
    n = p - 3 if kind == "wide" else 30
    X = correlated(seed, n, p, 0.98 if kind == "correlated" else 0.3)[0]
    if kind == "monomials":
        X[:, :10] = rng.uniform(size=(n, 1)) ** np.arange(1, min(p, 10) + 1)
    elif kind == "duplicates":
        X[:, 1], X[:, 4], X[:, 5], X[:, 2] = X[:, 0], -3 * X[:, 0], X[:, 3], 0
    elif kind == "dummies":
        X[:, :3], X[:, 3:7] = np.eye(3)[rng.integers(3, size=n)], np.eye(4)[rng.integers(4, size=n)]
    elif kind == "nearly":
        X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
    elif kind == "hidden":
        X[:, 2] = X[:, 0] + 1e-5 * X[:, 1]
    elif kind == "low rank":
        X = X[:, :5] @ rng.standard_normal((5, p))
    y = X @ (rng.standard_normal(p) * (rng.uniform(size=p) < 0.5)) + rng.choice([1e-6, 0.3, 3]) * rng.standard_normal(n)
    if kind in ("scales", "dummies"):
        X *= 10 ** rng.uniform(-12, 6, p)
    return X - X.mean(axis=0), y - y.mean()


def enumerate_rss(X, y, keep, max_size):
    """The least rss of each size, by a singular value decomposition of every subset."""
    norms = np.linalg.norm(X, axis=0)
    unit = np.c_[X / np.where(norms > 0, norms, 1), np.zeros(len(X))]
    best = np.full(max_size + 1, np.inf)
    for size in range(min(max_size, np.sum(~keep)) + 1):
        subsets = [[-1, *np.flatnonzero(keep), *chosen] for chosen in combinations(np.flatnonzero(~keep), size)]
        bases, values, _ = np.linalg.svd(unit.T[np.array(subsets)].transpose(0, 2, 1), full_matrices=False)
        fitted = np.einsum("sij,sj->si", bases, (y @ bases) * (values > 1e-12))
        best[size] = ((y - fitted) ** 2).sum(axis=1).min()
    return np.minimum.accumulate(best)


def assert_consistent(found, X, y, keep):
    assert np.all(np.count_nonzero(found.coefs[:, ~keep], axis=1) <= np.arange(len(found.rss)))
    assert np.all(np.diff(found.rss) <= 0)
    assert np.all(found.lower_bound <= found.rss)
    assert np.array_equal(found.lower_bound == found.rss, found.proved)
    assert_same_rss(((y - found.coefs @ X.T) ** 2).sum(axis=1), found.rss, y)


def assert_same_rss(actual, expected, y):
    np.testing.assert_allclose(np.sqrt(actual), np.sqrt(expected), rtol=1e-7, atol=1e-9 * np.linalg.norm(y))


@pytest.fixture
def unaided(monkeypatch):
    """Leaves the search to find every subset itself, and makes it write out and reopen its nodes all the time."""
    heuristic = subset_search.good_subsets

    def singles(columns, max_size, *others):
        subsets = heuristic(columns, min(max_size, 1), *others)
        return subsets + subsets[-1:] * (max_size - 1)

    monkeypatch.setattr(subset_search, "good_subsets", singles)
    monkeypatch.setattr(subset_tree, "FIRST_SLICE", 1)
    monkeypatch.setattr(subset_tree, "LAST_SLICE", 1)


def check_against_enumeration(kind, seed, p):
    X, y = awkward(kind, seed, p)
    keep = np.random.default_rng(seed).uniform(size=p) < (0.25 if seed % 3 == 2 else 0)
    expected = enumerate_rss(X, y, keep, p)
    found = search(X, y, keep=keep)
    assert found.proved.all()
    assert_consistent(found, X, y, keep)
    assert_same_rss(found.rss, expected, y)
    for size in range(2 + seed % 2, p, 2):
        found = search(X, y, size, keep, only_largest=True)
        assert found.proved[size]
        assert_same_rss(found.rss[found.proved], expected[: size + 1][found.proved], y)
        assert np.all(np.sqrt(found.lower_bound) <= np.sqrt(expected[: size + 1]) + 1e-8 * np.linalg.norm(y))


@pytest.mark.parametrize("kind", KINDS)
def test_equals_enumeration(kind):
    for seed, p in enumerate([7, 9, 11, 10, 8, 14]):
        check_against_enumeration(kind, seed, p)


@pytest.mark.parametrize("kind", KINDS)
def test_branch_and_bound_alone_equals_enumeration(kind, unaided):
    for seed, p in enumerate([12, 8, 10, 11], start=10):
        check_against_enumeration(kind, seed, p)


@pytest.mark.parametrize("seed", [160, 163, 185, 187, 209, 269])
def test_rounding_magnified_by_a_close_pair_is_not_fitted(seed):
    check_against_enumeration("hidden", seed, 7 + seed % 7 if seed % 7 < 5 else 9)


@pytest.mark.parametrize(("n", "p", "size"), [(60, 26, 4), (12, 55, 3)])
def test_few_of_many_columns_equal_enumeration(n, p, size, unaided):
    X, y = correlated(3, n, p, signal=0.2)
    found = search(X, y, size)
    assert found.proved.all()
    assert_same_rss(found.rss, enumerate_rss(X, y, np.zeros(p, dtype=bool), size), y)


def test_hitters():
    table = pl.read_csv(data_file("hitters.csv"), null_values=["", "NA"]).drop_nulls()
    y = table["Salary"].to_numpy()
    X = table.drop("Salary").to_dummies(["League", "Division", "NewLeague"]).select(pl.selectors.numeric()).to_numpy()
    found = search(X - X.mean(axis=0), y - y.mean(), 11)
    published = [0.3214501, 0.4252237, 0.4514294, 0.4754067, 0.4908036, 0.5087146]
    published += [0.5141227, 0.5285569, 0.5346124, 0.5404950, 0.5426153]
    np.testing.assert_allclose(1 - found.rss[1:] / found.rss[0], published, atol=1e-7)
    assert found.proved.all()


@pytest.mark.parametrize("effort", [0, 1, 1e6, 1e7])
def test_bounds_hold_when_cut_short(effort, monkeypatch, request):
    X, y = correlated(1, 200, 36, signal=0)
    optimal = search(X, y).rss
    request.getfixturevalue("unaided")
    whole = subset_tree.Tree.search
    monkeypatch.setattr(subset_tree.Tree, "search", lambda *arguments: whole(*arguments, effort))
    found = search(X, y)
    assert not found.proved.all()
    assert np.all(found.lower_bound <= optimal * (1 + 1e-12))
    assert np.all(found.lower_bound >= optimal[-1] * (1 - 1e-12))
    assert_same_rss(found.rss[found.proved], optimal[found.proved], y)


@pytest.mark.parametrize("seconds", [-1, 0.3])
def test_stops_at_the_deadline(seconds):
    search(*correlated(0, 50, 20))
    X, y = correlated(2, 300, 120, signal=0)
    start = time.monotonic()
    found = search(X, y, seconds=seconds)
    assert time.monotonic() - start < 3
    assert not found.proved[30]
    assert found.rss[30] < found.rss[29]
    assert_consistent(found, X, y, np.zeros(120, dtype=bool))


def test_ties_do_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr(subset_tree, "FIRST_SLICE", 1)
    rng = np.random.default_rng(4)
    X = np.hstack([np.eye(3)[rng.integers(3, size=100)] for _ in range(9)])
    X -= X.mean(axis=0)
    y = rng.standard_normal(100)
    alone = search(X, y, threads=1)
    assert alone.proved.all()
    for threads in (2, 5):
        assert np.array_equal(search(X, y, threads=threads).coefs, alone.coefs)


def test_sizes_past_a_perfect_fit_repeat_it():
    X = correlated(5, 40, 200)[0]
    found = search(X, X[:, 7] - 2 * X[:, 90], 60)
    assert found.proved.all()
    assert all(np.flatnonzero(row).tolist() == [7, 90] for row in found.coefs[2:])


@pytest.mark.parametrize("case", ["no columns", "zero columns", "zero target", "all kept", "size 0", "one row"])
def test_nothing_to_choose(case):
    X, y = correlated(6, 1 if case == "one row" else 9, 5)
    X = X[:, :0] if case == "no columns" else X * (case != "zero columns")
    y = y * (case != "zero target")
    keep, size = np.full(X.shape[1], case == "all kept"), 0 if case == "size 0" else 3
    found = search(X, y, size, keep)
    assert found.proved.all()
    assert_consistent(found, X, y, keep)
    assert_same_rss(found.rss, enumerate_rss(X, y, keep, size), y)


@pytest.mark.parametrize("only_largest", [False, True])
def test_thousands_of_columns_get_a_quick_answer_that_no_swap_improves(only_largest):
    X, y = correlated(7, 150, 4000)
    X.flags.writeable = False
    start = time.monotonic()
    found = search(X, y, 6, only_largest=only_largest)
    assert time.monotonic() - start < 20
    assert found.proved.tolist() == [True, True] + [False] * 5
    assert found.rss[1] == pytest.approx(y @ y - np.max((y @ X) ** 2 / (X**2).sum(axis=0)))
    for others in combinations(np.flatnonzero(found.coefs[6]), 5):
        basis = np.linalg.qr(X[:, others])[0]
        rest, residual = np.delete(X - basis @ (basis.T @ X), others, axis=1), y - basis @ (basis.T @ y)
        assert residual @ residual - np.max((residual @ rest) ** 2 / (rest**2).sum(axis=0)) > found.rss[6] - 1e-6


@pytest.mark.parametrize("p", [12, 3500])
def test_sparse_with_centring_equals_dense(p):
    rng = np.random.default_rng(8)
    X = rng.standard_normal((80, p)) * (rng.uniform(size=(80, p)) < 0.2)
    X[:, 3], X[:, 4], X[:, 5] = 0.1, 0, 1e4 + rng.standard_normal(80)
    y = X[:, 5] + 3 * X[:, 8] + rng.standard_normal(80)
    y -= y.mean()
    centred = X - X.mean(axis=0)
    centred[:, 3] = 0
    keep = np.arange(p) == 1
    found = search(sparse.csc_array(X), y, 4, keep, centre=(np.ones(80), X.mean(axis=0)))
    assert_consistent(found, centred, y, keep)
    np.testing.assert_allclose(found.coefs, search(centred, y, 4, keep).coefs, atol=1e-8)


def test_an_interrupt_between_calls_stops_the_search():
    class Interrupted(Workers):
        def map(self, *arguments):
            self.progress.advance = self.interrupt
            return super().map(*arguments)

        def interrupt(self, _):
            raise KeyboardInterrupt

    X, y = correlated(2, 300, 120, signal=0)
    with Interrupted(2) as workers, pytest.raises(KeyboardInterrupt):
        best_subsets(X, y, keep=np.zeros(120, bool), max_size=60, deadline=clock.now() + 30, workers=workers)
