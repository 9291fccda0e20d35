"""From a basis and the data to blocks and their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.bases.assignment import group
from shrinkwise.bases.axis import Axis, Label
from shrinkwise.bases.blocks import Block, Passed
from shrinkwise.bases.functions import learn_function
from shrinkwise.bases.limits import MAX_JOINT_TERMS, check_bytes, check_terms
from shrinkwise.bases.orthonormal import learn_orthonormal
from shrinkwise.bases.polynomials import build_polynomials, count_monomials, legendre_steps
from shrinkwise.bases.ranges import Ranges
from shrinkwise.bases.specs import Legendre, Monomial, Orthonormal, Spec, Spline
from shrinkwise.bases.splines import Splines, learn_splines
from shrinkwise.errors import InputError


@dataclass(frozen=True)
class Sample:
    """The chosen columns' values on the rows of positive weight. It is empty where only ranges are known."""

    columns: Mapping[int, Floats]
    weights: Floats | None = None
    rows: int = 0


def learn_blocks(
    chosen: Mapping[int, Any], ranges: Ranges, sample: Sample, plain: Sequence[Label], intercept: bool
) -> tuple[list[Block], list[Label]]:
    """The blocks in the order of their first columns. `ranges` has an entry for each chosen column."""
    axes: dict[int, Axis] = {}
    caps: dict[int, int] = {}  # the highest degree that a column gets
    active, dropped = {}, set()
    summaries = zip(ranges.low.tolist(), ranges.high.tolist(), ranges.between.tolist(), strict=True)
    for (column, spec), (low, high, between) in zip(chosen.items(), summaries, strict=True):
        if isinstance(spec, Legendre) and spec.domain:
            (low, high), between = spec.domain, True
        if low > high:
            raise InputError("No row has a positive weight, so there is nothing to learn the basis from.")
        if not isinstance(spec, Spec):
            active[column] = spec
        elif not isinstance(spec, Spline) and spec.degree == 0:
            dropped.add(column)
        elif between or (low < high and not isinstance(spec, Spline)):  # else there is no curve: pass it through
            active[column] = spec
            axes[column] = Axis(column, plain[column].term, low, high)
            if not isinstance(spec, Spline):
                caps[column] = spec.degree if between else 1

    groups = {columns[0]: columns for columns in group(active)}
    count = sum(_count_terms(active[first], columns, caps) for first, columns in groups.items())
    check_terms(count)
    check_bytes(sample.rows, count)

    blocks: list[Block] = []
    labels: list[Label] = []
    needs_constant = not intercept  # one spline supplies it; a second would repeat it
    for column, label in enumerate(plain):
        if column in groups:
            block, made = _learn_block(active[column], groups[column], label, axes, caps, sample, needs_constant)
            needs_constant &= not isinstance(block, Splines)
            blocks.append(block)
            labels += made
        elif column not in active and column not in dropped:
            last = blocks[-1] if blocks else None
            if isinstance(last, Passed) and last.start + last.width == column:
                blocks[-1] = Passed(last.start, last.width + 1)
            else:
                blocks.append(Passed(column, 1))
            labels.append(label)
    return blocks, labels


def _count_terms(spec: Any, columns: list[int], caps: Mapping[int, int]) -> int:
    """At most how many terms a group makes. A function counts as one until it has been called."""
    if isinstance(spec, Spline):
        return 4 + (spec.knots if isinstance(spec.knots, int) else len(spec.knots))
    if not isinstance(spec, Legendre | Monomial | Orthonormal):
        return 1
    count = count_monomials([caps[column] for column in columns], spec.degree)
    if isinstance(spec, Orthonormal):
        check_terms(count, MAX_JOINT_TERMS)
    return count


def _learn_block(
    spec: Any,
    columns: list[int],
    label: Label,
    all_axes: Mapping[int, Axis],
    caps: Mapping[int, int],
    sample: Sample,
    constant: bool,
) -> tuple[Block, list[Label]]:
    if not isinstance(spec, Spec):
        return learn_function(spec, sample.columns[columns[0]], columns[0], label.term)
    axes = [all_axes[column] for column in columns]
    if isinstance(spec, Legendre):
        steps = [legendre_steps(caps[column], spec.normalize) for column in columns]
        return build_polynomials("Legendre", axes, steps, spec.degree)
    if isinstance(spec, Monomial):
        return build_polynomials(
            "Monomial", axes, [[(1.0, 0.0, 0.0)] * caps[column] for column in columns], spec.degree
        )
    values = [np.ascontiguousarray(sample.columns[column], dtype=np.float64) for column in columns]
    if isinstance(spec, Orthonormal):
        return learn_orthonormal(axes, values, sample.weights, spec.degree)
    return learn_splines(axes[0], values[0], sample.weights, spec.knots, constant)
