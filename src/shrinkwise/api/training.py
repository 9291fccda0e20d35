"""A user's X and y as rows that solvers can take."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from shrinkwise.api.inputs import as_matrix, as_numbers, as_weights, is_sparse, per_row, require_finite
from shrinkwise.api.options import Options
from shrinkwise.api.recipe import Recipe
from shrinkwise.api.response import Response, as_target, read_response
from shrinkwise.arrays import Floats, Indices, Matrix
from shrinkwise.designs.folds import Folds
from shrinkwise.designs.rows import Rows
from shrinkwise.designs.source import Source
from shrinkwise.designs.storage import design_of
from shrinkwise.errors import InputError
from shrinkwise.selection.splitting import given_folds, k_folds
from shrinkwise.tables.detect import is_table

USUAL_FOLDS = 10
WIDEST_LOG_OFFSET = 50  # no exposure is e⁵⁰ times another


class NeedsRowsError(InputError):
    """What is asked for needs all rows in memory. A file that fits there is then loaded after all."""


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

    @property
    def usual_folds(self) -> int:
        return min(USUAL_FOLDS, self.units)

    @property
    def has_signs(self) -> bool:
        """Whether every target is −1 or 1."""
        return isinstance(self.source, Rows) and bool((np.abs(self.source.y) == 1).all())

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
        encoding = self.recipe.encoding
        require_finite(self.columns, "X", encoding.terms if encoding else None, self.kept)


class Given(NamedTuple):
    """What goes with each row of X. Each is values, None, or with a table the name of a column."""

    target: Any
    weight: Any = None
    offset: Any = None
    group: Any = None

    @staticmethod
    def of(y: Any, options: Options) -> "Given":
        if y is None:
            raise InputError("y is missing. Give the target's values or, with a table, the name of its column.")
        return Given(y, options.sample_weight, options.offset, options.groups)

    def names(self, X: Any) -> dict[str, Any]:
        """The roles that are given by name."""
        names = {role: value for role, value in zip(self._fields, self, strict=True) if isinstance(value, str)}
        return names | {"target": list(self.target)} if is_table(X) and names_targets(X, self.target) else names


@dataclass(frozen=True)
class Cells:
    """The rows of some input that take part, before any basis, and what goes with each."""

    matrix: Matrix
    labels: Any
    is_labels: bool  # whether their type says that they are classes
    weights: Floats | None
    offset: Floats | None
    groups: Any
    kept: Indices | None
    input_rows: int
    encoding: Any
    notes: list[str]


def read_cells(X: Any, given: Given, names: dict[str, Any], options: Options, encoding: Any = None) -> Cells:
    """A table's encoding is learned from it, unless it is one chunk of many and `encoding` is known."""
    weights, notes = None if "weight" in names else given.weight, []
    roles: dict[str, Any] = {}
    if not is_table(X):
        if names or options.drop or options.categories:
            name = next(iter(names.values()), None) or (options.drop + options.categories)[0]
            raise InputError(f"{name!r} names a column, but X is an array. Pass a table, or give the values.")
        matrix = as_matrix(X)
        rows, kept = matrix.shape[0], None
        if not rows or not matrix.shape[1]:
            raise InputError(f"X has no {'columns' if rows else 'rows'}: its shape is {matrix.shape}.")
        weights = None if weights is None else as_weights(weights, rows)
        if weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            matrix = matrix[kept]
    else:
        from shrinkwise.tables.prepare import apply, prepare

        weights = None if weights is None else _weights_for_table(X, weights)
        arguments = {"target": None, **names, "weights": weights}
        if encoding is None:
            prepared = prepare(X, **arguments, drop=options.drop, categories=options.categories)
        else:
            prepared = apply(encoding, X, **arguments)
        matrix, encoding, roles, notes = prepared.matrix, prepared.encoding, prepared.roles, prepared.notes
        rows, kept = prepared.input_rows, prepared.kept

    def of_kept(values: Any) -> Any:
        return values if kept is None or values is None else values[kept]

    if "target" in roles:
        labels, is_labels = roles["target"], roles["target"].dtype.kind in "OUSb"
    else:
        labels, is_labels = as_target(given.target, rows)
        labels = of_kept(labels)
    offset, groups = roles["offset"][:, None] if "offset" in roles else None, roles.get("group")
    if offset is None and given.offset is not None:
        offset = of_kept(per_row(given.offset, "offset", rows, _offset_columns(given.offset)))
    if groups is None and given.group is not None:
        groups = of_kept(_groups(given.group, rows))
    groups = groups.astype(str) if groups is not None and groups.dtype == object else groups
    weights = roles.get("weight", of_kept(weights))
    return Cells(matrix, labels, is_labels, weights, offset, groups, kept, rows, encoding, list(notes))


def read_training(X: Any, y: Any, options: Options) -> Training:
    given = Given.of(y, options)
    names = given.names(X)
    cells = read_cells(X, given, names, options)
    matrix, kept = cells.matrix, cells.kept
    response = read_response(cells.labels, cells.is_labels, options.family, kept)
    groups = None if cells.groups is None else np.unique(cells.groups, return_inverse=True)[1]
    recipe = recipe_for(response, matrix.shape[1], cells.encoding, names, cells.offset is not None)
    if options.basis is not None:
        from shrinkwise.bases.expansion import learn_expansion

        require_finite(matrix, "X", rows=kept)
        expansion = learn_expansion(options.basis, matrix, weights=cells.weights, **described(recipe, options))
        recipe = replace(recipe, expansion=expansion)
    source = rows_of(cells, response, recipe, options)
    return Training(source, recipe, cells.notes, cells.input_rows, matrix, kept, response.codes, groups, cells.labels)


def described(recipe: Recipe, options: Options) -> dict[str, Any]:
    """What a basis needs to know of the columns, beside their values."""
    numeric = [True] * recipe.columns if recipe.encoding is None else recipe.encoding.numeric
    terms = recipe.terms
    return {"terms": terms.names, "sources": terms.sources, "numeric": numeric, "intercept": bool(options.intercept)}


def rows_of(cells: Cells, response: Response, recipe: Recipe, options: Options) -> Rows:
    outputs = response.y.shape[1]
    if cells.offset is not None and cells.offset.shape[1] not in (1, outputs):
        raise InputError(
            f"offset has {cells.offset.shape[1]} columns, but the fit has {outputs} output(s). Give one value for "
            "each row."
        )
    if cells.offset is not None and response.family.name == "poisson" and cells.offset.size:
        spread = float(np.ptp(cells.offset))
        if spread > WIDEST_LOG_OFFSET:
            name = recipe.offset if isinstance(recipe.offset, str) else "exposure"
            raise InputError(
                f"A poisson offset is added to the log of the mean, but this one varies by {spread:g}. For an "
                f"exposure, give its logarithm, as in the offset 'log({name})'."
            )
    return Rows(design_of(design_matrix(recipe, cells.matrix, options)), response.y, cells.weights, cells.offset)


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


def _offset_columns(offset: Any) -> int:
    values = as_numbers(offset, "offset")
    return values.shape[1] if values.ndim == 2 else 1
