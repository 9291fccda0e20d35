"""From options to the arguments of `fit`."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from itertools import product
from typing import Any

import shrinkwise as sw
from shrinkwise.cli.options import Basis, Columns, Regularizer, Running, Strength, Validating
from shrinkwise.cli.spelling import flag
from shrinkwise.errors import InputError, suggestion

Arguments = dict[str, Any]

PENALTIES = ("l2", "l1", "elasticnet", "l0", "groupl1", "smoothness", "even", "odd")
OTHER_NAMES = {"ridge": "l2", "lasso": "l1", "elastic-net": "elasticnet"}
POLYNOMIALS = ("legendre", "monomial", "orthonormal")
INTERCEPTS = {"free": True, "penalized": "penalized", "none": False}
TAKEN_BY = {
    "l1_ratio": ["elasticnet"],
    "keep": ["l0"],
    "time_limit": ["l0"],
    "together": ["groupl1"],
    "order": ["smoothness"],
    "free": ["l2", "l1", "elasticnet", "groupl1", "l0"],
    "penalty_weight": ["l2", "l1", "elasticnet", "groupl1"],
}


def chosen(option: str, value: str, choices: Iterable[str]) -> str:
    if value.lower() not in choices:
        raise InputError(f"{option} must be one of {', '.join(choices)}, not {value!r}.{suggestion(value, choices)}")
    return value.lower()


def _parsed(option: str, text: str, parse: Callable[[str], Any], form: str) -> Any:
    try:
        return parse(text)
    except ValueError:
        raise InputError(f"{option} takes {form}, not {text!r}.") from None


def _limits(text: str) -> tuple[float | None, float | None]:
    low, high = (float(side) if side.strip() else None for side in text.split(":"))
    return low, high


def _by_column(
    option: str, texts: list[str] | None, parse: Callable[[str], Any], form: str, needs_column: bool = False
) -> list[tuple[str | None, Any]]:
    """Each COL=VALUE as a pair. A term such as city=Oslo has an = of its own, so the last one divides."""

    def pair(text: str) -> tuple[str | None, Any]:
        column, equals, value = text.rpartition("=")
        if not column and (equals or needs_column):
            raise ValueError(text)
        return column or None, parse(value)

    return [_parsed(option, text, pair, form) for text in texts or ()]


def _require_one_scope(options: str, columns: Iterable[str | None]) -> None:
    if len({column is None for column in columns}) > 1:
        raise InputError(f"{options} can be for all columns or for named ones, but not both. Name each column.")


def _bounds(options: Regularizer) -> Any:
    pairs = _by_column("--bounds", options.bounds, _limits, "[COL=]LOW:HIGH, such as 0:1 or age=0:")
    pairs += [(None, (0.0, None))] * options.non_negative
    _require_one_scope("--bounds and --non-negative", (column for column, _ in pairs))
    if len(bounds := dict(pairs)) < len(pairs):
        raise InputError("--bounds limits the same weights twice. Give one LOW:HIGH for each column.")
    return bounds.get(None, bounds or None)


def _penalty(name: str, options: Regularizer) -> Any:
    def given(*names: str) -> Arguments:
        return {name: value for name in names if (value := getattr(options, name)) is not None}

    if name == "l0":
        return sw.L0([*(options.keep or ()), *(options.free or ())], **given("time_limit"))
    if name == "smoothness":
        return sw.Smoothness(**given("order"))
    if name in ("even", "odd"):
        return sw.Symmetry(name)  # type: ignore[arg-type]
    pairs = _by_column("--penalty-weight", options.penalty_weight, float, "COL=V, such as age=0.5", True)
    weights: Any = dict(pairs) | dict.fromkeys(options.free or (), 0.0) or None
    if name == "groupl1":
        groups: dict[str, list[str | None]] = {}
        for column, group in _by_column("--together", options.together, str, "COL=GROUP, such as area=size", True):
            groups.setdefault(group, []).append(column)
        return sw.GroupL1(groups or None, weights)
    if name == "elasticnet":
        return sw.ElasticNet(weights=weights, **given("l1_ratio"))
    return sw.L1(weights) if name == "l1" else sw.L2(weights)


def penalties(options: Regularizer) -> dict[str, Any]:
    """By name, each penalty that was asked for, or weight decay. An option that none of them takes is refused."""
    given = options.penalty or ["l2"]
    names = [chosen("--penalty", OTHER_NAMES.get(name.lower(), name), PENALTIES) for name in given]
    for option, takers in TAKEN_BY.items():
        if getattr(options, option) not in (None, []) and not set(takers) & set(names):
            raise InputError(f"{flag(option)} goes with --penalty {' or '.join(takers)}, not {' or '.join(names)}.")
    return {name: _penalty(name, options) for name in names}


def bases(options: Basis) -> dict[str, Any]:
    """By name, each basis that was asked for. Several for the same columns are alternatives."""
    kinds = [chosen("--basis", kind, POLYNOMIALS) for kind in options.basis or ["legendre"]]
    if not options.degree and (options.basis or options.interactions or options.domain):
        raise InputError("--basis, --interactions and --domain describe polynomials, so they need --degree.")
    if options.domain and "legendre" not in kinds:
        raise InputError("--domain goes with --basis legendre.")
    domain = options.domain and _parsed("--domain", options.domain, _limits, "LOW:HIGH, such as -1:1")
    degrees = _by_column("--degree", options.degree, int, "[COL=]Q, such as 3 or age=3")
    knots = _by_column("--knots", options.knots, int, "[COL=]K, such as 8 or age=8")
    specs: dict[str | None, dict[str, Any]] = {}
    for (column, degree), kind in product(degrees, kinds):
        own = {"domain": domain or None} if kind == "legendre" else {}
        spec = getattr(sw, kind.title())(degree, interactions=options.interactions, **own)
        specs.setdefault(column, {})[f"{kind if options.basis else 'degree'} {degree}"] = spec
    for column, count in knots:
        specs.setdefault(column, {})[f"spline {count}"] = sw.Spline(count)
    _require_one_scope("--degree and --knots", specs)
    if None in specs or not specs:
        return specs.get(None, {"": None})
    return {
        ", ".join(f"{column} {name}" for column, name in zip(specs, names, strict=True)): {
            column: specs[column][name] for column, name in zip(specs, names, strict=True)
        }
        for names in product(*specs.values())
    }


def only(name: str, asked: dict[str, Any]) -> Any:
    if len(asked) > 1:
        raise InputError(
            f"fit takes one {name}, not {' and '.join(map(repr, asked))}. `shrinkwise compare` ranks them."
        )
    return next(iter(asked.values()))


def candidates(regularizer: Regularizer, basis: Basis) -> Arguments:
    """Arguments of `compare`: each penalty with each basis. With one basis, the default is the usual penalties."""
    asked = bases(basis)
    if not regularizer.penalty and len(asked) == 1:
        if not any(getattr(regularizer, option) not in (None, []) for option in TAKEN_BY):
            return {"basis": only("basis", asked)}
        regularizer = replace(regularizer, penalty=["l2", "l1", "elasticnet"])
    pairs = product(penalties(regularizer).items(), asked.items())
    return {
        "candidates": {
            ", ".join(filter(None, [name if regularizer.penalty else "", terms])): {"penalty": penalty, "basis": spec}
            for (name, penalty), (terms, spec) in pairs
        }
    }


def target_of(columns: Columns) -> str | list[str]:
    names = list(dict.fromkeys(columns.target))
    return names if len(names) > 1 else names[0]


def common_arguments(
    columns: Columns, regularizer: Regularizer, strength: Strength, validating: Validating, running: Running
) -> Arguments:
    """All but the penalty and the basis."""
    controls = {name: value for name, value in asdict(strength).items() if value is not None}
    if len(controls) > 1:
        raise InputError(f"{' and '.join(map(flag, controls))} each set λ, so give only one of them.")
    if strength.lambdas is not None:
        controls["lambdas"] = _parsed(
            "--lambdas", strength.lambdas, lambda text: list(map(float, text.split(","))), "numbers, such as 0,0.1,10"
        )
    cv = validating.cv
    return {
        "family": columns.family and columns.family.lower(),
        "drop": columns.drop or (),
        "categories": columns.category or (),
        "sample_weight": columns.weight,
        "offset": columns.offset,
        "bounds": _bounds(regularizer),
        "relax": regularizer.relax,
        "intercept": INTERCEPTS[chosen("--intercept", regularizer.intercept, INTERCEPTS)],
        "standardize": not regularizer.no_standardize,
        "cv": int(cv) if cv and cv.isdecimal() and len(cv) < 19 else cv,
        "groups": validating.group,
        "rule": validating.rule.lower(),
        "metric": validating.metric and validating.metric.lower(),
        "seed": validating.seed,
        **controls,
        **asdict(running),
    }
