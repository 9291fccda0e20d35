"""Seeded designs, targets, λ grids and folds."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from case import Case

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FOLDS = 10

Design = Callable[[np.random.Generator, int, int], Any]
Source = Callable[[str], tuple[Any, np.ndarray]]  # family -> standardized X, y


def ar(rho: float) -> Design:
    """Columns i and j have correlation ρ^|i − j|."""

    def draw(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
        columns = rng.standard_normal((p, n))
        for j in range(1, p):
            columns[j] = rho * columns[j - 1] + np.sqrt(1 - rho**2) * columns[j]
        return columns.T

    return draw


def equi(rho: float) -> Design:
    """Every pair of columns has correlation ρ."""
    return lambda rng, n, p: np.sqrt(1 - rho) * rng.standard_normal((n, p)) + np.sqrt(rho) * rng.standard_normal((n, 1))


def factors(count: int) -> Design:
    """A few common factors explain about 80% of each column's variance."""

    def draw(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
        common = rng.standard_normal((n, count)) @ rng.standard_normal((count, p))
        return common / np.sqrt(count) + 0.5 * rng.standard_normal((n, p))

    return draw


def filled(share: float) -> Design:
    """Sparse columns with Gaussian entries."""
    return lambda rng, n, p: scipy.sparse.random_array(
        (n, p), density=share, format="csc", rng=rng, data_sampler=rng.standard_normal
    )


def words(per_row: int) -> Design:
    """Counts of this many words in each row, drawn by Zipf's law."""

    def draw(rng: np.random.Generator, n: int, p: int) -> Any:
        odds = 1 / np.arange(10, p + 10)
        cells = np.arange(n).repeat(per_row), rng.choice(p, n * per_row, p=odds / odds.sum())
        return scipy.sparse.csc_array((np.ones(n * per_row), cells), (n, p))

    return draw


def standardized(X: Any, order: str = "C") -> Any:
    """Unit variance; dense columns are centred too."""
    if scipy.sparse.issparse(X):
        scale = np.sqrt(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2)
        return scipy.sparse.csc_matrix(X @ scipy.sparse.diags_array(1 / np.where(scale > 0, scale, 1))).sorted_indices()
    scale = X.std(axis=0)
    return np.asarray((X - X.mean(axis=0)) / np.where(scale > 0, scale, 1), order=order)


def drawn(
    n: int,
    p: int,
    design: Design,
    k: int,
    *,
    snr: float = 3,
    targets: int = 1,
    classes: int = 4,
    block: int = 1,
    order: str = "C",
) -> Source:
    """Generated data with k true weights, in runs of `block` columns."""

    def source(family: str) -> tuple[Any, np.ndarray]:
        rng = np.random.default_rng([n, p, k])
        X = standardized(design(rng, n, p), order)
        weights = np.zeros((p, classes if family == "multinomial" else targets))
        support = (rng.choice(p // block, k // block, replace=False)[:, None] * block + np.arange(block)).ravel()
        weights[support] = rng.standard_normal((k, weights.shape[1]))
        signal = (X @ weights).squeeze()
        signal /= signal.std(axis=0)
        if family == "gaussian":
            return X, signal + rng.standard_normal(signal.shape) / np.sqrt(snr)
        if family == "poisson":
            return X, rng.poisson(np.exp(0.5 + 0.7 * signal)).astype(float)
        if family == "binomial":
            return X, (2.5 * signal + rng.logistic(size=n) > 0).astype(float)
        return X, np.argmax(2.5 * signal + rng.gumbel(size=signal.shape), axis=1).astype(float)

    return source


def real(name: str, target: int = -1, separator: str = ",") -> Source:
    """A public table whose predictors are the columns before `target`. FileNotFoundError where it is absent."""

    def source(family: str) -> tuple[Any, np.ndarray]:
        table = np.array([line.split(separator) for line in (DATA / name).read_text().splitlines()[1:]])
        y = table[:, target] if family == "gaussian" else np.unique(table[:, target], return_inverse=True)[1]
        return standardized(table[:, :target].astype(float)), y.astype(float)

    return source


def libsvm(name: str) -> Source:
    def source(family: str) -> tuple[Any, np.ndarray]:
        lines = [line.split() for line in (DATA / name).read_text().splitlines()]
        entries = np.array([(row, *cell.split(":")) for row, line in enumerate(lines) for cell in line[1:]], float)
        rows, columns = entries[:, :2].T.astype(np.int32)
        X = scipy.sparse.csc_array((entries[:, 2], (rows, columns - 1)), shape=(len(lines), 123))
        return standardized(X), np.array([line[0] for line in lines], float)

    return source


def with_grid(case: Case, last: float, count: int = 100) -> Case:
    """Add folds, and geometric λ from the first that zeroes every weight (for ridge, 100 N) to `last` times it."""
    n = len(case.y)
    if case.l1_ratio == 0:
        largest = 100.0 * n
    else:
        y = np.eye(int(case.y.max()) + 1)[case.y.astype(int)] if case.family == "multinomial" else case.y
        gradient = (2 if case.family == "gaussian" else 1) * (case.X.T @ (y - y.mean(axis=0)))
        largest = np.sqrt(np.mean(gradient.reshape(-1, case.group_size) ** 2, axis=1)).max() / case.l1_ratio
    fold_of_row = np.random.default_rng(0).permutation(n) % FOLDS
    return replace(case, lambdas=largest * np.geomspace(1 if count > 1 else last, last, count), fold_of_row=fold_of_row)
