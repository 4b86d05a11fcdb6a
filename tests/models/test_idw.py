import numpy as np
import pytest
from numpy.testing import assert_allclose
from pyproj import Geod

from stcv.models import IDW
from tests.frames import points
from tests.models.dense import distances, lags, scattered, targets


def in_degrees(frame):
    """R measured degrees as if they lay in a plane, which is a frame with no CRS."""
    return frame.set_crs(None, allow_override=True)


def leave_one_out(model, frame):
    shortcut, rows = model.leave_out(frame, "tmax"), np.arange(len(frame))
    found = [shortcut(np.delete(rows, i), rows[[i]])[0][0] for i in rows]
    return frame["tmax"].to_numpy() - found


@pytest.mark.parametrize("name", ["july_22_31", "july_22_31_projected"])
def test_agrees_with_gstat(july, reference, name):
    case = reference("idw")[name]
    values, rtol = case["values"], case["suggested_rtol"]
    rows, new = july.query("day >= 22"), targets(values["predictions"])
    if "crs" in case["parameters"]:
        rows, model = rows.to_crs(5070), IDW(3, time="day", anisotropy=("150 km", 1))
    else:
        rows, new, model = (
            in_degrees(rows),
            in_degrees(new),
            IDW(5, time="day", anisotropy=(1, 1)),
        )
    assert_allclose(model.fit(rows, "tmax").predict(new), new["prediction"], rtol)
    errors = leave_one_out(model, rows)
    found = np.mean(errors**2), np.mean(np.abs(errors))
    assert_allclose(found, [values["loo_mse"], values["loo_mae"]], rtol)


def test_agrees_with_the_book(july, reference):
    values = reference("idw")["whole_july_book"]["values"]
    inverse, gaussian = values["idw"][3], values["gaussian"][5]
    for case, options in [
        (inverse, {"power": inverse["power"]}),
        (gaussian, {"kernel": "gaussian", "bandwidth": gaussian["theta"] ** 0.5}),
    ]:
        errors = leave_one_out(IDW(anisotropy=(1, "1D"), **options), in_degrees(july))
        assert np.mean(errors**2) == pytest.approx(case["loo_mse"], rel=1e-8)


def test_neighbours_equal_brute_force(stations):
    train, test = (
        stations.query("station > 2 & day == day // 2 * 2"),
        stations.query("station <= 2 & day == 0"),
    )
    d = np.hypot(distances(test, train), 7e4 * lags(test, train))
    weights = np.where(d <= np.sort(d)[:, [5]], d**-2.0, 0)
    model = IDW(anisotropy=("70 km", "1D"), n_neighbors=6).fit(train, "temperature")
    assert_allclose(
        model.predict(test), weights @ train["temperature"] / weights.sum(axis=1)
    )


def test_on_the_globe_distances_follow_the_ground():
    frame = points([(170, 60), (-100, -20), (-175, 50)], 4326)
    d = Geod(a=1, b=1).inv([170, -100], [60, -20], [-175] * 2, [50] * 2)[2]
    expected = np.average([0, 1], weights=1 / np.array(d))
    assert IDW(1).fit(frame[:2], [0, 1]).predict(frame[2:]) == pytest.approx([expected])


@pytest.mark.parametrize("model", [IDW(0.01), IDW(500), IDW(n_neighbors=1)])
def test_an_observed_place_gets_the_mean_of_its_rows(model):
    frame = points([(0, 0), (0, 0), (5e5, 5)])
    assert_allclose(model.fit(frame, [1, 2, 9]).predict(frame), [1.5, 1.5, 9])


def test_far_from_a_narrow_gaussian_kernel_the_nearest_row_counts():
    model = IDW(kernel="gaussian", bandwidth="1 m").fit(points([(0, 0), (9, 0)]), [1, 2])
    assert model.predict(points([(1e5, 0)])) == [2]


def test_time_is_used_unless_turned_off(stations):
    assert IDW().fit(stations, "temperature").score(stations, stations["temperature"]) == 1
    means = stations.groupby("station")["temperature"].transform("mean")
    assert_allclose(IDW(time=False).fit(stations, "temperature").predict(stations), means)


def test_too_many_pairs_are_refused():
    frame = scattered(150_000)
    with pytest.raises(ValueError, match="n_neighbors"):
        IDW().fit(frame, np.zeros(len(frame))).predict(frame)
