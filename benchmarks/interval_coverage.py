"""How often prediction intervals hold new rows: `python benchmarks/interval_coverage.py [--repeats N] [CASE ...]`."""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import shrinkwise as sw

TEST_ROWS = 400
Generator = np.random.Generator
NOISES: dict[str, Callable[[Generator, int], Any]] = {
    "normal": lambda rng, size: rng.normal(size=size),
    "t(3)": lambda rng, size: rng.standard_t(3, size) / np.sqrt(3),
}


@dataclass(frozen=True)
class Case:
    """`columns` correlated normal columns of which `used` matter or, with one column, a curve on [−1, 1]."""

    rows: int
    columns: int
    used: int
    arguments: dict[str, Any]

    def draw(self, rng: Generator, noise: str) -> tuple[Any, Any]:
        size = self.rows + TEST_ROWS
        if self.columns == 1:
            x = rng.uniform(-1, 1, size)
            return x, np.sin(np.pi * x) + 0.3 * NOISES[noise](rng, size)
        X = rng.normal(size=(size, self.columns)) + 0.5 * rng.normal(size=(size, 1))
        return X, X[:, : self.used] @ rng.normal(size=self.used) * 2 / np.sqrt(self.used) + NOISES[noise](rng, size)


CASES = {
    "ridge 200 × 20": Case(200, 20, 20, {}),
    "ridge 30 × 20": Case(30, 20, 20, {}),
    "ridge 300 × 150": Case(300, 150, 150, {}),
    "ridge 60 × 500": Case(60, 500, 500, {}),
    "ridge 60 × 500, λ = 0": Case(60, 500, 500, {"lam": 0}),
    "ridge 5,000 × 30": Case(5000, 30, 30, {}),
    "lasso 400 × 60": Case(400, 60, 8, {"penalty": "l1"}),
    "lasso 60 × 500": Case(60, 500, 5, {"penalty": "l1"}),
    "lasso 60 × 500, λ = 20": Case(60, 500, 5, {"penalty": "l1", "lam": 20}),
    "elastic net 60 × 500": Case(60, 500, 20, {"penalty": "elasticnet"}),
    "subset 60 × 12": Case(60, 12, 3, {"penalty": "l0"}),
    "subset 50 × 40, 6 terms": Case(50, 40, 2, {"penalty": "l0", "budget": 6}),
    "degree 3, 100 points": Case(100, 1, 1, {"basis": sw.Legendre(3)}),
    "degree 10, 20 points": Case(20, 1, 1, {"basis": sw.Legendre(10)}),
    "degree 10, 20 points, λ = 0": Case(20, 1, 1, {"basis": sw.Legendre(10), "lam": 0}),
    "degree 10, 20 points, monomials": Case(20, 1, 1, {"basis": sw.Monomial(10)}),
    "degree 10, 20 points, lasso": Case(20, 1, 1, {"basis": sw.Legendre(10), "penalty": "l1"}),
}


def coverage(case: Case, noise: str, repeats: int, level: float = 0.9) -> tuple[float, float]:
    """The share of new rows inside their interval, over fresh training sets, and its standard error."""
    shares = []
    for seed in range(repeats):
        X, y = case.draw(np.random.default_rng(seed), noise)
        model = sw.fit(X[: case.rows], y[: case.rows], **case.arguments)
        with warnings.catch_warnings(action="ignore", category=sw.ExtrapolationWarning):
            low, high = model.predict_interval(X[case.rows :], level)
        shares.append(np.mean((low <= y[case.rows :]) & (y[case.rows :] <= high)))
    return float(np.mean(shares)), float(np.std(shares, ddof=1) / np.sqrt(repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[""], help="only the cases whose names contain one of these")
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--level", type=float, default=0.9)
    given = parser.parse_args()
    print("| case | " + " | ".join(f"{noise} noise" for noise in NOISES) + " |\n|---|---|---|")
    for name, case in CASES.items():
        if any(part in name for part in given.cases):
            cells = (coverage(case, noise, given.repeats, given.level) for noise in NOISES)
            print(f"| {name} | " + " | ".join(f"{mean:.1%} ± {100 * se:.1f}" for mean, se in cells) + " |", flush=True)


if __name__ == "__main__":
    main()
