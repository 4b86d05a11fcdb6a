"""Apply a function of a table to the cells of a raster, chunk by chunk."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stcv.rasters.bands import Bands

# A model may need far more memory for each row than the raster does.
BATCH_CELLS = 2**17


def map_cells(
    function: Callable[[pd.DataFrame], pd.DataFrame],
    bands: Bands,
    features: Sequence[Hashable],
    outputs: Sequence[str],
) -> Any:
    """Return a Dataset of the columns `outputs` of `function`, on the grid of `bands`.

    `function` gets the cells that have data in all of `features`; the others are NaN.
    """
    import xarray as xr

    # The grid fills out the result even if no feature varies along both axes.
    arrays = bands.select([*features, bands.y, bands.x])
    stacked = xr.apply_ufunc(
        _on_chunk,
        *xr.unify_chunks(*arrays),
        kwargs={"function": function, "features": features, "outputs": outputs},
        output_core_dims=[["output"]],
        dask="parallelized",
        dask_gufunc_kwargs={"output_sizes": {"output": len(outputs)}},
        output_dtypes=[float],
        keep_attrs=False,
    )
    stacked = stacked.transpose("output", ..., bands.y, bands.x)
    stacked = stacked if bands.lazy else stacked.compute()
    result = xr.Dataset(
        {
            name: stacked[i].assign_attrs(long_name=name, _FillValue=np.nan)
            for i, name in enumerate(outputs)
        }
    )
    return bands.georeferenced(result)


def _on_chunk(
    *arrays: np.ndarray,
    function: Callable[[pd.DataFrame], pd.DataFrame],
    features: Sequence[Hashable],
    outputs: Sequence[str],
) -> np.ndarray:
    arrays = np.broadcast_arrays(*arrays)
    columns = {name: array.ravel() for name, array in zip(features, arrays, strict=False)}
    complete = np.flatnonzero(
        np.logical_and.reduce([pd.notna(c) for c in columns.values()])
    )
    result = np.full((len(outputs), arrays[0].size), np.nan)
    for start in range(0, len(complete), BATCH_CELLS):
        cells = complete[start : start + BATCH_CELLS]
        table = function(pd.DataFrame({name: c[cells] for name, c in columns.items()}))
        for row, name in zip(result, outputs, strict=True):
            row[cells] = table[name].to_numpy(dtype=float, na_value=np.nan)
    return np.moveaxis(result.reshape(-1, *arrays[0].shape), 0, -1)
