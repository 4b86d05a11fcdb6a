"""What forward selection keeps, and its error at new sites, under two kinds of folds.

Run ``python -m benchmarks.selection_at_new_sites [cookfarm.parquet]``.
"""

import sys

import geopandas as gpd
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline

import stcv

FOREST = RandomForestRegressor(8, min_samples_leaf=5, max_features=0.5, random_state=0)
SCHEMES = ("random", "lolo")


def loggers(n_sites, rng):
    """Two causes that vary by row, a lasting level, and two columns that tag the site."""
    xy = rng.uniform(0, 1e5, (2, n_sites)).repeat(15, axis=1)
    rain, sun = rng.normal(size=xy.shape)
    tag_1, tag_2, level = rng.normal(size=(3, n_sites)).repeat(15, axis=1)
    X = pd.DataFrame({"rain": rain, "sun": sun, "tag_1": tag_1, "tag_2": tag_2})
    return (
        gpd.GeoDataFrame(X, geometry=gpd.points_from_xy(*xy)),
        X,
        rain + sun + 1.5 * level,
    )


def simulated(n_draws=20):
    rng, rows = np.random.default_rng(0), []
    for _ in range(n_draws):
        (frame, X, y), (_, new, truth) = loggers(60, rng), loggers(500, rng)
        for scheme in SCHEMES:
            selector = stcv.ForwardSelector(FOREST, cv=frame.stcv.folds(scheme, n_folds=5))
            predicted = make_pipeline(selector, FOREST).fit(X, y).predict(new)
            tagged = any(name.startswith("tag") for name in selector.selected_)
            rows.append(
                (scheme, tagged, selector.score_, np.mean((predicted - truth) ** 2) ** 0.5)
            )
    columns = ["folds", "keeps a tag", "claimed RMSE", "true RMSE"]
    print(pd.DataFrame(rows, columns=columns).groupby("folds").mean().round(2))


def cookfarm(path):
    farm = gpd.read_parquet(path).dropna().sample(3000, random_state=0)
    features = list(farm.columns.drop(["SOURCEID", "VW", "Date", "geometry"]))
    models = {"all features": FOREST}
    for scheme in SCHEMES:
        folds = farm.stcv.folds(scheme, n_folds=3)
        selector = stcv.ForwardSelector(FOREST, cv=folds).fit(farm[features], farm["VW"])
        print(f"{scheme}: keeps {selector.selected_}, claims {selector.score_:.3f}")
        models[scheme] = make_pipeline(
            stcv.ForwardSelector(FOREST, cv=folds.inner()), FOREST
        )
    outer = farm.stcv.folds("lolo", n_folds=4)
    print(farm.stcv.compare(models, y="VW", features=features, folds=outer, scoring="rmse"))


if __name__ == "__main__":
    cookfarm(sys.argv[1]) if sys.argv[1:] else simulated()
