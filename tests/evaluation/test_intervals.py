"""Intervals against truths known by simulation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from stcv.models import Exponential, Separable, simulate
from tests.frames import panel, points

ZERO = DummyRegressor(strategy="constant", constant=0)


def rmse(frame, folds):
    return frame.stcv.evaluate(ZERO, y="z", features="station", folds=folds).scores.loc[
        "rmse"
    ]


def test_they_cover_the_error_of_a_dependent_field():
    frame = panel(np.random.default_rng(0).uniform(0, 1000, (60, 2)), 24)
    folds = frame.stcv.folds("lblo", n_folds=2)
    field = Exponential(80, sill=0.5) + Separable(
        Exponential(80), Exponential("2D"), sill=0.5
    )
    runs = pd.DataFrame(
        rmse(frame.assign(z=simulate(frame, field, random_state=seed)), folds)
        for seed in range(60)
    )
    assert ((runs["low"] < 1) & (runs["high"] > 1)).mean() >= 0.85
    assert (runs["high"] - runs["low"]).mean() / 2 < 3 * runs["estimate"].std()


def test_forward_intervals_cover_the_next_horizon():
    frame = panel([(0, 0), (9, 9)], 42)
    past = frame[frame["date"] < "2020-02-09"]
    folds = past.stcv.folds("forward", horizon="3D", n_folds=12)
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        daily = rng.lognormal(0, 0.3, 42)
        score = rmse(past.assign(z=np.tile(daily[:39], 2)), folds)
        covered.append(score["low"] < np.sqrt(np.mean(daily[39:] ** 2)) < score["high"])
    assert 0.8 <= np.mean(covered) < 1


def test_copies_of_the_same_rows_do_not_narrow_them():
    rng = np.random.default_rng(0)
    frame = points(rng.random((50, 2)), station=0, z=rng.normal(size=50))
    once, tenfold = (
        rmse(f, f.stcv.folds("lblo")) for f in (frame, pd.concat([frame] * 10))
    )
    assert tenfold["high"] == pytest.approx(once["high"])
    assert once["high"] > once["estimate"]


def test_one_site_at_one_time_has_none():
    frame = points([(0, 0)] * 10, station=0, z=range(10))
    assert rmse(frame, frame.stcv.folds("random"))[["low", "high"]].isna().all()
