"""What a family provides. Arrays are (…, outputs, rows), and `eta` is the linear predictor with its offset."""

from abc import ABC, abstractmethod

import numpy as np

from shrinkwise.arrays import Floats


class Family(ABC):
    name: str
    error_name: str
    is_quadratic = False
    has_classes = False
    # True when the outputs share one loss, and so one λ. Otherwise each output is a target of its own.
    is_coupled = False

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """The inverse of the link."""

    @abstractmethod
    def link(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def loss(self, y: Floats, eta: Floats) -> Floats:
        """Each row's share of E_in, as (…, targets, rows)."""

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """d mean / d eta, which the Hessian weighs rows by. Coupled outputs have diag(variance) − variance·meanᵀ."""

    def room(self, y: Floats) -> Floats:
        """The way (−1 or +1) in which `eta` can grow without end and only lower the loss; 0 where it cannot."""
        return np.zeros_like(y)
