"""The penalties that users name. Each lays itself out over the terms as an `Omega`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.errors import InputError
from shrinkwise.problem.problem import Omega
from shrinkwise.problem.terms import Terms

Weights = Sequence[float] | Floats | Mapping[str, float] | None


class Penalty(ABC):
    @abstractmethod
    def lay_out(self, terms: Terms) -> Omega: ...


def _checked_weights(weights: Floats, terms: Sequence[str]) -> Floats:
    bad = np.flatnonzero(~(weights >= 0))
    if len(bad):
        raise InputError(
            f"The penalty weight of {terms[bad[0]]!r} is {weights[bad[0]]}. Use 0, a positive number or inf."
        )
    return weights


def _term_weights(weights: Weights, terms: Terms) -> Floats:
    if weights is None:
        return np.ones(terms.count)
    return _checked_weights(terms.values(weights, 1.0, "penalty weights"), terms.names)


@dataclass(frozen=True)
class L2(Penalty):
    """Weight decay (ridge): Ω = Σ vⱼwⱼ², or wᵀMw.

    Parameters
    ----------
    weights : sequence or dict, optional
        vⱼ, by position or by column or term name. 0 frees a term and `inf` removes it. Default 1.
    matrix : array of shape (terms, terms), optional
        A symmetric positive semidefinite M, in place of `weights`.
    """

    weights: Weights = None
    matrix: Any = None

    def __post_init__(self) -> None:
        if self.weights is not None and self.matrix is not None:
            raise InputError("L2 takes weights or a matrix, not both. Weights are the diagonal of a matrix.")

    def lay_out(self, terms: Terms) -> Omega:
        if self.matrix is None:
            return Omega("separable", _term_weights(self.weights, terms))
        try:
            matrix = np.array(self.matrix.toarray() if hasattr(self.matrix, "toarray") else self.matrix, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"The penalty matrix must hold numbers: {error}") from None
        if matrix.shape != (terms.count,) * 2:
            raise InputError(f"The penalty matrix has shape {matrix.shape}, but there are {terms.count} terms.")
        if not np.isfinite(matrix).all():
            raise InputError("The penalty matrix holds NaN or inf. To remove a term, use L2(weights=...) with inf.")
        size = np.sqrt(np.abs(matrix.diagonal()))
        unit = matrix / np.outer(*[np.where(size > 0, size, 1)] * 2)
        if not np.allclose(unit, unit.T, atol=1e-9):
            raise InputError("The penalty matrix is not symmetric. Pass (M + M.T) / 2.")
        if len(unit) and np.linalg.eigvalsh(unit)[0] < -1e-9:
            raise InputError(
                "The penalty matrix has a negative eigenvalue, so Ω has no minimum. It must be semidefinite."
            )
        return Omega("matrix", np.ones(terms.count), matrix=(matrix + matrix.T) / 2)


@dataclass(frozen=True)
class L1(Penalty):
    """The lasso: Ω = Σ vⱼ|wⱼ|. `weights` gives vⱼ, as for `L2`."""

    weights: Weights = None

    def lay_out(self, terms: Terms) -> Omega:
        return Omega("separable", _term_weights(self.weights, terms), l1_ratio=1.0)


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """Ω = Σ vⱼ(r|wⱼ| + (1 − r)wⱼ²/s), with r = `l1_ratio` in (0, 1] and vⱼ from `weights`, as for `L2`.

    s is sd(y) for a standardized gaussian fit, so that the unit of y does not change the mix; otherwise 1.
    """

    l1_ratio: float = 0.5
    weights: Weights = None

    def __post_init__(self) -> None:
        if not (isinstance(self.l1_ratio, Real) and 0 < self.l1_ratio <= 1):
            raise InputError(f"l1_ratio must be above 0 and at most 1, not {self.l1_ratio!r}. For 0, use penalty='l2'.")

    def lay_out(self, terms: Terms) -> Omega:
        return Omega("separable", _term_weights(self.weights, terms), l1_ratio=float(self.l1_ratio))


@dataclass(frozen=True)
class GroupL1(Penalty):
    """The group lasso: Ω = Σ v_g‖w_g‖₂, under which a group of terms enters or leaves whole.

    Parameters
    ----------
    groups : sequence or dict, optional
        A label for each term, or a dict from label to the columns or terms of that group. By default, and for
        terms that the dict leaves out, a group is one source column.
    weights : sequence or dict, optional
        v_g, in order of each group's first term or by label. Default √size.
    """

    groups: Any = None
    weights: Weights = None

    def lay_out(self, terms: Terms) -> Omega:
        labels: list[Any] = list(terms.sources) if self.groups is None or isinstance(self.groups, Mapping) else []
        if isinstance(self.groups, Mapping):
            for label, members in self.groups.items():
                for position in np.flatnonzero(terms.mask(members, "groups")):
                    labels[position] = label
        elif self.groups is not None:
            labels = (by_term := np.asarray(self.groups, dtype=object)).tolist()
            if by_term.shape != (terms.count,):
                raise InputError(f"GroupL1 needs one group label for each of the {terms.count} terms, or a dict.")
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
        groups = np.array([numbers[label] for label in labels], dtype=np.int64)
        weights = np.sqrt(np.bincount(groups))
        if self.weights is not None:
            names = [str(label) for label in numbers]
            given = {str(k): v for k, v in self.weights.items()} if isinstance(self.weights, Mapping) else self.weights
            weights = _checked_weights(Terms.named(names, names).values(given, weights, "group weights"), names)
        return Omega("groups", weights[groups], l1_ratio=1.0, groups=groups)


@dataclass(frozen=True)
class L0(Penalty):
    """Best subset: Ω is the number of nonzero weights.

    Parameters
    ----------
    keep : names or positions, optional
        Columns or terms that are always in the model. Ω does not count them.
    time_limit : float
        Seconds for the whole call. A search that is cut short returns its best subset and says "not proved".
    """

    keep: Any = None
    time_limit: float = 10.0

    def __post_init__(self) -> None:
        if not (isinstance(self.time_limit, Real) and self.time_limit >= 0):
            raise InputError(f"time_limit must be a number of seconds, not {self.time_limit!r}.")

    def lay_out(self, terms: Terms) -> Omega:
        kept = terms.mask(() if self.keep is None else self.keep, "keep")
        return Omega("count", np.where(kept, 0.0, 1.0), time_limit=float(self.time_limit))


@dataclass(frozen=True)
class Symmetry(Penalty):
    """Weight decay on the terms that break a symmetry about the middle of the basis's domain.

    `"even"` penalizes the odd degrees and leaves the even ones free; `"odd"` does the reverse.
    """

    parity: Literal["even", "odd"] = "even"

    def __post_init__(self) -> None:
        if self.parity not in ("even", "odd"):
            raise InputError(f"Symmetry takes 'even' or 'odd', not {self.parity!r}.")

    def lay_out(self, terms: Terms) -> Omega:
        basis = terms.basis("Symmetry")
        if basis.has_parity:
            return Omega(
                "separable", np.append(basis.symmetry_weights(self.parity), np.ones(terms.count - len(basis.terms)))
            )
        return Omega("matrix", np.ones(terms.count), matrix=terms.padded(basis.symmetry_matrix(self.parity)))


@dataclass(frozen=True)
class Smoothness(Penalty):
    """Ω = ∫ (f⁽ᵒʳᵈᵉʳ⁾)², over the basis's domain mapped to [−1, 1]. Columns with no basis get weight decay."""

    order: int = 2

    def __post_init__(self) -> None:
        if not (isinstance(self.order, Integral) and self.order >= 1):
            raise InputError(f"Smoothness needs a whole order of 1 or more, not {self.order!r}.")

    def lay_out(self, terms: Terms) -> Omega:
        return Omega(
            "matrix", np.ones(terms.count), matrix=terms.padded(terms.basis("Smoothness").roughness(self.order))
        )


PENALTIES: dict[str, type[Penalty]] = {
    "l2": L2,
    "l1": L1,
    "elasticnet": ElasticNet,
    "l0": L0,
    "groupl1": GroupL1,
    "smoothness": Smoothness,
}
