"""Maps of folds beside GeoPandas' own, which are handed one row for each site."""

from io import BytesIO

import geopandas as gpd
import matplotlib.pyplot as plt
import numpy as np

import stcv  # noqa: F401
from benchmarks.speed import Job

N_SITES = 20_000


def jobs():
    plt.switch_backend("Agg")
    x, y = np.random.default_rng(0).uniform(0, 1e6, (2, N_SITES))
    gdf = gpd.GeoDataFrame(geometry=gpd.points_from_xy(x, y), crs=5070)
    folds = gdf.stcv.folds("lblo")
    labelled = gdf.assign(fold=folds.labels)
    style = {"column": "fold", "categorical": True, "legend": True}

    def saved(ax):
        ax.figure.savefig(BytesIO(), format="png")
        plt.close(ax.figure)
        return sum(len(dots.get_offsets()) for dots in ax.collections)

    def same_count(ours, theirs):
        assert ours == theirs == N_SITES

    yield Job(
        "static map of folds, 20,000 sites",
        "GeoPandas plot",
        2,
        lambda: saved(folds.plot()),
        lambda: saved(labelled.plot(markersize=2, **style)),
        same_count,
    )

    def same_area(ours, theirs):
        np.testing.assert_allclose(ours.get_bounds(), theirs.get_bounds(), atol=1e-5)

    def rendered(m):
        m.get_root().render()
        return m

    yield Job(
        "interactive map of folds, 20,000 sites",
        "GeoPandas explore",
        2,
        lambda: rendered(folds.explore()),
        lambda: rendered(labelled.explore(**style)),
        same_area,
    )
