"""Gaussian conditionals on a few neighbours (Vecchia, 1988), many at a time."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree

from stcv.frame import Floats, Ints
from stcv.models.covariances import Covariance

# Numbers in one temporary array: small enough to stay in the processor's cache.
BATCH = 2**17
# Added to the diagonal, as a share of the sill, so that smooth fields can be factorised.
JITTER = 1e-10


def batches(n: int, width: int, size: int = BATCH) -> Iterator[slice]:
    """Cut `n` rows of `width` numbers each into runs of about `size` numbers."""
    step = max(size // max(width, 1), 1)
    return (slice(start, start + step) for start in range(0, n, step))


def earlier_neighbours(points: Floats, rows: Ints, k: int) -> Ints:
    """Return, for each of the sorted `rows`, its `k` nearest among the rows before it.

    Every row must have at least `k` before it.
    """
    found = np.empty((len(rows), k), dtype=np.intp)
    done = 0
    while done < len(rows):
        # At least two thirds of this tree precede any row asked, so few need asking twice.
        size = min(rows[done] * 3 // 2 + 1, len(points))
        tree, end = cKDTree(points[:size]), rows.searchsorted(size)
        todo, asked = np.arange(done, end), k + 1
        while len(todo):
            asked = min(2 * asked, size)
            near = tree.query(points[rows[todo]], asked)[1]
            earlier = near < rows[todo, None]
            rank = earlier.cumsum(axis=1)
            enough = rank[:, -1] >= k
            found[todo[enough]] = near[earlier & (rank <= k) & enough[:, None]].reshape(
                -1, k
            )
            todo = todo[~enough]
        done = int(end)
    return found


def lags_within(where: Floats) -> tuple[Floats, Floats]:
    """Return distances and time lags between the members of each group of points."""
    *space, time = (
        axis[:, :, None] - axis[:, None, :] for axis in where.transpose(2, 0, 1)
    )
    return np.sqrt(sum(step * step for step in space)), np.abs(time)


def conditionals(
    covariance: Covariance, lags: tuple[Floats, Floats], noise: Floats | float
) -> tuple[Floats, Floats]:
    """Regress the last member of each group on the others: weights, and what is left."""
    joint = covariance.at(*lags)
    diagonal = np.arange(joint.shape[1])
    joint[:, diagonal, diagonal] += noise + JITTER * covariance.sill
    weights = np.linalg.solve(joint[:, :-1, :-1], joint[:, :-1, -1:])[..., 0]
    return weights, joint[:, -1, -1] - np.vecdot(weights, joint[:, -1, :-1])
