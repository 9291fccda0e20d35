"""A basis after it has been learned: the fixed map from columns to terms."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal

import msgspec
import numpy as np

from shrinkwise.arrays import Floats, Mask, Matrix
from shrinkwise.bases import penalties, powers
from shrinkwise.bases.assignment import assign, check_basis
from shrinkwise.bases.axis import Label, require
from shrinkwise.bases.blocks import Block, Passed, axes_of
from shrinkwise.bases.evaluation import dense_columns, evaluate
from shrinkwise.bases.functions import Function, learn_function
from shrinkwise.bases.learning import Sample, learn_blocks
from shrinkwise.bases.limits import MAX_MATRIX_TERMS, check_terms
from shrinkwise.bases.polynomials import Polynomials
from shrinkwise.bases.ranges import Ranges
from shrinkwise.bases.specs import Legendre, Monomial
from shrinkwise.errors import InputError

Parity = Literal["even", "odd"]


class Expansion(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The map from `columns` input columns to terms. It holds no training rows.

    Attributes
    ----------
    terms : list of str
        The terms' names, all different.
    sources : list of str
        Each term's source column. Products of the same columns share one label, such as ``a·b``.
    """

    columns: int
    blocks: list[Block]
    terms: list[str]
    sources: list[str]

    def __post_init__(self) -> None:
        width = sum(block.width for block in self.blocks)
        require(width == len(self.terms) == len(self.sources), "the names do not match the terms")
        require(len(set(self.terms)) == width, "two terms share a name")
        for block in self.blocks:
            used = [axis.column for axis in axes_of(block)]
            if isinstance(block, Passed):
                used = [block.start, block.width - 1, block.start + block.width - 1]
            require(all(0 <= column < self.columns for column in used), "a term refers to a missing column")

    @property
    def keeps_scale(self) -> Mask:
        """True for the terms of Legendre, Orthonormal and Spline, which standardizing leaves alone."""
        return self._per_term(lambda block: bool(axes_of(block)) and getattr(block, "family", "") != "Monomial")

    @property
    def expanded(self) -> Mask:
        """True for the terms that a basis made, False for the columns that pass through."""
        return self._per_term(lambda block: not isinstance(block, Passed))

    @property
    def savable(self) -> bool:
        """False with a function, which no file can hold."""
        return not any(isinstance(block, Function) for block in self.blocks)

    @property
    def has_parity(self) -> bool:
        """Whether `symmetry_weights` applies. Where it does not, `symmetry_matrix` may."""
        return all(map(penalties.has_parity, self.blocks))

    @property
    def is_polynomial(self) -> bool:
        """Whether the terms are a polynomial of the only column, so that `power_coefs` applies."""
        return (
            self.columns == 1
            and len(self.blocks) <= 1
            and all(isinstance(block, Polynomials | Passed) for block in self.blocks)
        )

    def transform(self, X: Matrix, *, warn: bool) -> Matrix:
        """The float64 terms of the rows X. With `warn`, values outside a domain give an ExtrapolationWarning."""
        if X.ndim != 2 or X.shape[1] != self.columns:
            raise InputError(f"X has shape {X.shape}, but the basis was learned on {self.columns} columns.")
        return evaluate(self.blocks, X, warn)

    def symmetry_weights(self, parity: Parity) -> Floats:
        """Penalty weights: 0 for the terms whose total degree has this parity, 1 for all others."""
        _check_parity(parity)
        return np.concatenate([np.empty(0), *(penalties.symmetry_weights(block, parity) for block in self.blocks)])

    def symmetry_matrix(self, parity: Parity) -> Floats:
        """M with wᵀMw = 0 just where each column's curve, less a constant, has this parity about its middle.

        It is the diagonal of `symmetry_weights` for the blocks that have them. For the others wᵀMw is the mean
        square, over the domain, of the part of the curve with the wrong parity.
        """
        _check_parity(parity)
        return self._block_diagonal(lambda block: penalties.symmetry_matrix(block, parity))

    def roughness(self, order: int) -> Floats:
        """M with wᵀMw = Σ over columns of ∫ (f⁽ᵒʳᵈᵉʳ⁾)² on the domain mapped to [−1, 1], plus Σw² of plain columns."""
        if isinstance(order, bool) or not isinstance(order, Integral) or order < 0:
            raise InputError(f"The order of Smoothness must be a whole number, 0 or more, not {order!r}.")
        return self._block_diagonal(lambda block: penalties.roughness(block, int(order)))

    def power_coefs(self, coef: Floats, intercept: Any) -> Floats:
        """The fitted polynomial's coefficients of 1, x, x², ...; a row for each row of a 2-D `coef`."""
        solution = self._solution(coef, intercept)
        if not self.blocks or not isinstance(block := self.blocks[0], Polynomials):
            return solution
        return np.apply_along_axis(lambda row: powers.to_powers(block, row), -1, solution)

    def polish_powers(self, x: Floats, y: Floats, weights: Floats | None, coef: Floats, intercept: Any) -> Floats:
        """`power_coefs` of an unpenalized least-squares fit of y (less any offset), with its rounding errors undone.

        Any other fit, and one with collinear terms, is converted as it stands.
        """
        solution = self._solution(coef, intercept)
        if not self.blocks or not isinstance(block := self.blocks[0], Polynomials):
            return solution
        x = np.asarray(x, dtype=np.float64).ravel()
        targets = np.asarray(y, dtype=np.float64).reshape(len(x), -1)
        if weights is not None:
            kept = weights > 0
            x, targets, weights = x[kept], targets[kept], weights[kept].astype(np.float64)
        polished = [
            powers.to_powers(block, row, powers.refinement(block, x, target, weights, row))
            for row, target in zip(np.atleast_2d(solution), targets.T, strict=True)
        ]
        return np.reshape(polished, solution.shape)

    def _solution(self, coef: Floats, intercept: Any) -> Floats:
        """(intercept, coef) along the last axis."""
        if not self.is_polynomial:
            raise InputError(
                "power_coefs needs a polynomial in one variable. Fit a single column with Legendre, Monomial or "
                "Orthonormal, or read coef beside terms."
            )
        return np.insert(np.asarray(coef, dtype=np.float64), 0, intercept, axis=-1)

    def _per_term(self, flag: Callable[[Block], bool]) -> Mask:
        return np.array([flag(block) for block in self.blocks], dtype=bool).repeat([b.width for b in self.blocks])

    def _block_diagonal(self, part: Callable[[Block], Floats]) -> Floats:
        check_terms(len(self.terms), MAX_MATRIX_TERMS)
        matrix, start = np.zeros((len(self.terms), len(self.terms))), 0
        for block in self.blocks:
            stop = start + block.width
            matrix[start:stop, start:stop] = part(block)
            start = stop
        return matrix


