"""The driver's outcome as the objects that users get."""

import warnings
from typing import Any

import numpy as np

from shrinkwise.api.calibrating import PendingCalibration, calibrate
from shrinkwise.api.evidence import Evidence, gather, with_sample
from shrinkwise.api.intervals import Calibration
from shrinkwise.api.model import Model, Sample
from shrinkwise.api.options import Options
from shrinkwise.api.results import Path, Validation
from shrinkwise.api.training import Training
from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import design_of
from shrinkwise.errors import ConvergenceWarning
from shrinkwise.problem.problem import Problem
from shrinkwise.selection.driver import Outcome, Plan, best_rows
from shrinkwise.solvers.solver import Coefs, Fits

SAMPLE_ROWS = 1000
MOST_POLISHED_ROWS = 20_000
METHOD_NAMES = {"loo": "exact leave-one-out", "alo": "approximate leave-one-out", "gcv": "generalized cross-validation"}


def _for_user(coefs: Coefs, training: Training) -> Coefs:
    """A penalized intercept was fitted as the last term."""
    if not len(coefs.columns) or coefs.columns[-1] < training.recipe.terms.count:
        return coefs
    return Coefs(coefs.columns[:-1], np.concatenate([coefs.values[..., -1:], coefs.values[..., 1:-1]], axis=-1))


def _by_target(values: Floats, has_targets: bool) -> Any:
    """Drop the last axis, the targets', unless y had one."""
    if has_targets:
        return np.array(values)
    return values[..., 0] if values.ndim > 1 else float(values[0])


def _has_targets(training: Training, problem: Problem) -> bool:
    return training.recipe.is_2d and not problem.family.is_coupled


def _shortfall(problem: Problem, gap: float, what: str) -> list[str]:
    if problem.omega.kind == "count":
        message = (
            f"{what} the best found, but not proved: another subset may be better by up to {gap:.2g} of the null error."
        )
    else:
        message = f"{what} short of tol={problem.tol:g}: the gap is {gap:.2g}."
    if gap <= (0 if problem.omega.kind == "count" else problem.tol):
        return []
    warnings.warn(message, ConvergenceWarning, stacklevel=5)
    return [message]


def make_path(outcome: Outcome, training: Training, problem: Problem, alone: bool) -> Path:
    fits, notes = outcome.path, [*training.notes, *outcome.notes]
    if alone:
        notes += _shortfall(problem, float(fits.gaps.max()), "Some solutions are")
    has_targets = _has_targets(training, problem)
    omega, dof, e_in, gaps = (_by_target(each, has_targets) for each in (fits.omega, fits.dof, fits.e_in, fits.gaps))
    if find := outcome.later_dof:
        dof = lambda: _by_target(find(), has_targets)  # noqa: E731
    solutions = _for_user(fits.coefs, training)
    return Path(fits.lambdas, omega, dof, e_in, gaps, tuple(dict.fromkeys(notes)), solutions, training.recipe)


