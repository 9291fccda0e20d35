"""Fit a model, and present it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

import shrinkwise as sw
from shrinkwise.api.summary import aligned, number, scored, summarize
from shrinkwise.api.writing import whole_file
from shrinkwise.cli.console import as_json, gathered_warnings, show, tell_notes
from shrinkwise.cli.spelling import in_option_terms
from shrinkwise.errors import InputError, counted
from shrinkwise.plots.targets import targets_of
from shrinkwise.plots.text import printable

if TYPE_CHECKING:
    from shrinkwise.api.testing import TestScores

CONNECT_SECONDS = 10


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'shrinkwise[dask]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address} cannot be reached: {error}") from None
    with client:
        yield


def fit(table: Any, target: Any, arguments: dict[str, Any], scheduler: str | None) -> tuple["sw.Model", list[str]]:
    """The model, and its notes with any warnings."""
    with gathered_warnings() as warned, _cluster(scheduler) if scheduler else nullcontext():
        model = sw.fit(table, target, **arguments)
    seen = set() if model.sample is None else set(np.unique(model.sample.y).tolist())
    if seen == {0, 1} and model.family == "gaussian" and arguments["family"] is None:
        warned.append("The target looks like labels 0 and 1. To fit their probabilities, add --family binomial.")
    return model, [*model.notes, *warned]


def test(model: "sw.Model", table: Any, weight: str | None, notes: list[str]) -> "TestScores":
    from shrinkwise.api.testing import score_table

    with gathered_warnings() as warned:
        scores = score_table(model, table, weight)
    notes += [f"In the test table: {note}" for note in (*scores.notes, *warned[:5])]
    return scores


def write_report(model: "sw.Model", path: str, source: str) -> None:
    from shrinkwise.report import render_report

    name, targets = "standard input" if source == "-" else os.path.basename(source), model.recipe.targets
    model = replace(model, notes=tuple(map(in_option_terms, model.notes)))
    page = render_report(model, title=f"{targets[0]}, from {name}" if len(targets) == 1 else name)
    with whole_file(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def present(model: "sw.Model", notes: list[str], scores: "TestScores | None", in_json: bool, top: int) -> None:
    if in_json:
        show(as_json(_record(model, scores)))
    else:
        show(summarize(model, top, with_notes=False) + ("" if scores is None else f"\n\n{_test_table(model, scores)}"))
    tell_notes(notes)


def _test_table(model: "sw.Model", scores: "TestScores") -> str:
    rows = []
    for target in targets_of(model):
        for at, (label, values) in enumerate(scores.by_label.items()):
            whose = f" of {printable(target.name)}" * target.is_one_of_many
            rows.append(
                ["" if at else "E_test", number(values[target.index]), scored(values[target.index], label) + whose]
            )
    return f"Tested on {counted(scores.rows, 'row')}\n{aligned(rows, '<><')}"


def _record(model: "sw.Model", scores: "TestScores | None") -> dict[str, Any]:
    measures = ("lam", "omega", "dof", "e_in", "e_aug", "e_val", "gap", "converged", "mix", "rows", "intercept")
    record: dict[str, Any] = {"family": model.family, "penalty": model.penalty, "targets": model.recipe.targets}
    record["classes"] = None if model.classes is None else _classes(model)
    record |= {name: getattr(model, name) for name in measures}
    record["coef"] = dict(zip(model.terms, model.coef.T.tolist(), strict=True))
    kept = ("method", "metric", "rule", "lam_min", "lam_1se")
    record["validation"] = model.validation and {name: getattr(model.validation, name) for name in kept}
    if scores is not None:
        tested = {name: values if np.ndim(model.lam) else values[0] for name, values in scores.by_name.items()}
        record |= {"e_test": tested.pop("e_test"), "test": {"rows": scores.rows, **tested}}
    return record | {"notes": list(map(in_option_terms, model.notes))}


def _classes(model: "sw.Model") -> list[Any]:
    return [
        int(label) if isinstance(label, float) and label.is_integer() else label for label in model.classes.tolist()
    ]
