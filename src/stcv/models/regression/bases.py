"""Functions of space, of time, and their products, built a few rows at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from stcv.frame import Floats, Ints
from stcv.models.layout import Rows, extent, spread_out

KNOTS_PER_FUNCTION = 4


class Spline:
    """Up to `size` smoothest functions of a thin plate spline (Wood, 2003), linear first.

    On a line this is the natural cubic spline. `roughness` is the bending energy of
    each function, and functions do not interact in it.
    """

    def __init__(self, points: Floats, size: int) -> None:
        self.centre, self.scale = points.mean(axis=0), extent(points)
        chosen = spread_out(points, KNOTS_PER_FUNCTION * size)
        self.knots = (points[chosen] - self.centre) / self.scale
        plane = np.insert(self.knots, 0, 1, axis=1)
        free = linalg.null_space(plane.T, rcond=1e-8)
        kernel = self._kernel(self.knots)
        ease, shapes = np.linalg.eigh(free.T @ kernel @ free)
        self.n_linear = points.shape[1]
        kept = np.flatnonzero(ease > 1e-10 * ease.max(initial=0))[::-1][
            : size - self.n_linear
        ]
        # At the knots the functions are orthogonal to the plane, with a mean square of 1.
        self.weights = free @ shapes[:, kept] / ease[kept] * np.sqrt(len(plane))
        self.tilt = linalg.pinv(plane, rtol=1e-8) @ kernel @ self.weights
        self.roughness = np.r_[np.zeros(self.n_linear), ease.max(initial=0) / ease[kept]]

    def __len__(self) -> int:
        return len(self.roughness)

    def __call__(self, points: Floats) -> Floats:
        """Return a column for each function."""
        points = (points - self.centre) / self.scale
        curves = self._kernel(points) @ self.weights - self.tilt[0] - points @ self.tilt[1:]
        return np.column_stack([4 * points, curves])

    def _kernel(self, points: Floats) -> Floats:
        squared = cdist(points, self.knots, "sqeuclidean")
        if points.shape[1] == 1:
            return squared * np.sqrt(squared)
        return squared * np.log(squared + 1e-300)


@dataclass(frozen=True)
class Kernels:
    """A kernel of the distance to each knot, in bandwidths."""

    knots: Floats
    bandwidth: float
    shape: Callable[[Floats], Floats]

    def __len__(self) -> int:
        return len(self.knots)

    def __call__(self, points: Floats) -> Floats:
        """Return a column for each knot."""
        values = self.shape(cdist(points, self.knots) / self.bandwidth)
        # Products of numbers near underflow are many times slower, and add nothing.
        return np.where(values < 1e-20, 0, values)


@dataclass(frozen=True)
class Basis:
    """Functions of `space` and of `time`, and the products of the first `crossed` of each.

    With `alone` False there are only the products.
    """

    space: Spline | Kernels
    time: Spline | Kernels | None = None
    crossed: tuple[int, int] = (0, 0)
    alone: bool = True

    def __len__(self) -> int:
        singles = len(self.space) + len(self.time or ())
        return self.alone * singles + self.crossed[0] * self.crossed[1]

    def beside(self, terms: Floats, rows: Rows) -> "BasisMatrix":
        """Return the matrix of `terms` and then our functions, at `rows`."""
        return BasisMatrix(terms, self, rows.where, rows.sites.codes)


@dataclass(frozen=True)
class BasisMatrix:
    """A design matrix that is too large to hold, and so builds its rows on demand."""

    terms: Floats
    basis: Basis
    where: Floats
    sites: Ints

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self.terms), self.terms.shape[1] + len(self.basis)

    def __getitem__(self, run: slice) -> Floats:
        basis, where = self.basis, self.where[run]
        _, first, site = np.unique(self.sites[run], return_index=True, return_inverse=True)
        space = basis.space(where[first, :-1])[site]
        if basis.time is None:
            return np.hstack([self.terms[run], space])
        time, (a, b) = basis.time(where[:, -1:]), basis.crossed
        products = (space[:, :a, None] * time[:, None, :b]).reshape(len(where), -1)
        return np.hstack([self.terms[run], *([space, time] * basis.alone), products])
