"""The array types in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

NOTHING: Floats = np.empty(0)  # what kernels take for "all ones"


def sum_by(labels: Ints, values: Floats, count: int = 0) -> Floats:
    """The sum of the values under each label, added in their order."""
    return np.bincount(labels, values, count).astype(np.float64, copy=False)
