"""Where data lie on the circle of longitudes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def shortest_arc(lon: NDArray[Any]) -> tuple[float, float]:
    """Return the western end and the width of the shortest arc that holds `lon`.

    The longitudes are degrees within one turn.
    """
    if np.ptp(lon) <= 180:
        return float(lon.min()), float(np.ptp(lon))
    lon = np.sort(lon)
    gaps = np.diff(lon, prepend=lon[-1] - 360)
    widest = np.argmax(gaps >= gaps.max() - 1e-8)  # Of equal gaps, the first.
    return lon[widest], 360 - gaps[widest]
