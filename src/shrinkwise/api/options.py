"""The keyword arguments of `fit` and `path`, checked before any data is read."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from shrinkwise.api.inputs import as_numbers
from shrinkwise.api.response import check_family
from shrinkwise.arrays import Floats
from shrinkwise.errors import InputError, suggestion
from shrinkwise.problem.penalties import L0, L1, PENALTIES, ElasticNet, GroupL1, Penalty
from shrinkwise.problem.terms import Terms
from shrinkwise.selection.criteria import CRITERIA
from shrinkwise.selection.scoring import METRICS

CONTROLS = ("lam", "budget", "dof")
METHODS = ("loo", "alo", *CRITERIA)
MOST_LAMBDAS = 100_000


def _choose(argument: str, value: Any, choices: Any) -> None:
    if not (isinstance(value, str) and value in choices):
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{argument} must be one of {listed}, not {value!r}.{suggestion(str(value), choices)}")


def _amounts(argument: str, value: Any) -> Floats:
    values = np.atleast_1d(as_numbers(value, argument)).astype(float)
    if values.ndim != 1 or not 0 < len(values) <= MOST_LAMBDAS:
        raise InputError(
            f"{argument} must be a number or a list of 1 to {MOST_LAMBDAS:,} numbers, not shape {values.shape}."
        )
    if not 0 <= values.min() <= values.max() < np.inf:
        bad = values[~((values >= 0) & np.isfinite(values))][0]
        raise InputError(f"{argument} must be finite and not negative, but it holds {bad:g}.")
    return values


@dataclass
class Options:
    family: str | None = None
    penalty: Any = "l2"
    basis: Any = None
    lam: Any = None
    budget: Any = None
    dof: Any = None
    lambdas: Any = None
    cv: Any = None
    groups: Any = None
    rule: str = "min"
    metric: str | None = None
    intercept: bool | str = True
    standardize: bool = True
    sample_weight: Any = None
    offset: Any = None
    bounds: Any = None
    relax: bool = False
    drop: Any = ()
    categories: Any = ()
    tol: float = 1e-6
    threads: int | None = None
    seed: int = 0
    progress: bool | None = None

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> "Options":
        names = [field.name for field in fields(Options)]
        for name in arguments.keys() - names:
            raise InputError(f"There is no argument {name!r}.{suggestion(name, names)}")
        return Options(**arguments)

    def __post_init__(self) -> None:
        check_family(self.family)
        if not isinstance(self.penalty, Penalty):
            _choose("penalty", self.penalty.lower() if isinstance(self.penalty, str) else self.penalty, PENALTIES)
            self.penalty = PENALTIES[self.penalty.lower()]()
        self._check_validation()
        if self.intercept not in (True, False, "penalized"):
            raise InputError(f"intercept must be True, False or 'penalized', not {self.intercept!r}.")
        for name in ("standardize", "relax"):
            if getattr(self, name) not in (True, False):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        if not (isinstance(self.tol, Real) and 0 < self.tol < 1):
            raise InputError(f"tol must lie between 0 and 1, not {self.tol!r}.")
        if self.threads is not None and not (isinstance(self.threads, Integral) and self.threads >= 1):
            raise InputError(f"threads must be a whole number of 1 or more, not {self.threads!r}.")
        if not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise InputError(f"seed must be a whole number of 0 or more, not {self.seed!r}.")
        self.seed = int(self.seed)
        self.drop, self.categories = (
            [names] if isinstance(names, str) else list(names or ()) for names in (self.drop, self.categories)
        )
        self._check_combination()

    def _check_validation(self) -> None:
        given = [name for name in (*CONTROLS, "lambdas") if getattr(self, name) is not None]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} each set λ, so give only one of them.")
        for name in given:
            setattr(self, name, _amounts(name, getattr(self, name)))
        _choose("rule", self.rule, ("min", "1se"))
        if self.metric is not None:
            _choose("metric", self.metric, METRICS)
        if isinstance(self.cv, str):
            self.cv = self.cv.lower()
            _choose("cv, unless it gives folds,", self.cv, METHODS)
            if self.cv in CRITERIA and self.metric is not None:
                raise InputError(
                    f"cv={self.cv!r} has no held-out predictions to score by {self.metric!r}. Use folds or 'loo'."
                )
            if self.cv in ("aic", "bic") and self.rule == "1se":
                raise InputError(f"cv={self.cv!r} has no standard error, which rule='1se' needs. Use folds or 'loo'.")
            if self.cv != "loo" and self.groups is not None:
                raise InputError(f"cv={self.cv!r} cannot keep groups together. Use a number of folds, or 'loo'.")

    def _check_combination(self) -> None:
        penalty, name = self.penalty, type(self.penalty).__name__
        if self.bounds is not None and (isinstance(penalty, L0 | GroupL1)):
            raise InputError(
                f"bounds cannot be combined with {name}. They work with L1, ElasticNet and L2 with weights."
            )
        if self.relax and not isinstance(penalty, L1 | ElasticNet | GroupL1):
            raise InputError(
                f"relax refits the terms that a penalty selects, so it needs L1, ElasticNet or GroupL1, not {name}."
            )
        if self.relax and (
            self.budget is not None or self.dof is not None or (isinstance(self.cv, str) and self.cv != "loo")
        ):
            raise InputError(
                "relax chooses its mix on held-out folds, so it cannot go with budget, dof, or a cv that has no folds."
            )
        if isinstance(penalty, L0):
            if isinstance(self.cv, str) and self.cv == "alo":
                raise InputError(
                    "cv='alo' assumes that the chosen terms stay the same, which a subset search does not. Use cv=10."
                )
            for size in (self.budget, self.dof):
                if size is not None and (size != np.round(size)).any():
                    raise InputError(
                        f"With L0, budget and dof count terms, so they must be whole numbers, not {size[0]:g}."
                    )

    @property
    def control(self) -> tuple[str, Floats] | None:
        return next(((name, getattr(self, name)) for name in CONTROLS if getattr(self, name) is not None), None)

    def bounds_over(self, terms: Terms) -> tuple[Floats, Floats] | None:
        """(low, high) for each term. None stands for no limit."""
        if self.bounds is None:
            return None
        pairs = self.bounds if isinstance(self.bounds, Mapping) else {None: self.bounds}
        if not all(
            hasattr(pair, "__len__") and len(pair) == 2 and not isinstance(pair, str) for pair in pairs.values()
        ):
            raise InputError("bounds must be a pair (low, high), or a dict from column or term names to such pairs.")
        limits = []
        for side, unlimited in enumerate((-np.inf, np.inf)):
            given = {name: unlimited if pair[side] is None else pair[side] for name, pair in pairs.items()}
            whole = given.get(None, given)
            limits.append(
                np.full(terms.count, float(whole))
                if isinstance(whole, Real)
                else terms.values(whole, unlimited, "bounds")
            )
        low, high = limits
        if len(bad := np.flatnonzero(~(low <= high) | (low == np.inf) | (high == -np.inf))):
            raise InputError(
                f"bounds of {terms.names[bad[0]]!r} are ({low[bad[0]]:g}, {high[bad[0]]:g}), which leave no value."
            )
        return (low, high) if np.isfinite(limits).any() else None
