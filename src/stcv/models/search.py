"""Fitting a covariance and a nugget by likelihood."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from stcv.frame import Floats
from stcv.models.covariances import Covariance
from stcv.models.layout import Layout, Rows, extent, spacing
from stcv.models.likelihood import MAX_EXACT, N_COARSE, Likelihood
from stcv.models.parameters import SHARES, resolve, upper_limit
from stcv.models.process import Points, Process

STEP = 1e-6
# A slope, in log likelihood per point, that is flat enough wherever the search stopped.
FLAT = 1e-3
RATIOS = 1e-7, 1e5


class Search:
    """A process as a vector to vary, with a start and bounds that suit the rows.

    Variances are relative to the first sill, which stays 1. A nugget of 0 stays 0.
    """

    def __init__(
        self, covariance: Covariance, nugget: float | None, rows: Rows, layout: Layout
    ) -> None:
        near, far = spacing(rows.sites.points), extent(rows.sites.points)
        speed, distance = rows.typical_speed(), np.sqrt(near * far)
        guesses = {"distance": distance, "duration": distance / speed}
        self.covariance = resolve(covariance, layout, guesses)
        limits = {"distance": (near / 20, far * 20), "speed": (speed / 1e4, speed * 1e4)}
        if rows.times and len(rows.times) > 1:
            times = rows.times.values[:, None]
            limits["duration"] = spacing(times) / 20, extent(times) * 100

        kinds = {**covariance.kinds(), "nugget": "variance"}
        given = self.covariance.get_params()
        given["nugget"] = 0.1 * self.covariance.sill if nugget is None else nugget
        variances = [name for name, kind in kinds.items() if kind == "variance"]
        self.fixed = {name: given[name] / given[variances[0]] for name in variances}
        given |= self.fixed
        limits["variance"] = RATIOS
        limits |= {kind: (0, 0.999 * upper_limit(kind, layout)) for kind in SHARES}
        self.names = [
            name
            for name, kind in kinds.items()
            if kind in limits
            and name != variances[0]
            and (given[name] or kind == "interaction")
        ]
        self.in_logs = np.array([kinds[name] not in SHARES for name in self.names])
        values = np.array([(given[name], *limits[kinds[name]]) for name in self.names])
        values[self.in_logs] = np.log(values[self.in_logs])
        self.bounds = values[:, 1:]
        # Near a bound the likelihood is too flat to lead anywhere.
        margin = np.where(self.in_logs, 2.5, 0)
        self.start = values[:, 0].clip(values[:, 1] + margin, values[:, 2] - margin)

    def process(self, vector: Floats) -> Process:
        """Return the process at `vector`."""
        numbers = np.where(self.in_logs, np.exp(vector), vector).tolist()
        values = self.fixed | dict(zip(self.names, numbers, strict=True))
        nugget = values.pop("nugget")
        return Process(self.covariance.having(values), nugget)


def fit_process(
    search: Search, points: Points, *, exact: bool, max_iter: int
) -> tuple[Process, bool]:
    """Maximise the restricted likelihood. Also return whether that converged."""
    n_exact = len(points) if exact and len(points) <= MAX_EXACT else N_COARSE
    points, variance = points.standardised()

    def objective(vector: Floats) -> tuple[float, Floats]:
        value, _, change = likelihood(search.process(vector))
        steps = vector + STEP * np.eye(len(vector))
        return value, np.array([change(search.process(step)) for step in steps]) / STEP

    vector = search.start
    # Which points are neighbours depends on the fit, so a poor start earns a second round.
    for _ in range(2):
        speed = search.process(vector).covariance.speed
        likelihood = Likelihood(points, speed, n_exact)
        vector, converged = minimise(objective, vector, search.bounds, max_iter)
        found = search.process(vector).covariance.speed
        if len(points) <= n_exact or speed / 2 <= found <= speed * 2:
            break
    scale = likelihood(search.process(vector))[1]
    return search.process(vector).scaled(variance * scale), converged


def minimise(
    objective: Callable[[Floats], Any],
    start: Floats,
    bounds: Floats,
    max_iter: int,
    *,
    has_gradient: bool = True,
) -> tuple[Floats, bool]:
    """Minimise a loss per point within bounds. Also return whether that converged."""
    options = {"maxiter": max_iter, "ftol": 1e-7, "gtol": 1e-5, "eps": STEP}
    result = minimize(
        objective,
        start,
        jac=has_gradient,
        bounds=bounds,
        method="L-BFGS-B",
        options=options,
    )
    slope = result.x - (result.x - result.jac).clip(*bounds.T)
    return result.x, bool(result.success or np.abs(slope).max() < FLAT)
