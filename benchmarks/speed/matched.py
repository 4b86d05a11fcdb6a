"""The scheme "matched", beside kNNDM and beside the fit that it prepares for."""

from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

import stcv  # noqa: F401
from benchmarks.speed import Job

SIDE = 1e6


def panel(xy, n_days):
    x, y = np.repeat(xy, n_days, axis=0).T
    days = np.tile(np.arange(n_days), len(xy))
    columns = {"x": x, "y": y, "day": days, "date": pd.to_datetime(days, unit="D")}
    return gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy(x, y), crs=5070)


def map_task(n_sites, n_days):
    """Sites in 40 clusters, and a map of 1,024 points on each of their days."""
    rng = np.random.default_rng(0)
    centres = np.repeat(rng.uniform(0, SIDE, (40, 2)), n_sites // 40, axis=0)
    cells = np.reshape(np.meshgrid(*[np.linspace(0, SIDE, 32)] * 2), (2, -1)).T
    return panel(rng.normal(centres, SIDE / 50), n_days), panel(cells, n_days)


def suits_the_task(folds, _):
    assert "suit the task" in folds.audit().verdict


def jobs():
    frame, task = map_task(4000, 30)
    yield Job(
        "matched, 4,000 sites by 30 days",
        "our knndm",
        1 / 10,
        partial(frame.stcv.folds, "matched", predict_at=task),
        partial(frame.stcv.folds, "knndm", predict_at=task),
        suits_the_task,
    )
    frame, task = map_task(2000, 500)
    tenth = frame.sample(frac=0.1, random_state=0)[["x", "y", "day"]]
    response = np.sin(tenth / [1e5, 1e5, 30]).sum(axis=1)
    yield Job(
        "matched, 2,000 sites by 500 days",
        "a 100-tree forest on a tenth of the rows",
        1,
        partial(frame.stcv.folds, "matched", predict_at=task),
        partial(RandomForestRegressor(random_state=0).fit, tenth, response),
        suits_the_task,
    )
