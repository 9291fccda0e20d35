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
        return self.loss_and_mean(y, eta)[0]

    def loss_and_mean(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        # With e = exp(−η): the mean is 1/(1 + e), and the loss is log(1 + e) + (1 − y)·η.
        floored = np.maximum(eta, -700)
        mean = np.negative(floored)
        np.exp(mean, out=mean)
        mean += 1
        loss = np.log(mean)
        loss += floored
        loss -= np.multiply(y, eta, out=floored)
        return loss, np.reciprocal(mean, out=mean)

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def room(self, y: Floats) -> Floats:
        return 2 * y - 1
