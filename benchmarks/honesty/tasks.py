"""Prediction tasks whose truth is known. Each is a function of a random generator."""

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

from stcv.models import Exponential, Matern, Separable, simulate

DATA = Path(__file__).parents[3] / "shared" / "data"
SIDE, SITES, DAYS = 1e6, 120, 30
FOREST = {"n_estimators": 25, "min_samples_leaf": 3, "max_features": 0.6, "random_state": 0}


@dataclass
class Case:
    data: gpd.GeoDataFrame
    target: gpd.GeoDataFrame
    features: list[str] = field(default_factory=lambda: ["x", "y", "day", "covariate"])
    model: object = field(default_factory=lambda: RandomForestRegressor(**FOREST))
    metric: str = "rmse"


def even(rng, n=SITES):
    return rng.uniform(0, SIDE, (n, 2))


def clustered(rng, n_clusters, spread, n=SITES):
    centres = rng.uniform(0.05 * SIDE, 0.95 * SIDE, (n_clusters, 2))
    return centres[np.arange(n) % n_clusters] + rng.normal(0, spread * SIDE, (n, 2))


def map_cells():
    axis = (np.arange(20) + 0.5) * SIDE / 20
    return np.array([(x, y) for x in axis for y in axis])


def rows(xy, days):
    """Every site on every day."""
    x, y = np.repeat(xy, len(days), axis=0).T
    return pd.DataFrame({"x": x, "y": y, "day": np.tile(days, len(xy))})


def simulated(rng, data, target, lasting="150 km", passing=("150 km", "3D")):
    """Draw one world: a covariate, and lasting and passing fields that it leaves out."""
    both = pd.concat([data, target], ignore_index=True)
    both["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(both["day"], "D")
    world = gpd.GeoDataFrame(both, geometry=gpd.points_from_xy(both.x, both.y), crs=5070)
    hidden = Exponential(lasting) + Separable(*map(Exponential, passing))
    world["covariate"] = simulate(world, Matern("100 km", nu=1.5), random_state=rng)
    world["z"] = world["covariate"] + simulate(world, hidden, nugget=0.25, random_state=rng)
    return Case(world[: len(data)], world[len(data) :])


def map_from(rng, xy, **fields):
    days = np.arange(DAYS)
    return simulated(rng, rows(xy, days), rows(map_cells(), days), **fields)


def map_even(rng):
    return map_from(rng, even(rng))


def map_loose(rng):
    return map_from(rng, clustered(rng, 15, 0.06))


def map_tight(rng):
    return map_from(rng, clustered(rng, 15, 0.015))


def forecast_same(rng):
    xy = even(rng)
    return simulated(rng, rows(xy, np.arange(DAYS)), rows(xy, DAYS + np.arange(4)))


def forecast_new(rng):
    return simulated(
        rng, rows(even(rng), np.arange(DAYS)), rows(map_cells(), DAYS + np.arange(4))
    )


def fill_gaps(rng):
    everything = rows(even(rng), np.arange(DAYS))
    since = everything["day"] - np.repeat(rng.integers(0, DAYS - 5, SITES), DAYS)
    missing = since.between(0, 5)
    return simulated(rng, everything[~missing], everything[missing])


@cache
def real(name):
    return gpd.read_parquet(DATA / f"{name}.parquet")


def noaa(rng):
    """A random month of maximum temperatures, from the stations near six centres."""
    start = pd.Timestamp("1990-02-01") + pd.Timedelta(days=int(rng.integers(1380)))
    frame = real("noaa_tmax")
    day = (frame["date"] - start).dt.days
    frame = frame.assign(day=day, z=frame["tmax"])[day.between(0, DAYS - 1)].to_crs(5070)
    frame = frame.assign(x=frame.geometry.x, y=frame.geometry.y)
    stations = frame.groupby("id")[["x", "y"]].first()
    remoteness = cdist(stations, stations.sample(6, random_state=rng)).min(axis=1)
    near = frame["id"].isin(stations.index[remoteness <= np.median(remoteness)])
    return Case(frame[near], frame[~near], ["x", "y", "day"])


def irregular_times(rng):
    """Each site is visited 20 times, at hours of its own; the task is a map."""

    def visits(xy, n):
        return rows(xy, np.zeros(n)).assign(
            day=rng.integers(0, DAYS * 24, n * len(xy)) / 24
        )

    return simulated(rng, visits(clustered(rng, 20, 0.05), 20), visits(map_cells(), 5))


def moving_sensors(rng):
    """Twenty sensors on random walks, so that no site is seen twice; the task is a map."""
    tracks = even(rng, 20)[:, None] + rng.normal(0, 0.012 * SIDE, (20, 2 * DAYS, 2)).cumsum(
        axis=1
    )
    data = rows(tracks.reshape(-1, 2), [0]).assign(day=np.tile(np.arange(2 * DAYS) / 2, 20))
    return simulated(rng, data, rows(map_cells(), np.arange(0, DAYS, 3)))


def no_time(rng):
    case = simulated(
        rng, rows(clustered(rng, 30, 0.03, 600), [0]), rows(even(rng, 1000), [0])
    )
    data, target = (part.drop(columns=["date", "day"]) for part in (case.data, case.target))
    return Case(data, target, ["x", "y", "covariate"])


def classifier(rng):
    case = map_loose(rng)
    middle = case.data["z"].median()
    data, target = (part.assign(z=part["z"] > middle) for part in (case.data, case.target))
    return Case(data, target, model=RandomForestClassifier(**FOREST), metric="accuracy")


def linear_model(rng):
    splines = SplineTransformer(n_knots=5, extrapolation="constant")
    model = make_pipeline(StandardScaler(), splines, Ridge())
    return replace(map_loose(rng), model=model)


def later_forecast(rng):
    """Days 5 to 8 ahead, in a world whose passing dependence is short but slow."""
    xy = clustered(rng, 20, 0.05)
    data, target = rows(xy, np.arange(60)), rows(xy, 64 + np.arange(4))
    return simulated(rng, data, target, "300 km", ("60 km", "8D"))


def cookfarm(rng):
    """Soil moisture on 30 days of a random year, at a third of the loggers, hidden."""
    frame = real("cookfarm")
    day = frame["cday"] - rng.integers(frame["cday"].min() + 300, frame["cday"].max() - 300)
    frame = frame.assign(z=frame["VW"])[day.between(0, 299) & (day % 10 == 0)]
    loggers = np.unique(frame["SOURCEID"].astype(str))
    hidden = frame["SOURCEID"].isin(rng.choice(loggers, len(loggers) // 3, replace=False))
    features = [
        "Easting",
        "Northing",
        "altitude",
        "DEM",
        "TWI",
        "NDRE.M",
        "Precip_cum",
        "cday",
    ]
    return Case(frame[~hidden], frame[hidden], features)


MAIN = [map_even, map_loose, map_tight, forecast_same, forecast_new, fill_gaps, noaa]
UNTUNED = [
    irregular_times,
    moving_sensors,
    no_time,
    classifier,
    linear_model,
    later_forecast,
    cookfarm,
]
NEED_DATA = {noaa, cookfarm}
