"""The unpenalized fit of each solution's terms, for the relaxed lasso. Lanes ask for theirs in step."""

from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from shrinkwise.arrays import Floats, Mask
from shrinkwise.kernels.certificate import HIGH, L1, LOW
from shrinkwise.solvers.lanes.lane_path import LanePath
from shrinkwise.solvers.lanes.tables import Tables, centre_classes


class Refit(NamedTuple):
    """Asks for a lane's unpenalized fit of the `movable` weights. Both arrays are (outputs, 1 + terms)."""

    at: int
    movable: Mask
    start: Floats


def refitted(
    paths: list[LanePath], tables: Tables, rows: Floats, refit: Callable[[list[Refit]], list[LanePath | None]]
) -> list[LanePath]:
    """`rows` says about how many each lane has."""
    runs, results = [_refits(at, path, tables, rows[at]) for at, path in enumerate(paths)], list(paths)
    found: dict[int, LanePath | None] = dict.fromkeys(range(len(paths)))
    while found:
        wanted = []
        for at, fit in found.items():
            try:
                wanted.append(runs[at].send(fit))
            except StopIteration as stop:
                results[at] = stop.value
        found = dict(zip([each.at for each in wanted], refit(wanted) if wanted else [], strict=True))
    return results


def _refits(at: int, path: LanePath, tables: Tables, rows: float) -> Generator[Refit, LanePath | None, LanePath]:
    """From the first set of terms with no unique finite fit on, the penalized solutions stand in."""
    table = tables.all[at]
    parts: list[LanePath] = []
    movable, start = np.zeros(0, bool), np.zeros((tables.outputs, table.shape[1]))
    start[:, path.columns] = path.weights[0]
    for row, weights in enumerate(path.weights):
        before, movable = movable, np.tile((table[L1] == 0) & (table[LOW] < table[HIGH]), (len(weights), 1))
        movable[:, path.columns] |= weights != 0
        if np.array_equal(before, movable):
            parts.append(parts[-1])
            continue
        start = np.where(movable, start, np.clip(0.0, table[LOW], table[HIGH]))
        if movable.sum(axis=1).max() > rows or (fit := (yield Refit(at, movable, start))) is None:
            parts.append(path[row:])
            break
        if tables.outputs > 1:
            centre_classes(table, fit.weights, fit.columns, np.asarray(movable[:, fit.columns].all(axis=0)))
        start[:, fit.columns] = fit.weights[0]
        parts.append(fit)
    return LanePath.join(parts).nonzero()
