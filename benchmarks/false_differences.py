"""How often `compare` calls two equally good models different.

Each model sees one of two features that are drawn alike and count alike.
Run ``python -m benchmarks.false_differences [n_draws]``.
"""

import sys

import geopandas as gpd
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from stcv.models import Exponential, Separable, simulate

# The sites, the times, the folds, and the covariance of the features and of the noise.
CASES = {
    "independent rows": (300, 1, "random", Exponential("1 m")),
    "range of 3% of the extent": (300, 1, "lblo", Exponential("30 km")),
    "range of 10% of the extent": (300, 1, "lblo", Exponential("100 km")),
    "range of 30% of the extent": (300, 1, "lblo", Exponential("300 km")),
    "panel, range of 10% and 3 days": (
        50,
        30,
        "lblo",
        Separable(Exponential("100 km"), Exponential("3D")),
    ),
}


def false_share(n_sites, n_times, scheme, covariance, n_draws):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 1e6, (2, n_sites)).repeat(n_times, axis=1)
    dates = np.tile(pd.date_range("2020", periods=n_times), n_sites)
    frame = gpd.GeoDataFrame({"date": dates}, geometry=gpd.points_from_xy(x, y), crs=5070)
    folds, models = frame.stcv.folds(scheme), dict.fromkeys("ab", LinearRegression())
    differs = []
    for _ in range(n_draws):
        a, b, noise = (
            simulate(frame, covariance, nugget=0.1, random_state=rng) for _ in "abe"
        )
        table = frame.assign(a=a, b=b).stcv.compare(
            models,
            y=a + b + noise,
            features={"a": "a", "b": "b"},
            folds=folds,
            scoring="rmse",
        )
        differs.append(table["differs"].any())
    return np.mean(differs)


if __name__ == "__main__":
    n_draws = int(sys.argv[1]) if sys.argv[1:] else 300
    for name, case in CASES.items():
        print(f"| {name} | {false_share(*case, n_draws):.0%} |", flush=True)
