"""An expansion is a row of blocks, each of which makes some consecutive terms."""

import msgspec

from shrinkwise.arrays import Floats
from shrinkwise.bases.axis import Axis
from shrinkwise.bases.functions import Function
from shrinkwise.bases.orthonormal import JointOrthonormal
from shrinkwise.bases.polynomials import Polynomials
from shrinkwise.bases.splines import Splines


class Passed(msgspec.Struct, frozen=True, tag="passed", forbid_unknown_fields=True):
    """The columns start, ..., start + width − 1, unchanged."""

    start: int
    width: int

    def fill(self, X: Floats, out: Floats) -> None:
        """Write the terms of the rows X into out."""
        out[:] = X[:, self.start : self.start + self.width]


Block = Passed | Polynomials | JointOrthonormal | Splines | Function


def axes_of(block: Block) -> list[Axis]:
    """The columns on which the block has a domain."""
    return [] if isinstance(block, Passed | Function) else block.axes
