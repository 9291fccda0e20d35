"""The look that all figures share. It is set on each figure, so Matplotlib's own settings are never changed."""

from collections.abc import Sequence
from typing import Any
from unicodedata import east_asian_width

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, MaxNLocator
from matplotlib.transforms import ScaledTranslation

from shrinkwise.plots.text import shortened, tick_labels

# Distinct under the common kinds of colour blindness, and dark enough for text on white.
PALETTE = ("#0072b2", "#d55e00", "#00876c", "#b4558f", "#b07d00", "#5b4bb7", "#3d9bd1", "#7a4a21")
BLUE, ORANGE, GREEN = PALETTE[:3]
INK, GREY, LIGHT = "#1f2933", "#66717d", "#c9d0d8"


class Picture(Figure):
    """A figure that a notebook shows once, although it is both a cell's result and open in pyplot."""

    def _repr_mimebundle_(self, **_: Any) -> None:
        if self.canvas.manager is not None and "inline" in matplotlib.get_backend():
            from matplotlib import pyplot

            pyplot.close(self)


def new_figure(
    columns: int = 1, rows: int = 1, width: float = 5.4, height: float = 3.8, *, shown: bool = True
) -> tuple[Figure, Any]:
    """A figure and its axes, shaped as `pyplot.subplots` gives them.

    Parameters
    ----------
    columns, rows : int
    width, height : float
        The size of each panel, in inches.
    shown : bool
        Whether pyplot keeps the figure for `pyplot.show`. Otherwise pyplot is not even imported.
    """
    settings: dict[str, Any] = {"figsize": (columns * width, rows * height)}
    if shown:
        from matplotlib import pyplot

        figure = pyplot.figure(FigureClass=Picture, facecolor="white", **settings)
    else:
        figure = Picture(facecolor="white", **settings)
    figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.08)
    grid = figure.subplots(rows, columns)
    for axes in figure.axes:
        axes.set(facecolor="white", axisbelow=True)
        axes.set_prop_cycle(color=PALETTE)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(which="both", color=GREY, labelcolor=INK)
        axes.grid(color="#e9edf1", linewidth=0.8)
        for text in (axes.title, axes.xaxis.label, axes.yaxis.label):
            text.set_color(INK)
    return figure, grid


def plain(text: object, longest: int = 32) -> str:
    """A user's text, shortened, in the form that Matplotlib draws letter for letter, in a legend too."""
    attempts = (shortened(text, length) for length in range(longest, 0, -1))
    drawn = next(each for each in attempts if _width(each) <= 1.15 * longest).replace("$", r"\$")
    # A legend skips a label that starts with an underscore.
    return "\N{ZERO WIDTH SPACE}" + drawn if drawn.startswith("_") else drawn


def _width(text: str) -> float:
    """Roughly, in ordinary small letters."""
    return sum(
        1.9 if letter in "MWmw@%" or east_asian_width(letter) in "WF" else 1.25 if letter.isupper() else 1
        for letter in text
    )


def label(axes: Any, title: str, x: str, y: str) -> None:
    axes.set_title(title, fontsize=11, fontweight="bold", color=INK)
    axes.set(xlabel=x, ylabel=y)


def legend(axes: Any, place: str = "best") -> None:
    """A small legend, if anything has a label."""
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc=place, fontsize=8.5, labelcolor=INK, facecolor="white", edgecolor="none", framealpha=0.85)


def legend_below(axes: Any) -> None:
    """A legend under the axis's label, for a panel whose lines leave no room."""
    names = axes.get_legend_handles_labels()[1]
    if not names:
        return
    widest = max(map(_width, names))
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=axes.transAxes + ScaledTranslation(0, -0.42, axes.figure.dpi_scale_trans),
        ncols=1 if widest > 34 else 2 if widest > 15 else 3,
        fontsize=8.5,
        labelcolor=INK,
        frameon=False,
        columnspacing=1.2,
        handlelength=1.6,
        handletextpad=0.5,
    )


class _WholeValues(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return tick_labels([x])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        noise = 1e-9 * max(map(abs, values), default=0)
        labels = tick_labels([value * (abs(value) > noise) for value in values])
        crowded = getattr(self.axis, "axis_name", "") == "x" and max(map(len, labels), default=0) > 9
        return ["" if crowded and at % 2 == 0 else text for at, text in enumerate(labels)]


def plain_ticks(*axis: Any, most: int = 6) -> None:
    """A few round ticks, each with its whole value: no offset or factor stands in a corner."""
    for each in axis:
        each.set_major_formatter(_WholeValues())
        each.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]))
