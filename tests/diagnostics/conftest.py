import matplotlib.pyplot as plt
import numpy as np
import pytest


@pytest.fixture(scope="session")
def july(real):
    """July 1993 as R saw it: projected, with the residuals of a trend surface."""
    rows = real("noaa_tmax").query("'1993-07-01' <= date <= '1993-07-31'")
    x, y, day = rows.geometry.x, rows.geometry.y, rows["date"].dt.day
    terms = np.column_stack([np.ones(len(rows)), x, y, day, x * y, x * day, y * day])
    residual = rows["tmax"] - terms @ np.linalg.lstsq(terms, rows["tmax"])[0]
    return rows.assign(lon=x, lat=y, residual=residual).to_crs(5070)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")
