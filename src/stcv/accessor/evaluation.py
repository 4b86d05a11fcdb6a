"""Entry points for scoring models."""

from __future__ import annotations

import geopandas as gpd


class EvaluationCalls:
    """The calls of ``gdf.stcv`` for scoring models."""

    _frame: gpd.GeoDataFrame
