"""The kinds of array that pass between packages. Users and items are numbers, and -1 pads a short row."""

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.integer]
Values = NDArray[np.float64]
Marks = NDArray[np.bool_]
