"""Softmax regression for one-hot y: log Σ exp η − y·η. Every class has its own weights; none is a reference."""

import numpy as np

from shrinkwise.arrays import Floats
from shrinkwise.problem.families.family import Family


class Multinomial(Family):
    name = "multinomial"
    error_name = "log loss"
    has_classes = True
    is_coupled = True

    def mean(self, eta: Floats) -> Floats:
        odds = np.exp(eta - eta.max(axis=-2, keepdims=True))
        return odds / odds.sum(axis=-2, keepdims=True)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def loss(self, y: Floats, eta: Floats) -> Floats:
        return self.loss_and_mean(y, eta)[0]

    def loss_and_mean(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        lowered = eta - eta.max(axis=-2, keepdims=True)
        mean = np.exp(lowered)
        total = mean.sum(axis=-2, keepdims=True)
        mean /= total
        lowered *= y
        return np.log(total) - lowered.sum(axis=-2, keepdims=True), mean

    def variance(self, mean: Floats) -> Floats:
        return mean

    def room(self, y: Floats) -> Floats:
        return 2 * y - 1
