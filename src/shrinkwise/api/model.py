"""A fitted model."""

import os
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkwise.api.recipe import Recipe, lazily
from shrinkwise.api.results import Path, ReadOnly, Validation
from shrinkwise.arrays import Floats
from shrinkwise.errors import InputError
from shrinkwise.solvers.solver import Coefs
from shrinkwise.tables.detect import is_dask

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from shrinkwise.api.calibrating import PendingCalibration
    from shrinkwise.api.intervals import Calibration


@dataclass(frozen=True)
class Sample:
    """Evenly spaced training rows, for plots. A model file leaves them out."""

    y: Floats  # (rows, outputs); classes are 0/1 for the second of two, else one-hot
    mean: Floats  # the fitted means, in the same shape
    x: Floats | None  # the input, where it is a single column; NaN for a gap
    weights: Floats | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Model(ReadOnly):
    """The result of `fit`. With many targets, each number below is an array with one entry for each.

    Attributes
    ----------
    coef : array of shape (terms,), or (targets or classes, terms)
        The weights, in the units of the input.
    intercept : float, or array with one for each target or class
    lam, omega, dof : float
        λ, the value of Ω (the budget C that matches λ), and the effective degrees of freedom.
    e_in, e_aug : float
        The in-sample error, and E_in + (λ/N)·Ω.
    e_val : float or None
        The validation score at `lam`. It is optimistic, since it chose λ; `assess` is not.
    gap : float
        A bound on how far `e_aug` lies above its minimum, as a share of the null model's E_in.
    converged : bool
        Whether `gap` is within `tol` and, for a best subset, proved.
    penalty : str
        The penalty's name.
    rows : int
        The training rows that took part.
    notes : tuple of str
        Each decision that was made about the data or the search.
    mix : float or None
        For a relaxed fit, the penalized solution's share in it.
    path : Path
    validation : Validation or None
    """

    coef: Floats
    intercept: Any
    lam: Any
    omega: Any
    dof: Any
    e_in: Any
    e_aug: Any
    e_val: Any
    gap: Any
    converged: bool
    penalty: str
    rows: int
    notes: tuple[str, ...]
    mix: float | None
    path: Path
    validation: Validation | None
    recipe: Recipe
    sds: Floats  # of each term in training, which says how much a weight matters
    polished_powers: Floats | None = None
    sample: Sample | None = None
    calibration: "Calibration | PendingCalibration | None" = None

    @property
    def terms(self) -> list[str]:
        return list(self.recipe.terms.names)

    @property
    def family(self) -> str:
        return self.recipe.family

    @property
    def classes(self) -> Any:
        """The labels, in the order of `predict_proba`'s columns; None without classes."""
        return None if self.recipe.classes is None else self.recipe.classes.copy()

    @cached_property
    def _coefs(self) -> Coefs:
        values = np.column_stack([np.atleast_1d(self.intercept), np.atleast_2d(self.coef)])[None]
        coefs = Coefs(np.arange(self.coef.shape[-1]), values)
        return coefs.nonzero() if np.count_nonzero(self.coef) < self.coef.size / 10 else coefs

    def _eta(self, X: Any, offset: Any) -> Floats:
        return self.recipe.read(X, offset, len(self._coefs.values[0])).predictor(self._coefs)[0]

    def predict(self, X: Any, *, offset: Any = None) -> Any:
        """The predicted mean, or class label, of each row.

        A table's columns are matched by name. A model with an offset needs `offset`, unless X has that column.
        A Dask collection gives a Dask array, and nothing is computed yet.
        """
        if is_dask(X):
            return lazily(self.predict, X, offset)
        return self.recipe.predictions(self._eta(X, offset))

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """(rows, classes): the probability of each of `classes`."""
        if self.recipe.classes is None:
            raise InputError(f"predict_proba needs classes, but this model's family is {self.family}. Use predict.")
        if is_dask(X):
            return lazily(self.predict_proba, X, offset)
        return self.recipe.mean(self._eta(X, offset))

    def predict_link(self, X: Any, *, offset: Any = None) -> Floats:
        """The linear predictor of each row: the log odds for classes, and the log of the mean for counts."""
        if is_dask(X):
            return lazily(self.predict_link, X, offset)
        eta = self._eta(X, offset)
        return eta.T if self.recipe.is_2d else eta[0]

    def predict_interval(self, X: Any, level: float = 0.9, *, offset: Any = None) -> tuple[Floats, Floats]:
        """(low, high): limits that hold a new row's target with probability `level`. For gaussian models.

        They are calibrated on held-out residuals, and widen where the fit extrapolates.
        """
        if self.family != "gaussian":
            mend = "predict" if self.classes is None else "predict_proba"
            raise InputError(f"Prediction intervals need a gaussian model, but this one is {self.family}. Use {mend}.")
        if not (isinstance(level, Real) and 0 < level < 1):
            raise InputError(f"An interval's level must lie between 0 and 1, such as 0.9, not {level!r}.")
        if self.calibration is None:
            raise InputError(
                "This model has no held-out residuals to calibrate an interval on. Fit it again with cv=10."
            )
        if is_dask(X):
            raise InputError("predict_interval takes rows in memory. Compute X first, or call it on each partition.")
        rows = self.recipe.read(X, offset, len(self._coefs.values[0]))
        mean = self.recipe.mean(rows.predictor(self._coefs)[0])
        half = self.calibration.settled().half_widths(rows.terms, float(level)).reshape(mean.shape)
        return mean - half, mean + half

    def power_coefs(self) -> Floats:
        """A polynomial in one variable as the coefficients of 1, x, x², ..."""
        if self.polished_powers is not None:
            return self.polished_powers.copy()
        if self.recipe.expansion is not None:
            return self.recipe.expansion.power_coefs(self.coef, self.intercept)
        if self.recipe.columns != 1:
            raise InputError(
                f"power_coefs needs a polynomial in one variable, but this model has {self.recipe.columns} columns."
            )
        return np.insert(self.coef, 0, self.intercept, axis=-1)

    def summary(self, top: int = 20) -> str:
        """The fit, the `top` weights that matter most, and every note, as aligned text."""
        from shrinkwise.api.summary import summarize

        return summarize(self, top)

    def plot(self) -> "Figure":
        """The validation curve, the path of the weights, and the fit beside the data."""
        from shrinkwise.plots.model import plot_model

        return plot_model(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, whole or not at all. It holds no training rows; `load` reads it."""
        from shrinkwise.api.model_file import save

        save(self, path)

    def _repr_html_(self) -> str:
        from shrinkwise.plots.html import model_html

        return model_html(self)

    def __repr__(self) -> str:
        lam = f"λ = {self.lam:.4g}" if np.ndim(self.lam) == 0 else f"{len(self.lam)} targets"
        return f"<Model: {self.family}, {self.penalty}, {self.coef.shape[-1]} terms, {lam}>"
