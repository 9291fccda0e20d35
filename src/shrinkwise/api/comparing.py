"""`compare` and `assess`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from shrinkwise.api.assembly import make_model
from shrinkwise.api.candidates import is_worth_trying, named_candidates, options_of, usual_candidates
from shrinkwise.api.fitting import fit, working_on
from shrinkwise.api.model import Model
from shrinkwise.api.options import Options
from shrinkwise.api.setup import USUAL_FOLDS, build_plan, build_problem
from shrinkwise.api.training import Training
from shrinkwise.api.verdicts import Assessment, Candidate, Comparison, verdict_on
from shrinkwise.arrays import Floats, Indices
from shrinkwise.designs.folds import Partition
from shrinkwise.designs.rows import Rows
from shrinkwise.errors import ExtrapolationWarning, InputError, counted
from shrinkwise.problem.families import FAMILIES
from shrinkwise.runtime.workers import Workers
from shrinkwise.selection.criteria import CRITERIA
from shrinkwise.selection.driver import select
from shrinkwise.selection.scoring import Curve, Metric, Tally
from shrinkwise.solvers.solver import Fits
from shrinkwise.tables.detect import is_table

__all__ = ["Assessment", "Comparison", "assess", "compare"]


def compare(X: Any, y: Any = None, candidates: Any = None, **arguments: Any) -> Comparison:
    """Rank candidates by their validation score on the same folds, each at its own best λ.

    Parameters
    ----------
    X, y
        As for `fit`.
    candidates : dict or list, optional
        A dict from a name to arguments of `fit`, or a list of such dicts, penalties, bases and polynomial degrees.
        By default the usual penalties that suit the data.
    **arguments
        Arguments of `fit` for all candidates. Those that decide the rows, the folds or the score can only be given
        here. `cv` is 10 folds by default.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> x = np.linspace(-1, 1, 30)
    >>> sw.compare(x, x**2, [1, 2], lam=0).names
    ['degree 2', 'degree 1']
    """
    cv = arguments.get("cv")
    if isinstance(cv, str) and cv.lower() in CRITERIA:
        raise InputError(f"cv={cv!r} has no held-out errors to pair. Use a number of folds, or 'loo'.")
    arguments["cv"] = _SplitOnce(cv) if hasattr(cv, "split") and not isinstance(cv, str) else _listed(cv)
    scored: dict[str, Scored] = {}
    if candidates is None:
        usual = usual_candidates(arguments)
        with working_on(X, y, next(iter(usual.values()))) as (training, workers):
            for name, options in usual.items():
                if is_worth_trying(options, training):
                    scored[name] = _score(training, options, workers)
        return _ranked(scored)
    named = {name: options_of(name, own, arguments) for name, own in named_candidates(candidates).items()}
    readings: dict[Any, list[str]] = {}  # candidates that have the same terms share them
    for name, each in named.items():
        key = id(each.basis), each.intercept, tuple(each.drop), tuple(each.categories)
        readings.setdefault(key, []).append(name)
    X = _loaded(X) if len(readings) > 1 else X
    for names in readings.values():
        blamed = f"Candidate {names[0]!r}" if len(readings) > 1 else None
        with _blaming(blamed), working_on(X, y, named[names[0]]) as (training, workers):
            for name in names:
                with _blaming(f"Candidate {name!r}"):
                    scored[name] = _score(training, named[name], workers)
    return _ranked({name: scored[name] for name in named})


@dataclass(frozen=True)
class Scored:
    model: Model
    sign: float  # times this, less is better
    mean: float
    se: float
    parts: Floats  # the score of each fold, or of each row; none with a single test set
    weights: Floats


def _score(training: Training, options: Options, workers: Workers) -> Scored:
    if options.cv is None:
        options = replace(options, cv=min(USUAL_FOLDS, max(training.units, 2)))
    problem, plan = build_plan(training, build_problem(training, options), options)
    outcome = select(problem, plan, workers)
    curve, targets, source = outcome.curve, np.arange(len(outcome.rows)), problem.source
    assert curve is not None
    parts, weights = curve.by_fold[:, outcome.rows, targets], curve.fold_weights
    if plan.method != "folds" and plan.metric.name != "auc":
        parts, weights = _left_out_losses(outcome.solver, outcome.path, outcome.rows, plan.metric)
    elif isinstance(source, Rows) and isinstance(source.folds, Partition) and len(parts) == len(source.y):
        # A fold for each row: in the rows' order, these pair with a closed-form leave-one-out.
        parts, weights = parts[source.folds.labels], weights[source.folds.labels]
    mean, se = (float(values[outcome.rows, targets].mean()) for values in (curve.mean, curve.se))
    if len(targets) > 1 and len(parts):
        se = _standard_error(parts.mean(axis=1), weights)
    model = make_model(outcome, training, problem, plan, options)
    return Scored(model, plan.metric.sign, mean, se, parts.mean(axis=1), weights)


def _left_out_losses(solver: Any, path: Fits, chosen: Indices, metric: Metric) -> tuple[Floats, Floats]:
    """(rows, targets) at each target's chosen row of the path, and the rows' weights."""
    distinct, places = np.unique(chosen, return_inverse=True)

    def keep(rows: Rows, eta: Floats) -> Tally:
        each_row = rows.positions, metric.losses(rows.y_by_output, eta), rows.row_weights
        return replace(metric.tally(rows, eta), ranked=(each_row,))

    with np.errstate(over="ignore", invalid="ignore"):
        pieces = solver.leave_one_out(path[distinct], keep).ranked
    positions, losses, weights = (np.concatenate(parts, axis=-1) for parts in zip(*pieces, strict=True))
    order = np.argsort(positions)
    return losses[places, np.arange(len(chosen))].T[order], weights[order]


def _standard_error(parts: Floats, weights: Floats) -> float:
    return float(Curve.over_folds(parts[:, None], weights).se[0]) if len(parts) > 1 else np.nan


def _ranked(scored: dict[str, Scored]) -> Comparison:
    # Candidates that reach the same fit differ only by rounding, which must not order them.
    losses = {name: np.nan_to_num(float(f"{each.sign * each.mean:.9e}"), nan=np.inf) for name, each in scored.items()}
    order = sorted(scored, key=losses.__getitem__)
    best, ranking = scored[order[0]], []
    for name in order:
        each, behind, se = scored[name], 0.0, 0.0
        if losses[name] != losses[order[0]]:
            with np.errstate(invalid="ignore"):
                behind, se = each.sign * (each.mean - best.mean), _standard_error(each.parts - best.parts, best.weights)
        verdict = "best" if each is best else verdict_on(behind, se, best.se)
        ranking.append(Candidate(name, each.mean, each.se, behind, se, verdict, each.model))
    common = [note for note in best.model.notes if all(note in each.model.notes for each in scored.values())]
    notes = [*common, *(f"{name}: {note}" for name in order for note in scored[name].model.notes if note not in common)]
    if len(best.parts) < 2:
        notes.append("The test rows were scored as one set, so the differences have no standard error. Use cv=5.")
    validation = best.model.validation
    assert validation is not None
    return Comparison(tuple(ranking), validation.method, validation.metric, tuple(notes))


def assess(X: Any, y: Any = None, *, outer: Any = None, candidates: Any = None, **arguments: Any) -> Assessment:
    """The error to expect from `fit(X, y, **arguments)` on new rows, by nested validation.

    A model's `e_val` is the best of many scores, and so too good. Here the whole procedure is run again without each
    outer fold, from the table's encoding and the basis to the choice of λ, and is scored on that fold.

    Parameters
    ----------
    X, y
        As for `fit`, in memory or in a file.
    outer : int, (train, test) pairs or a scikit-learn splitter, optional
        The outer folds. By default 10, stratified for classes, with `groups` kept together.
    candidates : dict or list, optional
        With these, the procedure is `compare(X, y, candidates, **arguments).best`.
    **arguments
        Arguments of `fit`. `cv` is the inner validation.
    """
    arguments["cv"] = _listed(arguments.get("cv"))
    options, X = Options.of(arguments), _loaded(X)
    candidates = None if candidates is None else named_candidates(candidates)

    def procedure(**changes: Any) -> Model:
        given = arguments | changes
        return fit(X, y, **given) if candidates is None else compare(X, y, candidates, **given).best

    with working_on(X, y, replace(options, basis=None)) as (training, workers):
        rows = _with_outer_folds(training, outer, options.seed)
        assert rows.folds is not None
        model, metric = procedure(), Metric(FAMILIES[training.recipe.family], options.metric)
        kept = np.arange(training.input_rows) if training.kept is None else training.kept
        changes = {"family": model.family, "progress": False}
        if isinstance(options.sample_weight, str):  # once its values are given, the column would be a predictor
            candidates = candidates and {
                name: own | {"drop": [*Options(drop=own["drop"]).drop, options.sample_weight]} if "drop" in own else own
                for name, own in candidates.items()
            }
            changes["drop"] = [*options.drop, options.sample_weight]
        tallies, lambdas = [], []
        workers.progress.stage("Outer folds", rows.fold_count)
        for fold in range(rows.fold_count):
            # A row of weight 0 has no part in a fit, not even in its encoding, and errors still name the true rows.
            weights = np.zeros(training.input_rows)
            weights[kept] = rows.only_folds(slice(fold, fold + 1)).weights_in(1)
            with _blaming(f"Without outer fold {fold + 1}"):
                inner, test = procedure(sample_weight=weights, **changes), rows.folds.cells[fold]
                new, chosen = (X, kept[test]) if is_table(X) else (training.columns[test], slice(None))
                with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
                    eta = inner.predict_link(new, offset=0)[chosen]
            tallies.append(_tally(metric, rows.take(test), eta.reshape(len(test), -1), inner.classes, model.classes))
            lambdas.append(inner.lam)
            workers.tick(1)
    return _assessment(metric, tallies, np.array(lambdas), model, sum(map(len, rows.folds.cells[: rows.fold_count])))


def _with_outer_folds(training: Training, outer: Any, seed: int) -> Rows:
    if not isinstance(training.source, Rows):
        raise InputError("assess refits on parts of the rows, so it needs them in memory. Pass a sample of the rows.")
    if isinstance(outer, str):
        raise InputError(f"outer must be a number of folds, (train, test) pairs or a splitter, not {outer!r}.")
    outer = min(USUAL_FOLDS, max(training.units, 2)) if outer is None else outer
    with _blaming("outer"):
        whole = isinstance(outer, Integral)
        rows = training.with_k_folds(int(outer), seed) if whole else training.with_given_folds(outer)
    assert isinstance(rows, Rows)
    return rows


def _tally(metric: Metric, test: Rows, eta: Floats, seen: Any, classes: Any) -> Tally:
    """`eta` is (rows, outputs). Rows of a class that the fit has not `seen` are not counted."""
    counted = None
    if classes is not None and len(seen) < len(classes):
        known = np.array([label in seen.tolist() for label in classes.tolist()])
        full = np.repeat(eta.min(axis=1, keepdims=True) - 100, len(classes), axis=1)
        full[:, known] = eta
        eta, counted = full, test.y @ known
    return metric.tally(test, (eta if test.offset is None else eta + test.offset).T[None], counted)


def _assessment(metric: Metric, tallies: list[Tally], lambdas: Floats, model: Model, tested: int) -> Assessment:
    curve, notes = metric.over_folds(tallies), list(model.notes)
    if unscored := tested - sum(tally.count for tally in tallies):
        notes.append(
            f"Left out of the error, because the training rows lacked their class: {counted(unscored, 'test row')}."
        )
    by_fold = np.full((len(tallies), curve.mean.shape[1]), np.nan)
    if len(curve.by_fold) or len(tallies) == 1:
        by_fold[[bool(tally.weight) for tally in tallies]] = curve.by_fold[:, 0] if len(curve.by_fold) else curve.mean
    if np.ndim(model.lam):
        return Assessment(curve.mean[0], curve.se[0], by_fold, lambdas, metric.label, model, tuple(notes))
    return Assessment(curve.mean.item(), curve.se.item(), by_fold[:, 0], lambdas, metric.label, model, tuple(notes))


def _loaded(X: Any) -> Any:
    """A table in a form that can be used many times, though it came from a file or a pipe."""
    if not is_table(X):
        return X
    from shrinkwise.tables.sources import load

    return load(X)


def _listed(cv: Any) -> Any:
    return list(cv) if isinstance(cv, Iterator) else cv


class _SplitOnce:
    """A splitter that shuffles would deal other folds to each candidate."""

    def __init__(self, splitter: Any) -> None:
        self._splitter = splitter
        self._pairs: list[Any] = []

    def split(self, *data: Any) -> list[Any]:
        self._pairs = self._pairs or list(self._splitter.split(*data))
        return self._pairs


@contextmanager
def _blaming(what: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if what is None or str(error).startswith(what.split()[0]):  # an inner block has named it
            raise
        raise InputError(f"{what}: {error}") from None