def make_model(outcome: Outcome, training: Training, problem: Problem, plan: Plan, options: Options) -> Model:
    recipe, fit, curve = training.recipe, Fits.join(outcome.chosen, 1), outcome.curve
    lambdas = np.array([chosen.lambdas[0] for chosen in outcome.chosen])
    path, coefs = make_path(outcome, training, problem, alone=False), _for_user(fit.coefs, training)
    values = coefs.over(np.arange(recipe.terms.count))[0] + 0.0
    coef, intercept = (values[:, 1:], values[:, 0]) if recipe.is_2d else (values[0, 1:], float(values[0, 0]))
    missed = _shortfall(problem, float(fit.gaps.max()), "The fit is")
    notes = [*path.notes, *missed]
    if not missed and problem.omega.kind != "count":
        notes += _shortfall(
            problem, max(outcome.fold_gap, float(outcome.path.gaps.max())), "Some of the candidate fits are"
        )
    if outcome.unscored:
        shown = ", ".join(str(training.input_row(row)) for row in outcome.unscored[:10]) + ", ..." * (
            len(outcome.unscored) > 10
        )
        notes.append(
            "Left out of the validation score, because the training fold had no row of that class: "
            f"row {shown} (counting from 0)."
        )

    def shaped(values: Floats) -> Any:
        return _by_target(values, _has_targets(training, problem))

    validation = e_val = None
    if curve is not None:
        best, within = (shaped(path.lambdas[rows]) for rows in best_rows(curve, plan.metric.sign))
        metric = str(plan.method).upper() if plan.method in ("aic", "bic") else plan.metric.label
        validation = Validation(
            _method_name(plan, problem),
            metric,
            plan.rule,
            path.lambdas,
            shaped(curve.mean),
            shaped(curve.se),
            best,
            within,
        )
        e_val = shaped(curve.mean[outcome.rows, np.arange(problem.targets)])
    calibration = None
    if problem.family.is_quadratic:
        calibration = _calibration(gather(outcome, fit, lambdas, problem, plan, recipe.terms.count), fit, training)
    return Model(
        coef=coef,
        intercept=intercept,
        lam=shaped(lambdas),
        omega=shaped(fit.omega[0]),
        dof=shaped(fit.dof[0]),
        e_in=shaped(fit.e_in[0]),
        e_aug=shaped(fit.e_in[0] + lambdas * fit.omega[0] / outcome.weight),
        e_val=e_val,
        gap=shaped(fit.gaps[0]),
        converged=not missed,
        penalty=type(options.penalty).__name__,
        rows=problem.source.shape[0],
        notes=tuple(notes),
        mix=outcome.mix,
        path=path,
        validation=validation,
        recipe=recipe,
        sds=outcome.sds[: recipe.terms.count].copy(),
        polished_powers=_polished_powers(training, problem, coef, intercept) if not lambdas.any() else None,
        sample=_sample(training, problem, fit.coefs),
        calibration=calibration,
    )


def _calibration(evidence: Evidence, fit: Fits, training: Training) -> Calibration | PendingCalibration | None:
    """Streamed rows get no further pass: the algebra goes to the sample that their first pass kept."""
    if evidence.sampled is not None or evidence.means is not None:
        return PendingCalibration(evidence)
    on_sample, coefs = getattr(training, "on_sample", None), fit.coefs
    return on_sample(lambda rows: calibrate(with_sample(evidence, coefs, rows))) if on_sample else None


def _method_name(plan: Plan, problem: Problem) -> str:
    if plan.method != "folds":
        return METHOD_NAMES.get(str(plan.method), "information criterion")
    count = problem.source.fold_count
    return (
        "holdout"
        if count == 1
        else "leave-one-out"
        if count == problem.source.shape[0]
        else f"{count}-fold cross-validation"
    )


def _polished_powers(training: Training, problem: Problem, coef: Floats, intercept: Any) -> Floats | None:
    """Converting a least-squares polynomial to powers loses digits, which only the rows can give back."""
    expansion, rows = training.recipe.expansion, training.source
    plain = problem.family.is_quadratic and problem.bounds is None and np.all(coef) and np.all(intercept)
    if not (
        plain and expansion and expansion.is_polynomial and isinstance(rows, Rows) and len(rows.y) <= MOST_POLISHED_ROWS
    ):
        return None
    return expansion.polish_powers(design_of(training.columns).block(), rows.response, rows.weights, coef, intercept)


def _sample(training: Training, problem: Problem, coefs: Coefs) -> Sample | None:
    rows = training.source
    if not isinstance(rows, Rows):
        return None
    chosen = slice(None, None, -(-len(rows.y) // SAMPLE_ROWS))
    if rows.design.is_sparse:  # picking rows can cost more than a product with them all
        eta = coefs.predictor(rows.design, rows.offset)[0][:, chosen]
    else:
        eta = coefs.predictor(rows.design.rows(chosen), None if rows.offset is None else rows.offset[chosen])[0]
    mean = problem.family.mean(eta).T
    x, columns, encoding = None, training.recipe.columns, training.recipe.encoding
    if columns == 1 or (columns == 2 and encoding is not None and encoding.gaps):  # the second marks the gaps
        block = design_of(training.columns).block(chosen)
        x = np.where(block[:, 1:].any(axis=1), np.nan, block[:, 0])
    return Sample(rows.y[chosen].copy(), mean, x, None if rows.weights is None else rows.weights[chosen].copy())
