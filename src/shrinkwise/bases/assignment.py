"""Which basis goes to which columns."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from shrinkwise.bases.specs import Spec, Spline
from shrinkwise.errors import InputError


def assign(basis: Any, terms: Sequence[str], sources: Sequence[str], numeric: Sequence[bool]) -> dict[int, Any]:
    """The spec or function of each column that has one, in the order of the columns."""
    if not isinstance(basis, Mapping):
        check_basis(basis, "basis")
        return {column: basis for column, is_numeric in enumerate(numeric) if is_numeric}
    names = list(dict.fromkeys(sources))
    columns = {name: column for column, pair in enumerate(zip(sources, terms, strict=True)) for name in pair}
    columns |= {source: column for column, source in enumerate(sources) if numeric[column]}
    chosen = {}
    for key, value in basis.items():
        check_basis(value, f"basis[{key!r}]")
        name = key
        if isinstance(key, Integral) and not isinstance(key, bool):
            if not 0 <= int(key) < len(names):
                raise InputError(f"basis names column {key}, but the positions run from 0 to {len(names) - 1}.")
            name = names[int(key)]
        if name not in columns:
            raise InputError(f"basis names {key!r}, which is not a column. {_suggestion(str(key), names)}")
        if not numeric[columns[name]]:
            raise InputError(f"basis names {name!r}, which is not a numeric column. Leave it out of the dict.")
        if columns[name] in chosen:
            raise InputError(f"basis names the column {name!r} twice. Keep one entry.")
        chosen[columns[name]] = value
    return dict(sorted(chosen.items()))


def check_basis(value: Any, argument: str) -> None:
    """Refuse what is neither a spec nor a function."""
    if isinstance(value, type) and issubclass(value, Spec):
        raise InputError(f"{argument} is the class {value.__name__}. Call it, as in {value.__name__}(3).")
    if not (isinstance(value, Spec) or callable(value)):
        raise InputError(
            f"{argument} must be Legendre, Monomial, Orthonormal, Spline or a function, as in Legendre(3); "
            f"it is of type {type(value).__name__}."
        )


def group(chosen: Mapping[int, Any]) -> list[list[int]]:
    """Columns with equal specs that ask for interactions go together; every other column stands alone."""
    groups: dict[Any, list[int]] = {}
    for column, spec in chosen.items():
        joint = isinstance(spec, Spec) and not isinstance(spec, Spline) and spec.interactions
        groups.setdefault(spec if joint else column, []).append(column)
    return list(groups.values())


def _suggestion(key: str, names: list[str]) -> str:
    from difflib import get_close_matches

    if close := get_close_matches(key, names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"The columns are {', '.join(map(repr, names[:8]))}{', ...' if len(names) > 8 else '.'}"
