"""The horizontal axis of everything that is drawn along a path."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from shrinkwise.arrays import Floats, Indices
from shrinkwise.plots.style import INK
from shrinkwise.plots.text import tick_labels

MOST_POINTS = 500


@dataclass(frozen=True)
class Along:
    """λ on a log scale, on which 0 stands a little apart at the left. Best subsets go by size."""

    values: Floats  # the λ, or the size, of each row of the path
    by_size: bool = False

    @property
    def name(self) -> str:
        return "terms in the subset" if self.by_size else "λ (a stronger penalty to the right)"

    @property
    def rows(self) -> Indices:
        """The rows that are drawn, from left to right."""
        order = np.argsort(self.values, kind="stable")
        return order[np.linspace(0, len(order) - 1, min(len(order), MOST_POINTS)).round().astype(int)]

    @property
    def x(self) -> Floats:
        return self.place(self.values[self.rows])

    @property
    def _range(self) -> tuple[float, float]:
        positive = self.values[self.values > 0]
        return (positive.min(), positive.max()) if len(positive) else (1.0, 1.0)

    def place(self, values: Any) -> Any:
        if self.by_size:
            return values
        low, high = self._range
        zero = low / math.exp(max(0.1 * (math.log(high) - math.log(low)), 0.2))
        return np.where(np.greater(values, 0), values, zero)

    def lay_out(self, axes: Any) -> None:
        if self.by_size:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            return
        low, high = self._range
        locator = LogLocator(numticks=7, subs=(1,) if high > 100 * low else (1, 2, 5))
        ticks = np.array(locator.tick_values(low, high))
        ticks = ticks[(ticks >= low * (1 - 1e-9)) & (ticks <= high * (1 + 1e-9))]
        if len(ticks) < 2:
            ticks = np.unique([low, high] if self.values.any() else [])
        axes.set_xscale("log")
        if not self.values.all():
            ticks = np.append(0, ticks)
            if self.values.any():  # a break in the axis
                middle, where = math.sqrt(low) * math.sqrt(self.place(0)), axes.get_xaxis_transform()
                axes.text(middle, 0, "//", transform=where, ha="center", va="center", color=INK, fontsize=9)
        axes.set_xticks(self.place(ticks), tick_labels(ticks.tolist(), 3, long=1e5))
        axes.xaxis.set_minor_locator(NullLocator())

    def mark(self, axes: Any, value: float, label: str | None = None, style: str = "--") -> None:
        axes.axvline(float(self.place(value)), color=INK, linestyle=style, linewidth=1, label=label)
