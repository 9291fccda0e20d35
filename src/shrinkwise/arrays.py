"""Names for the array types that the layers pass to each other."""

from typing import Any

from numpy.typing import NDArray

Floats = NDArray[Any]
Indices = NDArray[Any]
Mask = NDArray[Any]
Matrix = Any  # a 2-D NumPy array, or a SciPy CSR or CSC array
