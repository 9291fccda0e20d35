"""A model's error on a table that it was not fitted to, in bounded memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkwise.api.model import Model
from shrinkwise.api.response import read_response
from shrinkwise.arrays import Floats
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.storage import design_of
from shrinkwise.errors import InputError, counted
from shrinkwise.problem.families import FAMILIES
from shrinkwise.selection.scoring import Metric, Tally
from shrinkwise.tables.cells import loose, spell
from shrinkwise.tables.columns import place_of, take
from shrinkwise.tables.pieces import Piece
from shrinkwise.tables.prepare import role_values
from shrinkwise.tables.roles import find_roles
from shrinkwise.tables.sources import batches


@dataclass(frozen=True)
class TestScores:
    """Each score has an entry for each target. The family's own error comes first, and is named e_test."""

    rows: int
    scores: dict[Metric, Floats]
    notes: list[str]

    @property
    def by_name(self) -> dict[str, Floats]:
        return {metric.name or "e_test": values for metric, values in self.scores.items()}

    @property
    def by_label(self) -> dict[str, Floats]:
        return {metric.label: values for metric, values in self.scores.items()}


def score_table(model: Model, table: Any, weight: str | None = None) -> TestScores:
    """The table holds the model's target. Rows are weighted by the column `weight`, if it has one."""
    recipe, family = model.recipe, FAMILIES[model.family]
    assert recipe.encoding is not None
    names = ["error", *["auc"] * (not family.is_coupled)] if family.has_classes else ["mae"]
    tallies: dict[str | None, Tally] = {}
    notes: dict[str, None] = {}
    rows, unlabelled, signs = 0, 0, family.is_quadratic
    for piece in batches(table):
        if weight is not None and weight.casefold() not in map(str.casefold, piece.names):
            notes[f"There is no column {weight!r}, so all rows count the same."], weight = None, None
        notes |= dict.fromkeys(piece.origin.notes)
        roles = find_roles(piece, list(recipe.targets), weight, None, None, None, None)
        eta = take(model.predict_link(piece).reshape(piece.rows, np.size(model.intercept)), roles.kept)
        unlabelled += roles.no_target
        if not len(eta):
            continue
        values = role_values(recipe.encoding, piece, roles, len(recipe.targets) > 1)["target"]
        if family.has_classes:
            codes = _class_codes(model.classes, values, piece, roles.kept)
            y = np.eye(len(model.classes))[codes] if family.is_coupled else codes[:, None].astype(float)
        else:
            y = read_response(values, False, family.name, roles.kept, classes=()).y
        rows, signs = rows + len(y), signs and bool((np.abs(y) == 1).all())
        scored = Rows(design_of(eta), y, roles.weights)
        for name in (None, *names, *["error"] * signs):
            tally = Metric(family, name).tally(scored, eta.T[None])
            tallies[name] = tallies[name] + tally if name in tallies else tally
    if not rows:
        raise InputError("The test table has no rows with a target to score.")
    if unlabelled:
        notes[f"Left out {counted(unlabelled, 'row')} with no target."] = None
    scores = {}
    for name in (None, *names, *["error"] * signs):
        if name != "auc" or np.ptp(np.concatenate([part[0].ravel() for part in tallies[name].ranked])):
            scores[Metric(family, name)] = Metric(family, name).over_rows(tallies[name]).mean[0]
    return TestScores(rows, scores, list(notes))


def _class_codes(classes: Any, labels: Any, piece: Piece, kept: Any) -> Any:
    """Each label's place among the classes. As for levels, another spelling counts if it can mean only one."""
    exact = {spell(label): code for code, label in enumerate(classes.tolist())}
    similar = {loose(text): code for text, code in exact.items()}
    listed, codes = labels.tolist(), {}
    for label in dict.fromkeys(listed):
        text = spell(label)
        codes[label] = exact.get(text, similar.get(loose(text)) if len(similar) == len(exact) else None)
        if codes[label] is None:
            raise InputError(
                f"The class {text!r} in {place_of(piece, kept, listed.index(label))} was not in the training rows, "
                "so the model cannot be scored on it. Correct or delete the row."
            )
    return np.array([codes[label] for label in listed])
