"""`Moments`: the sums of rows that come in chunks."""

import os
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from shrinkwise.api.census import key_of
from shrinkwise.api.chunks import MOST_FOLDS, memory_bytes, require_room
from shrinkwise.api.inputs import require_finite
from shrinkwise.api.options import Options
from shrinkwise.api.recipe import Recipe
from shrinkwise.api.response import read_response
from shrinkwise.api.training import USUAL_FOLDS, Given, Training, read_cells, recipe_for, rows_of
from shrinkwise.designs.source import Source, merge
from shrinkwise.designs.summed import Roots, Summed, cell_roots
from shrinkwise.designs.sums import Root
from shrinkwise.errors import InputError
from shrinkwise.runtime.workers import Workers
from shrinkwise.selection.splitting import Dealer
from shrinkwise.tables.detect import is_dask, is_table
from shrinkwise.tables.pieces import listing, require_same_columns


class Moments:
    """All that a least-squares fit needs to know of any number of rows, in memory that does not grow with them.

    Parameters
    ----------
    folds : int
        Rows are dealt into this many folds as they come. 1 keeps none, which leaves a control or GCV to set λ.
    seed : int
        As in `fit`, whose folds these are.
    start : int
        How many rows come before the first one here. Parts that each know their start add up to the folds of the
        whole; without it, their sum has other folds that are just as valid.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> moments = sw.Moments().update([0, 1], [1, 3]) + sw.Moments(start=2).update([2, 3], [5, 7])
    >>> round(float(sw.fit(moments, lam=0).coef[0]), 9)
    2.0
    """

    def __init__(self, folds: int = USUAL_FOLDS, *, seed: int = 0, start: int = 0) -> None:
        limits = {"folds": (folds, 1, MOST_FOLDS), "seed": (seed, 0, np.inf), "start": (start, 0, 2**62)}
        for name, (value, least, most) in limits.items():
            if not (isinstance(value, Integral) and least <= int(value) <= most):
                bounds = f"from {least} to {most:,}" if name == "folds" else "of 0 or more"
                raise InputError(f"{name} must be a whole number {bounds}, not {value!r}.")
        self._folds, self._seed, self._start = int(folds), int(seed), int(start)
        self._recipe: Recipe | None = None
        self._roots: Roots = ()

    @property
    def folds(self) -> int:
        return self._folds

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def rows(self) -> int:
        """The rows that took part."""
        return int(sum(root.count for root in self._roots))

    def update(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, drop: Any = ()) -> Self:
        """Add rows, and return these moments. The arguments are those of `fit`; after an error nothing has changed.

        A table's columns are matched by name. It can have neither categories nor gaps, whose terms depend on all rows.
        """
        options = Options(family="gaussian", sample_weight=sample_weight, offset=offset, drop=drop)
        given = Given.of(y, options)
        if is_dask(X):
            raise InputError("Moments take rows in memory. Pass a Dask collection to fit, or update with each block.")
        no_weight = not (sample_weight is None or isinstance(sample_weight, str) or np.any(sample_weight))
        if no_weight or (hasattr(X, "shape") and X.shape[:1] == (0,)) or (isinstance(X, list) and not X):
            return self
        names = given.names(X)
        if is_table(X) and not _has_rows(X := _loaded(X), given, names):
            return self
        cells = read_cells(X, given, names, options)
        if (encoding := cells.encoding) is not None and not encoding.one_term_each:
            raise InputError(
                f"Moments take complete columns of numbers, but {listing([*encoding.categories, *encoding.gaps])} "
                "hold categories or gaps. Encode or drop them, or pass the file or the Dask frame to fit."
            )
        require_room(cells.matrix.shape[1], self._folds * (self._folds > 1), memory_bytes())
        require_finite(cells.matrix, "X", rows=cells.kept)
        response = read_response(cells.labels, False, "gaussian", cells.kept)
        recipe = recipe_for(response, cells.matrix.shape[1], encoding, names, cells.offset is not None)
        rows = rows_of(cells, response, recipe, options)
        if self._folds > 1:
            before = np.array([self._start + self.rows])
            rows = replace(rows, folds=Dealer(self._folds, self._seed).deal(len(rows.y), before, None, None))
        with Workers() as workers:
            self._add(recipe, cell_roots(rows, workers))
        return self

    def _add(self, recipe: Recipe, roots: Roots) -> None:
        if not all(np.isfinite(root.matrix).all() and np.isfinite(root.rest).all() for root in roots):
            raise InputError("The squares of the terms or of the weights overflow. Rescale them.")
        if self._recipe is None:
            self._recipe, self._roots = recipe, roots
        else:
            self._roots = merge(self._roots, _matched(recipe, roots, self._recipe, len(self._roots[0].rest)))

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        if (self._folds, self._seed) != (other._folds, other._seed):
            raise InputError(
                f"Moments with folds={self._folds}, seed={self._seed} and with folds={other._folds}, "
                f"seed={other._seed} cannot be added. Make all parts with the same folds and seed."
            )
        both = Moments(self._folds, seed=self._seed, start=min(self._start, other._start))
        for part, rest in ((self, other), (other, self)):
            # Tiny parts that all count from the same row would fill the same few folds.
            is_tiny = part._start == rest._start and part.rows < self._folds and part is _smaller(self, other)
            turn = rest.rows % self._folds if is_tiny else 0
            if part._recipe is not None:
                both._add(part._recipe, part._roots[-turn:] + part._roots[:-turn])
        return both

    def __radd__(self, other: Any) -> "Moments":
        """`sum` starts from 0."""
        return self + Moments(self._folds, seed=self._seed, start=self._start) if other == 0 else NotImplemented

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the moments as JSON, whole or not at all. `Moments.load` reads them, to the last digit."""
        from shrinkwise.api.moments_file import save

        save(path, self._folds, self._seed, self._start, self._recipe, self._roots)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Moments":
        """The moments that `save` wrote. The file is data: loading it runs no code."""
        from shrinkwise.api.moments_file import load

        folds, seed, start, recipe, roots = load(path)
        moments = Moments(folds, seed=seed, start=start)
        moments._recipe, moments._roots = recipe, roots
        return moments

    def __repr__(self) -> str:
        columns = self._recipe.columns if self._recipe else 0
        return f"<Moments: {self.rows:,} rows, {columns:,} columns, {self._folds} folds>"


def _smaller(left: Moments, right: Moments) -> Moments:
    return left if left.rows < right.rows else right


def _loaded(table: Any) -> Any:
    from shrinkwise.tables.sources import load

    return load(table)


def _has_rows(piece: Any, given: Given, names: dict[str, Any]) -> bool:
    """Whether any row has a target and some weight."""
    from shrinkwise.tables.roles import find_roles

    kept = find_roles(piece, names.get("target"), names.get("weight"), None, None, None, None).kept
    return bool(piece.rows if kept is None else len(kept))


def _matched(recipe: Recipe, roots: Roots, first: Recipe, outputs: int) -> Roots:
    """The roots with their columns in the order of the `first` rows, which they must otherwise be like."""
    if recipe.encoding is not None and first.encoding is not None:
        names, wanted = recipe.encoding.columns, first.encoding.columns
        require_same_columns(names, "the new rows", wanted, "the rows so far")
        if key_of(recipe.encoding)[2:] != key_of(first.encoding)[2:]:
            raise InputError("Some column of the new rows holds another kind of value than in the rows so far.")
        if names != wanted:
            order = np.argsort(names)[np.argsort(np.argsort(wanted))]
            columns = np.append(0, 1 + order)
            roots = tuple(replace(root, origin=root.origin[order], matrix=root.matrix[:, columns]) for root in roots)
    if (new := _outline(recipe, len(roots[0].rest))) != (old := _outline(first, outputs)):
        raise InputError(f"The new rows are {new}, but the rows so far are {old}.")
    return roots


def _outline(recipe: Recipe, outputs: int) -> str:
    targets = listing(recipe.targets) if recipe.targets else f"{outputs} target(s)"
    kind = "an array" if recipe.encoding is None else "a table"
    return f"{kind} of {recipe.columns:,} column(s) with {targets} and {'an' if recipe.offset else 'no'} offset"


@dataclass(frozen=True, kw_only=True)
class SummedTraining(Training):
    moments: Moments

    @property
    def usual_folds(self) -> int:
        return self.moments.folds

    def with_k_folds(self, count: int, seed: int) -> Source:
        folds, filled = self.moments.folds, sum(root.count > 0 for root in self.moments._roots)
        if filled < 2:
            raise InputError("These Moments have no two folds with rows. Use cv='gcv', or give lam, budget or dof.")
        if count != folds or seed not in (0, self.moments.seed):
            raise InputError(
                f"These Moments were dealt into {folds} folds with seed {self.moments.seed}, which cannot be changed. "
                f"Leave out cv and seed, or sum the rows again with Moments(folds={count}, seed={seed})."
            )
        assert isinstance(self.source, Summed)
        return replace(self.source, folds=range(folds))

    def with_given_folds(self, cv: Any) -> Source:
        raise InputError("Moments were dealt into folds as they were summed. Leave out cv, or use 'gcv'.")

    def explain_not_finite(self) -> None:
        """`update` has looked at every cell."""


def _with_ones(root: Root) -> Root:
    """A last column that is 1 throughout, and so 0 about its origin."""
    return replace(root, origin=np.append(root.origin, 1), matrix=np.pad(root.matrix, ((0, 0), (0, 1))))


def summed_training(moments: Moments, y: Any, options: Options) -> Training:
    mends = {
        "y": "They hold the target already.",
        "sample_weight": "Give it to update.",
        "offset": "Give it to update.",
        "drop": "Give it to update, or remove a term by a penalty weight of inf.",
        "categories": "Encode the columns before update.",
        "basis": "Expand the columns before update, or pass the file or the Dask collection to fit.",
        "groups": "Their folds are dealt by row.",
    }
    for name, mend in mends.items():
        value = y if name == "y" else getattr(options, name)
        if value is not None and not (isinstance(value, list) and not value):
            raise InputError(f"{name} cannot be used with Moments, which hold only sums. {mend}")
    if options.family not in (None, "gaussian"):
        raise InputError(
            f"Moments serve squared error only, not family={options.family!r}. Pass the file or the Dask collection."
        )
    if (recipe := moments._recipe) is None:
        raise InputError("These Moments have seen no rows. Call update(X, y) first.")
    roots = tuple(map(_with_ones, moments._roots)) if options.intercept == "penalized" else moments._roots
    source = Summed.of(roots, bool(recipe.offset))
    if recipe.encoding is not None:
        from msgspec import structs

        means = source.origin[: recipe.columns].tolist()
        recipe = replace(recipe, encoding=structs.replace(recipe.encoding, means=means))
    return SummedTraining(source, recipe, [], moments.rows, moments=moments)
