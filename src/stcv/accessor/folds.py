"""Entry points for folds."""

from __future__ import annotations

import geopandas as gpd


class FoldCalls:
    """The calls of ``gdf.stcv`` for folds."""

    _frame: gpd.GeoDataFrame
