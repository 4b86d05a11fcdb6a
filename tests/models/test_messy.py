"""Frames as people bring them give the clean predictions, or an error with the cause."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from stcv.models import (
    GAM,
    IDW,
    Gneiting,
    KernelConvolution,
    KrigedKalman,
    Kriging,
    Matern,
    SiteRegression,
    TrendSurface,
)
from tests import messy

FIXED = {"nugget": 0.1, "optimize": False, "covariates": "cloud"}
MODELS = {
    "idw": IDW(),
    "trend": TrendSurface(covariates="cloud"),
    "gam": GAM(n_space=4, n_time=2, interactions=False, covariates="cloud"),
    "sites": SiteRegression("1D", "cloud", site="station"),
    "kriging": Kriging(Gneiting("200 km", "2D"), **FIXED),
    "kalman": KrigedKalman(
        Matern("99 km"), drift=0.1, lasting=False, site="station", **FIXED
    ),
    "convolution": KernelConvolution("900 km", "20D", variance=1, nugget=0.1),
}
CLEAN = messy.clean(n_sites=8)
pytestmark = pytest.mark.filterwarnings("ignore:The forecast is the site's mean")


def fit(name, frame, time="date"):
    return clone(MODELS[name]).set_params(time=time).fit(frame, "value")


@cache
def expected(name):
    return fit(name, CLEAN).predict(CLEAN)


@pytest.mark.parametrize("form", [*messy.READABLE, *messy.FILES])
def test_the_form_of_the_frame_changes_no_prediction(form, tmp_path):
    change = messy.READABLE.get(form) or (lambda f: messy.FILES[form](f, tmp_path))
    frame = change(CLEAN)
    # In a zone whose clocks change, one day is an hour short.
    tolerance = 0.06 if form in ("zoned", "mixed offsets") else 1e-5
    for name in MODELS:
        found = fit(name, frame).predict(frame)
        assert_allclose(found, expected(name), atol=tolerance, err_msg=name)


@pytest.mark.parametrize(
    ("change", "message"), messy.UNREADABLE.values(), ids=messy.UNREADABLE
)
@pytest.mark.parametrize("name", MODELS)
def test_what_cannot_be_read_is_named(name, change, message):
    # Some models allow a missing y, and named sites need only one geometry each.
    model = SiteRegression("1D") if name == "sites" else clone(MODELS[name])
    with pytest.raises(ValueError, match=message):
        model.set_params(time="date").fit(change(CLEAN).fillna({"value": 1}), "value")


@pytest.mark.parametrize("name", MODELS)
def test_dates_left_as_text_are_not_passed_over(name):
    with pytest.raises(ValueError, match="time='date'"):
        fit(name, messy.READABLE["ISO dates"](CLEAN), time=None)


@pytest.mark.parametrize("code", [-3.4e38, 1e300])
@pytest.mark.parametrize("name", MODELS)
def test_a_code_for_missing_data_is_named(name, code):
    with pytest.raises(ValueError, match=r"in 1 row\. If that is a code for missing"):
        fit(name, CLEAN.assign(value=CLEAN["value"].mask(CLEAN.index == 3, code)))


@pytest.mark.parametrize("spell", [float, str, " {} ".format])
def test_a_site_is_known_however_its_id_is_spelled(spell):
    frame = CLEAN.assign(station=CLEAN["station"].str[1:].astype(int))
    found = fit("sites", frame).predict(frame.assign(station=frame["station"].map(spell)))
    assert np.allclose(found, expected("sites"))
