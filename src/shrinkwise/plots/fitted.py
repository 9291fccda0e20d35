"""The panels about the chosen fit: its weights, its curve, and how it meets the training rows."""

from typing import Any

import numpy as np
from matplotlib import dates

from shrinkwise.arrays import Floats
from shrinkwise.errors import InputError
from shrinkwise.plots.curves import term_label
from shrinkwise.plots.formula import domain_of
from shrinkwise.plots.style import BLUE, GREY, INK, ORANGE, PALETTE, label, legend, plain, plain_ticks
from shrinkwise.plots.targets import Target
from shrinkwise.problem.families import FAMILIES

MOST_BARS, CURVE_POINTS, MOST_BINS = 12, 400, 10


def draw_weights(axes: Any, target: Target) -> None:
    weights = target.weights(MOST_BARS)
    effects = [weight.effect for weight in weights]
    axes.barh(range(len(weights)), effects, height=0.7, color=[BLUE if effect > 0 else ORANGE for effect in effects])
    beside = {"xycoords": axes.get_yaxis_transform(), "xytext": (-4, 0), "textcoords": "offset points"}
    for row, weight in enumerate(weights):
        name = term_label(weight.term, weight.label)
        axes.annotate(name, (0, row), ha="right", va="center", fontsize=9, color=INK, **beside)
    axes.set_yticks([])
    axes.set_ylim(max(len(weights), 6) - 0.4, -0.6)
    axes.spines["left"].set_visible(False)
    if weights:
        axes.axvline(0, color=GREY, linewidth=0.8)
        plain_ticks(axes.xaxis, most=4)
    else:
        axes.set_xticks([])
        axes.text(0.5, 0.5, "Every weight is zero.", transform=axes.transAxes, ha="center", color=INK)
    label(axes, "Largest weights", "weight × sd of its term", "")


def _curve(target: Target) -> tuple[Floats, Floats] | None:
    """x, and the fitted means (points, outputs) there. None where the fit is not a function of x alone."""
    recipe, domain = target.owner.recipe, domain_of(target.owner)
    if recipe.offset or domain is None:
        return None
    x = np.zeros((CURVE_POINTS, recipe.columns))  # a second column marks the gaps
    x[:, 0] = np.linspace(*domain, CURVE_POINTS)
    try:
        terms = x if recipe.expansion is None else recipe.expansion.transform(x, warn=False)
    except InputError:  # a user's function need not be defined between the rows
        return None
    return x[:, 0], FAMILIES[recipe.family].mean((terms @ target.coef.T + target.intercept).T).T


def draw_curve(axes: Any, target: Target) -> None:
    recipe, sample, labels, curve = target.owner.recipe, target.owner.sample, target.labels, _curve(target)
    x, means = curve or (sample.x, sample.mean[:, target.outputs])
    has_rows = sample is not None and sample.x is not None
    for output, mean in enumerate(means.T[: len(PALETTE)]):
        color, name = (PALETTE[output], plain(labels[output], 20)) if labels else (ORANGE, "fit")
        axes.plot(x, mean, "-" if curve else "x", color=color, linewidth=2, markersize=4, zorder=3, label=name)
        if labels and has_rows:
            rows = sample.x[sample.y[:, output] == 1]
            level = -0.04 * (1 + output) * means.max()
            axes.plot(rows, np.full(len(rows), level), "|", color=color, alpha=0.5, markersize=5)
    if has_rows and not labels:
        y = sample.y[:, target.index]
        _dots(axes, sample.x, y, sample.weights, "training rows")
        if reach := np.ptp(y):  # a polynomial can swing far away between the rows
            low, high = axes.get_ylim()
            axes.set_ylim(max(low, y.min() - reach), min(high, y.max() + reach))
    height = plain(target.name)
    if recipe.classes is not None:
        height = "probability" if labels else f"probability of {_second_class(target)}"
    plain_ticks(axes.xaxis, axes.yaxis)
    label(axes, "The fit" + _first_of(labels), _lay_out_variable(axes.xaxis, recipe.encoding), height)
    if labels:  # the marks of the rows lie below 0, where there is no probability
        axes.set_yticks([tick for tick in axes.get_yticks() if 0 <= tick <= axes.get_ylim()[1]])
    legend(axes)


