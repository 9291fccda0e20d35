"""What solvers may ask of their data, wherever it is: in memory, in files, on a cluster, or already summed."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from shrinkwise.arrays import Floats
from shrinkwise.designs.sums import Root, Scatter, Spread
from shrinkwise.runtime.workers import Workers

if TYPE_CHECKING:
    from shrinkwise.designs.rows import Rows

# Stands for a result that stays where the rows are. It calls a function on that result there, and gives its answer.
Held = Callable[[Callable[[Any], Any]], Any]


class Source(Protocol):
    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, terms)."""

    @property
    def outputs(self) -> int:
        """The columns of y: targets, or classes."""

    @property
    def fold_count(self) -> int: ...

    @property
    def has_rows(self) -> bool:
        """False where only sums are left, so that `reduce` is refused."""

    @property
    def has_offset(self) -> bool: ...

    @property
    def origin(self) -> Floats:
        """A typical row, the same for all pieces."""

    def only_folds(self, folds: slice) -> "Source":
        """The same rows with only these folds; an empty slice leaves none."""

    def only_target(self, target: int) -> "Source": ...

    def spread(self, workers: Workers) -> Spread: ...

    def scatters(self, workers: Workers) -> tuple[Scatter, Scatter]:
        """The sums of each lane's training rows, and of each fold's test rows."""

    def root(self, lane: int, workers: Workers) -> Root: ...

    def image_norms(self, lane: int, weights: Floats, centred: bool, workers: Workers) -> Floats:
        """‖Z̄w‖ for each row w of `weights`, to the accuracy of the rows. Z̄ is about the origin if `centred`."""

    def without(self, position: int) -> "Source": ...

    def reduce(self, work: Callable[["Rows"], Any], workers: Workers, flops_per_entry: float) -> Any:
        """One pass: `work` on each piece of the rows, and its results added by `merge`."""

    def hold(self, work: Callable[["Rows"], Any], workers: Workers, flops_per_entry: float) -> Held:
        """`reduce`, for a result that has rows in it. The work of later passes can ask it too."""


def merge(left: Any, right: Any) -> Any:
    """Add two partial results: tuples by position, anything else with `+` (so lists are joined).

    None is the result of no rows.
    """
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        return tuple(merge(a, b) for a, b in zip(left, right, strict=True))
    return left + right
