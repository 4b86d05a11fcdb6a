"""A raster as a map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from numpy.typing import NDArray
from pyproj import CRS

from stcv.plotting.style import EXCLUDED, SEQUENTIAL, map_axes, plain


def plot_raster(
    values: NDArray[Any],
    outside: NDArray[Any],
    corners: tuple[NDArray[Any], NDArray[Any]],
    crs: CRS | None,
    name: object,
    ax: Axes | None,
) -> Axes:
    """Colour the cells between `corners` by `values`, or grey where they are `outside`."""
    x, y = corners
    ax, _ = map_axes(ax, np.array([[x.min(), y.min()], [x.max(), y.max()]]), crs)
    width, height = np.ptp(x), np.ptp(y)
    ax.locator_params(axis="x", nbins=int(np.clip(6 * width / height, 1, 6)), min_n_ticks=1)
    shown = np.where(outside, np.nan, values)
    mesh = ax.pcolormesh(x, y, shown, cmap=SEQUENTIAL, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=plain(name))
    if outside.any():
        grey = np.where(outside, 0, np.nan)
        ax.pcolormesh(x, y, grey, cmap=ListedColormap([EXCLUDED]), rasterized=True)
        ax.legend(
            [Patch(color=EXCLUDED)],
            ["outside the area of applicability"],
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            frameon=False,
        )
    return ax
