"""Type aliases."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

Matrix: TypeAlias = Any
"""A checked 2-D array or SciPy sparse matrix."""

Items: TypeAlias = Any
"""What a kernel reads: a Matrix, or a list of sets, strings or graphs."""
