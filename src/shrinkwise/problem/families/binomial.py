"""Logistic regression for y in {0, 1}: log(1 + exp η) − y·η."""

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.problem.families.family import Family


class Binomial(Family):
    name = "binomial"
    error_name = "log loss"
    has_classes = True

    def mean(self, eta: Floats) -> Floats:
        return 1 / (1 + np.exp(np.minimum(-eta, 700)))

    def link(self, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean))

    def loss(self, y: Floats, eta: Floats) -> Floats:
        floored = np.maximum(eta, -700)
        loss = np.exp(-floored)
        loss += 1
        np.log(loss, out=loss)
        loss += floored
        loss -= np.multiply(y, eta, out=floored)
        return loss

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def room(self, y: Floats) -> Floats:
        return 2 * y - 1
