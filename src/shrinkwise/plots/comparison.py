"""A ranking of candidates."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from shrinkwise.plots.lettering import letter_for_letter
from shrinkwise.plots.style import BLUE, GREY, INK, ORANGE, label, new_figure, plain, plain_ticks
from shrinkwise.plots.text import number

MOST_CANDIDATES = 40


def plot_comparison(comparison: Any, clear_gap: int) -> Figure:
    """The best is orange, and those within noise of it are blue. A difference's bar is `clear_gap` standard errors."""
    ranking = comparison.ranking[:MOST_CANDIDATES]
    figure, (left, right) = new_figure(2, width=4.8, height=1.5 + 0.3 * len(ranking))
    # One wild score would flatten all the others, so it is only pointed at.
    gaps = np.array([each.behind for each in ranking])
    reach = 10 * np.nanmax([np.sort(gaps)[len(gaps) // 2], ranking[0].se, abs(ranking[0].score) / 10])
    for row, each in enumerate(ranking):
        colour = ORANGE if row == 0 else BLUE if each.verdict == "within noise" else GREY
        for axes, value, bar in ((left, each.score, each.se), (right, each.behind, clear_gap * each.behind_se)):
            if each.behind <= reach:
                axes.errorbar(value, row, xerr=bar if np.isfinite(bar) else None, fmt="o", color=colour, capsize=3)
            else:
                where = axes.get_yaxis_transform()
                axes.text(1, row, f"{number(value, 3)} →", transform=where, ha="right", va="center", color=colour)
    right.axvline(0, color=INK, linewidth=0.8)
    for axes, names in ((left, [plain(each.name) for each in ranking]), (right, [""] * len(ranking))):
        axes.set_yticks(range(len(ranking)), names)
        axes.set_ylim(len(ranking) - 0.5, -0.5)
    title = comparison.method[0].upper() + comparison.method[1:]
    if len(ranking) < len(comparison.ranking):
        title += f" (best {len(ranking)} of {len(comparison.ranking):,})"
    label(left, title, f"{comparison.metric} ± 1 s.e.", "")
    label(right, "Behind the best", f"paired difference ± {clear_gap} s.e.", "")
    plain_ticks(left.xaxis, right.xaxis, most=5)
    letter_for_letter(figure)
    return figure
