"""shrinkwise on the plain array: the yardstick for a frame."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from case import Case

from contestants import ours

answer = ours.answer


def call(case: Case, workers: int) -> Callable[[], Any]:
    return ours.call(replace(case, frame=""), workers)
