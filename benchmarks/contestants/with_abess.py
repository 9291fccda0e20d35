"""abess, the heuristic for one subset size."""

from collections.abc import Callable
from typing import Any

from abess import LinearRegression
from case import Answer, Case


def call(case: Case, workers: int) -> Callable[[], Any]:
    return lambda: LinearRegression(support_size=[case.size], thread=workers).fit(case.X, case.y)


def answer(case: Case, result: Any) -> Answer:
    return {"coefs": result.coef_, "intercepts": result.intercept_, "rows": [case.size]}
