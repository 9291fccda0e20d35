"""A Hessian H, stored as a Gram matrix or implied by dense or sparse columns, behind the same operations.

Term j·outputs + c is column j's weight for output c, and column 0 is the intercept's. The *image* of a direction δ is
a vector from which any entry of Hδ can be read: Hδ itself for a Gram matrix, and the curvature times Zδ for columns.
"""

from typing import Any, NamedTuple

import numpy as np

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.compiling import by_type, kernel, lean
from shrinkwise.kernels.vectors import ZERO, add_multiples, dot, dots


class Gram(NamedTuple):
    matrix: Floats


class DenseColumns(NamedTuple):
    columns: Floats  # (columns, rows)
    # A row's curvature is diag(variance) − variance·meanᵀ. With one output it is `variance`, and `mean` is unused.
    variance: Floats  # (outputs, rows), times the row's weight
    mean: Floats


class SparseColumns(NamedTuple):
    starts: Indices  # unsigned, like `rows`, which spares the checks for negative positions
    rows: Indices
    values: Floats
    variance: Floats
    mean: Floats


Hessian = Any
CACHED_TERMS = 48  # whose columns are used for every λ while they are in the cache


def _gram_length(hessian: Hessian) -> int:
    return len(hessian.matrix)


def _columns_length(hessian: Hessian) -> int:
    return hessian.variance.size


_length = by_type(Gram=_gram_length, DenseColumns=_columns_length, SparseColumns=_columns_length)


def image_length(hessian: Hessian) -> int:
    return _gram_length(hessian) if type(hessian) is Gram else _columns_length(hessian)


def entries_per_slot(hessian: Hessian) -> float:
    if type(hessian) is DenseColumns:
        return hessian.variance.shape[1]
    return len(hessian.matrix) if type(hessian) is Gram else len(hessian.values) / len(hessian.starts)


@lean
def _add_rows(matrix: Floats, outputs: int, terms: Indices, factors: Floats, count: int, image: Floats) -> None:
    length, i = matrix.shape[1], 0
    while outputs == 1 and i + 4 <= count:
        rows = (terms[i] * length, terms[i + 1] * length, terms[i + 2] * length, terms[i + 3] * length)
        add_multiples(matrix, rows, (factors[i], factors[i + 1], factors[i + 2], factors[i + 3]), image, ZERO, length)
        i += 4
    for rest in range(i, count):
        row = terms[rest] // outputs * length
        add_multiples(
            matrix, (row, row, row, row), (factors[rest], 0.0, 0.0, 0.0), image, terms[rest] % outputs * length, length
        )


def _gram_add(hessian: Hessian, terms: Indices, factors: Floats, count: int, image: Floats) -> None:
    _add_rows(hessian.matrix, np.int64(1), terms, factors, count, image)


def _dense_add(hessian: Hessian, terms: Indices, factors: Floats, count: int, image: Floats) -> None:
    _add_rows(hessian.columns, len(hessian.variance), terms, factors, count, image)


def _sparse_add(hessian: Hessian, terms: Indices, factors: Floats, count: int, image: Floats) -> None:
    outputs, length = hessian.variance.shape
    for i in range(count):
        column, output = (terms[i], 0) if outputs == 1 else divmod(terms[i], outputs)
        part, factor = image[output * length :], factors[i]
        if column == 0:
            for row in range(length):
                part[row] += factor
            continue
        for entry in range(hessian.starts[column], hessian.starts[column + 1]):
            part[hessian.rows[entry]] += factor * hessian.values[entry]


# image += Z·δ, for δ = `factors` on the first `count` of `terms`. `curve` then makes that an image.
add_columns = by_type(Gram=_gram_add, DenseColumns=_dense_add, SparseColumns=_sparse_add)


def _gram_curve(hessian: Hessian, image: Floats) -> None:
    pass


def _columns_curve(hessian: Hessian, image: Floats) -> None:
    outputs, length = hessian.variance.shape
    for i in range(length if outputs > 1 else 0):
        average = 0.0
        for c in range(outputs):
            average += hessian.mean[c, i] * image[c * length + i]
        for c in range(outputs):
            image[c * length + i] -= average
    for c in range(outputs):
        part, variance = image[c * length :], hessian.variance[c]
        for i in range(length):
            part[i] *= variance[i]


curve = by_type(Gram=_gram_curve, DenseColumns=_columns_curve, SparseColumns=_columns_curve)


def _gram_read_one(hessian: Hessian, term: int, image: Floats) -> float:
    return image[np.uint64(term)]


