"""The path of solutions, and the validation curve over it."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from shrinkwise.api.recipe import Recipe
from shrinkwise.arrays import Floats
from shrinkwise.errors import InputError
from shrinkwise.solvers.solver import Coefs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DENSE_PATH_ENTRIES = 1_000_000


class ReadOnly:
    """A frozen dataclass whose arrays are frozen too."""

    def __post_init__(self) -> None:
        for field in fields(self):  # type: ignore[arg-type]
            if isinstance(value := getattr(self, field.name), np.ndarray):
                value.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves out what is cached, and comes back frozen."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False, repr=False)
class Validation(ReadOnly):
    """The validation score of each candidate, from the most regularized to the least.

    Attributes
    ----------
    method, metric : str
        In words, such as "10-fold cross-validation" and "mean squared error".
    lambdas : array of shape (candidates,)
    mean, se : arrays of shape (candidates,), or (candidates, targets)
        The score and its standard error. Less is better, except for AUC.
    lam_min, lam_1se : float, or array with one for each target
        The λ of the best score, and the largest λ whose score is within one standard error of that.
    rule : str
        Which of the two the model took: "min" or "1se".
    """

    method: str
    metric: str
    rule: str
    lambdas: Floats
    mean: Floats
    se: Floats
    lam_min: Any
    lam_1se: Any

    def __repr__(self) -> str:
        return f"<Validation: {self.metric} by {self.method} at {len(self.lambdas)} λ>"


@dataclass(frozen=True, eq=False, repr=False)
class Path(ReadOnly):
    """Solutions at many λ, one in each row. With many targets the measures have a column for each.

    Attributes
    ----------
    lambdas : array of shape (rows,)
    omega, dof, e_in, gaps : arrays of shape (rows,)
        Ω(w), the effective degrees of freedom, the in-sample error and the duality gap. Where `dof` takes a
        factorization for each row, it is worked out when it is first read. Until then the path holds the
        data; a model's path holds a copy of up to 2 MB. It is NaN where that is too dear.
    notes : tuple of str
    """

    lambdas: Floats
    omega: Floats
    _dof: Floats | Callable[[], Floats]
    e_in: Floats
    gaps: Floats
    notes: tuple[str, ...]
    solutions: Coefs | None  # a model file leaves out a large path's
    recipe: Recipe

    @property
    def dof(self) -> Floats:
        if callable(find := self._dof):
            object.__setattr__(self, "_dof", find())  # which also lets go of the data
            self.__post_init__()
        return cast(Floats, self._dof)

    def __reduce__(self) -> tuple[Any, ...]:
        _ = self.dof
        return super().__reduce__()

    @property
    def _weights(self) -> Coefs:
        if self.solutions is None:
            raise InputError(
                "This path's weights were too many to keep in the model file. Fit again, or pickle the model."
            )
        return self.solutions

    @property
    def terms(self) -> list[str]:
        return list(self.recipe.terms.names)

    @cached_property
    def coefs(self) -> Any:
        """(rows, terms), or (rows, targets or classes, terms). A large, mostly zero path is a SciPy CSR array."""
        count, solutions = self.recipe.terms.count, self._weights
        if (
            not self.recipe.is_2d
            and len(self.lambdas) * count > DENSE_PATH_ENTRIES
            and len(solutions.columns) < count / 2
        ):
            from scipy.sparse import csr_array

            used = csr_array(solutions.values[:, 0, 1:])
            return csr_array(
                (used.data, solutions.columns[used.indices], used.indptr), shape=(len(self.lambdas), count)
            )
        return self._shaped(solutions.over(np.arange(count))[..., 1:])

    @property
    def intercepts(self) -> Floats:
        return self._shaped(self._weights.values[..., 0])

    def _shaped(self, values: Floats) -> Floats:
        view = values[:] if self.recipe.is_2d else values[:, 0]
        view.flags.writeable = False
        return view

    def predict(self, X: Any, *, offset: Any = None) -> Any:
        """Predictions with a row for each λ: (λ, rows), or (λ, rows, targets)."""
        rows = self.recipe.read(X, offset, self._weights.values.shape[1])
        return self.recipe.predictions(rows.predictor(self._weights))

    def plot(self) -> "Figure":
        """Each weight against λ."""
        from shrinkwise.plots.model import plot_path

        return plot_path(self)

    def __repr__(self) -> str:
        return (
            f"<Path: {self.recipe.family}, {len(self.lambdas)} λ from {self.lambdas[0]:.4g} to {self.lambdas[-1]:.4g}>"
        )
