"""scikit-learn estimators around `shrinkwise.fit` and the bases."""

import re
from inspect import signature
from typing import Any, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, RegressorMixin, TransformerMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        "shrinkwise.sklearn needs scikit-learn 1.9 or later. Install it with: pip install 'shrinkwise[sklearn]'"
    ) from error

from shrinkwise.api.fitting import fit
from shrinkwise.api.inputs import as_matrix, as_weights, require_finite
from shrinkwise.api.recipe import Recipe
from shrinkwise.arrays import Floats, Matrix
from shrinkwise.bases.evaluation import dense_columns
from shrinkwise.bases.expansion import learn_expansion
from shrinkwise.bases.specs import Legendre
from shrinkwise.errors import InputError
from shrinkwise.tables.detect import is_table

__all__ = ["BasisExpansion", "RegularizedClassifier", "RegularizedRegressor"]


def _checked(estimator: Any, X: Any, y: Any = "no_validation", *, recipe: Recipe | None = None) -> Any:
    """X after scikit-learn's checks, for `fit` or else against a fitted `recipe`. A frame keeps its text and gaps."""
    reset = recipe is None
    if _is_plain(X, (2,)) and y is not None and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return X
    if is_table(X) and len(getattr(X, "shape", ())) == 2 and (recipe is None or recipe.encoding is not None):
        validate_data(estimator, X, y, reset=reset, skip_check_array=True)
        return X
    if y is None:
        validate_data(estimator, X, y)  # raises scikit-learn's own message
    # `fit` finds a value that is not finite in its sums, which saves a pass over X.
    return validate_data(estimator, X, reset=reset, accept_sparse=["csr", "csc"], ensure_all_finite=False)


def _is_plain(values: Any, dimensions: tuple[int, ...]) -> bool:
    """scikit-learn's checks would pass such an array unchanged, and take as long as a small fit to say so."""
    return type(values) is np.ndarray and values.ndim in dimensions and values.dtype.kind in "fiu" and values.size > 0


class _Regularized(BaseEstimator):
    def __init__(
        self,
        penalty: Any = "l2",
        *,
        family: str | None = None,
        basis: Any = None,
        lam: Any = None,
        budget: Any = None,
        dof: Any = None,
        lambdas: Any = None,
        cv: Any = None,
        rule: str = "min",
        metric: str | None = None,
        intercept: bool | str = True,
        standardize: bool = True,
        offset: str | None = None,
        bounds: Any = None,
        relax: bool = False,
        drop: Any = (),
        categories: Any = (),
        tol: float = 1e-6,
        threads: int | None = None,
        seed: int = 0,
    ) -> None:
        self.penalty = penalty
        self.family = family
        self.basis = basis
        self.lam = lam
        self.budget = budget
        self.dof = dof
        self.lambdas = lambdas
        self.cv = cv
        self.rule = rule
        self.metric = metric
        self.intercept = intercept
        self.standardize = standardize
        self.offset = offset
        self.bounds = bounds
        self.relax = relax
        self.drop = drop
        self.categories = categories
        self.tol = tol
        self.threads = threads
        self.seed = seed

    def _fit(self, X: Any, y: Any, families: tuple[str, str], **per_row: Any) -> None:
        """The first of `families` is the default."""
        if self.family not in (None, *families):
            raise InputError(
                f"{type(self).__name__} takes family={' or '.join(map(repr, sorted(families)))}, not {self.family!r}."
            )
        if not (self.offset is None or isinstance(self.offset, str)):
            raise InputError("offset must name a column of X, so that it follows the rows into each split.")
        arguments = {name: getattr(self, name) for name in _PARAMETERS}
        self.model_ = fit(X, y, **{**arguments, "family": self.family or families[0]}, **per_row, progress=False)
        self.lam_ = self.model_.lam

    def _rows(self, X: Any) -> Any:
        if not hasattr(self, "model_"):
            check_is_fitted(self, "model_")
        return _checked(self, X, recipe=self.model_.recipe)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


_PARAMETERS = tuple(signature(_Regularized).parameters)


