"""The array types that all packages share."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[np.float64]
Names: TypeAlias = NDArray[np.str_]
Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.intp]
Points: TypeAlias = NDArray[np.complex128]  # positions or vectors, as x + iy
Records: TypeAlias = NDArray[np.void]  # a structured array

# The 32-bit types of the simulator's kernels.
Floats: TypeAlias = NDArray[np.float32]
Integers: TypeAlias = NDArray[np.int32]
