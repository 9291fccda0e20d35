"""The panels that run along the path: validation scores, weights and the training error."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from shrinkwise.arrays import Floats
from shrinkwise.errors import counted
from shrinkwise.plots.along import Along
from shrinkwise.plots.style import BLUE, LIGHT, ORANGE, label, legend_below, plain, plain_ticks
from shrinkwise.plots.targets import Target, largest
from shrinkwise.plots.text import number
from shrinkwise.problem.families import FAMILIES

MOST_LINES, LABELLED_LINES = 200, 6
FEW_POINTS = 25  # each gets a dot


def draw_validation(axes: Any, target: Target, along: Along, chosen: float) -> None:
    model, validation = target.owner, target.owner.validation
    x, mean = along.x, target.own(validation.mean)[along.rows]
    se = np.nan_to_num(target.own(validation.se)[along.rows], posinf=0)
    along.lay_out(axes)
    if np.isfinite(mean).any():
        _draw_scores(axes, x, mean, se, _score_limits(mean, se, 0 if along.by_size else -1, validation.metric == "AUC"))
    choice = counted(round(chosen), "term") if along.by_size else f"λ = {number(chosen, 3)}"
    along.mark(axes, chosen, f"chosen: {choice}")
    axes.plot(along.place(chosen), target.own(model.e_val), "o", color=ORANGE, zorder=3)
    other, words = (
        (validation.lam_min, "best score") if validation.rule == "1se" else (validation.lam_1se, "within one s.e.")
    )
    if not along.by_size and target.own(other) != chosen:
        along.mark(axes, target.own(other), f"{words}: λ = {number(target.own(other), 3)}", ":")
    label(axes, validation.method[0].upper() + validation.method[1:], along.name, validation.metric)
    plain_ticks(axes.yaxis)
    legend_below(axes)


def _score_limits(mean: Floats, se: Floats, simplest: int, more_is_better: bool) -> tuple[float, float]:
    """Room for the scores near the best and the simplest fit's. One wild score would flatten all the others."""
    finite = np.isfinite(mean)
    mean, se = mean[finite], se[finite]
    best = mean.argmin()
    reach = max(2 * (mean[simplest] - mean[best]), 6 * se[best], 0.5 * abs(mean[best]))
    shown = more_is_better | (mean <= mean[best] + (reach or np.inf))
    slack = max(0.3 * np.ptp(mean[shown]), 1.5 * se[best])
    low = max((mean - se)[shown].min(), mean[best] - slack)
    high = min((mean + se)[shown].max(), mean[shown].max() + slack)
    margin = 0.06 * (high - low) + 1e-6 * abs(high) if high > low else 0.05 * abs(high) or 1.0
    return low - margin, high + margin


def _draw_scores(axes: Any, x: Floats, mean: Floats, se: Floats, limits: tuple[float, float]) -> None:
    beyond = ~(mean <= limits[1])
    far = limits[1] + 100 * (limits[1] - limits[0])
    line = np.fmin(mean, far)
    axes.plot(x, line, color=BLUE, marker="o" if len(x) <= FEW_POINTS else None, markersize=3.5)
    if se[~beyond].any():
        # Off the scale, the error is as wild as the score, and its band would fill the panel.
        band = np.where(beyond, np.nan, line - se), line + se
        axes.fill_between(x, *band, color=BLUE, alpha=0.16, linewidth=0, label="± one standard error")
    axes.set_ylim(limits)
    if beyond.any():
        top = {"transform": axes.get_xaxis_transform(), "clip_on": False, "scaley": False, "in_layout": False}
        pointed = x[beyond][:: max(len(x) // 20, 1)]
        axes.plot(pointed, np.full(len(pointed), 0.98), "^", color=BLUE, markersize=5, label="off the scale", **top)


def draw_paths(axes: Any, target: Target, along: Along, path: Any, sds: Floats | None, chosen: float | None) -> None:
    """A line for each weight. Those that are largest at `chosen`, or else anywhere, are labelled."""
    solutions, names, labels = path.solutions, path.recipe.terms.names, target.labels
    values = solutions.values[:, target.outputs, 1:]  # (rows, outputs, terms in use)
    scales = np.ones(values.shape[2]) if sds is None else sds[solutions.columns]
    peaks = np.maximum(values.max(axis=0), -values.min(axis=0)) * scales
    here = peaks if chosen is None else np.abs(values[np.abs(along.values - chosen).argmin()]) * scales
    order = np.array(list(dict.fromkeys([*largest(here, MOST_LINES), *largest(peaks, MOST_LINES)])), dtype=int)
    outputs, terms = np.unravel_index(order[:MOST_LINES], peaks.shape)
    x, lines = along.x, (values[:, outputs, terms][along.rows] * scales[terms]).T

    along.lay_out(axes)
    axes.axhline(0, color=LIGHT, linewidth=0.8)
    if len(rest := lines[LABELLED_LINES:]):
        segments = [np.column_stack([x, line]) for line in rest]
        axes.add_collection(LineCollection(segments, colors=LIGHT, linewidths=0.7, rasterized=True))
    for line, output, term in zip(lines[:LABELLED_LINES], outputs, terms, strict=False):
        name = term_label(names[solutions.columns[term]], labels[output] if labels else None)
        axes.plot(x, line, linewidth=1.6, marker="o" if len(x) <= FEW_POINTS else None, markersize=3, label=name)
    if chosen is not None:
        along.mark(axes, chosen)
    if chosen is not None and lines.size:
        # Near λ = 0, collinear weights can dwarf those of the chosen fit and of most of the path.
        reach, (low, high) = 4 * max(here.max(), np.median(np.abs(lines).max(axis=0))) or np.inf, axes.get_ylim()
        axes.set_ylim(max(low, -reach), min(high, reach))
    count = np.count_nonzero(peaks)
    title = "Weights along the path" + (f" ({MOST_LINES} of {count:,})" if count > MOST_LINES else "")
    label(axes, title, along.name, "weight" if sds is None else "weight × sd of its term")
    plain_ticks(axes.yaxis)
    legend_below(axes)


def term_label(term: str, class_label: str | None) -> str:
    return plain(term, 26) if class_label is None else f"{plain(term, 17)} → {plain(class_label, 10)}"


def draw_training_error(axes: Any, target: Target, along: Along) -> None:
    path, x = target.owner, along.x
    along.lay_out(axes)
    axes.plot(x, target.own(path.e_in)[along.rows], marker="o" if len(x) <= FEW_POINTS else None, markersize=3.5)
    label(axes, "Training error", along.name, FAMILIES[path.recipe.family].error_name)
    plain_ticks(axes.yaxis)
