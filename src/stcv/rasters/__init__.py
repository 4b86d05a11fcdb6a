"""Rasters as features and as results, on rioxarray.

A raster is a file's path, a DataArray or a Dataset. Needs the ``raster`` extra.
"""

from stcv.rasters.bands import is_raster
from stcv.rasters.output import plot, write
from stcv.rasters.points import extract, sample_cells

__all__ = ["extract", "is_raster", "plot", "sample_cells", "write"]
