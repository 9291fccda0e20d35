"""The spectrum of a semidefinite matrix A that is known only by its products, from Lanczos steps on random probes."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from shrinkwise.arrays import Floats

ESTIMATE_NOTE = "An exact trace is out of reach for this problem, so dof is a randomized estimate."
LARGEST_EXACT, LARGEST_FOR_ONE_SOLVE = 5000, 1500  # the side of a matrix that is factored
PROBES, RITZ_STEPS, MOST_STEPS = 8, 60, 20_000
STANDARD_ERROR, BIAS = 0.01, 0.003  # as shares of a hat matrix's trace

Product = Callable[[Floats], Floats]  # from (probes, size) to the products with A


def _lanczos(times: Product, size: int, probes: range) -> Iterator[tuple[Floats, Floats]]:
    """For each probe, the next diagonal entry of its tridiagonal matrix, and the entry beside that."""
    signs = np.array([np.random.default_rng(probe).integers(2, size=size, dtype=np.int8) for probe in probes])
    vectors, before, norms = (2 * signs - 1) / np.sqrt(size), np.zeros(signs.shape), np.zeros(len(probes))
    for _ in range(MOST_STEPS):
        image = times(vectors) - norms[:, None] * before
        diagonal = np.vecdot(image, vectors)
        image -= diagonal[:, None] * vectors
        norms = np.sqrt(np.vecdot(image, image))
        yield diagonal, norms
        before, vectors = vectors, image / np.where(norms > 0, norms, 1)[:, None]


def ritz_values(times: Product, size: int) -> Floats:
    """Positive numbers that span the spectrum."""
    diagonal, beside = np.array(list(islice(_lanczos(times, size, range(1)), min(RITZ_STEPS, size))))[..., 0].T
    values = eigvalsh_tridiagonal(diagonal, beside[:-1])
    return values[values > 1e-10 * values.max()]


def _probed_traces(times: Product, size: int, shifts: Floats, probes: range) -> Floats:
    """As conjugate gradients on A + shift would have zᵀHz: from above, and by no more than the squared residual."""
    (pivots, shares, residuals), before = np.ones((3, len(shifts), len(probes))), np.zeros(len(probes))
    for step, (diagonal, beside) in enumerate(_lanczos(times, size, probes)):
        if not step:  # a smaller shift is lost in rounding
            shifts = np.maximum(shifts, 1e-12 * diagonal.max() + 1e-300)[:, None]
        pivots, before = diagonal + shifts - before**2 / pivots, beside
        shares, residuals = shares - residuals * shifts / pivots, residuals * (beside / pivots) ** 2
        if (residuals.sum(axis=1) <= BIAS * shares.sum(axis=1) + 1e-15).all():
            break
    return size * np.clip(shares.mean(axis=1), 0, 1)


def hat_traces(times: Product, size: int, shifts: Floats) -> Floats:
    """The trace of each H = A(A + shift)⁻¹, from as few probes as its standard error allows."""
    traces, nearby = _probed_traces(times, size, np.append(shifts, 1.1 * shifts), range(1)).reshape(2, -1)
    squares = 11 * nearby - 10 * traces  # Σ h²/(1.1 − 0.1h) over H's eigenvalues: within a tenth of trace H²
    squares = np.minimum(1.1 * squares, traces)
    variances = 2 * (squares - traces**2 / size)  # of one probe: twice the squares off H's diagonal, which are no more
    counts = np.minimum(variances / ((STANDARD_ERROR * traces) ** 2 + 1e-300), PROBES).round()
    if (noisy := counts > 1).any():  # seldom the small shifts, which take the most steps
        count = int(counts.max())
        traces[noisy] += (count - 1) * _probed_traces(times, size, shifts[noisy], range(1, count))
        traces[noisy] /= count
    return traces
