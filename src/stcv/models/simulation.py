"""Seeded Gaussian fields in space and time."""

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.sparse.linalg import spsolve_triangular

from stcv.frame import Column, Floats, Ints, Seed, Sites, refuse_unused, seeded
from stcv.frame.sites import group_by
from stcv.frame.units import parse_number
from stcv.models.covariances import Covariance, Separable, Sum
from stcv.models.layout import Layout, at_speed
from stcv.models.neighbours import (
    JITTER,
    batches,
    conditionals,
    earlier_neighbours,
    lags_within,
)
from stcv.models.parameters import check_covariance, resolve

MAX_EXACT = 4000
N_COARSE = 1000
N_NEIGHBOURS = 24
# A separable field is drawn at all sites by all times, unless that is far too many.
MAX_CELLS_PER_ROW = 30


def simulate(
    frame: gpd.GeoDataFrame,
    covariance: Covariance,
    *,
    nugget: float = 0,
    time: Column | None = None,
    random_state: Seed = 0,
) -> pd.Series:
    """Draw a Gaussian field of mean 0 at the rows of a frame.

    The draw is exact up to 4,000 distinct points, and for a `Separable` covariance
    up to 4,000 sites by 4,000 times. Beyond that, points are drawn in random order,
    each given its 24 nearest earlier ones. The order of the rows does not matter.

    Parameters
    ----------
    frame : GeoDataFrame
        The places, and the times if the covariance has any.
    covariance : Covariance
        Such as ``Matern("50 km")``, which is the same at all times, a `Separable`
        or `Gneiting` one, or a sum of these.
    nugget : float
        The variance of independent noise added to each row.
    time : column name, optional
        By default, the frame's only datetime column.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    Series
        The field, on the frame's index.

    Examples
    --------
    >>> import stcv
    >>> from stcv.models import Matern, simulate
    >>> stations = stcv.datasets.simulated_stations(n_sites=20, n_times=3)
    >>> simulate(stations, Matern("50 km")).nunique()
    20
    """
    timed = check_covariance(covariance).uses_time
    if not timed:
        refuse_unused(f"{covariance!r} is the same at all times, so it", time=time)
    spread = np.sqrt(parse_number(nugget, "nugget", "a variance"))
    sites, rng = Sites(frame), seeded(random_state)
    layout = Layout.of(frame, sites, time if timed else False, required=timed)
    where = layout.where(sites, layout.times)
    when = layout.times.codes if layout.times else np.zeros_like(sites.codes)
    field = _draw(resolve(covariance, layout), where, sites.codes, when, rng)
    if spread:
        order = np.argsort(sites.codes * (when.max() + 1) + when, kind="stable")
        field[order] += rng.normal(scale=spread, size=len(field))
    return pd.Series(field, frame.index, name="field")


def _draw(
    covariance: Covariance, where: Floats, site: Ints, when: Ints, rng: np.random.Generator
) -> Floats:
    """Return the field at each row, given the number of its site and its time."""
    if isinstance(covariance, Sum):
        first = _draw(covariance.first, where, site, when, rng)
        return first + _draw(covariance.second, where, site, when, rng)
    shape = site.max() + 1, when.max() + 1
    if isinstance(covariance, Separable) and np.prod(shape) <= MAX_CELLS_PER_ROW * len(
        site
    ):
        sites, times = np.zeros((shape[0], where.shape[1])), np.zeros((shape[1], 2))
        sites[site, :-1], times[when, -1] = where[:, :-1], where[:, -1]
        in_space = _correlate(covariance, sites, rng.normal(size=shape), rng)
        field = _correlate(covariance, times, in_space.T, rng)
        return field[when, site] / np.sqrt(covariance.sill)
    points = group_by(site, when * covariance.uses_time)
    white = rng.normal(size=(len(points.rows), 1))
    return _correlate(covariance, where[points.rows], white, rng)[points.codes, 0]


def _correlate(
    covariance: Covariance, where: Floats, white: Floats, rng: np.random.Generator
) -> Floats:
    """Turn each column of independent noise into a field at distinct points."""
    n = len(where)
    if n <= MAX_EXACT:
        matrix = np.vstack([covariance.between(where[run], where) for run in batches(n, n)])
        matrix.flat[:: n + 1] += JITTER * covariance.sill
        return linalg.cholesky(matrix.T, lower=True, overwrite_a=True) @ white

    order = rng.permutation(n)
    where, later = where[order], np.arange(N_COARSE, n)
    near = earlier_neighbours(at_speed(where, covariance.speed), later, N_NEIGHBOURS)
    groups = np.column_stack([near, later])
    parts = [
        conditionals(covariance, lags_within(where[groups[run]]), 0.0)
        for run in batches(len(later), groups.shape[1] ** 2)
    ]
    weights, variance = map(np.concatenate, zip(*parts, strict=True))
    shocks = np.vstack(
        [
            _correlate(covariance, where[:N_COARSE], white[:N_COARSE], rng),
            np.sqrt(variance)[:, None] * white[N_COARSE:],
        ]
    )
    entries = -weights.ravel(), (later.repeat(N_NEIGHBOURS), near.ravel())
    system = sparse.csr_array(sparse.csr_matrix(entries, shape=(n, n)))
    return spsolve_triangular(system, shocks, unit_diagonal=True)[np.argsort(order)]
