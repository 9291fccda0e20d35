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
        lowered = eta - eta.max(axis=-2, keepdims=True)
        return np.log(np.exp(lowered).sum(axis=-2, keepdims=True)) - (y * lowered).sum(axis=-2, keepdims=True)

    def variance(self, mean: Floats) -> Floats:
        return mean

    def room(self, y: Floats) -> Floats:
        return 2 * y - 1
