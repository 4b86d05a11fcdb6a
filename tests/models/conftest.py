import matplotlib.pyplot as plt
import pytest

import stcv


@pytest.fixture(scope="session")
def july(real):
    noaa = real("noaa_tmax")
    rows = noaa[noaa["date"].between("1993-07-01", "1993-07-31")]
    return rows.assign(day=rows["date"].dt.day, lon=rows.geometry.x, lat=rows.geometry.y)


@pytest.fixture(scope="session")
def stations():
    return stcv.datasets.simulated_stations(n_sites=25, n_times=12)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")
