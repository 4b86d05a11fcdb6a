import json
import os
from pathlib import Path

import geopandas as gpd
import matplotlib
import pytest

import stcv

matplotlib.use("Agg")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and R's values, which CI must have."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def real(shared):
    return lambda name: gpd.read_parquet(shared / "data" / f"{name}.parquet")


@pytest.fixture(scope="session")
def reference(shared):
    return lambda name: json.loads((shared / "reference" / f"{name}.json").read_text())


@pytest.fixture(scope="session")
def states():
    return stcv.datasets.us_states()
