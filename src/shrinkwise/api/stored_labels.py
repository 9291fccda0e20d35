"""Class labels in JSON, so that each comes back with its type."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from math import isfinite
from typing import Annotated, Any
from uuid import UUID

import msgspec
import numpy as np

from shrinkwise.errors import InputError

# A datetime is also a date, so it comes first.
TYPES = {kind.__name__: kind for kind in (datetime, date, time, timedelta, Decimal, UUID, bytes)}
DTYPES = r"^(object|bool|str|bytes|u?int(8|16|32|64)|float(16|32|64)|(datetime|timedelta)64\[\d{0,6}[a-zA-Z]{1,2}\])$"


class Typed(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A label of a type that JSON lacks."""

    type: str
    value: "str | list[Label]"


Label = str | bool | int | float | Typed


class Classes(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    dtype: Annotated[str, msgspec.Meta(pattern=DTYPES)]
    labels: list[Label]

    @classmethod
    def of(cls, classes: Any) -> "Classes":
        kind = classes.dtype.kind
        dtype = {"U": "str", "S": "bytes", "T": "object"}.get(kind, classes.dtype.name)
        return cls(dtype, [_stored(label) for label in (classes.astype(np.int64) if kind in "mM" else classes)])

    def array(self) -> Any:
        """Raises ValueError, TypeError or ArithmeticError where the labels do not fit their type."""
        labels = [_restored(label) for label in self.labels]
        if len(set(labels)) < len(labels):
            raise ValueError("a class is repeated")
        if self.dtype == "object":
            return np.fromiter(labels, dtype=object, count=len(labels))
        with np.errstate(over="raise"):
            array = np.array(labels, dtype=self.dtype)
        if (array.astype(np.int64) if array.dtype.kind in "mM" else array).tolist() != labels or array.ndim != 1:
            raise ValueError(f"the classes are not all of type {self.dtype}")
        return array


def _stored(label: Any) -> Label:
    label = label.item() if isinstance(label, np.generic) and label.dtype.kind not in "mM" else label
    if isinstance(label, tuple):
        return Typed("tuple", [_stored(part) for part in label])
    if isinstance(label, float) and not isfinite(label):
        return Typed("float", str(label))
    if isinstance(label, str | int | float):
        return label
    for name, kind in TYPES.items():
        if isinstance(label, kind):
            # msgspec takes no subclasses, such as pandas's timestamps and durations.
            convert = getattr(label, "to_pydatetime", None) or getattr(label, "to_pytimedelta", None)
            stored = Typed(name, msgspec.to_builtins(convert() if convert else label))
            if _restored(stored) == label:
                return stored
    raise InputError(
        f"A model file cannot hold the class label {label!r}, of type {type(label).__name__}. Fit with labels that "
        "are text, numbers or dates, or pickle the model."
    )


def _restored(label: Label) -> Any:
    if not isinstance(label, Typed):
        return label
    if label.type == "tuple" and isinstance(label.value, list):
        return tuple(map(_restored, label.value))
    if label.type == "float" and label.value in ("inf", "-inf"):
        return float(str(label.value))
    if label.type not in TYPES:
        raise ValueError(f"a class has the unknown type {label.type!r}")
    return msgspec.convert(label.value, TYPES[label.type])
