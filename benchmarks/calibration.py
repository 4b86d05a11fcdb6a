"""Check diagnostics on known truths: ``python -m benchmarks.calibration [runs]``."""

import sys
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd

from stcv.models import Exponential, Gaussian, Matern, Separable, Spherical, simulate

EXTENT = 1000  # In metres, and in days.
DAY = pd.Timedelta(days=1)
# Each covariance, and its practical range over its range.
SHAPES = {
    "exponential": (Exponential, 3),
    "spherical": (Spherical, 1),
    "gaussian": (Gaussian, 3**0.5),
    "matern": (partial(Matern, nu=1), 4),
}
TESTS = {
    "moran": ("moran", "p"),
    "moran, normal tail": ("moran", "p_normal"),
    "local_moran": ("local_moran", "p"),
    "correlogram": ("correlogram", "p"),
    "durbin_watson": ("durbin_watson", "p"),
    "space_time_index": ("space_time_index", "p"),
}


def stations(rng, n_sites, n_times=1, clustered=False):
    xy = rng.random((n_sites, 2)) * EXTENT
    if clustered:
        xy = xy[rng.integers(40, size=n_sites)] + rng.normal(0, EXTENT / 40, xy.shape)
    dates = pd.Timestamp("2020") + np.arange(n_times) * (EXTENT // n_times) * DAY
    return gpd.GeoDataFrame(
        {"date": np.tile(dates, n_sites)},
        geometry=gpd.points_from_xy(*xy.repeat(n_times, axis=0).T),
        crs=5070,
    )


def in_space(shape, rng, reach, nugget=0.0, n_sites=1000, **layout):
    frame, (model, scale) = stations(rng, n_sites, **layout), SHAPES[shape]
    values = simulate(frame, model(reach / scale), nugget=nugget, random_state=rng)
    return frame.stcv.suggest(values).distance


def in_time(shape, rng, reach, nugget=0.0, n_sites=50, n_times=200):
    frame, (model, scale) = stations(rng, n_sites, n_times), SHAPES[shape]
    covariance = Separable(Exponential(EXTENT / 15), model(reach / scale * DAY))
    values = simulate(frame, covariance, nugget=nugget, random_state=rng)
    duration = frame.stcv.suggest(values).duration
    return duration and duration / DAY


FIELDS = {
    **{shape: partial(in_space, shape) for shape in SHAPES},
    **{f"{shape} with nugget": partial(in_space, shape, nugget=0.3) for shape in SHAPES},
    "clustered sites": partial(in_space, "exponential", nugget=0.1, clustered=True),
    "the same field 20 times": partial(in_space, "exponential", nugget=0.3, n_times=20),
    "panel in time": partial(in_time, "exponential"),
    "panel in time, with nugget": partial(in_time, "exponential", nugget=0.3),
    "panel in time, spherical": partial(in_time, "spherical", nugget=0.1),
    "one series": partial(in_time, "exponential", n_sites=1, n_times=1000),
}


def generators(runs):
    return (np.random.default_rng([7, run]) for run in range(runs))


def share_within(name, runs):
    """Return how often `suggest` is within a factor of 1.5 of the practical range."""
    hits = 0
    for rng in generators(runs):
        reach = rng.uniform(EXTENT / 10, EXTENT / 3)
        hits += 1 / 1.5 <= (FIELDS[name](rng, reach) or 0) / reach <= 1.5
    return hits / runs


def share_of_false_ranges(runs):
    """Return how often `suggest` finds dependence in white noise: fields and panels."""
    found = []
    for run, rng in enumerate(generators(runs)):
        frame = stations(rng, 60, 50) if run % 2 else stations(rng, 1000)
        table = frame.stcv.suggest(rng.normal(size=len(frame))).table
        found.append((table["finding"] != "independent").any())
    return np.mean(found)


def rejection_rate(name, runs):
    """Return the share of p-values of at most 0.05, on white noise."""
    (call, column), p = TESTS[name], []
    for rng in generators(runs):
        frame = stations(rng, *((20, 10) if call == "space_time_index" else (150, 200)))
        table = getattr(frame.stcv, call)(rng.normal(size=len(frame))).table
        p.append(table[column].dropna())
    return np.mean(pd.concat(p) <= 0.05)


def main(runs=100):
    print("| Test | Rejects white noise at 5% |\n|---|--:|")
    for name in TESTS:
        rate = rejection_rate(name, 20 * runs if "index" in name else runs // 4 + 1)
        print(f"| {name} | {rate:.1%} |", flush=True)
    print(f"| suggest finds any dependence | {share_of_false_ranges(5 * runs):.1%} |")
    print("\n| Field | suggest within a factor of 1.5 |\n|---|--:|")
    for name in FIELDS:
        print(f"| {name} | {share_within(name, runs):.0%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
