"""Squared error: (y − η)²."""

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.problem.families.family import Family


class Gaussian(Family):
    name = "gaussian"
    error_name = "mean squared error"
    is_quadratic = True

    def mean(self, eta: Floats) -> Floats:
        return eta

    def link(self, mean: Floats) -> Floats:
        return mean

    def loss(self, y: Floats, eta: Floats) -> Floats:
        residual = y - eta
        return np.square(residual, out=residual)

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)
