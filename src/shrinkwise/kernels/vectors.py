"""Loops over contiguous float64 memory, eight lanes at a time with a masked tail.

The vectors here have tens to hundreds of entries, where an auto-vectorized loop spends its time in its scalar
remainder. LLVM lowers these to whatever width the processor has. Positions count from the start of the array's
memory, whatever its shape.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

from shrinkwise.kernels.compiling import lean

intrinsic: Any = extending.intrinsic  # its stubs count the typing context among a call's arguments
WIDTH = 8
ZERO = np.int64(0)  # a literal 0 has a type of its own, for which Numba compiles the callee again
_DOUBLES, _BITS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(1), WIDTH)
_INT = ir.IntType(32)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("shrinkwise.lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _DOUBLES)


def _call(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **flags)


def _repeat(builder: Any, value: Any) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined)
    return builder.shuffle_vector(
        builder.insert_element(blank, value, _INT(0)), blank, ir.Constant(ir.VectorType(_INT, WIDTH), None)
    )


def _address_and_mask(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    array, at, count = arguments[:3]
    data = context.make_array(signature.args[0])(context, builder, array).data
    positions = ir.Constant(ir.VectorType(count.type, WIDTH), list(range(WIDTH)))
    return builder.bitcast(builder.gep(data, [at]), _DOUBLES.as_pointer()), builder.icmp_signed(
        "<", positions, _repeat(builder, count)
    )


@intrinsic
def load(_: Any, array: Any, at: Any, count: Any) -> Any:
    """The first `count` of the eight entries from `at`, and zeros in the other lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, mask = _address_and_mask(context, builder, signature, arguments)
        return _call(
            builder, "llvm.masked.load.v8f64.p0", _DOUBLES, address, _INT(8), mask, ir.Constant(_DOUBLES, None)
        )

    return _lanes(array, types.intp, types.intp), generate


@intrinsic
def store(_: Any, array: Any, at: Any, count: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, mask = _address_and_mask(context, builder, signature, arguments)
        _call(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), arguments[3], address, _INT(8), mask)
        return context.get_dummy_value()

    return types.void(array, types.intp, types.intp, _lanes), generate


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for the eight entries from `at`, which may lie past the end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return _lanes(types.float64), lambda _context, builder, _signature, arguments: _repeat(builder, arguments[0])


@intrinsic
def fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c."""
    return _lanes(_lanes, _lanes, _lanes), lambda _c, builder, _s, values: _call(
        builder, "llvm.fmuladd.v8f64", _DOUBLES, *values
    )


@intrinsic
def total(_: Any, value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        double = ir.DoubleType()
        return _call(
            builder, "llvm.vector.reduce.fadd.v8f64", double, double(-0.0), arguments[0], fastmath=("reassoc",)
        )

    return types.float64(_lanes), generate


@lean
def dots(matrix: Any, rows: Any, vector: Any, at: int, length: int) -> tuple[float, float, float, float]:
    """The products of `vector[at:]` with the four stretches of `matrix` that start at `rows`."""
    r0, r1, r2, r3 = rows
    s0 = s1 = s2 = s3 = splat(0.0)
    whole = length - length % WIDTH
    for i in range(0, whole, WIDTH):
        x = load(vector, at + i, WIDTH)
        s0, s1 = fused(load(matrix, r0 + i, WIDTH), x, s0), fused(load(matrix, r1 + i, WIDTH), x, s1)
        s2, s3 = fused(load(matrix, r2 + i, WIDTH), x, s2), fused(load(matrix, r3 + i, WIDTH), x, s3)
    tail = length - whole
    x = load(vector, at + whole, tail)
    s0, s1 = fused(load(matrix, r0 + whole, tail), x, s0), fused(load(matrix, r1 + whole, tail), x, s1)
    s2, s3 = fused(load(matrix, r2 + whole, tail), x, s2), fused(load(matrix, r3 + whole, tail), x, s3)
    return total(s0), total(s1), total(s2), total(s3)


@lean
def add_multiples(matrix: Any, rows: Any, factors: Any, vector: Any, at: int, length: int) -> None:
    """Add to `vector[at:]` the four stretches of `matrix` that start at `rows`, times their `factors`."""
    r0, r1, r2, r3 = rows
    f0, f1, f2, f3 = splat(factors[0]), splat(factors[1]), splat(factors[2]), splat(factors[3])
    whole = length - length % WIDTH
    for i in range(0, whole, WIDTH):
        x = fused(load(matrix, r1 + i, WIDTH), f1, fused(load(matrix, r0 + i, WIDTH), f0, load(vector, at + i, WIDTH)))
        store(vector, at + i, WIDTH, fused(load(matrix, r3 + i, WIDTH), f3, fused(load(matrix, r2 + i, WIDTH), f2, x)))
    tail = length - whole
    if tail:
        x = fused(
            load(matrix, r1 + whole, tail),
            f1,
            fused(load(matrix, r0 + whole, tail), f0, load(vector, at + whole, tail)),
        )
        x = fused(load(matrix, r3 + whole, tail), f3, fused(load(matrix, r2 + whole, tail), f2, x))
        store(vector, at + whole, tail, x)


@lean
def add_weighted_rows(matrix: Any, rows: Any, factors: Any, count: int, weights: Any, vector: Any) -> None:
    """vector += weights ∘ Σ factors[j]·matrix[rows[j]], over the first `count` of them."""
    length = matrix.shape[1]
    whole = length - length % (2 * WIDTH)
    for i in range(0, whole, 2 * WIDTH):
        even = odd = splat(0.0)
        for j in range(count):
            at, factor = rows[j] * length + i, splat(factors[j])
            even, odd = (
                fused(load(matrix, at, WIDTH), factor, even),
                fused(load(matrix, at + WIDTH, WIDTH), factor, odd),
            )
        store(vector, i, WIDTH, fused(even, load(weights, i, WIDTH), load(vector, i, WIDTH)))
        store(vector, i + WIDTH, WIDTH, fused(odd, load(weights, i + WIDTH, WIDTH), load(vector, i + WIDTH, WIDTH)))
    for i in range(whole, length, WIDTH):
        even, tail = splat(0.0), length - i
        for j in range(count):
            even = fused(load(matrix, rows[j] * length + i, tail), splat(factors[j]), even)
        store(vector, i, tail, fused(even, load(weights, i, tail), load(vector, i, tail)))


@lean
def dot(left: Any, left_at: int, right: Any, right_at: int, length: int) -> float:
    even = odd = splat(0.0)
    whole = length - length % (2 * WIDTH)
    for i in range(0, whole, 2 * WIDTH):
        even = fused(load(left, left_at + i, WIDTH), load(right, right_at + i, WIDTH), even)
        odd = fused(load(left, left_at + i + WIDTH, WIDTH), load(right, right_at + i + WIDTH, WIDTH), odd)
    for i in range(whole, length, WIDTH):
        even = fused(load(left, left_at + i, length - i), load(right, right_at + i, length - i), even)
    return total(fused(even, splat(1.0), odd))
