"""Entry points for measuring dependence."""

from __future__ import annotations

import geopandas as gpd


class DiagnosticCalls:
    """The calls of ``gdf.stcv`` for measuring dependence."""

    _frame: gpd.GeoDataFrame
