"""The look that all figures share. It is set on each figure, so Matplotlib's own settings are never changed."""

from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from shrinkwise.plots.text import shortened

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
    settings: dict[str, Any] = {"figsize": (columns * width, rows * height), "layout": "constrained"}
    if shown:
        from matplotlib import pyplot

        figure = pyplot.figure(FigureClass=Picture, facecolor="white", **settings)
    else:
        figure = Picture(facecolor="white", **settings)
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
    drawn = shortened(text, longest).replace("$", r"\$")
    # A legend skips a label that starts with an underscore.
    return "\N{ZERO WIDTH SPACE}" + drawn if drawn.startswith("_") else drawn


def label(axes: Any, title: str, x: str, y: str) -> None:
    axes.set_title(title, fontsize=11, fontweight="bold", color=INK)
    axes.set(xlabel=x, ylabel=y)


def legend(axes: Any, place: str = "best") -> None:
    """A small legend, if anything has a label."""
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc=place, fontsize=8.5, labelcolor=INK, facecolor="white", edgecolor="none", framealpha=0.85)


def plain_ticks(*axis: Any, most: int = 6) -> None:
    """Whole values on each tick, and a common power of ten only for the very large and the very small."""
    for each in axis:
        formatter = ScalarFormatter(useOffset=False, useMathText=True)
        formatter.set_powerlimits((-4, 7))
        each.set_major_formatter(formatter)
        each.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