class RegularizedRegressor(RegressorMixin, _Regularized):
    """A regularized linear model of numbers or counts, which chooses its own λ unless it is given one.

    The parameters are those of `shrinkwise.fit`. `family` is "gaussian" (the default) or "poisson", and `offset`
    names a column of a frame.

    Attributes
    ----------
    model_ : shrinkwise.Model
    coef_ : array of shape (terms,) or (targets, terms)
        The terms are `model_.terms`. They are X's columns, unless there is a basis or a frame needs encoding.
    intercept_, lam_ : float, or array with one for each target

    Examples
    --------
    >>> RegularizedRegressor(lam=0).fit([[0], [1], [2]], [1, 3, 5]).predict([[10]]).round(9)
    array([21.])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model. Rows with the same label in `groups` share a fold of its own validation."""
        X = _checked(self, X, y)
        y = y if _is_plain(y, (1, 2)) else check_array(y, ensure_2d=False, input_name="y", estimator=self)
        self._fit(X, y, ("gaussian", "poisson"), sample_weight=sample_weight, groups=groups)
        self.coef_, self.intercept_ = self.model_.coef, self.model_.intercept
        return self

    def predict(self, X: Any) -> Floats:
        rows = self._rows(X)
        return self.model_.predict(rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.family == "poisson"
        return tags


class RegularizedClassifier(ClassifierMixin, _Regularized):
    """Regularized logistic regression for two or more classes, which chooses its own λ unless it is given one.

    The parameters are those of `shrinkwise.fit`. `family` is "binomial" or "multinomial", by default according to the
    number of classes, and `offset` names a column of a frame.

    Attributes
    ----------
    model_ : shrinkwise.Model
    classes_ : array
        The labels of the rows that have a positive weight, sorted.
    coef_ : array of shape (1, terms) for the binomial family, else (classes, terms)
    intercept_ : array of shape (1,) or (classes,)
    lam_ : float

    Examples
    --------
    >>> RegularizedClassifier(lam=1).fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"]).predict([[5]]).tolist()
    ['yes']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model. Rows with the same label in `groups` share a fold of its own validation."""
        X = _checked(self, X, y)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y", estimator=self), warn=True)
        check_classification_targets(y)
        present = np.unique(y if sample_weight is None else y[as_weights(sample_weight, len(y)) > 0])
        families = ("binomial", "multinomial") if len(present) <= 2 else ("multinomial", "binomial")
        self._fit(X, y, families, sample_weight=sample_weight, groups=groups)
        self.classes_ = self.model_.classes.astype(y.dtype)
        self.coef_, self.intercept_ = np.atleast_2d(self.model_.coef), np.atleast_1d(self.model_.intercept)
        return self

    def predict(self, X: Any) -> Any:
        rows = self._rows(X)
        return self.model_.predict(rows).astype(self.classes_.dtype)

    def predict_proba(self, X: Any) -> Floats:
        rows = self._rows(X)
        return self.model_.predict_proba(rows)

    def predict_log_proba(self, X: Any) -> Floats:
        from scipy.special import log_softmax

        scores = self.decision_function(X)
        return log_softmax(scores if scores.ndim == 2 else np.column_stack([np.zeros_like(scores), scores]), axis=1)

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second of two classes, or else a score for each class."""
        rows = self._rows(X)
        scores = self.model_.predict_link(rows)
        return scores[:, 1] - scores[:, 0] if scores.shape[1:] == (2,) else scores


class BasisExpansion(TransformerMixin, BaseEstimator):
    """Turns columns into the terms of a basis. A frame's text and gaps are encoded as `shrinkwise.fit` does.

    Parameters
    ----------
    basis : Legendre, Monomial, Orthonormal, Spline, callable, or a dict from column to one of these, optional
        By default ``Legendre(3)``.
    intercept : bool, default True
        Whether the model that follows has an intercept. If it has none, a spline's terms include the constant.

    Attributes
    ----------
    notes_ : tuple of str
        What was decided about a frame's columns, such as that an identifier was left out.

    Examples
    --------
    >>> BasisExpansion(Legendre(2)).fit([[0], [1], [2]]).get_feature_names_out().tolist()
    ['P1(x0)', 'P2(x0)']
    """

    def __init__(self, basis: Any = None, *, intercept: bool = True) -> None:
        self.basis = basis
        self.intercept = intercept

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the domains, knots and levels from the rows of positive weight. `y` is ignored."""
        X = _checked(self, X)
        weights = None if sample_weight is None else as_weights(sample_weight, X.shape[0])
        if is_table(X):
            from shrinkwise.tables.prepare import prepare

            prepared = prepare(X, target=None, weights=weights)
            matrix, encoding, notes = prepared.matrix, prepared.encoding, prepared.notes
            weights = weights if weights is None or prepared.kept is None else weights[prepared.kept]
        else:
            matrix, encoding, notes = as_matrix(X), None, []
        require_finite(matrix, "X")
        terms = Recipe("gaussian", matrix.shape[1], encoding).terms
        expansion = learn_expansion(
            Legendre(3) if self.basis is None else self.basis,
            matrix,
            terms=terms.names,
            sources=terms.sources,
            numeric=[True] * terms.count if encoding is None else encoding.numeric,
            weights=weights,
            intercept=bool(self.intercept),
        )
        self.recipe_, self.notes_ = Recipe("gaussian", terms.count, encoding, expansion), tuple(notes)
        return self

    def transform(self, X: Any) -> Matrix:
        """The terms, as float64. They are dense, unless X is sparse and has columns that pass through.

        A value beyond the learned domain gives an ExtrapolationWarning.
        """
        check_is_fitted(self, "recipe_")
        rows = _checked(self, X, recipe=self.recipe_)
        terms = self.recipe_.read(rows, None, 1).terms
        return dense_columns(terms, range(terms.shape[1])) if is_table(rows) else terms

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The terms' names, such as ``P2(age)`` and ``city=Oslo``."""
        check_is_fitted(self, "recipe_")
        names, terms = OneToOneFeatureMixin.get_feature_names_out(self, input_features), self.recipe_.terms.names
        if self.recipe_.encoding is None:
            renamed = {f"x{position}": str(name) for position, name in enumerate(names)}
            terms = [re.sub(r"\bx\d+\b", lambda found: renamed.get(found[0], found[0]), term) for term in terms]
        return np.array(terms, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
