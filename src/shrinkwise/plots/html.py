"""A model as a small table for notebooks. It loads no drawing library."""

from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np

from shrinkwise.errors import counted
from shrinkwise.plots.facts import facts, headline
from shrinkwise.plots.targets import Target, targets_of
from shrinkwise.plots.text import number, shortened

MOST_WEIGHTS, MOST_TARGETS, MOST_NOTES, LONGEST_TEXT = 8, 3, 20, 80


def model_html(model: Any) -> str:
    """The main numbers, the largest weights and the notes. It takes its colours from the notebook's theme."""
    targets = targets_of(model)
    parts = [f"<p><strong>{escape(headline(model))}</strong></p>", *map(_target, targets[:MOST_TARGETS])]
    if len(targets) > MOST_TARGETS:
        parts.append(f"<p>These are the first {MOST_TARGETS} of {len(targets):,} targets.</p>")
    if model.notes:
        notes = "".join(f"<li>{escape(note)}</li>" for note in model.notes[:MOST_NOTES])
        notes += "<li>The rest are in <code>notes</code>.</li>" * (len(model.notes) > MOST_NOTES)
        parts.append(f"<details open><summary>{counted(len(model.notes), 'note')}</summary><ul>{notes}</ul></details>")
    # These classes stop MathJax from typesetting whatever lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _target(target: Target) -> str:
    weights, used, by_class = target.weights(MOST_WEIGHTS), np.count_nonzero(target.coef), bool(target.labels)
    rows = [] if by_class else [_row(["(intercept)"], [number(target.intercept[0]), ""])]
    for term, label, value, effect in weights:
        rows.append(_row([term] if label is None else [term, label], [number(value), number(effect)]))
    if used > len(weights):
        rows.append(_row([f"and {used - len(weights):,} more"], []))
    header = _row(["term", *["class"] * by_class], ["weight", "weight × sd"], "th")
    numbers = "".join(_row([name, value, meaning], []) for name, value, meaning in facts(target))
    title = f"<p><strong>{escape(shortened(target.name, LONGEST_TEXT))}</strong></p>" * target.is_one_of_many
    return (
        f'{title}<div style="display:flex;flex-wrap:wrap;gap:0 2em;align-items:flex-start">'
        f"<div><table><tbody>{numbers}</tbody></table></div>"
        f"<div><table><thead>{header}</thead><tbody>{''.join(rows)}</tbody></table></div></div>"
    )


def _row(words: Iterable[str], numbers: Iterable[str], tag: str = "td") -> str:
    cells = [
        f'<{tag} style="text-align:{side}">{escape(shortened(text, LONGEST_TEXT))}</{tag}>'
        for side, texts in (("left", words), ("right", numbers))
        for text in texts
    ]
    return f"<tr>{''.join(cells)}</tr>"
