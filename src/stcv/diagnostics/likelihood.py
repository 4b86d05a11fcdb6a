"""How likely values are under each range of dependence.

A variogram's bins say little about a range that is a good part of the extent. The
likelihood says more, and Vecchia's (1988) approximation makes it cheap: each value
is predicted from its nearest earlier ones.
"""

import numpy as np
from scipy.spatial.distance import cdist

from stcv.diagnostics.variogram_fit import Correlation
from stcv.frame import Floats, Ints

N_NEIGHBOURS = 15
# The distance between values of different groups, whose correlation is 0.
APART = 1e6


class Likelihood:
    """The restricted likelihood of independent groups, each with its own mean.

    Parameters
    ----------
    points : array
        Where the values are, scaled to an extent of about 1.
    groups : array of int
        Each value's group, numbered from 0.
    values : array
        Of a variance of about 1.
    """

    def __init__(self, points: Floats, groups: Ints, values: Floats) -> None:
        parts = [
            _conditioning(points, np.flatnonzero(groups == g)) for g in np.unique(groups)
        ]
        members = np.vstack(parts)
        absent = members < 0
        self._groups = groups[members[:, -1]]
        distances = np.sqrt(
            sum((x[:, :, None] - x[:, None]) ** 2 for x in points.T[:, members])
        )
        distances[absent[:, :, None] | absent[:, None]] = APART
        # Most distances recur in many sets, and each needs its correlation only once.
        self._distances, self._lookup = np.unique(distances, return_inverse=True)
        self._lookup = self._lookup.reshape(distances.shape)
        slopes = (points - points.mean(axis=0)) / np.sqrt(points.var(axis=0).sum())
        columns = np.column_stack([np.ones(len(values)), slopes, values])
        self._columns = columns[members]

    def __call__(self, correlation: Correlation, reach: float, nugget: float) -> Floats:
        """Return the log-likelihood without and with a linear trend, and the trend's size.

        `nugget` is the share of the variance that is independent. The size is the
        trend's variance over the dependent variance.
        """
        matrices = ((1 - nugget) * correlation(self._distances / reach)).take(self._lookup)
        np.einsum("ijj->ij", matrices)[:] = 1
        factors = np.linalg.cholesky(matrices)
        weights = _last_row_of_inverse(factors)
        white = (weights[:, None] @ self._columns)[:, 0]
        level, rest = white[:, 0], white[:, 1:]
        precision = np.bincount(self._groups, level * level)
        means = np.array([np.bincount(self._groups, level * column) for column in rest.T])
        gram = rest.T @ rest - means / precision @ means.T
        freedom = len(white) - len(precision)
        base = np.log(weights[:, -1]).sum() - np.log(precision).sum() / 2

        # A priori, a trend is about as large as the rest.
        spread = gram[:-1, :-1] + np.eye(len(gram) - 1)
        slopes = np.linalg.solve(spread, gram[-1, :-1])
        left = gram[-1, -1] - slopes @ gram[-1, :-1]
        trend = self._columns[:, -1, 1:-1] @ slopes
        return np.array(
            [
                base - freedom / 2 * np.log(gram[-1, -1]),
                base - freedom / 2 * np.log(left) - np.linalg.slogdet(spread)[1] / 2,
                trend.var() / ((1 - nugget) * left / freedom),
            ]
        )


def _conditioning(points: Floats, members: Ints) -> Ints:
    """Return a row for each member: its nearest earlier ones (or -1), then itself."""
    distances = cdist(points[members], points[members])
    # Taking the furthest point next gives early ones far neighbours, which tell the range.
    order, gaps = np.empty(len(members), np.intp), np.full(len(members), np.inf)
    for step in range(len(members)):
        order[step] = chosen = gaps.argmax()
        np.minimum(gaps, distances[chosen], out=gaps)
        gaps[chosen] = -1
    rank = np.argsort(order)
    distances[rank[:, None] <= rank] = np.inf
    padded = np.pad(distances, [(0, 0), (0, N_NEIGHBOURS)], constant_values=np.inf)
    near = np.argpartition(padded, N_NEIGHBOURS, axis=1)[:, :N_NEIGHBOURS]
    found = np.isfinite(np.take_along_axis(padded, near, axis=1))
    return np.column_stack([np.where(found, members.take(near, mode="clip"), -1), members])


def _last_row_of_inverse(factors: Floats) -> Floats:
    """Solve a stack of small triangular systems, which NumPy would treat as full."""
    row = np.zeros(factors.shape[:2])
    row[:, -1] = 1 / factors[:, -1, -1]
    for j in reversed(range(factors.shape[1] - 1)):
        row[:, j] = -np.einsum("ij,ij->i", row[:, j + 1 :], factors[:, j + 1 :, j])
        row[:, j] /= factors[:, j, j]
    return row
