"""`fit` and `path`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from shrinkwise.api.assembly import make_model, make_path
from shrinkwise.api.model import Model
from shrinkwise.api.options import Options
from shrinkwise.api.results import Path
from shrinkwise.api.setup import build_plan, build_problem
from shrinkwise.api.training import Training, read_training
from shrinkwise.designs.sums import NotFiniteError
from shrinkwise.errors import InputError
from shrinkwise.problem.penalties import L0, Penalty
from shrinkwise.runtime.workers import Workers
from shrinkwise.selection.driver import Plan, select, trace_path
from shrinkwise.selection.scoring import Metric
from shrinkwise.tables.detect import is_dask, library_of


def fit(
    X: Any,
    y: Any = None,
    *,
    family: str | None = None,
    penalty: str | Penalty = "l2",
    basis: Any = None,
    lam: Any = None,
    budget: Any = None,
    dof: Any = None,
    lambdas: Any = None,
    cv: Any = None,
    groups: Any = None,
    rule: str = "min",
    metric: str | None = None,
    intercept: bool | Literal["penalized"] = True,
    standardize: bool = True,
    sample_weight: Any = None,
    offset: Any = None,
    bounds: Any = None,
    relax: bool = False,
    drop: Any = (),
    categories: Any = (),
    tol: float = 1e-6,
    threads: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Model:
    """Minimize E_in(w) + (λ/N)·Ω(w), with λ chosen by validation unless `lam`, `budget` or `dof` sets it.

    Parameters
    ----------
    X : array, SciPy sparse matrix, data frame, the path of a table, Dask array or frame, or Moments
        The rows. A 1-D array is one column. A large file is streamed, on the workers if a Dask client is active.
    y : array, or with a table the name of a column
        The target. A 2-D array, or a list of names, is many targets with a λ for each.
    family : {"gaussian", "binomial", "multinomial", "poisson"}, optional
        By default gaussian for numbers, and classes for text, booleans and categories.
    penalty : {"l2", "l1", "elasticnet", "l0", "groupl1", "smoothness"} or a penalty object
    basis : Legendre, Monomial, Orthonormal, Spline, callable, or a dict from column to one of these, optional
    lam, budget, dof : float, optional
        At most one of: λ, the bound C on Ω(w), or the effective degrees of freedom.
    lambdas : sequence of float, optional
        The candidates. By default a grid fitted to the data, which includes 0 and grows past its edges.
    cv : int, "loo", "gcv", "alo", "aic", "bic", (train, test) pairs or a scikit-learn splitter, optional
        By default exact leave-one-out for gaussian weight decay, and otherwise 10 folds, stratified for classes.
        Beside `lam`, `budget` or `dof` it scores that one fit.
    groups : array or column name, optional
        Rows with the same label share a fold.
    rule : {"min", "1se"}
        The best score, or the largest λ within one standard error of it.
    metric : {"mae", "error", "auc"}, optional
        By default the family's own error.
    intercept : True, False or "penalized"
    standardize : bool
        Whether Ω sees columns scaled to unit variance. Weights come back in the input's units either way.
    sample_weight, offset : array or column name, optional
        The offset "log(NAME)" is the logarithm of a column, as an exposure needs.
    bounds : (low, high), or a dict from column or term to such a pair, optional
        Limits on the weights, in the input's units. None is no limit.
    relax : bool
        Mix the solution with the unpenalized fit of its terms, in the share that validation chooses.
    drop, categories : column names, optional
        Columns of a table to leave out, and to read as categories although they hold numbers.
    tol : float
        The duality gap to reach, as a share of the null model's error.
    threads : int, optional
        By default all usable cores.
    seed : int
        Deals the rows into folds.
    progress : bool, optional
        By default long work shows a bar at a terminal.

    Raises
    ------
    InputError
        For bad input, and for a combination that is not supported.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> model = sw.fit([0, 1, 2, 3], [1, 3, 5, 7], lam=0)
    >>> round(float(model.predict([10])[0]), 9)
    21.0
    """
    arguments = dict(locals())
    del arguments["X"], arguments["y"]
    options = Options(**arguments)
    with working_on(X, y, options) as (training, workers):
        return fit_training(training, options, workers)


def fit_training(training: Training, options: Options, workers: Workers) -> Model:
    problem, plan = build_plan(training, build_problem(training, options), options)
    return make_model(select(problem, plan, workers), training, problem, plan, options)


def path(X: Any, y: Any = None, **arguments: Any) -> Path:
    """The solutions along a grid of λ, with no validation.

    It takes the arguments of `fit` that describe the model. Given `lambdas` are all solved, and keep their order.
    For `L0`, row k is the best subset of at most k terms, up to `budget` if that is given.
    """
    options = Options.of(arguments)
    for name in ("lam", "budget", "dof", "cv", "groups", "rule", "metric", "relax"):
        sets_sizes = name == "budget" and isinstance(options.penalty, L0)
        value, default = getattr(options, name), getattr(Options, name)
        if (value is not None if default is None else value != default) and not sets_sizes:
            raise InputError(f"path solves many λ and chooses none, so it takes no {name}. Use lambdas, or call fit.")
    with working_on(X, y, options, validated=False) as (training, workers):
        problem = build_problem(training, options)
        plan = Plan(Metric(problem.family), lambdas=options.lambdas, control=options.control)
        return make_path(trace_path(problem, plan, workers), training, problem, alone=True)


@contextmanager
def working_on(X: Any, y: Any, options: Options, validated: bool = True) -> Iterator[tuple[Training, Workers]]:
    with Workers(options.threads, options.progress) as workers:
        training = _training(X, y, options, workers, validated)
        try:
            yield training, workers
        except NotFiniteError:
            pass
        else:
            return
        training.explain_not_finite()
        raise InputError("The squares of the terms or of the weights overflow. Rescale them, or use a lower degree.")


def _training(X: Any, y: Any, options: Options, workers: Workers, validated: bool) -> Training:
    """`validated` says whether folds may be wanted, which a first pass over streamed rows can then sum."""
    moments = sys.modules.get("shrinkwise.api.moments")
    if moments is not None and isinstance(X, moments.Moments):
        return moments.summed_training(X, y, options)
    if is_dask(X):
        from shrinkwise.api.distributed import distributed_training

        return distributed_training(X, y, options, workers, validated)
    if isinstance(X, str | os.PathLike) or library_of(X) == "shrinkwise":
        from shrinkwise.api.large_files import file_training

        if (training := file_training(X, y, options, workers, validated)) is not None:
            return training
    return read_training(X, y, options)
