import subprocess
import sys

import numpy as np
import pytest
from geopandas.testing import assert_geodataframe_equal
from sklearn.ensemble import RandomForestRegressor

from stcv.datasets import simulated_stations, us_income, us_states


def test_each_states_income_lies_in_that_state():
    income, states = us_income(), us_states()
    assert income.groupby("state").size().to_dict() == dict.fromkeys(states["state"], 81)
    joined = income.query("year == 2009").sjoin(states)
    assert (
        list(joined["state_left"]) == list(joined["state_right"]) == list(states["state"])
    )


@pytest.mark.parametrize(("n_sites", "n_times"), [(1, 1), (7, 3), (100, 120)])
def test_the_simulation_is_a_seeded_full_panel(n_sites, n_times):
    frame = simulated_stations(n_sites, n_times)
    assert frame.groupby("station")["date"].nunique().tolist() == [n_times] * n_sites
    assert frame.notna().all(axis=None)
    np.testing.assert_array_equal(frame.get_coordinates(), frame[["x", "y"]])
    assert_geodataframe_equal(frame, simulated_stations(n_sites, n_times))
    assert not frame.equals(simulated_stations(n_sites, n_times, random_state=1))


def test_random_folds_flatter_a_forest():
    frame, forest = (
        simulated_stations(n_times=30),
        RandomForestRegressor(10, random_state=0),
    )
    features = ["x", "y", "day", "elevation", "cloud"]
    random, blocks = (
        frame.stcv.evaluate(
            forest, y="temperature", features=features, folds=frame.stcv.folds(scheme)
        )
        for scheme in ("random", "lblo")
    )
    assert blocks.scores["estimate"]["rmse"] > 2 * random.scores["estimate"]["rmse"]


def test_importing_the_datasets_loads_nothing_heavy():
    code = "import sys, stcv.datasets; print({'sklearn', 'libpysal'} & set(sys.modules))"
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    )


def test_a_simulation_that_cannot_fit_in_memory_is_refused():
    with pytest.raises(ValueError, match="above the limit"):
        simulated_stations(10**6, 10**6)