def _lay_out_variable(axis: Any, encoding: Any) -> str:
    """Give dates a calendar, and return the axis's label."""
    if encoding is None:
        return "x"
    name, kind = plain(encoding.terms[0], 40), encoding.readings[encoding.columns[0]].kind if encoding.readings else ""
    if kind == "date" and dates.date2num(np.datetime64("1970-01-01")) == 0:  # Matplotlib's days, by default
        axis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        return name
    return name + {"date": " (days since 1970)", "time": " (hours since midnight)"}.get(kind, "")


def draw_residuals(axes: Any, target: Target) -> None:
    model = target.owner
    y, mean = model.sample.y[:, target.index], model.sample.mean[:, target.index]
    residuals, name = y - mean, "actual − predicted"
    if model.family == "poisson":
        residuals, name = residuals / np.sqrt(np.maximum(mean, 1e-300)), "(actual − predicted) / √predicted"
    _dots(axes, mean, residuals, model.sample.weights)
    axes.axhline(0, color=INK, linewidth=1)
    label(axes, "Residuals", f"predicted {plain(target.name)}", name)
    plain_ticks(axes.xaxis, axes.yaxis, most=5)


def draw_calibration(axes: Any, target: Target) -> None:
    model, labels = target.owner, target.labels
    top = 0.0
    for output, (y, mean) in enumerate(zip(model.sample.y.T[: len(PALETTE)], model.sample.mean.T, strict=False)):
        predicted, observed, counts = calibration(y, mean, model.sample.weights)
        color, name = PALETTE[output], plain(labels[output], 20) if labels else None
        axes.plot(predicted, observed, color=color, linewidth=1.3, label=name)
        axes.scatter(
            predicted, observed, s=10 + 110 * np.sqrt(counts / counts.sum()), color=color, linewidths=0, zorder=3
        )
        top = max(top, predicted.max(), observed.max())
    top = top if 0 < top < 0.4 else 1.0  # a rare class gets the whole panel
    axes.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=1, zorder=1)
    axes.set(xlim=(-0.04 * top, 1.04 * top), ylim=(-0.04 * top, 1.04 * top))
    plain_ticks(axes.xaxis, axes.yaxis)
    which = "" if labels else f" of {_second_class(target)}"
    label(axes, "Calibration" + _first_of(labels), f"predicted probability{which}", "observed share")
    legend(axes)


def calibration(y: Floats, mean: Floats, weights: Floats | None = None) -> tuple[Floats, Floats, Floats]:
    """For each filled bin of like probabilities: their mean, the share of ones, and the rows' weight."""
    weights = np.ones(len(y)) if weights is None else weights
    count = int(np.clip(len(y) // 40, 4, MOST_BINS))
    bins = np.minimum((mean / (mean.max() or 1) * count).astype(int), count - 1)
    counts = np.bincount(bins, weights)
    filled = counts > 0
    predicted, observed = (np.bincount(bins, weights * values)[filled] / counts[filled] for values in (mean, y))
    return predicted, observed, counts[filled]


def _second_class(target: Target) -> str:
    return f"{plain(target.name, 16)} = {plain(target.classes[1], 16)}"


def _first_of(labels: list[str] | None) -> str:
    return f" (first {len(PALETTE)} of {len(labels)} classes)" if labels and len(labels) > len(PALETTE) else ""


def _dots(axes: Any, x: Floats, y: Floats, weights: Floats | None, name: str | None = None) -> None:
    """A dot's area is its row's weight, within limits that keep each one visible."""
    size, alpha = (24, 0.8) if len(x) <= 100 else (12, 0.45)
    areas = size if weights is None else size * np.clip(weights / weights.mean(), 0.1, 10)
    axes.scatter(x, y, s=areas, color=BLUE, alpha=alpha, linewidths=0, label=name)
