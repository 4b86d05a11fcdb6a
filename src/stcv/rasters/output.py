"""Mapped results as a file and as a figure."""

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from stcv.extras import require
from stcv.frame import choose
from stcv.rasters.bands import Bands
from stcv.rasters.memory import compute, small_cache

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KEPT_TAGS = {"classes", "units"}
MAX_PIXELS = 1500


def write(raster: Any, path: str | PathLike[str], *, dtype: str = "float32") -> None:
    """Write a raster as a tiled, compressed GeoTIFF, one chunk at a time.

    Parameters
    ----------
    raster : DataArray or Dataset
        Each variable of a Dataset becomes a band with its name.
    path : str or Path
        A file already there is replaced only once the new one is whole.
    dtype : {"float32", "float64"}
        Cells with no data are NaN.

    Examples
    --------
    >>> import rioxarray, stcv, tempfile, xarray as xr
    >>> raster = xr.DataArray([[1, 2], [3, 4]], {"y": [25, 15], "x": [5, 15]}, name="zone")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     stcv.rasters.write(raster, f"{folder}/zones.tif")
    ...     with rioxarray.open_rasterio(f"{folder}/zones.tif") as saved:
    ...         saved.long_name, saved.shape
    ('zone', (1, 2, 2))
    """
    dtype = choose(dtype, ["float32", "float64"], "dtype")
    bands, path = Bands(raster), Path(path)
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"path={str(path)!r} must name a file in a folder that exists.")
    layers = [bands.flat(band).astype(dtype) for band in bands.select(bands.names)]
    stack = require("xarray", "raster").concat(
        layers, "band", coords="minimal", compat="override", combine_attrs="drop"
    )
    stack.attrs = {
        "long_name": tuple(map(str, bands.names)),
        "band_tags": [{k: b.attrs[k] for k in b.attrs.keys() & KEPT_TAGS} for b in layers],
    }
    stack = bands.georeferenced(stack).rio.write_nodata(np.nan, inplace=True)
    with TemporaryDirectory(dir=path.parent) as folder, small_cache():
        draft = Path(folder, path.name)
        stack.rio.to_raster(
            draft,
            driver="GTiff",
            lock=True,
            recalc_transform=False,
            tiled=True,
            interleave="band",
            compress="deflate",
            zlevel=1,
            bigtiff="if_safer",
        )
        draft.replace(path)


def plot(raster: Any, band: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw one band of a raster, with grey where its band ``inside`` is 0.

    Parameters
    ----------
    raster : path, DataArray or Dataset
        Such as the result of `AreaOfApplicability.map`. A large one is thinned.
    band : str, optional
        By default, the first.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import stcv, xarray as xr
    >>> raster = xr.DataArray([[1, 2], [3, 4]], {"y": [25, 15], "x": [5, 15]}, name="zone")
    >>> stcv.rasters.plot(raster).get_xlabel()
    'x'
    """
    from stcv.plotting.rasters import plot_raster

    bands = Bands(raster)
    name = bands.names[0] if band is None else band
    names = [name]
    if "inside" in bands.names and name not in ("inside", "dissimilarity", "density"):
        names.append("inside")
    step = -(-max(bands.shape) // MAX_PIXELS)
    layers = [bands.flat(b).data[::step, ::step] for b in bands.select(names)]
    values, *inside = compute(layers)
    outside = inside[0] == 0 if inside else np.zeros(values.shape, dtype=bool)
    rows, columns = (np.minimum(np.arange(0, n + step, step), n) for n in bands.shape)
    corners = bands.place(*np.meshgrid(columns, rows))
    return plot_raster(values, outside, corners, bands.crs, name, ax)
