"""Names for the array types. Docstrings give the shapes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs return arrays of unknown element type, so a stricter alias would need a cast at each call.
Pixels: TypeAlias = NDArray[Any]
"""uint8: (height, width) grey, (height, width, 3) RGB or (height, width, 4) RGBA."""
Bytes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
