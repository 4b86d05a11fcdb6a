"""Entry points for blocks and chunks."""

from __future__ import annotations

import geopandas as gpd


class BlockCalls:
    """The calls of ``gdf.stcv`` for blocks and chunks."""

    _frame: gpd.GeoDataFrame
