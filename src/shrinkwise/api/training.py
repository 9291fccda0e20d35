"""A user's X and y as rows that solvers can take."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shrinkwise.api.inputs import as_matrix, as_weights, is_sparse, per_row, require_finite
from shrinkwise.api.options import Options
from shrinkwise.api.recipe import Recipe
from shrinkwise.api.response import Response, as_target, read_response
from shrinkwise.arrays import Indices, Matrix
from shrinkwise.designs.folds import Folds
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.source import Source
from shrinkwise.designs.storage import design_of
from shrinkwise.errors import InputError
from shrinkwise.selection.splitting import given_folds, k_folds
from shrinkwise.tables.detect import is_table


@dataclass(frozen=True)
class Training:
    """Rows in memory. Data that is streamed, distributed or summed has a subclass."""

    source: Source
    recipe: Recipe
    notes: list[str]
    input_rows: int
    columns: Matrix = None  # before any basis
    kept: Indices | None = None  # the input rows that take part; None for all
    codes: Indices | None = None  # each row's class
    groups: Indices | None = None
    labels: Any = field(default=None, repr=False)  # y as given, for a splitter

    @property
    def units(self) -> int:
        """How many rows, or groups, can be left out in turn."""
        return self.source.shape[0] if self.groups is None else int(self.groups.max()) + 1

    def with_k_folds(self, count: int, seed: int) -> Source:
        return self._with(k_folds(count, self.source.shape[0], self.codes, self.groups, seed))

    def with_given_folds(self, cv: Any) -> Source:
        n = self.source.shape[0]
        if hasattr(cv, "split"):
            try:
                pairs = list(cv.split(self.columns, self.labels, *([] if self.groups is None else [self.groups])))
            except ValueError as error:
                raise InputError(f"cv: the splitter failed: {error}") from None
            return self._with(given_folds(pairs, n, None))
        if self.groups is not None:
            raise InputError("groups has no effect on (train, test) pairs. Give one or the other.")
        if not hasattr(cv, "__iter__"):
            raise InputError(
                f"cv must be a whole number of folds, a method's name, (train, test) pairs or a splitter, not {cv!r}."
            )
        return self._with(given_folds(cv, self.input_rows, self.kept))

    def _with(self, folds: Folds) -> Source:
        assert isinstance(self.source, Rows)
        return replace(self.source, folds=folds)

    def input_row(self, position: int) -> int:
        return position if self.kept is None else int(self.kept[position])

    def explain_not_finite(self) -> None:
        """Solvers notice such a cell in their sums, so clean input is never scanned for one."""
        require_finite(self.columns, "X", self.recipe.encoding and self.recipe.encoding.terms, self.kept)


def read_training(X: Any, y: Any, options: Options) -> Training:
    if y is None:
        raise InputError("y is missing. Give the target's values or, with a table, the name of its column.")
    given = {"target": y, "weight": options.sample_weight, "offset": options.offset, "group": options.groups}
    names = {role: value for role, value in given.items() if isinstance(value, str)}
    if not is_table(X):
        if names or options.drop or options.categories:
            name = next(iter(names.values()), None) or (options.drop + options.categories)[0]
            raise InputError(f"{name!r} names a column, but X is an array. Pass a table, or give the values.")
        matrix, encoding, roles, notes = as_matrix(X), None, {}, []
        rows, kept = matrix.shape[0], None
        if not rows or not matrix.shape[1]:
            raise InputError(f"X has no {'columns' if rows else 'rows'}: its shape is {matrix.shape}.")
        weights = None if options.sample_weight is None else as_weights(options.sample_weight, rows)
        if weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            matrix = matrix[kept]
    else:
        from shrinkwise.tables.prepare import prepare

        if names_targets(X, y):
            names["target"] = list(y)
        weights = (
            None if "weight" in names or options.sample_weight is None else _weights_for_table(X, options.sample_weight)
        )
        prepared = prepare(
            X, **{"target": None, **names}, drop=options.drop, categories=options.categories, weights=weights
        )  # type: ignore[arg-type]
        matrix, encoding, roles, notes = prepared.matrix, prepared.encoding, prepared.roles, prepared.notes
        rows, kept = prepared.input_rows, prepared.kept

    def of_kept(values: Any) -> Any:
        return values if kept is None or values is None else values[kept]

    labels, is_labels = (
        (roles["target"], roles["target"].dtype.kind in "OUSb") if "target" in roles else as_target(y, rows)
    )
    labels = labels if "target" in roles else of_kept(labels)
    response = read_response(labels, is_labels, options.family, kept)
    weights, offset = roles.get("weight", of_kept(weights)), roles.get("offset")
    if options.offset is not None:
        offset = (
            offset[:, None]
            if offset is not None
            else of_kept(per_row(options.offset, "offset", rows, response.y.shape[1]))
        )
    groups = (
        None
        if options.groups is None
        else _numbered(roles["group"] if "group" in roles else of_kept(_groups(options.groups, rows)))
    )
    recipe = recipe_for(response, matrix.shape[1], encoding, names, offset is not None)
    if options.basis is not None:
        from shrinkwise.bases.expansion import learn_expansion

        require_finite(matrix, "X", rows=kept)
        numeric = [True] * matrix.shape[1] if encoding is None else encoding.numeric
        described = {"terms": recipe.terms.names, "sources": recipe.terms.sources, "numeric": numeric}
        recipe = replace(
            recipe,
            expansion=learn_expansion(
                options.basis, matrix, **described, weights=weights, intercept=bool(options.intercept)
            ),
        )  # type: ignore[arg-type]
    source = Rows(design_of(design_matrix(recipe, matrix, options)), response.y, weights, offset)
    return Training(source, recipe, list(notes), rows, matrix, kept, response.codes, groups, labels)


def names_targets(table: Any, y: Any) -> bool:
    """Whether y is a list of column names, and not of text labels."""
    if not (isinstance(y, list | tuple) and y and all(isinstance(name, str) for name in y) and len(set(y)) == len(y)):
        return False
    columns = getattr(table, "column_names", getattr(table, "columns", None))
    return columns is None or len(y) != len(table) or set(y) <= set(map(str, columns))


def recipe_for(response: Response, columns: int, encoding: Any, names: dict[str, Any], has_offset: bool) -> Recipe:
    target = names.get("target", [])
    targets = (target,) if isinstance(target, str) else tuple(target)
    is_2d = response.is_2d or response.family.is_coupled
    return Recipe(
        response.family.name, columns, encoding, None, names.get("offset", has_offset), response.classes, targets, is_2d
    )


def design_matrix(recipe: Recipe, columns: Matrix, options: Options) -> Matrix:
    """The terms, and a column of ones after them for a penalized intercept."""
    matrix = columns if recipe.expansion is None else recipe.expansion.transform(columns, warn=False)
    if options.intercept != "penalized":
        return matrix
    ones = np.ones((matrix.shape[0], 1))
    if is_sparse(matrix):
        from scipy.sparse import hstack

        return hstack([matrix, ones], format="csr")
    return np.hstack([matrix, ones])


def _weights_for_table(table: Any, weights: Any) -> Any:
    return as_weights(weights, table.shape[0] if hasattr(table, "shape") else np.size(weights))


def _groups(groups: Any, rows: int) -> Any:
    values = np.asarray(groups)
    if values.shape != (rows,):
        raise InputError(f"groups has shape {values.shape}, but X has {rows:,} rows. Give one label for each row.")
    if values.dtype.kind == "f":
        require_finite(values, "groups")
    return values


def _numbered(groups: Any) -> Indices:
    return np.unique(groups.astype(str) if groups.dtype == object else groups, return_inverse=True)[1]
