"""The target as numbers, and the family that goes with it."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from shrinkwise.api.inputs import as_numbers, is_sparse, require_finite
from shrinkwise.arrays import Floats, Indices
from shrinkwise.errors import InputError, suggestion
from shrinkwise.problem.families import FAMILIES
from shrinkwise.problem.families.family import Family

MOST_CLASSES = 500


@dataclass(frozen=True)
class Response:
    family: Family
    y: Floats  # (rows, outputs); classes are 0/1 for the second of two, else one-hot
    is_2d: bool = False
    classes: Any = None  # the labels, sorted
    codes: Indices | None = None


def check_family(name: Any) -> None:
    if name is not None and not (isinstance(name, str) and name in FAMILIES):
        raise InputError(
            f"family must be one of {', '.join(map(repr, FAMILIES))}, not {name!r}.{suggestion(str(name), FAMILIES)}"
        )


def as_target(y: Any, rows: int) -> tuple[Any, bool]:
    """The target as an array with a row for each of X's, and whether its type says that it holds classes."""
    kind = "" if isinstance(y, np.ndarray) else str(getattr(y, "dtype", getattr(y, "type", ""))).lower()
    declared = kind.startswith(("categor", "enum", "dictionary"))  # as pandas, Polars and Arrow name it
    try:
        values = (
            y.toarray() if is_sparse(y) else as_numbers(y, "y") if isinstance(y, np.ma.MaskedArray) else np.asarray(y)
        )
    except ValueError as error:
        raise InputError(f"y must be a rectangular array ({error}).") from None
    if values.ndim not in (1, 2) or len(values) != rows or not values.size:
        raise InputError(
            f"y has shape {values.shape}, but X has {rows:,} rows. Give a value, or a row of targets, for each."
        )
    if values.dtype == object and not declared:
        declared = not all(
            _is_gap(label) or (isinstance(label, Real | Decimal) and not isinstance(label, bool))
            for label in values.flat
        )
    return values, declared or values.dtype.kind in "USb"


def has_classes(is_labels: bool, family: str | None) -> bool:
    return is_labels if family is None else FAMILIES[family].has_classes


def read_response(
    values: Any, is_labels: bool, name: str | None, rows: Indices | None, classes: Any = None
) -> Response:
    """`rows` gives each row's number in the input. `classes` are the labels, where they are known already."""
    if has_classes(is_labels, name):
        return _classes(values, name, rows, classes)
    if values.dtype == object:
        values = np.where(np.frompyfunc(_is_gap, 1, 1)(values).astype(bool), np.nan, values)
    try:
        y = as_numbers(values, "y").astype(float, copy=False)
    except InputError:
        if is_labels:
            raise InputError(f"y holds text, but family={name!r} needs numbers. For classes, give no family.") from None
        raise
    require_finite(y, "y", rows=rows)
    if name == "poisson":
        if (y < 0).any():
            row = int(np.argwhere(y < 0)[0, 0])
            raise InputError(
                f"y is negative ({y.min():g}) at row {row if rows is None else rows[row]}. "
                "A poisson target holds counts."
            )
        if classes is None and not y.any(axis=0).all():
            raise InputError("Every count in y is zero, so no finite optimum exists.")
    return Response(FAMILIES[name or "gaussian"], y.reshape(len(y), -1), is_2d=y.ndim == 2)


def _is_gap(label: Any) -> bool:
    return label is None or type(label).__name__ == "NAType" or label != label


def _one_column(values: Any, rows: Indices | None) -> Any:
    if values.ndim == 2 and values.shape[1] > 1:
        raise InputError(
            f"y has {values.shape[1]} columns, but classes need one column of labels. "
            "For many numeric targets, pass family='gaussian'."
        )
    values = values.ravel()
    if values.dtype.kind == "f":
        require_finite(values, "y", rows=rows)
    return values


def count_labels(values: Any, rows: Indices | None) -> Counter[Any]:
    """The rows of each class in one chunk."""
    values = _one_column(values, rows)
    if values.dtype == object:
        _sorted_labels(values.tolist(), rows)
        return Counter(values.tolist())
    return Counter(dict(zip(*(part.tolist() for part in np.unique(values, return_counts=True)), strict=True)))


def _classes(values: Any, name: str | None, rows: Indices | None, classes: Any) -> Response:
    values = _one_column(values, rows)
    if values.dtype == object:
        listed = values.tolist()
        found = _sorted_labels(listed, rows) if classes is None else list(classes)
        numbers = {label: number for number, label in enumerate(found)}
        codes, classes = np.fromiter(map(numbers.__getitem__, listed), np.int64, len(listed)), label_array(found)
    else:
        classes = np.unique(values) if classes is None else classes
        codes = np.searchsorted(classes, values)
    shown = ", ".join(map(repr, classes[:4].tolist())) + ", ..." * (len(classes) > 4)
    if len(classes) < 2:
        raise InputError(f"y has only one class ({shown}). Classifying needs at least two.")
    if name == "binomial" and len(classes) > 2:
        raise InputError(
            f"family='binomial' needs two classes, but y has {len(classes):,} ({shown}). Use family='multinomial'."
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"y has {len(classes):,} different labels ({shown}), and the limit is {MOST_CLASSES} classes. "
            "If they are numbers, use family='gaussian'."
        )
    if name == "multinomial" or len(classes) > 2:
        return Response(FAMILIES["multinomial"], np.eye(len(classes))[codes], classes=classes, codes=codes)
    return Response(FAMILIES["binomial"], codes[:, None].astype(float), classes=classes, codes=codes)


def _sorted_labels(labels: list[Any], rows: Indices | None) -> list[Any]:
    try:
        found = set(labels)
    except TypeError as error:
        raise InputError(f"The labels in y must be hashable ({error}).") from None
    if any(map(_is_gap, found)):
        row = next(at for at, label in enumerate(labels) if _is_gap(label))
        raise InputError(f"y has no label at row {row if rows is None else rows[row]}. Leave the row out.")
    try:
        return sorted(found)
    except TypeError:
        return sorted(found, key=lambda label: (type(label).__name__, repr(label)))


def label_array(labels: list[Any]) -> Any:
    """An array that gives each label back as it is."""
    if len({type(label) for label in labels}) == 1 and isinstance(labels[0], Real | np.bool_):
        return np.array(labels)
    return np.fromiter(labels, dtype=object, count=len(labels))
