"""Textbook formulas on dense matrices, and small helpers, to test the models against."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from tests.frames import METRES, points


def scattered(n, /, seed=0, side=1e5, **columns):
    return points(np.random.default_rng(seed).uniform(0, side, (n, 2))).assign(**columns)


def distances(a, b):
    return cdist(a.get_coordinates(), b.get_coordinates())


def lags(a, b):
    days = [(f["date"] - pd.Timestamp("2020")).dt.days.to_numpy() for f in (a, b)]
    return np.abs(np.subtract.outer(*days))


def krige(S, c, c0, X, x0, z):
    """Return the universal kriging mean and variance; `c` has a column for each target."""
    inverse = np.linalg.inv(S)
    A = np.linalg.inv(X.T @ inverse @ X)
    b = A @ X.T @ inverse @ z
    a = x0.T - X.T @ inverse @ c
    variance = c0 - (c * (inverse @ c)).sum(axis=0) + (a * (A @ a)).sum(axis=0)
    return x0 @ b + c.T @ inverse @ (z - X @ b), variance


def restricted_loss(S, X, z):
    """Return -2 log restricted likelihood, less a constant."""
    inverse = np.linalg.inv(S)
    r = z - X @ np.linalg.solve(X.T @ inverse @ X, X.T @ inverse @ z)
    return (
        np.linalg.slogdet(S)[1] + np.linalg.slogdet(X.T @ inverse @ X)[1] + r @ inverse @ r
    )


def coverage(model, test, y):
    interval = model.predict_interval(test)
    return test[y].between(interval["lower"], interval["upper"]).mean()


def targets(listed):
    """Return R's prediction points as a frame."""
    table = pd.DataFrame(listed)
    if "lon" in table:
        return points(table[["lon", "lat"]], 4326, **table)
    return points(1000 * table[["x", "y"]], METRES, **table)