def learn_expansion(
    basis: Any,
    X: Matrix,
    *,
    terms: Sequence[str],
    sources: Sequence[str],
    numeric: Sequence[bool],
    weights: Floats | None,
    intercept: bool,
) -> Expansion:
    """Learn a basis from finite rows.

    Parameters
    ----------
    basis : spec, callable or dict
        A spec for every numeric column, a function of all of X, or a dict from a source's name or position to either.
    X : array or sparse array, rows × columns
    terms, sources, numeric : sequences with an entry for each column of X
        Its name, the table column it comes from, and whether it is a number (not an indicator).
    weights : array or None
        Sample weights. Rows of weight 0 have no influence.
    intercept : bool
        Whether the model has a constant of its own, penalized or not.
    """
    kept = slice(None) if weights is None or weights.all() else weights > 0
    if callable(basis):
        check_basis(basis, "basis")
        block, labels = learn_function(basis, dense_columns(X, range(X.shape[1])), None, "")
        return _assemble(len(terms), [block], labels)
    chosen = assign(basis, terms, sources, numeric)
    every_row = dense_columns(X, list(chosen))
    values = every_row[kept]
    columns = {  # a function's errors name rows, so it sees them all
        column: (every_row if callable(spec) else values)[:, index]
        for index, (column, spec) in enumerate(chosen.items())
    }
    sample = Sample(columns, None if weights is None else weights[kept].astype(np.float64), X.shape[0])
    plain = list(map(Label, terms, sources))
    return _assemble(len(terms), *learn_blocks(chosen, Ranges.of(values), sample, plain, intercept))


def learn_from_ranges(
    basis: Any,
    ranges: Ranges,
    *,
    terms: Sequence[str],
    sources: Sequence[str],
    numeric: Sequence[bool],
    intercept: bool,
) -> Expansion:
    """What `learn_expansion` gives for Legendre and Monomial, from the sum of the chunks' `Ranges.of(X, weights)`."""
    check_streamable(basis)
    chosen = assign(basis, terms, sources, numeric)
    columns = list(chosen)
    ranges = Ranges(ranges.low[columns], ranges.high[columns], ranges.between[columns])
    plain = list(map(Label, terms, sources))
    return _assemble(len(terms), *learn_blocks(chosen, ranges, Sample({}), plain, intercept))


def check_streamable(basis: Any) -> None:
    """Refuse a basis that needs more than ranges. It reads no data, so it can run before the first pass."""
    for spec in basis.values() if isinstance(basis, Mapping) else [basis]:
        check_basis(spec, "basis")
        if not isinstance(spec, Legendre | Monomial):
            name = "A basis function" if callable(spec) else type(spec).__name__
            raise InputError(f"{name} needs all rows in memory. For data read in chunks, use Legendre or Monomial.")


def _assemble(columns: int, blocks: list[Block], labels: list[Label]) -> Expansion:
    """A name that is taken, as where a table already has a column `x^2`, gets a number."""
    names: dict[str, None] = {}
    copies: dict[str, int] = {}
    for label in labels:
        name = label.term
        while name in names:
            copies[label.term] = copies.get(label.term, 1) + 1
            name = f"{label.term} #{copies[label.term]}"
        names[name] = None
    return Expansion(columns, blocks, list(names), [label.source for label in labels])


def _check_parity(parity: str) -> None:
    if parity not in ("even", "odd"):
        raise InputError(f"Symmetry must be 'even' or 'odd', not {parity!r}.")
