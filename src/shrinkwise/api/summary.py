"""A model as aligned plain text."""

import textwrap
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from shrinkwise.errors import InputError
from shrinkwise.plots import text
from shrinkwise.plots.facts import choice, gap_text, headline
from shrinkwise.plots.formula import polynomial
from shrinkwise.plots.targets import Target, targets_of
from shrinkwise.plots.text import printable, shortened
from shrinkwise.problem.families import FAMILIES

if TYPE_CHECKING:
    from shrinkwise.api.model import Model

WIDTH, LONGEST_NAME, LONGEST_BAR, MOST_TARGETS, HIGHEST_DEGREE = 100, 44, 16, 10, 20
NO_BREAK = "\xa0"


def summarize(model: "Model", top: int = 20, with_notes: bool = True) -> str:
    if not (isinstance(top, Integral) and top >= 0):
        raise InputError(f"top must be the number of weights to list, not {top!r}.")
    targets = targets_of(model)
    parts = ["\n".join(_wrapped(line) for line in (headline(model) + ".", *_subject(model), choice(model)))]
    for target in targets[:MOST_TARGETS]:
        if target.is_one_of_many:
            parts.append(f"Target {printable(target.name)}")
        parts += [aligned(_measures(target), "<><"), _weights(target, top), *_formula(target)]
    if len(targets) > MOST_TARGETS:
        parts.append(f"These are the first {MOST_TARGETS} of {len(targets):,} targets.")
    if with_notes and model.notes:
        parts.append(listed_notes(model.notes))
    return "\n\n".join(parts)


def listed_notes(notes: Iterable[str]) -> str:
    """Each note is one line, so that it can be searched for."""
    return "\n".join(["Notes", *(f"  - {printable(note)}" for note in notes)])


def number(value: float, digits: int = 4) -> str:
    """With the plain minus sign, which a shell or a spreadsheet reads back."""
    return text.number(float(value), digits).replace("−", "-")


def aligned(rows: Sequence[Sequence[str]], sides: str) -> str:
    """An indented table. `sides` has a < or a > for each column."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = (" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        cells = (cell + gap if side == "<" else gap + cell for cell, gap, side in zip(row, gaps, sides, strict=True))
        lines.append(f"  {'  '.join(cells)}".rstrip())
    return "\n".join(lines)


def scored(value: float, metric: str, where: str = "") -> str:
    """The metric's name, with the root of a squared error, which is in the target's unit."""
    root = f" (root {number(max(value, 0) ** 0.5)})" if metric == "mean squared error" else ""
    return printable(metric) + where + root


def _width(cell: str) -> int:
    """In terminal cells, of which a CJK character takes two."""
    if max(cell, default="") < "\u0300":
        return len(cell)
    from rich.cells import cell_len

    return cell_len(cell)


def _wrapped(line: str) -> str:
    return textwrap.fill(printable(line), WIDTH, break_on_hyphens=False)


def _subject(model: "Model") -> list[str]:
    recipe = model.recipe
    clauses = [f"The target is {recipe.targets[0]}."] if len(recipe.targets) == 1 else []
    if model.family == "binomial":
        from shrinkwise.tables.cells import spell

        against, towards = (shortened(spell(label), LONGEST_NAME) for label in recipe.classes)
        clauses.append(f"The weights give the log odds of {towards} against {against}.")
    if recipe.offset:
        clauses.append("It has an offset." if recipe.offset is True else f"The offset is {recipe.offset}.")
    return [" ".join(clauses)] if clauses else []


def _verdict(model: "Model") -> str:
    if model.penalty == "L0":
        return "proved to be the best subset" if model.converged else "not proved: a better subset may exist"
    return "the optimum is certified" if model.converged else "not converged: the gap is above the tolerance"


def _measures(target: Target) -> list[tuple[str, str, str]]:
    model, own, validation = target.owner, target.own, target.owner.validation
    used, terms = np.count_nonzero(target.coef.any(axis=0)), target.coef.shape[1]
    rows = [
        ("λ", number(own(model.lam)), "strength of the penalty"),
        ("C", number(own(model.omega)), "Ω(w), the budget that matches λ"),
        ("dof", number(own(model.dof), 3), f"effective degrees of freedom; {used:,} of {terms:,} terms are in use"),
    ]
    if model.mix is not None:
        rows.append(("mix", number(model.mix), "share of the penalized fit; the rest is a refit of its terms"))
    e_in = own(model.e_in)
    rows.append(("E_in", number(e_in), scored(e_in, FAMILIES[model.family].error_name, " in training")))
    rows.append(("E_aug", number(own(model.e_aug)), "E_in + (λ/N)·Ω(w)"))
    if validation is not None:
        e_val = own(model.e_val)
        spread = own(validation.se)[own(validation.mean) == e_val]
        within = f", standard error {number(spread[0], 2)}" if len(spread) and spread[0] > 0 else ""
        where = "" if validation.method == "information criterion" else " in validation"
        rows.append(("E_val", number(e_val), scored(e_val, validation.metric, where) + within))
    return [*rows, ("gap", gap_text(own(model.gap)).replace("−", "-"), _verdict(model))]


def _weights(target: Target, top: int) -> str:
    weights, labels = target.weights(top), target.labels
    largest = max((abs(weight.effect) for weight in weights), default=0)
    rows = [["term", "class", "weight", "weight × sd", ""]]
    for label, value in list(zip(labels or [""], target.intercept, strict=True))[: max(top, 1)]:
        rows.append(["(intercept)", shortened(label, LONGEST_NAME), number(value), "", ""])
    for term, own_label, value, effect in weights:
        bar = "▇" * round(LONGEST_BAR * (abs(effect) / largest)) if 0 < largest < np.inf else ""
        names = (shortened(name or "", LONGEST_NAME) for name in (term, own_label))
        rows.append([*names, number(value), number(effect), bar])
    table = aligned(rows, "<<>><") if labels else aligned([[row[0], *row[2:]] for row in rows], "<>><")
    if unlisted := np.count_nonzero(target.coef) - len(weights):
        table += f"\n  and {unlisted:,} more with a smaller weight × sd"
    return table


def _formula(target: Target) -> list[str]:
    """The weights of a basis say little to a reader, so a polynomial is also written out in powers."""
    if target.coef.shape[1] > HIGHEST_DEGREE or len(summands := polynomial(target)) < 2:
        return []
    encoding = target.owner.recipe.encoding
    variable = f", where x is {encoding.columns[0]}" if encoding and encoding.columns != ["x"] else ""
    line = printable(f"{target.name} ≈ {' '.join(summand.replace(' ', NO_BREAK) for summand in summands)}{variable}")
    filled = textwrap.fill(line, WIDTH, initial_indent="  ", subsequent_indent="      ", break_on_hyphens=False)
    return [filled.replace(NO_BREAK, " ").replace("−", "-")]
