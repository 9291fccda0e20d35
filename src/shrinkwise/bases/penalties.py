"""One block's share of the Symmetry and Smoothness penalties. Integrals run over u, the domain mapped to [−1, 1]."""

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.bases.blocks import Block, Passed
from shrinkwise.bases.functions import Function
from shrinkwise.bases.polynomials import Polynomials
from shrinkwise.bases.splines import Splines
from shrinkwise.errors import InputError

CENTRED = 1e-9  # on the scale of u


def has_parity(block: Block) -> bool:
    """Whether each of the block's terms is even or odd about the middle of the domain, or is a plain column."""
    if not isinstance(block, Polynomials):
        return isinstance(block, Passed)
    if block.family == "Monomial":
        return all(abs(axis.centre) <= CENTRED * axis.half_width for axis in block.axes)
    return block.family == "Legendre"


def symmetry_weights(block: Block, parity: str) -> Floats:
    """1 for the terms that break the symmetry and for plain columns, 0 for the rest."""
    if not has_parity(block):
        raise InputError(
            "Symmetry needs terms that are even or odd about the middle of the domain, which this basis does not "
            "have. Use Legendre; its domain=(c - r, c + r) puts the centre at c."
        )
    if isinstance(block, Polynomials):
        return (np.array(block.degrees()) % 2 == (parity == "even")).astype(np.float64)
    return np.ones(block.width)


def symmetry_matrix(block: Block, parity: str) -> Floats:
    """M with wᵀMw the mean square of the part of f that breaks the symmetry; diagonal where terms have a parity."""
    if has_parity(block) or not isinstance(block, Polynomials | Splines) or len(block.axes) > 1:
        return np.diag(symmetry_weights(block, parity))
    if isinstance(block, Splines) and np.abs(block.breaks + block.breaks[::-1]).max() > CENTRED:
        raise InputError(
            f"Symmetry needs the knots of {block.axis.name!r} to mirror each other about {block.axis.centre!r}, the "
            "middle of its range. Give Spline such positions, or use Legendre."
        )
    nodes, weights = _quadrature(block)
    values, mirrored = block.derivatives(nodes, 0), block.derivatives(-nodes, 0)
    part = (values - mirrored if parity == "even" else values + mirrored) / 2
    part -= weights @ part / 2  # a constant is the intercept's business
    part[:, np.abs(part).max(axis=0) <= 1e-13 * np.abs(values).max(axis=0)] = 0.0  # only rounding is there
    return _gram(part, weights / 2)


def roughness(block: Block, order: int) -> Floats:
    """M with wᵀMw = ∫ (f⁽ᵒʳᵈᵉʳ⁾)² du; the identity for plain columns."""
    if isinstance(block, Passed):
        return np.eye(block.width)
    if isinstance(block, Function):
        raise InputError("Smoothness cannot differentiate a basis function. Use Spline or a polynomial basis.")
    if not isinstance(block, Polynomials | Splines) or len(block.axes) > 1:
        raise InputError("Smoothness needs each term to depend on one column. Use interactions=False.")
    if isinstance(block, Splines) and order > 3:
        raise InputError(f"A cubic spline has no derivative of order {order}. Use an order up to 3, or Legendre.")
    nodes, weights = _quadrature(block)
    with np.errstate(over="ignore", invalid="ignore"):
        matrix = _gram(block.derivatives(nodes, order), weights)
    if not np.isfinite(matrix).all():
        raise InputError(f"Smoothness of order {order} overflows on {block.axes[0].name!r}. Lower the order or degree.")
    return matrix


def _quadrature(block: Polynomials | Splines) -> tuple[Floats, Floats]:
    """Gauss's rule on each polynomial piece, exact for the product of two terms."""
    breaks, degree = (block.breaks, 3) if isinstance(block, Splines) else (np.array([-1.0, 1.0]), block.width)
    nodes, weights = np.polynomial.legendre.leggauss(degree + 1)
    half = np.diff(breaks)[:, None] / 2
    return (breaks[:-1, None] + half + half * nodes).ravel(), (half * weights).ravel()


def _gram(values: Floats, weights: Floats) -> Floats:
    scaled = values * np.sqrt(weights)[:, None]
    return scaled.T @ scaled
