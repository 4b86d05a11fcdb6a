"""A raster as named, lazy bands, with NaN where it has no data."""

import warnings
from collections.abc import Hashable, Sequence
from os import PathLike
from typing import Any

import numpy as np
from pyproj import CRS

from stcv.extras import require
from stcv.frame import Floats, examples
from stcv.rasters.names import NODATA, named_bands

# About a million cells, in whole tiles of a GeoTIFF.
CHUNK_ROWS, CHUNK_COLUMNS = 256, 4096
MAX_CHUNK_CELLS = 4 * CHUNK_ROWS * CHUNK_COLUMNS


def is_raster(data: object) -> bool:
    """Say whether `data` is an xarray object or a path, without importing xarray."""
    return isinstance(data, str | PathLike) or type(data).__module__.startswith("xarray")


class Bands:
    """The bands of a raster.

    Attributes
    ----------
    y, x : str
        The names of the spatial dimensions.
    lazy : bool
        Whether results should be left uncomputed: for a path or a chunked raster.
    """

    def __init__(self, raster: Any) -> None:
        rioxarray = require("rioxarray", "raster")
        require("dask.array", "raster")
        if not is_raster(raster):
            raise TypeError(
                f"The raster is a {type(raster).__name__}. Pass a file's path, or the "
                "DataArray or Dataset from rioxarray.open_rasterio()."
            )
        self._from_file = isinstance(raster, str | PathLike)
        raster = _open(raster) if self._from_file else raster
        if {"lat", "lon"} <= set(raster.dims):
            raster = raster.copy(deep=False).rio.set_spatial_dims("lon", "lat")
        try:
            self.y, self.x = raster.rio.y_dim, raster.rio.x_dim
        except rioxarray.exceptions.MissingSpatialDimensionError:
            raise ValueError(
                f"The raster's dimensions are {examples(raster.dims, 9)}, with no x and y. "
                "Name them with raster.rio.set_spatial_dims(x_dim, y_dim)."
            ) from None
        self.raster, self.transform = raster, _transform(raster, self.y, self.x)
        self.crs = None if raster.rio.crs is None else CRS(raster.rio.crs.to_wkt())
        self.shape: tuple[int, int] = raster.sizes[self.y], raster.sizes[self.x]
        self._bands = named_bands(raster, self.y, self.x)
        self.lazy = self._from_file or any(band.chunks for _, band in self._bands)

    @property
    def names(self) -> list[Hashable]:
        """The names of the bands that cover the grid."""
        return [name for name, band in self._bands if {self.y, self.x} <= set(band.dims)]

    def select(self, names: Sequence[Hashable]) -> list[Any]:
        """Return the bands, or else the coordinates, called `names`."""
        found = {k: self.raster[k] for k in [*self.raster.dims, *self.raster.coords]}
        found |= dict(self._bands)
        if absent := [name for name in names if name not in found]:
            raise ValueError(
                f"The raster has no band named {examples(absent, 12)}; it has "
                f"{examples(self.names, 12)}. Name its bands with "
                "raster.assign_coords(band=[...])."
            )
        every = [name for name, _ in self._bands]
        if twice := [name for name in names if every.count(name) > 1]:
            raise ValueError(
                f"The raster has several bands named {examples(twice)}. Name its bands "
                "with raster.assign_coords(band=[...])."
            )
        return [self._scaled(name, self._masked(found[name])) for name in names]

    def has_data(self) -> Any:
        """Return a lazy array of rows by columns: True where every band has data."""
        bands = [self._masked(b) for _, b in self._bands if {self.y, self.x} <= set(b.dims)]
        complete = self.flat(bands[0]).notnull()
        for band in bands[1:]:
            complete = complete & self.flat(band).notnull()
        return complete.data

    def flat(self, band: Any) -> Any:
        """Return `band` as rows by columns; raise if it has a further dimension."""
        others = [dim for dim in band.dims if dim not in (self.y, self.x)]
        if long := [dim for dim in others if band.sizes[dim] > 1]:
            raise ValueError(
                f"The raster has a dimension {long[0]!r} beside its bands. Choose one "
                f"step, as with raster.isel({long[0]}=0)."
            )
        return band.squeeze(others).transpose(self.y, self.x)

    def place(self, columns: Any, rows: Any) -> tuple[Floats, Floats]:
        """Return the x and y at these numbers of cells from the grid's first corner."""
        a, b, c, d, e, f = self.transform[:6]
        return a * columns + b * rows + c, d * columns + e * rows + f

    def georeferenced(self, result: Any) -> Any:
        """Give `result`, which is on this grid, its transform and CRS."""
        result.rio.set_spatial_dims(self.x, self.y, inplace=True)
        result.rio.write_transform(self.transform, inplace=True)
        if self.crs is not None:
            result.rio.write_crs(self.crs, inplace=True)
        return result.rio.write_coordinate_system(inplace=True)

    def _masked(self, band: Any) -> Any:
        """Cut `band` into chunks of bounded size, and put NaN for its nodata value."""
        attrs = band.attrs
        nodata = next((attrs[key] for key in NODATA if key in attrs), None)
        if band.ndim == 1 and band.name in band.dims:
            band = band.copy(data=band.to_numpy()).rename(None)  # An index takes no chunks.
        if band.chunks is None or np.prod(band.data.chunksize) > MAX_CHUNK_CELLS:
            sizes = {self.y: CHUNK_ROWS, self.x: CHUNK_COLUMNS}
            band = band.chunk({dim: sizes.get(dim, 1) for dim in band.dims})
        if nodata is not None and not np.isnan(nodata):
            band = band.where(band != band.dtype.type(nodata))
        return band.reset_coords(drop=True).assign_attrs(attrs)

    def _scaled(self, name: Hashable, band: Any) -> Any:
        scale, offset = band.attrs.get("scale_factor", 1), band.attrs.get("add_offset", 0)
        if (scale, offset) == (1, 0):
            return band
        if not self._from_file:
            raise ValueError(
                f"Band {name!r} has a scale of {scale} and an offset of {offset} that were "
                "not applied. Pass the file's path, or open it with mask_and_scale=True; "
                "to use the stored values, delete those attributes."
            )
        return band.astype(float) * scale + offset


def _open(path: Any) -> Any:
    rioxarray = require("rioxarray", "raster")
    with warnings.catch_warnings():
        # Each band's own scale and offset are applied when it is selected.
        warnings.filterwarnings("ignore", "(Scales|Offsets) differ across bands")
        try:
            raster = rioxarray.open_rasterio(path, masked=True, cache=False)
        except OSError as error:
            raise ValueError(
                f"{str(path)!r} does not open as a raster ({error}). Check the path; for "
                "points or polygons, pass the result of geopandas.read_file()."
            ) from error
    if isinstance(raster, list):
        raise ValueError(f"{path} holds several grids. Open it, and pass one of them.")
    return raster


def _transform(raster: Any, y: Hashable, x: Hashable) -> Any:
    """Return the stored transform, unless the raster was thinned or flipped since."""
    stored = raster.rio.transform()
    for dim, step in ((y, stored.e), (x, stored.a)):
        steps = np.diff(raster[dim]) if dim in raster.coords else np.empty(0)
        if len(steps) and np.ptp(steps) > 0.1 * np.abs(steps).max():
            raise ValueError(
                f"The raster's {dim!r} is not evenly spaced. Sort it, or put it on a "
                "regular grid with raster.interp()."
            )
        if len(steps) and not np.isclose(steps.mean(), step, rtol=1e-6, atol=0):
            return raster.rio.transform(recalc=True)
    return stored
