"""Counts: exp η − y·η, less its least value y − y·log y."""

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.problem.families.family import Family

# A trial step may overshoot. Past this η the loss is enormous, and its sums are still finite.
LARGEST_ETA = 250.0


class Poisson(Family):
    name = "poisson"
    error_name = "half the mean deviance"

    def mean(self, eta: Floats) -> Floats:
        return np.exp(np.minimum(eta, LARGEST_ETA))

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def loss(self, y: Floats, eta: Floats) -> Floats:
        capped = np.minimum(eta, LARGEST_ETA)
        return y * (np.log(np.where(y > 0, y, 1)) - 1 - capped) + np.exp(capped)

    def variance(self, mean: Floats) -> Floats:
        return mean

    def room(self, y: Floats) -> Floats:
        return np.where(y > 0, 0.0, -1.0)
