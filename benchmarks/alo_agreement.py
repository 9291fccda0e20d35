"""Approximate leave-one-out beside one refit for each row: `python benchmarks/alo_agreement.py`."""

import time
from typing import Any

import numpy as np
from generators import ar, drawn
from table import machine

import shrinkwise as sw

CASES = [
    ("binomial", "l2", 300, 30),
    ("binomial", "l1", 300, 30),
    ("poisson", "l1", 300, 30),
    ("multinomial", "l1", 300, 30),
    ("binomial", "l2", 100, 500),
    ("binomial", "l1", 100, 500),
    ("gaussian", "l1", 100, 500),
]


def timed(*data: Any, **arguments: Any) -> tuple[sw.Model, float]:
    start = time.perf_counter()
    return sw.fit(*data, **arguments), time.perf_counter() - start


def row(family: str, penalty: str, rows: int, columns: int) -> str:
    X, y = drawn(rows, columns, ar(0.5), 8)(family)[:2]
    arguments: dict[str, Any] = {"family": family, "penalty": penalty}
    arguments["lambdas"] = sw.fit(X, y, cv="alo", **arguments).validation.lambdas
    (alo, alo_time), (loo, loo_time), (_, folds_time) = (timed(X, y, cv=cv, **arguments) for cv in ("alo", "loo", 10))
    guessed, exact = alo.validation.mean, loo.validation.mean
    errors = np.abs(guessed / exact - 1)
    shares = errors[exact.argmin()], errors.max(), exact[guessed.argmin()] / exact.min() - 1
    cells = [f"{family}, {penalty}, {rows} × {columns}", *(f"{share:.1%}" for share in shares)]
    return f"| {' | '.join(cells)} | {alo_time:.2f} | {folds_time:.2f} | {loo_time:.1f} |"


if __name__ == "__main__":
    print("| fit | error at the best λ | largest error | cost of its choice | `alo`, s | 10 folds, s | `loo`, s |")
    print("|---|--:|--:|--:|--:|--:|--:|", *(row(*case) for case in CASES), "", machine(), sep="\n")
