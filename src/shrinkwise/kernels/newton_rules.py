"""When a Newton step is taken, shortened, or the last. Python's loop and the compiled one both follow these rules."""

import math
from dataclasses import dataclass

from shrinkwise.arrays import Floats
from shrinkwise.kernels.certificate import HIGH, LOW, NORM
from shrinkwise.kernels.compiling import kernel, shared

MOST_STEPS = 300
SECANT_STEPS = 100  # that count as one
MOST_FOLD_STEPS = 60  # at λ = 0, where a fold may have no finite optimum although the whole has one
# Decrements, over the null loss: along a path (times tol), for the model that is returned, and to tell separation.
PATH_DECREMENT, FINAL_DECREMENT, SEPARATION_DECREMENT = 1e-3, 1e-20, 1e-10
# A gap of 1e-6 leaves weights good to about four digits, so the one model that is returned goes on to this.
POLISHED_GAP = 1e-11
# A fold's solution is only scored, so its last step is taken unchecked once that should leave the objective within
# FOLD_EXCESS·tol of its least. The gap is linear in the step, where that excess is its square: it only guards here.
FOLD_EXCESS, FOLD_GAP = 3e-3, 3e4
FRESH_CONTRACTION, STALE_CONTRACTION = 3e-4, 5e-3  # the least that is believed, by the age of the Hessian
LONGEST_STEP, PLAIN_CUTS = 10.0, 6
LEAST_VARIANCE = 1e-16  # of a row, so that no curvature vanishes
HOPELESS = 1e60  # times the null loss


@dataclass
class Search:
    """One lane's progress. Compiled code gets it as a record, in which every field is a float."""

    null: float  # the null model's loss
    is_fold: bool = False
    defers: bool = False  # the whole data's solutions may be rough too, where several are then certified in one pass
    tol: float = 0.0
    decrement_tol: float = 0.0
    exact: bool = False  # a new Hessian at each step, as a decrement needs where it is the only certificate
    low_enough: float = -math.inf  # a loss that ends the search

    patience: float = 0.05  # a Hessian is kept while each step is at most this share of the one before
    refresh: bool = True  # whether the next step wants a new Hessian
    is_fresh: bool = False  # whether the last step had the Hessian of its own point
    by_secants: bool = False  # whether it had no Hessian. The last digits then come no faster than the first
    trace: float = 1.0  # of the intercepts' part of the Hessian in use
    contraction: float = 1.0  # the share of its decrement that a step is expected to leave

    strength: float = 0.0
    steps_left: float = 0
    step_tol: float = 0.0  # the gap to which a step's own problem is solved
    has_step: bool = False
    cuts: float = 0  # how often the step has been shortened
    last_decrement: float = math.inf
    # Of the best point so far, the *base*. No point is taken whose objective is above `ceiling`.
    ceiling: float = math.inf
    loss: float = 0.0
    penalty: float = 0.0
    gap: float = 0.0  # over the null loss
    is_rough: bool = False  # the answer is then the step from the base, and `gap` estimates its excess


@shared
def begin(search: Search, strength: float, is_guessed: bool) -> None:
    search.strength, search.has_step, search.is_rough, search.last_decrement = strength, False, False, math.inf
    search.steps_left = MOST_FOLD_STEPS if search.is_fold and not strength else MOST_STEPS
    finest = max(search.decrement_tol / PATH_DECREMENT, POLISHED_GAP)
    search.step_tol = min(search.tol, finest) if strength else FINAL_DECREMENT
    search.ceiling = search.loss + strength * search.penalty if is_guessed else math.inf


@shared
def is_hopeless(search: Search, loss: float) -> bool:
    return not loss < HOPELESS * (search.null + 1)


