"""The losses and gradients of a few lanes in one reading of a dense design. Two matrix products would each copy it."""

from typing import NamedTuple

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.compiling import kernel, lean
from shrinkwise.kernels.likelihoods import Observed, row_terms
from shrinkwise.kernels.vectors import WIDTH, add_multiples, dots, prefetch


class Stretches(NamedTuple):
    """The rows, or the columns, of a block of the design. Positions count from the start of its memory."""

    memory: Floats
    first: int
    stride: int
    number: int
    length: int
    ahead: int  # from an entry to its like in the next block


@lean
def _four(block: Stretches, i: int) -> tuple[int, int, int, int]:
    first, stride, last = block.first, block.stride, block.number - 1
    return (
        first + i * stride,
        first + min(i + 1, last) * stride,
        first + min(i + 2, last) * stride,
        first + min(i + 3, last) * stride,
    )


@lean
def _fetch(block: Stretches, one: int, other: int) -> None:
    for at in range(block.ahead, block.ahead + block.length, WIDTH):
        prefetch(block.memory, one + at)
        prefetch(block.memory, other + at)


@lean
def _add_products(block: Stretches, count: int, vectors: Floats, out: Floats) -> None:
    """out (count, number) += vectors (count, length)·stretchesᵀ, both flat. It fetches half of the next block."""
    for i in range(0, block.number, 4):
        four = _four(block, i)
        _fetch(block, four[0], four[1])
        for v in range(count):
            products, sums = (
                dots(block.memory, four, vectors, v * block.length, block.length),
                out[v * block.number + i :],
            )
            if i + 4 <= block.number:
                sums[0], sums[1] = sums[0] + products[0], sums[1] + products[1]
                sums[2], sums[3] = sums[2] + products[2], sums[3] + products[3]
            else:
                for k in range(block.number - i):
                    sums[k] += products[k]


@lean
def _add_multiples(block: Stretches, count: int, factors: Floats, out: Floats) -> None:
    """out (count, length) += factors (count, number)·stretches, both flat. It fetches the other half."""
    for i in range(0, block.number, 4):
        four, left = _four(block, i), block.number - i
        _fetch(block, four[2], four[3])
        for v in range(count):
            f = factors[v * block.number + i :]
            some = f[0], f[1] if left > 1 else 0.0, f[2] if left > 2 else 0.0, f[3] if left > 3 else 0.0
            add_multiples(block.memory, four, some, out, v * block.length, block.length)


@kernel
def row_pass(
    observed: Observed,
    multiplicities: Indices,
    row_weights: Floats,
    lanes: Indices,
    offset: Floats,
    memory: Floats,
    strides: tuple[int, int],
    intercepts: Floats,
    w: Floats,
    scratch: Floats,
    eta: Floats,
    totals: Floats,
    sums: Floats,
    g: Floats,
) -> None:
    """Add each lane's `row_terms` to `totals` (lanes, 3), its residuals to `sums`, and their products with Z to `g`.

    With k = lanes·outputs, `intercepts` and `sums` are (k,), and `w` and `g` are (k, terms), flat. `offset` is
    (outputs, rows), or empty. For blocks of b rows, `scratch` is (2·outputs + 3, b) and `eta` is (k·b,).
    """
    (outputs, n), count, step = observed.y.shape, len(intercepts), scratch.shape[1]
    p, by_row = len(w) // count, strides[1] == 1
    for start in range(0, n, step):
        size, first, ahead = min(step, n - start), start * strides[0], step * strides[0]
        block = (
            Stretches(memory, first, strides[0], size, p, ahead)
            if by_row
            else Stretches(memory, first, strides[1], p, size, ahead)
        )
        for v in range(count):
            part = eta[v * size :]
            for i in range(size):
                part[i] = intercepts[v]
            for i in range(size if len(offset) else 0):
                part[i] += offset[v % outputs, start + i]
        seen = Observed(observed.family, scratch[:outputs], observed.log_y[start:])
        for c in range(outputs):
            for i in range(size):
                seen.y[c, i] = observed.y[c][start:][i]
        if by_row:
            _add_products(block, count, w, eta)
        else:
            _add_multiples(block, count, w, eta)
        for k in range(len(lanes)):
            weights, counts, given = (
                scratch[2 * outputs + 2][:size],
                multiplicities[lanes[k]][start:],
                row_weights[start:],
            )
            for i in range(size):
                weights[i] = counts[i] * given[i]
            terms = row_terms(
                seen, weights, eta[k * outputs * size :], scratch[outputs : 2 * outputs], scratch[2 * outputs :]
            )
            for t in range(3):
                totals[k, t] += terms[t]
        for v in range(count):
            part, total = eta[v * size :], 0.0
            for i in range(size):
                total += part[i]
            sums[v] += total
        if by_row:
            _add_multiples(block, count, eta, g)
        else:
            _add_products(block, count, eta, g)
