"""One lane's loss and gradient in one reading of a dense design, where two matrix products would take two."""

from shrinkwise.arrays import Floats
from shrinkwise.kernels.compiling import kernel, lean
from shrinkwise.kernels.likelihoods import Observed, row_terms
from shrinkwise.kernels.vectors import WIDTH, ZERO, add_multiples, dots, prefetch


@kernel
def row_pass(
    observed: Observed, weights: Floats, design: Floats, w: Floats, eta: Floats, scratch: Floats, g: Floats
) -> tuple[float, float, float]:
    """`row_terms` at `eta` + design·w, for one output and a design in row order. `g` gains designᵀ·residuals.

    `eta` has three zeros after the rows. `scratch` is (4, rows of a block), and a block is a multiple of four rows.
    """
    (n, p), block = design.shape, Observed(observed.family, scratch[:1])
    loss = pearson = curvature = 0.0
    for start in range(0, n, scratch.shape[1]):
        end = min(start + scratch.shape[1], n)
        for i in range(start, end, 4):
            for at in range(0, 2 * p, WIDTH):
                prefetch(design, end * p + (i - start) * p // 2 + at)
            products = dots(design, _four_rows(i, n, p), w, ZERO, p)
            for k in range(min(4, end - i)):
                eta[i + k], block.y[0, i + k - start] = eta[i + k] + products[k], observed.y[0, i + k]
        terms = row_terms(block, weights[start:end], eta[start:], scratch[1:2], scratch[2:])
        loss, pearson, curvature = loss + terms[0], pearson + terms[1], curvature + terms[2]
        for i in range(start, end, 4):
            for at in range(0, 2 * p, WIDTH):
                prefetch(design, end * p + (i + end - 2 * start) * p // 2 + at)
            add_multiples(design, _four_rows(i, n, p), (eta[i], eta[i + 1], eta[i + 2], eta[i + 3]), g, ZERO, p)
    return loss, pearson, curvature


@lean
def _four_rows(first: int, rows: int, width: int) -> tuple[int, int, int, int]:
    last = rows - 1
    return first * width, min(first + 1, last) * width, min(first + 2, last) * width, min(first + 3, last) * width
