"""Names for the kinds of array and argument that recur."""

from collections.abc import Hashable
from datetime import timedelta
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

Column: TypeAlias = Hashable | pd.Series
Distance: TypeAlias = str | float
Duration: TypeAlias = str | float | timedelta | np.timedelta64 | pd.DateOffset
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
