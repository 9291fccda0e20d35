"""Which panels a model or a path gets, and their arrangement in one figure."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from shrinkwise.plots.along import Along
from shrinkwise.plots.curves import draw_paths, draw_training_error, draw_validation
from shrinkwise.plots.fitted import draw_calibration, draw_curve, draw_residuals, draw_weights
from shrinkwise.plots.formula import domain_of
from shrinkwise.plots.lettering import letter_for_letter
from shrinkwise.plots.style import INK, new_figure, plain
from shrinkwise.plots.targets import Target, targets_of

MOST_TARGETS = 4

Panels = dict[str, Callable[[Any], None]]  # by name, what draws each panel on given axes


def model_panels(target: Target) -> Panels:
    """The panels that the model has the makings of. There is always at least one."""
    model, path, panels = target.owner, target.owner.path, Panels()
    by_size = model.penalty == "L0"
    along = Along(target.own(path.omega) if by_size else path.lambdas, by_size)
    chosen = float(target.own(model.omega if by_size else model.lam))
    if len(path.lambdas) > 1:
        if model.validation is not None:
            panels["validation"] = partial(draw_validation, target=target, along=along, chosen=chosen)
        if _has_weights(path):
            panels["paths"] = partial(draw_paths, target=target, along=along, path=path, sds=model.sds, chosen=chosen)
    if domain_of(model) is None:
        panels["weights"] = partial(draw_weights, target=target)
    else:
        panels["curve"] = partial(draw_curve, target=target)
    if model.sample is not None and model.recipe.classes is None:
        panels["residuals"] = partial(draw_residuals, target=target)
    elif model.sample is not None:
        panels["calibration"] = partial(draw_calibration, target=target)
    return panels


def path_panels(target: Target) -> Panels:
    path, panels = target.owner, Panels()
    omega = target.own(path.omega)
    # Only L0's Ω is a count that rises in step with the dof.
    by_size = bool(omega.any() and (omega % 1 == 0).all() and np.ptp(target.own(path.dof) - omega) == 0)
    along = Along(omega if by_size else path.lambdas, by_size)
    if _has_weights(path):
        panels["paths"] = partial(draw_paths, target=target, along=along, path=path, sds=None, chosen=None)
    panels["error"] = partial(draw_training_error, target=target, along=along)
    return panels


def plot_model(model: Any) -> Figure:
    """The validation curve, the weights along the path, the fit itself, and its residuals or calibration."""
    return _arranged(targets_of(model), model_panels)


def plot_path(path: Any) -> Figure:
    """The weights, in the units of the input, and the training error along the path."""
    return _arranged(targets_of(path), path_panels)


def _has_weights(path: Any) -> bool:
    return path.solutions is not None and bool(path.solutions.values[..., 1:].any())


def _arranged(targets: list[Target], panels_of: Callable[[Target], Panels]) -> Figure:
    """Each of many targets has a row of its own."""
    shown = [(target, panels_of(target)) for target in targets[:MOST_TARGETS]]
    count = len(shown[0][1])
    if len(shown) > 1:
        figure, _ = new_figure(count, len(shown), 4.6, 3.7)
    else:
        figure, _ = new_figure(2, 2, height=4.1) if count == 4 else new_figure(count, 1, 5.4 if count < 3 else 4.8, 4.3)
    drawings = [(target, draw) for target, panels in shown for draw in panels.values()]
    for axes, (target, draw) in zip(figure.axes, drawings, strict=True):
        draw(axes)
        if target.is_one_of_many:
            axes.title.set_text(f"{plain(target.name, 14)}: {axes.get_title()}")
            axes.title.set_fontsize(10)
    if len(targets) > len(shown):
        figure.suptitle(f"The first {len(shown)} of {len(targets):,} targets", color=INK)
    letter_for_letter(figure)
    return figure
