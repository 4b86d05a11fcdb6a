import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from scipy.special import gamma, kv

from stcv.models import (
    Exponential,
    Gaussian,
    Gneiting,
    Matern,
    Separable,
    Spherical,
    simulate,
)
from tests.frames import lattice, panel, points
from tests.models.dense import distances, lags, scattered


@pytest.mark.parametrize("nu", [0.2, 0.8, 1.0, 2.5, 7])
def test_matern_follows_its_formula(nu):
    y = np.geomspace(1e-7, 200, 5000)
    expected = 2 ** (1 - nu) / gamma(nu) * y**nu * kv(nu, y)
    np.testing.assert_allclose(Matern(nu=nu).correlation(y), expected, atol=1e-11, rtol=0)
    assert Matern(nu=nu).correlation(np.zeros(1)) == 1


@pytest.mark.parametrize(
    ("covariance", "formula"),
    [
        (Spherical(3, sill=2), lambda h, u: 2 - h + h**3 / 27),
        (Gaussian(2, anisotropy=(1, "1D")), lambda h, u: np.exp(-(h**2 + u**2) / 4)),
        (Gneiting(2, "1D", beta=1), lambda h, u: np.exp(-h / 2 / (1 + u) ** 0.5) / (1 + u)),
        (
            Exponential(5) + Separable(Exponential(1), Exponential("2D"), sill=3),
            lambda h, u: np.exp(-h / 5) + 3 * np.exp(-h - u / 2),
        ),
    ],
)
def test_fields_have_their_covariance(covariance, formula):
    # Patches far apart are independent copies of one small panel with a missing row.
    n = 1300
    xy = (1000 * lattice(37)[:n, None] + [[0, 0], [1, 1]]).reshape(-1, 2)
    frame = panel(xy, 2)[np.tile([True, True, True, False], n)]
    draws = simulate(frame, covariance, nugget=0.5).to_numpy().reshape(n, 3)
    one = frame[:3]
    expected = formula(distances(one, one), lags(one, one)) + 0.5 * np.eye(3)
    np.testing.assert_allclose(np.cov(draws.T), expected, atol=0.12 * expected[0, 0])


def test_many_scattered_rows_keep_the_variogram():
    frame = scattered(20_000)
    field = simulate(frame, Exponential("1 km", sill=2)).to_numpy()
    xy = frame.get_coordinates().to_numpy()
    h, other = KDTree(xy).query(xy, [2, 10, 60])
    found = ((field[:, None] - field[other]) ** 2).mean(axis=0) / 2
    np.testing.assert_allclose(found, 2 * (1 - np.exp(-h / 1000)).mean(axis=0), rtol=0.06)


@pytest.mark.parametrize(
    "covariance", [Matern(2), Separable(Matern(2), Gaussian("2D")), Gneiting(2, "2D")]
)
def test_a_row_gets_the_same_value_in_any_order(covariance):
    frame = panel(lattice(4), 5).sample(70, random_state=0)
    first = simulate(frame, covariance, nugget=1)
    pd.testing.assert_series_equal(simulate(frame[::-1], covariance, nugget=1)[::-1], first)
    assert not first.equals(simulate(frame, covariance, nugget=1, random_state=1))


def test_the_antimeridian_is_no_border():
    frame = points([(179.999, 0), (-179.999, 0), (180.001, 0), (0, 0)], 4326)
    a, b, same, far = simulate(frame, Matern("500 km"))
    assert b == same
    assert abs(a - b) < 0.01 < abs(a - far)


@pytest.mark.parametrize(
    ("covariance", "message"),
    [
        (Matern(), "lacks range="),
        (Matern("0 km"), "above 0"),
        (Matern(1), "no unit"),
        (Matern("1 km", sill=-1), "not negative"),
        (Gneiting("1 km", "1D", alpha=2), "at most 1"),
        (Gneiting("1 km", "1D", beta=1), "on the globe"),
        (Separable(Matern("1 km", sill=2), Matern("1D")), "Give the sill to Separable"),
        (Separable(Matern("1 km"), Matern("1 km")), "not a duration"),
        (Matern("1 km", anisotropy="1 km"), "a distance and the duration"),
        ("matern", "must be one of stcv.models"),
    ],
)
def test_bad_covariances_are_named(covariance, message):
    with pytest.raises((ValueError, TypeError), match=message):
        simulate(panel(lattice(2), 2, crs=4326), covariance)
