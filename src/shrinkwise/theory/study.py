"""What a study returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from textwrap import fill
from typing import TYPE_CHECKING, Any

from shrinkwise.api.summary import WIDTH, aligned, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Study:
    """The result of `run_study`.

    Attributes
    ----------
    setting : str
        What was simulated.
    table : list of dict
        A row maps each heading to a text, a number, or None where it does not apply.
    findings : list of str
        What the table shows.
    """

    setting: str
    table: list[dict[str, Any]]
    findings: list[str]
    panels: int
    draw: Callable[[Any], None]  # on that many axes

    def _figure(self, shown: bool) -> "Figure":
        from shrinkwise.plots.style import new_figure

        figure, axes = new_figure(self.panels, width=12 / self.panels, height=4, shown=shown)
        self.draw(axes)
        return figure

    @cached_property
    def figure(self) -> "Figure":
        """The figure, for `savefig`."""
        return self._figure(shown=False)

    def plot(self) -> "Figure":
        """The figure, kept by pyplot for `pyplot.show`."""
        return self._figure(shown=True)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for `json.dumps`."""
        return {"setting": self.setting, "table": self.table, "findings": self.findings}

    def summary(self) -> str:
        """The setting, the table and the findings, as aligned text."""
        rows = [tuple(self.table[0]), *(tuple(map(_cell, row.values())) for row in self.table)]
        sides = "".join("<" if isinstance(value, str) else ">" for value in self.table[0].values())
        findings = "\n".join(fill(each, WIDTH) for each in self.findings)
        return "\n\n".join([fill(self.setting, WIDTH), aligned(rows, sides), findings])

    def __repr__(self) -> str:
        return self.summary()


def _cell(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else number(value, 3)
