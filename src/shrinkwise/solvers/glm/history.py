"""A lane's last solutions, from which the next one is guessed."""

import math

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.solvers.lanes.tables import Layout


class History:
    def __init__(self) -> None:
        self._logs: list[float] = []  # of the strengths, descending
        self._values: list[Floats] = []

    def clear(self) -> None:
        self._logs, self._values = [], []

    def add(self, strength: float, value: Floats) -> None:
        if not strength or (self._logs and math.log(strength) >= self._logs[-1]):
            self.clear()
        if strength:
            self._logs, self._values = [*self._logs[-2:], math.log(strength)], [*self._values[-2:], value]

    def renumber(self, slots: Indices, resting: Floats) -> None:
        """Slot i is now `slots[i]`, or gone where that is −1."""
        if self._values:
            kept, moved = slots >= 0, np.tile(resting, (len(self._values), 1))
            moved[:, slots[kept]] = np.compress(kept, self._values, axis=1)
            self._values = list(moved)

    def extrapolated(self, strength: float, bends: bool) -> Floats | None:
        """Along a line in log λ or, if it `bends`, a parabola. None if the strength is not close ahead."""
        logs, values = self._logs, self._values
        if len(logs) < 2 or not strength:
            return None
        ahead, behind = logs[-1] - math.log(strength), logs[-2] - logs[-1]
        if not 0 < ahead <= 2 * behind:
            return None
        if len(logs) < 3 or not bends:
            return values[-1] + ahead / behind * (values[-1] - values[-2])
        further = logs[0] - logs[1]
        share = (ahead + behind) / (behind + further)
        late, early = ahead / behind * (1 + share), ahead / further * share
        return values[2] + late * (values[2] - values[1]) - early * (values[1] - values[0])

    def guess(self, layout: Layout, strength: float) -> Floats | None:
        """The next weights: by a parabola while the active set stays the same, and with none carried across zero."""
        values = self._values
        guess = self.extrapolated(
            strength, bool(values) and np.count_nonzero(values[0]) == np.count_nonzero(values[-1])
        )
        if guess is None:
            return None
        guess[(guess * values[-1] <= 0) & layout.has_corner] = 0
        return layout.clipped(guess)
