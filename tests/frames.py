"""Small frames for tests."""

import geopandas as gpd
import numpy as np
import pandas as pd

METRES = "EPSG:5070"


def points(xy, crs=METRES, **columns):
    x, y = np.asarray(xy, dtype=float).T
    return gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy(x, y), crs=crs)


def lattice(side, step=1.0):
    axis = np.arange(side) * step
    return np.array([(x, y) for x in axis for y in axis])


def panel(xy, n_times, crs=METRES):
    """Every site on every day, with columns `station` and `date`."""
    days = pd.date_range("2020-01-01", periods=n_times)
    return points(
        np.repeat(xy, n_times, axis=0),
        crs,
        station=np.repeat(np.arange(len(xy)), n_times),
        date=np.tile(days, len(xy)),
    )
