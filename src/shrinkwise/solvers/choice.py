"""Which solver a problem gets. Solvers are imported here on use, because most of them load Numba."""

from typing import TYPE_CHECKING

from shrinkwise.designs.rows import Rows
from shrinkwise.designs.source import Source
from shrinkwise.designs.storage import Sparse
from shrinkwise.problem.problem import Problem
from shrinkwise.runtime.workers import Workers
from shrinkwise.solvers.solver import EachTarget, Solver
from shrinkwise.solvers.trace import LARGEST_EXACT, LARGEST_FOR_ONE_SOLVE

if TYPE_CHECKING:
    from shrinkwise.solvers.lanes.working_set import WorkingSet

MANY_COLUMNS = 500  # whose Gram matrix costs many times the few passes that may spare it
LARGEST_HESSIAN = 4000  # columns × classes
FEW_WEIGHTS = 300  # whose Hessian is cheap, however few the rows
CACHED_ENTRIES, CHEAP_HESSIAN = 1_600_000, 6e7
COPIED_ENTRIES = 4e6  # of a tall design, whose columns a working set may copy
GRAM_BYTES = 2**29  # for the Gram matrices of all lanes, unless the design itself is larger


def solver_for(problem: Problem, workers: Workers) -> Solver:
    kind = _solver_class(problem)
    if problem.least_lambda and (solver := _shortcut(problem, kind, workers)):
        return solver
    return (
        EachTarget(problem, workers, kind)
        if problem.targets > 1 and not kind.takes_many_targets
        else kind(problem, workers)
    )


def _shortcut(problem: Problem, usual: type[Solver], workers: Workers) -> Solver | None:
    """Down to a given λ, some passes over a large design may spare a matrix of all its columns, or of all its rows."""
    source, (n, p), omega = problem.source, problem.source.shape, problem.omega
    if not isinstance(source, Rows) or p <= MANY_COLUMNS or omega.kind not in ("separable", "groups"):
        return None
    if omega.l1_ratio > 0 and (kind := _working_set_class(problem)) is not usual:
        screened = kind(problem, workers)
        screened.stride *= not problem.is_one_solve  # each waypoint would cost a pass
        return screened if screened.expects_few_terms() else None
    is_large_and_wide = not is_sparse(source) and n < p and n * source.outputs > 2 * MANY_COLUMNS
    if problem.is_smooth and problem.is_one_solve and problem.family.has_classes and is_large_and_wide:
        from shrinkwise.solvers.glm.tall import TallNewton

        by_secants = TallNewton(problem, workers)
        return by_secants if by_secants.expects_few_steps() else None
    return None


def _working_set_class(problem: Problem) -> "type[WorkingSet]":
    if problem.family.is_quadratic:
        from shrinkwise.solvers.lanes.wide_squares import WideSquares

        return WideSquares
    from shrinkwise.solvers.glm.wide import WideNewton

    return WideNewton


def folds_at_once(problem: Problem) -> int:
    return _solver_class(problem).folds_at_once(problem)


def has_exact_leave_one_out(problem: Problem) -> bool:
    return (
        problem.family.is_quadratic
        and problem.omega.is_smooth
        and problem.source.has_rows
        and _solver_class(problem).takes_many_targets
    )


def is_sparse(source: Source) -> bool:
    return isinstance(source, Rows) and source.design.stored < source.shape[0] * source.shape[1] / 10


def is_tall(problem: Problem) -> bool:
    """Whether a Hessian of all the terms suits classes or counts."""
    source, (n, p) = problem.source, problem.source.shape
    return not isinstance(source, Rows) or p <= 60 or (p < n and (not is_sparse(source) or p * source.outputs <= 1000))


def fits_a_hessian(problem: Problem) -> bool:
    source = problem.source
    return is_tall(problem) and (source.shape[1] * source.outputs <= LARGEST_HESSIAN or source.outputs == 1)


