"""The candidates of a comparison, from the short ways to name them."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from shrinkwise.api.options import Options
from shrinkwise.api.training import Training
from shrinkwise.bases.specs import Legendre
from shrinkwise.errors import InputError
from shrinkwise.problem.penalties import L0, GroupL1, Penalty

USUAL = {"ridge": "l2", "lasso": "l1", "elastic net": "elasticnet", "group lasso": "groupl1", "best subset": "l0"}
MOST_SEARCHED_TERMS = 20  # up to here a subset search in every fold takes a moment
# These decide the rows, the folds or the score, or are about the whole call.
SHARED_ONLY = ("family", "cv", "groups", "metric", "sample_weight", "offset", "seed", "threads", "progress")


def named_candidates(given: Any) -> dict[str, dict[str, Any]]:
    """From each name to that candidate's own arguments."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(
            f"candidates must be a dict from names to arguments of fit, or a list such as ['l2', 'l1'], not {given!r}."
        )
    named: dict[str, dict[str, Any]] = {}
    for name, each in given.items() if isinstance(given, Mapping) else ((_name_of(each), each) for each in given):
        if str(name) in named:
            raise InputError(f"Two candidates are named {str(name)!r}. Give a dict with a different name for each.")
        named[str(name)] = _arguments_of(each)
    if not named:
        raise InputError("candidates is empty. Name some, or leave it out to try the usual penalties.")
    return named


def _arguments_of(candidate: Any) -> dict[str, Any]:
    if isinstance(candidate, Mapping):
        return dict(candidate)
    if isinstance(candidate, str | Penalty):
        return {"penalty": candidate}
    return {"basis": Legendre(int(candidate)) if isinstance(candidate, Integral) else candidate}


def _name_of(candidate: Any) -> str:
    """An object is named as it would be written, less the arguments that have their defaults."""
    if isinstance(candidate, Integral):
        return f"degree {candidate}"
    if isinstance(candidate, Mapping):
        return ", ".join(f"{key}={_shown(value)}" for key, value in candidate.items()) or "default"
    return _shown(candidate)


def _shown(value: Any) -> str:
    if not hasattr(value, "__dataclass_fields__"):
        return getattr(value, "__name__", str(value))
    own = {key: repr(getattr(value, key)) for key in value.__dataclass_fields__}
    given = [f"{key}={text}" for key, text in own.items() if text != repr(value.__dataclass_fields__[key].default)]
    return f"{type(value).__name__}({', '.join(given)})"


def options_of(name: str, own: Mapping[str, Any], shared: Mapping[str, Any]) -> Options:
    for argument in SHARED_ONLY:
        if argument in own:
            raise InputError(
                f"Candidate {name!r} sets {argument}, but scores can be compared only if all share it. "
                f"Pass {argument}=... beside the candidates."
            )
    # A candidate's own way to set λ replaces the shared one.
    setters = {"lam", "budget", "dof", "lambdas"}
    shared = {key: value for key, value in shared.items() if key not in setters or setters.isdisjoint(own)}
    try:
        return Options.of(shared | dict(own))
    except InputError as error:
        raise InputError(f"Candidate {name!r}: {error}") from None


def usual_candidates(shared: Mapping[str, Any]) -> dict[str, Options]:
    """Those that can go with the shared arguments."""
    if "penalty" in shared:
        raise InputError(
            "With no candidates, compare tries the usual penalties. Leave penalty out, or name candidates."
        )
    usual, refusals = {}, []
    for name, penalty in USUAL.items():
        try:
            usual[name] = Options.of({**shared, "penalty": penalty})
        except InputError as refusal:
            refusals.append(refusal)
    if not usual:
        raise refusals[0]
    return usual


def is_worth_trying(options: Options, training: Training) -> bool:
    """Groups need a column with many terms beside other columns, and a subset search needs few terms."""
    recipe = training.recipe
    if isinstance(options.penalty, GroupL1):
        is_named = recipe.encoding is not None or recipe.expansion is not None
        return is_named and 1 < len(set(recipe.terms.sources)) < recipe.terms.count
    if isinstance(options.penalty, L0):
        is_plain = recipe.family == "gaussian" and training.source.outputs == 1
        return is_plain and recipe.terms.count <= MOST_SEARCHED_TERMS
    return True
