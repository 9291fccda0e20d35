"""What Legendre and Monomial need to know about the data, in a form that merges across chunks."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class Ranges:
    """Each column's least and greatest value, and whether any value lies strictly between them."""

    low: Floats
    high: Floats
    between: Mask

    @classmethod
    def of(cls, X: Floats, weights: Floats | None = None) -> "Ranges":
        """Summarize the rows of a dense X that have positive weight. There may be none."""
        if weights is not None and not weights.all():
            X = X[weights > 0]
        if not len(X):
            return cls(np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf), np.zeros(X.shape[1], dtype=bool))
        low, high = X.min(axis=0), X.max(axis=0)
        between = _any_between(X[:64], low, high)  # settles a continuous column without another pass
        if len(X) > 64 and not between.all():
            between = _any_between(X, low, high)
        return cls(low.astype(np.float64), high.astype(np.float64), between)

    def __add__(self, other: "Ranges") -> "Ranges":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        ends = np.array([self.low, self.high, other.low, other.high])
        return Ranges(low, high, self.between | other.between | _any_between(ends, low, high))


def _any_between(values: Floats, low: Floats, high: Floats) -> Mask:
    return np.asarray(((values > low) & (values < high)).any(axis=0))