def fits_a_gram(problem: Problem) -> bool:
    """Whether squared error under a sparse Ω suits a Gram matrix of all the terms."""
    source, (n, p) = problem.source, problem.source.shape
    if not isinstance(source, Rows) or p <= FEW_WEIGHTS:
        return True
    grams = 8 * p * p * (2 * min(source.fold_count, 20) + 2)
    return p <= n and grams <= max(GRAM_BYTES, 8 * source.design.stored) and (p <= 1000 or not is_sparse(source))


def has_cheap_hessians(problem: Problem) -> bool:
    """Whether each lane can read the design from the cache, and make its own. A sparse product counts as three."""
    source = problem.source
    if not isinstance(source, Rows):
        return False
    entries, slots = source.design.stored + source.shape[0], (1 + source.shape[1]) * source.outputs
    products = entries * slots * source.outputs / 2 * (3 if is_sparse(source) else 1)
    return entries <= CACHED_ENTRIES and products <= CHEAP_HESSIAN


def _gains_from_a_working_set(problem: Problem) -> bool:
    """Under a sparse Ω, where a Hessian of every term would fit. Folds share that, which a lone path cannot."""
    source, (n, p) = problem.source, problem.source.shape
    if p * source.outputs > FEW_WEIGHTS and n < 0.8 * p * max(source.outputs, 2):
        return True
    if n > 64 * p or problem.is_one_solve or has_cheap_hessians(problem):
        return False
    if isinstance(source, Rows) and isinstance(source.design, Sparse) and is_sparse(source):
        return not source.design.has_related_columns  # on which descent crawls
    return not (source.fold_count or problem.omega.kind == "groups" or n * p > COPIED_ENTRIES)


def _largest_factored(problem: Problem) -> int:
    """The shorter side up to which sparse ridge is factored. Far from square, conjugate gradients need few steps."""
    n, p = problem.source.shape
    if problem.is_one_solve:
        return LARGEST_FOR_ONE_SOLVE
    if problem.targets == 1 and (problem.source.fold_count or problem.least_lambda):
        return LARGEST_FOR_ONE_SOLVE // (2 if max(n, p) >= 2 * min(n, p) else 1)
    return LARGEST_EXACT


def _solver_class(problem: Problem) -> type[Solver]:
    source, omega = problem.source, problem.omega
    n, p = source.shape
    in_memory = isinstance(source, Rows)
    stored = source.design.stored if isinstance(source, Rows) else n * p
    sparse = is_sparse(source)
    smooth = problem.is_smooth

    if omega.kind == "count":
        from shrinkwise.solvers.subset import Subset

        return Subset
    if (
        problem.family.is_quadratic
        and smooth
        and sparse
        and min(n, p) > _largest_factored(problem)
        and omega.matrix is None
    ):
        from shrinkwise.solvers.ridge.conjugate import Conjugate

        return Conjugate
    # Where an eigendecomposition would cost more than a few passes over the rows.
    is_direct = problem.is_one_solve and in_memory and omega.matrix is None and min(n, p) ** 3 > max(3 * stored, 3e5)
    if problem.family.is_quadratic and smooth and is_direct:
        from shrinkwise.solvers.ridge.direct import Direct

        return Direct
    if problem.family.is_quadratic and smooth:
        from shrinkwise.solvers.ridge.spectral import Spectral

        return Spectral
    if problem.family.is_quadratic:
        if fits_a_gram(problem):
            from shrinkwise.solvers.lanes.gram_path import GramPath

            return GramPath
        return _working_set_class(problem)
    # Counts differ so in curvature that secant steps from a cold start can take thousands.
    few_rows = LARGEST_FOR_ONE_SOLVE if problem.is_one_solve and not problem.family.has_classes else 300
    if omega.matrix is not None or (smooth and in_memory and n < p and not (sparse and n > few_rows)):
        from shrinkwise.solvers.glm.rotated import Rotated

        return Rotated
    if smooth or not in_memory or (fits_a_hessian(problem) and not _gains_from_a_working_set(problem)):
        from shrinkwise.solvers.glm.tall import TallNewton

        return TallNewton
    return _working_set_class(problem)