def _dense_read_one(hessian: Hessian, term: int, image: Floats) -> float:
    outputs, length = hessian.variance.shape
    return dot(hessian.columns, term // outputs * length, image, term % outputs * length, length)


def _sparse_read_one(hessian: Hessian, term: int, image: Floats) -> float:
    outputs, length = hessian.variance.shape
    column, output = (term, 0) if outputs == 1 else divmod(term, outputs)
    if column == 0:  # whose entries come first, and in order
        return dot(hessian.values, ZERO, image, output * length, length)
    part, product = image[output * length :], 0.0
    for entry in range(hessian.starts[column], hessian.starts[column + 1]):
        product += hessian.values[entry] * part[hessian.rows[entry]]
    return product


read_one = by_type(Gram=_gram_read_one, DenseColumns=_dense_read_one, SparseColumns=_sparse_read_one)


def _each_read(hessian: Hessian, terms: Indices, count: int, image: Floats, out: Floats) -> None:
    for i in range(count):
        out[i] = read_one(hessian, terms[i], image)


def _dense_read(hessian: Hessian, terms: Indices, count: int, image: Floats, out: Floats) -> None:
    (outputs, length), i = hessian.variance.shape, 0
    while outputs == 1 and i + 4 <= count:
        rows = (terms[i] * length, terms[i + 1] * length, terms[i + 2] * length, terms[i + 3] * length)
        out[i], out[i + 1], out[i + 2], out[i + 3] = dots(hessian.columns, rows, image, ZERO, length)
        i += 4
    for rest in range(i, count):
        out[rest] = read_one(hessian, terms[rest], image)


# out[i] = (Hδ)[terms[i]], from the image of δ.
read = by_type(Gram=_each_read, DenseColumns=_dense_read, SparseColumns=_each_read)


@lean
def image_of(hessian: Hessian, terms: Indices, factors: Floats, count: int, image: Floats) -> None:
    for i in range(_length(hessian)):
        image[i] = 0
    add_columns(hessian, terms, factors, count, image)
    curve(hessian, image)


def _gram_entries(hessian: Hessian, term: Indices, terms: Indices, count: int, image: Floats, out: Floats) -> None:
    read(hessian, terms, count, hessian.matrix[term[0]], out)


def _columns_entries(hessian: Hessian, term: Indices, terms: Indices, count: int, image: Floats, out: Floats) -> None:
    out[0] = 1
    image_of(hessian, term, out, np.int64(1), image)
    read(hessian, terms, count, image, out)


# out[i] = H[term[0], terms[i]]. `image` is scratch.
entries = by_type(Gram=_gram_entries, DenseColumns=_columns_entries, SparseColumns=_columns_entries)


def _gram_diagonal(hessian: Hessian, term: int) -> float:
    return hessian.matrix[term, term]


def _dense_diagonal(hessian: Hessian, term: int) -> float:
    outputs, square = len(hessian.variance), 0.0
    column, variance, mean = (
        hessian.columns[term // outputs],
        hessian.variance[term % outputs],
        hessian.mean[term % outputs],
    )
    for i in range(len(column)):
        square += column[i] ** 2 * variance[i] * (1 - mean[i] if outputs > 1 else 1.0)
    return square


def _sparse_diagonal(hessian: Hessian, term: int) -> float:
    outputs, square = len(hessian.variance), 0.0
    variance, mean = hessian.variance[term % outputs], hessian.mean[term % outputs]
    for entry in range(hessian.starts[term // outputs], hessian.starts[term // outputs + 1]):
        row = hessian.rows[entry]
        square += hessian.values[entry] ** 2 * variance[row] * (1 - mean[row] if outputs > 1 else 1.0)
    return square


diagonal = by_type(Gram=_gram_diagonal, DenseColumns=_dense_diagonal, SparseColumns=_sparse_diagonal)


@lean
def add_predictor(hessian: Hessian, terms: Indices, w: Floats, used: Indices, factors: Floats, out: Floats) -> None:
    """out += Z·w. `used` and `factors` are scratch."""
    count = ZERO
    for i in range(len(terms)):
        used[count], factors[count] = terms[i], w[i]
        count += w[i] != 0
    add_columns(hessian, used, factors, count, out)


@kernel
def predictors(hessian: Hessian, terms: Indices, weights: Floats, used: Indices, factors: Floats, out: Floats) -> None:
    """out[k] += Z·weights[k], for weights (k, terms) and out (k, outputs·rows)."""
    for start in range(0, len(terms), CACHED_TERMS):
        for k in range(len(weights)):
            add_predictor(hessian, terms[start : start + CACHED_TERMS], weights[k][start:], used, factors, out[k])


@kernel
def correlations(hessian: Hessian, terms: Indices, residuals: Floats, out: Floats) -> None:
    """out[k] = these terms of Zᵀ·residuals[k]."""
    for start in range(0, len(terms), CACHED_TERMS):
        for k in range(len(residuals)):
            read(hessian, terms[start:], min(CACHED_TERMS, len(terms) - start), residuals[k], out[k][start:])


def _each_read_four(hessian: Hessian, term: int, images: Floats) -> tuple[float, ...]:
    return (
        read_one(hessian, term, images[0]),
        read_one(hessian, term, images[1]),
        read_one(hessian, term, images[2]),
        read_one(hessian, term, images[3]),
    )


def _dense_read_four(hessian: Hessian, term: int, images: Floats) -> tuple[float, ...]:
    (outputs, length), size = hessian.variance.shape, images.shape[1]
    at = term % outputs * length
    starts = at, at + size, at + 2 * size, at + 3 * size
    return dots(images, starts, hessian.columns[term // outputs], ZERO, length)


_read_four = by_type(Gram=_each_read_four, DenseColumns=_dense_read_four, SparseColumns=_each_read_four)


@kernel
def fill_block(hessian: Hessian, terms: Indices, images: Floats, block: Floats) -> None:
    """block = H[terms, terms]. `images` is scratch for four, so that a column is fetched once for four entries."""
    last = len(terms) - 1
    for i in range(0, len(terms), 4):
        for k in range(4):
            block[i, i] = 1
            image_of(hessian, terms[min(i + k, last) :], block[i][i:], np.int64(1), images[k])
        for j in range(min(i + 4, len(terms))):
            for k, entry in enumerate(_read_four(hessian, terms[j], images)):
                block[min(i + k, last), j] = block[j, min(i + k, last)] = entry


@kernel
def product(hessian: Hessian, moved: Indices, steps: Floats, terms: Indices, image: Floats, out: Floats) -> None:
    """out = H[terms, moved]·steps."""
    image_of(hessian, moved, steps, len(moved), image)
    read(hessian, terms, len(terms), image, out)
