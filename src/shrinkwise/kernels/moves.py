"""An image (see `hessians`) that follows the weights as they move one by one.

With many classes it is *unsettled*: each class still owes its variance times one more row of the image. A step then
costs the same however many they are.
"""

from shrinkwise.arrays import Floats, Indices
from shrinkwise.kernels.compiling import by_type
from shrinkwise.kernels.hessians import Gram, Hessian, add_columns, read, read_one
from shrinkwise.kernels.vectors import add_weighted_rows


def owed_length(hessian: Hessian) -> int:
    """What `move` needs beyond an image."""
    return 0 if type(hessian) is Gram or len(hessian.variance) == 1 else hessian.variance.shape[1]


def _gram_move(hessian: Hessian, term: int, step: float, image: Floats) -> None:
    row = hessian.matrix[term]
    for i in range(len(row)):
        image[i] += step * row[i]


def _dense_move(hessian: Hessian, term: int, step: float, image: Floats) -> None:
    outputs, length = hessian.variance.shape
    column, output = hessian.columns[term // outputs], term % outputs
    part, variance = image[output * length :], hessian.variance[output]
    for i in range(length):
        part[i] += step * column[i] * variance[i]
    owed, mean = image[outputs * length :], hessian.mean[output]
    for i in range(length if outputs > 1 else 0):
        owed[i] += step * column[i] * mean[i]


def _sparse_move(hessian: Hessian, term: int, step: float, image: Floats) -> None:
    outputs, length = hessian.variance.shape
    if outputs == 1:
        for entry in range(hessian.starts[term], hessian.starts[term + 1]):
            image[hessian.rows[entry]] += step * hessian.values[entry] * hessian.variance[0, hessian.rows[entry]]
        return
    column, output = divmod(term, outputs)
    part, owed = image[output * length :], image[outputs * length :]
    variance, mean = hessian.variance[output], hessian.mean[output]
    for entry in range(hessian.starts[column], hessian.starts[column + 1]):
        row, change = hessian.rows[entry], step * hessian.values[entry]
        part[row] += change * variance[row]
        owed[row] += change * mean[row]


# Add to `image` the image of a step in one term.
move = by_type(Gram=_gram_move, DenseColumns=_dense_move, SparseColumns=_sparse_move)


def _gram_read_unsettled(hessian: Hessian, term: int, image: Floats) -> float:
    return read_one(hessian, term, image)


def _dense_read_unsettled(hessian: Hessian, term: int, image: Floats) -> float:
    outputs, length = hessian.variance.shape
    if outputs == 1:
        return read_one(hessian, term, image)
    column, variance, product = hessian.columns[term // outputs], hessian.variance[term % outputs], 0.0
    part, owed = image[term % outputs * length :], image[outputs * length :]
    for i in range(length):
        product += column[i] * (part[i] - variance[i] * owed[i])
    return product


def _sparse_read_unsettled(hessian: Hessian, term: int, image: Floats) -> float:
    outputs, length = hessian.variance.shape
    if outputs == 1:
        return read_one(hessian, term, image)
    column, output = divmod(term, outputs)
    part, owed, variance, product = image[output * length :], image[outputs * length :], hessian.variance[output], 0.0
    for entry in range(hessian.starts[column], hessian.starts[column + 1]):
        row = hessian.rows[entry]
        product += hessian.values[entry] * (part[row] - variance[row] * owed[row])
    return product


read_unsettled = by_type(
    Gram=_gram_read_unsettled, DenseColumns=_dense_read_unsettled, SparseColumns=_sparse_read_unsettled
)


def _each_reads(hessian: Hessian, terms: Indices, count: int, image: Floats, out: Floats) -> None:
    for i in range(count):
        out[i] = read_unsettled(hessian, terms[i], image)


def _dense_reads(hessian: Hessian, terms: Indices, count: int, image: Floats, out: Floats) -> None:
    if len(hessian.variance) == 1:
        read(hessian, terms, count, image, out)
        return
    for i in range(count):
        out[i] = read_unsettled(hessian, terms[i], image)


reads = by_type(Gram=_each_reads, DenseColumns=_dense_reads, SparseColumns=_each_reads)


def _gram_settle(hessian: Hessian, image: Floats) -> None:
    pass


def _columns_settle(hessian: Hessian, image: Floats) -> None:
    owed = image[hessian.variance.size :]
    for c in range(len(hessian.variance)):
        part, variance = image[c * len(owed) :], hessian.variance[c]
        for i in range(len(owed)):
            part[i] -= variance[i] * owed[i]
    for i in range(len(owed)):
        owed[i] = 0


settle = by_type(Gram=_gram_settle, DenseColumns=_columns_settle, SparseColumns=_columns_settle)


def _gram_moves(hessian: Hessian, terms: Indices, steps: Floats, count: int, image: Floats) -> None:
    add_columns(hessian, terms, steps, count, image)


def _each_move(hessian: Hessian, terms: Indices, steps: Floats, count: int, image: Floats) -> None:
    for i in range(count):
        move(hessian, terms[i], steps[i], image)


def _dense_moves(hessian: Hessian, terms: Indices, steps: Floats, count: int, image: Floats) -> None:
    if len(hessian.variance) == 1:
        add_weighted_rows(hessian.columns, terms, steps, count, hessian.variance, image)
        return
    for i in range(count):
        move(hessian, terms[i], steps[i], image)


# The same for a few terms at once.
moves = by_type(Gram=_gram_moves, DenseColumns=_dense_moves, SparseColumns=_each_move)
