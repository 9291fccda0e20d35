"""What `compare` and `assess` return."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkwise.api.model import Model
from shrinkwise.api.results import ReadOnly
from shrinkwise.api.summary import aligned, listed_notes, number
from shrinkwise.arrays import Floats
from shrinkwise.plots.text import shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLEAR_GAP = 2  # standard errors


@dataclass(frozen=True)
class Candidate:
    """One row of a comparison. With many targets, each score is the mean over them.

    Attributes
    ----------
    name : str
    score, se : float
        The validation score at the candidate's own λ, and its standard error.
    behind, behind_se : float
        How much worse it scored than the best, and the standard error of that difference, paired fold by fold.
        The pairing cancels the luck of the folds, so this is usually far below `se`. It is NaN with a single test set.
    verdict : str
        "best"; "worse", by over two of those standard errors; "erratic", where a few folds put it far behind;
        "within noise"; or "unknown", for want of a standard error.
    model : Model
        Fitted to all rows.
    """

    name: str
    score: float
    se: float
    behind: float
    behind_se: float
    verdict: str
    model: Model


def verdict_on(behind: float, behind_se: float, best_se: float) -> str:
    """One wild fold makes a difference no larger than its own standard error, which is no reason to call it a tie."""
    if behind > CLEAR_GAP * behind_se:
        return "worse"
    if not behind <= 2 * CLEAR_GAP * best_se:
        return "worse" if math.isnan(behind_se) else "erratic"
    return "unknown" if math.isnan(behind_se) else "within noise"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. `comparison[name]` is that candidate.

    Attributes
    ----------
    ranking : tuple of Candidate
        The best first. Ties keep the given order.
    method, metric : str
        In words, such as "10-fold cross-validation" and "mean squared error".
    notes : tuple of str
    """

    ranking: tuple[Candidate, ...]
    method: str
    metric: str
    notes: tuple[str, ...]

    @property
    def best(self) -> Model:
        """The winner, fitted to all rows."""
        return self.ranking[0].model

    @property
    def names(self) -> list[str]:
        return [candidate.name for candidate in self.ranking]

    def __getitem__(self, name: str) -> Candidate:
        return dict(zip(self.names, self.ranking, strict=True))[name]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for `json.dumps`, with None for a number that is not finite."""
        ranking = [
            {
                "name": each.name,
                **{key: _plain(getattr(each, key)) for key in ("score", "se", "behind", "behind_se")},
                "verdict": each.verdict,
                "lam": _plain(each.model.lam),
                "dof": _plain(each.model.dof),
            }
            for each in self.ranking
        ]
        about = {"method": self.method, "metric": self.metric, "rows": self.best.rows}
        return {"best": self.names[0], **about, "ranking": ranking, "notes": list(self.notes)}

    def summary(self, *, notes: bool = True) -> str:
        """The ranking and its notes, as aligned text."""
        rows = [("candidate", "score", "behind the best", "λ", "dof", "verdict")]
        for each in self.ranking:
            behind = "" if each is self.ranking[0] else _give_or_take(each.behind, each.behind_se, 3)
            lam, dof = (_numbers(value) for value in (each.model.lam, each.model.dof))
            rows.append((shortened(each.name, 60), _give_or_take(each.score, each.se), behind, lam, dof, each.verdict))
        title = f"{self.metric[0].upper()}{self.metric[1:]} by {self.method}, on {self.best.rows:,} rows"
        return "\n".join([title, aligned(rows, "<>>>><"), *_noted(self.notes if notes else ())])

    def plot(self) -> "Figure":
        """Each score, and each paired difference from the best."""
        from shrinkwise.plots.comparison import plot_comparison

        return plot_comparison(self, CLEAR_GAP)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<Comparison: {self.names[0]!r} is the best of {len(self.ranking)} by {self.metric}>"


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(ReadOnly):
    """The result of `assess`. With many targets, each score has one entry for each.

    Attributes
    ----------
    error, se : float
        The score on rows that had no part in any choice, and its standard error.
    by_fold : array of shape (outer folds,)
        The score of each outer fold; NaN where it has none of its own, such as an AUC with one class.
    lambdas : array of shape (outer folds,)
        The λ that the procedure chose in each.
    metric : str
    model : Model
        The same procedure on all rows. Its `e_val` is the optimistic counterpart of `error`.
    notes : tuple of str
    """

    error: Any
    se: Any
    by_fold: Floats
    lambdas: Floats
    metric: str
    model: Model
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for `json.dumps`, with None for a number that is not finite."""
        numbers = {key: _plain(getattr(self, key)) for key in ("error", "se", "by_fold", "lambdas")}
        return {"metric": self.metric, **numbers, "e_val": _plain(self.model.e_val), "notes": list(self.notes)}

    def summary(self) -> str:
        scores = ", ".join(map(_give_or_take, np.ravel(self.error), np.ravel(self.se)))
        lines = [f"Nested validation in {len(self.by_fold)} outer folds: {self.metric} {scores}"]
        if (validation := self.model.validation) is not None and validation.metric == self.metric:
            lines.append(f"The score that made the choice, by {validation.method}: {_numbers(self.model.e_val, 4)}")
        return "\n".join([*lines, *_noted(self.notes)])

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<Assessment: {self.metric} {_numbers(self.error, 4)} in {len(self.by_fold)} outer folds>"


def _plain(values: Any) -> Any:
    return None if values is None else np.ma.masked_invalid(values).tolist()


def _numbers(values: Any, digits: int = 3) -> str:
    return ", ".join(number(value, digits) for value in np.ravel(values)[:3]) + ", …" * (np.size(values) > 3)


def _give_or_take(value: float, se: float, digits: int = 4) -> str:
    return number(value, digits) + ("" if math.isnan(se) else f" ± {number(se, 2)}")


def _noted(notes: tuple[str, ...]) -> list[str]:
    return ["", listed_notes(notes)] if notes else []
