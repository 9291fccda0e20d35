"""A lane's last three solutions, from which the next one is guessed."""

import math
from typing import NamedTuple

from shrinkwise.arrays import Floats
from shrinkwise.kernels.certificate import HIGH, L1, LOW
from shrinkwise.kernels.compiling import kernel


class History(NamedTuple):
    logs: Floats  # (3,): of the strengths, the latest first, and NaN where there is none
    values: Floats  # (3, slots)


@kernel
def remember(history: History, strength: float, value: Floats) -> None:
    logs, values = history
    latest = math.log(strength) if strength else math.nan
    logs[0], logs[1], logs[2] = latest, logs[0] if latest < logs[0] else math.nan, logs[1]
    for slot in range(len(value)):
        values[0, slot], values[1, slot], values[2, slot] = value[slot], values[0, slot], values[1, slot]


@kernel
def extrapolate(history: History, strength: float, table: Floats, out: Floats) -> bool:
    """Along a parabola in log λ, or a line where the active set has changed. False unless the strength is close ahead.

    The slots of `table`, which may have none, are kept in bounds and are not carried across zero.
    """
    logs, values = history
    ahead, behind, further = logs[0] - math.log(strength), logs[1] - logs[0], logs[2] - logs[1]
    if not 0 < ahead <= 2 * behind:
        return False
    entered = 0
    for slot in range(table.shape[1]):
        entered += (values[0, slot] != 0) - (values[2, slot] != 0)
    late, early = ahead / behind, 0.0
    if further > 0 and not entered:
        share = (ahead + behind) / (behind + further)
        late, early = late * (1 + share), ahead / further * share
    for slot in range(len(out)):
        last, before = values[0, slot], values[1, slot]
        guess = last + late * (last - before) - early * (before - values[2, slot])
        if slot < table.shape[1]:
            guess = 0.0 if guess * last <= 0 < table[L1, slot] else guess
            guess = min(max(guess, table[LOW, slot]), table[HIGH, slot])
        out[slot] = guess
    return True