@shared
def share_to_keep(search: Search, loss: float, objective: float, gap: float, curvature: float) -> float:
    """1 if this point becomes the base. Else the share of the way to it to try next, or −1 if the base overflows."""
    search.steps_left -= 1 / SECANT_STEPS if search.by_secants else 1
    if search.ceiling == math.inf and is_hopeless(search, objective):
        return -1.0
    # The loss of large counts is a small difference of terms as large as the curvature.
    if objective <= search.ceiling + 1e-12 * search.null + 1e-14 * curvature:
        search.ceiling, search.loss, search.gap = objective, loss, gap / search.null
        search.penalty = (objective - loss) / search.strength if search.strength else 0.0
        search.refresh, search.cuts = search.refresh or search.exact, 0
        return 1.0
    search.refresh, search.contraction, search.last_decrement = True, 1.0, math.inf
    search.cuts += 1
    if search.has_step and search.steps_left > 0:
        return 0.5 if objective < 2 * search.ceiling else 0.1
    search.ceiling = math.inf
    return 0.0


@shared
def hessian_scale(search: Search, curvature: float) -> float:
    """The Hessian here is about this multiple of the one in use. Dividing by it spares a new factor."""
    return min(max((curvature + 1e-300) / (search.trace + 1e-300), 1e-3), 1e3)


@shared
def is_solved(search: Search, decrement: float, curvature: float) -> bool:
    """After a step from the base, with this Newton decrement."""
    null, tol, last = search.null, search.tol, search.last_decrement
    slow, is_measured = decrement > search.patience * search.patience * last, 0 < last < math.inf
    at_rounding = slow and decrement < 1e-18 * null + 1e-28 * curvature
    # Until it is measured again, the contraction is taken to worsen with each strength.
    search.contraction = min(decrement / last if is_measured else 1.4 * search.contraction, 1.0)
    search.refresh, search.last_decrement, search.has_step = slow and not at_rounding, decrement, True
    search.gap += min(decrement, search.ceiling if search.strength else math.inf) / null  # no objective is negative
    is_close = decrement <= search.decrement_tol * null
    if search.by_secants:  # whose decrement cannot see a flat direction, so only the gap can end a polish
        is_final = search.decrement_tol <= FINAL_DECREMENT
        is_close = search.gap <= POLISHED_GAP if is_final else decrement <= 100 * search.decrement_tol * null
    if (search.gap <= tol and (is_close or at_rounding)) or search.loss < search.low_enough:
        return True
    if decrement < 1e-18 * null:  # the step's own gap, which knows no χ², was too lenient
        if search.step_tol < 1e-15:
            return True
        search.step_tol /= 100
    left = decrement / null * max(search.contraction, FRESH_CONTRACTION if search.is_fresh else STALE_CONTRACTION)
    is_trusted = search.gap <= FOLD_GAP * tol or (is_measured and decrement <= FOLD_EXCESS * tol * null)
    if (search.is_fold or search.defers) and search.strength and is_trusted and left <= FOLD_EXCESS * tol:
        search.gap, search.is_rough = left, True
        return True
    return search.steps_left <= 0


@kernel
def shorten(table: Floats, base: Floats, w: Floats, share: float, cuts: float) -> None:
    """Keep this share of the step. After PLAIN_CUTS, let no term move the predictor much past LONGEST_STEP.

    That comes last, because collinear terms take long steps that cancel.
    """
    length = 1e-300
    for slot in range(len(w) if cuts > PLAIN_CUTS else 0):
        length = max(length, abs(w[slot] - base[slot]) * table[NORM, slot] / table[NORM, 0])
    share = min(share, LONGEST_STEP / length)
    for slot in range(len(w)):
        w[slot] = base[slot] + (w[slot] - base[slot]) * share if share else base[slot]


@kernel
def downhill(table: Floats, base: Floats, g: Floats, w: Floats) -> None:
    """A gradient step, as the null model's curvature would scale it, for where the present one has vanished."""
    for slot in range(len(w)):
        moved = base[slot] + g[slot] / table[NORM, slot] / table[NORM, slot] / len(w)
        w[slot] = min(max(moved, table[LOW, slot]), table[HIGH, slot])
