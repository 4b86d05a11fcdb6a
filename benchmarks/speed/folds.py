"""Buffers, `evaluate` and the import."""

import subprocess
import sys
from functools import partial

import geopandas as gpd
import numpy as np
from scipy.spatial import cKDTree
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_validate

import stcv
from benchmarks.speed import Job

BUFFER = 10_000


def scattered(n):
    xy = np.random.default_rng(0).uniform(0, 1e6, (n, 2))
    return gpd.GeoDataFrame(geometry=gpd.points_from_xy(*xy.T), crs=5070), xy


def training_sizes(frame, scheme, **options):
    return [len(train) for train, _ in frame.stcv.folds(scheme, buffer=BUFFER, **options)]


def buffered_folds():
    frame, _ = scattered(100_000)
    for name, blocks in {
        "compact": frame.stcv.blocks("kmeans", n_blocks=10),
        "scattered": frame.stcv.blocks("grid", size="100 km"),
    }.items():
        fold = frame.stcv.folds("lblo", blocks=blocks, n_folds=10).labels
        labels = fold.to_numpy()

        def tree_for_each_fold(labels=labels):
            xy = frame.get_coordinates().to_numpy()
            sizes = []
            for number in range(10):
                rest = np.flatnonzero(labels != number)
                tree = cKDTree(xy[labels == number])
                nearest = tree.query(xy[rest], distance_upper_bound=2 * BUFFER)[0]
                sizes.append(len(rest[nearest > BUFFER]))
            return sizes

        yield Job(
            f"buffered folds, 100,000 points, 10 {name} folds",
            "a bounded KD-tree query for each fold",
            2,
            partial(training_sizes, frame, "predefined", labels=fold),
            tree_for_each_fold,
            np.testing.assert_array_equal,
        )


def buffered_leave_one_out():
    frame, xy = scattered(4000)
    expected = len(xy) - cKDTree(xy).query_ball_point(xy, BUFFER, return_length=True)
    return Job(
        "buffered leave-one-out, 4,000 points",
        "50 KD-tree passes",
        1,
        partial(training_sizes, frame, "lolo"),
        lambda: [cKDTree(xy).query(xy) for _ in range(50)][0],  # noqa: RUF015
        lambda ours, _: np.testing.assert_array_equal(np.sort(ours), np.sort(expected)),
    )


def evaluations():
    forest = RandomForestRegressor(10, min_samples_leaf=5, random_state=0)
    features = ["x", "y", "day", "elevation"]
    for model, n_sites, n_times, scheme in [
        (Ridge(), 30, 10, "lblo"),
        (Ridge(), 100, 120, "lolo"),
        (Ridge(), 2000, 500, "lblo"),
        (forest, 100, 120, "lblo"),
    ]:
        frame = stcv.datasets.simulated_stations(n_sites, n_times)
        folds = frame.stcv.folds(scheme)
        data = frame[features], frame["temperature"]
        yield Job(
            f"evaluate, {type(model).__name__}, {len(frame):,} rows, {len(folds)} folds",
            "cross_validate",
            1 / 1.1,
            partial(
                frame.stcv.evaluate, model, y="temperature", features=features, folds=folds
            ),
            partial(cross_validate, model, *data, cv=folds),
            lambda a, b: np.testing.assert_allclose(a.fold_scores["r2"], b["test_score"]),
            slack=0.05,
        )


def importing(module):
    return subprocess.call([sys.executable, "-c", f"import {module}"])


def jobs():
    yield from buffered_folds()
    yield buffered_leave_one_out()
    yield from evaluations()
    yield Job(
        "import stcv",
        "import geopandas",
        1,
        partial(importing, "stcv"),
        partial(importing, "geopandas"),
        np.testing.assert_equal,
        slack=0.15,
    )
