"""Distances to the training rows, in any number of dimensions."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from stcv.frame import Floats, Ints
from stcv.threads import single_threaded

# A block of this many distances stays in the processor's cache.
BLOCK, BLOCK_WIDTH = 2**18, 2**12
# Building a tree costs about as much as scanning for this many points.
QUERIES_FOR_A_TREE = 1000
EXACT_MEAN_ROWS = 6000
SAMPLED_PAIRS = 4_000_000


class Neighbours:
    """Distinct `points`, each standing for `counts` rows."""

    def __init__(self, points: Floats, counts: Ints) -> None:
        self.points, self.counts = points, counts

    def nearest(self, queries: Floats) -> Floats:
        """Return each query's distance to the nearest point."""
        if len(queries) >= QUERIES_FOR_A_TREE and self._tree is not None:
            return self._tree.query(queries)[0]
        return self._scan_nearest(queries)

    def nearest_other(self) -> Floats:
        """Return each point's distance to the nearest row but one of its own."""
        if self._tree is None:
            distances = self._scan_nearest(self.points, skip_own=True)
        else:
            distances = self._tree.query(self.points, [2])[0][:, 0]
        return np.where(self.counts > 1, 0, distances)

    @single_threaded()
    def count_within(self, queries: Floats, radius: float) -> Floats:
        """Count the rows that are nearer than `radius` to each query."""
        lengths = np.einsum("ij,ij->i", queries, queries)
        # The margin keeps out a row at exactly the radius, whatever the rounding.
        limits = radius**2 - lengths - 1e-13 * (lengths + radius**2)
        counts, weights = np.zeros(len(queries)), self.counts.astype(float)
        for rows, columns, block in self._scan(queries):
            counts[rows] += np.less(block, limits[rows, None], out=block) @ weights[columns]
        return counts

    @single_threaded()
    def _scan_nearest(self, queries: Floats, skip_own: bool = False) -> Floats:
        least, found = np.full(len(queries), np.inf), np.zeros(len(queries), dtype=np.intp)
        for rows, columns, block in self._scan(queries):
            if skip_own and rows.start >= columns.start:
                np.fill_diagonal(block[:, rows.start - columns.start :], np.inf)
            winners = block.argmin(axis=1)
            values = block[np.arange(len(block)), winners]
            np.copyto(found[rows], winners + columns.start, where=values < least[rows])
            np.minimum(least[rows], values, out=least[rows])
        # The scan is fast but cancels digits, so the winners are measured again.
        return np.linalg.norm(queries - self.points[found], axis=1)

    def _scan(self, queries: Floats) -> Iterator[tuple[slice, slice, Floats]]:
        """Yield blocks of squared distances, each less its query's squared length."""
        left = np.column_stack([queries, np.ones(len(queries))])
        height = BLOCK // min(len(self.points), BLOCK_WIDTH)
        for first in range(0, len(self.points), BLOCK_WIDTH):
            columns = slice(first, first + BLOCK_WIDTH)
            points = self.points[columns]
            right = np.vstack([-2 * points.T, np.einsum("ij,ij->i", points, points)])
            for start in range(0, len(queries), height):
                rows = slice(start, start + height)
                yield rows, columns, left[rows] @ right

    @cached_property
    @single_threaded()
    def _tree(self) -> KDTree | None:
        """A tree, if there are enough points for the dimensions that they really span."""
        sample = self.points[:: len(self.points) // 1000 + 1]
        variances = np.linalg.svd(sample - sample.mean(axis=0), compute_uv=False) ** 2
        spanned = 1 + np.count_nonzero(variances.cumsum() < 0.95 * variances.sum())
        if np.log2(len(self.points) / 300) < 0.9 * spanned:
            return None
        return KDTree(self.points, leafsize=32, balanced_tree=False)


@single_threaded()
def mean_distance(points: Floats) -> float:
    """Return the mean distance between two rows; for many rows, from a sample."""
    if len(points) <= EXACT_MEAN_ROWS:
        return float(pdist(points).mean())
    rng = np.random.default_rng(0)
    in_any_order = np.argsort(points @ rng.normal(size=points.shape[1]))
    shuffled = points[rng.permutation(in_any_order)]
    # Every row is in equally many pairs, which makes the sample far more precise.
    shifts = range(1, 2 + SAMPLED_PAIRS // len(points))
    offsets = (shuffled - np.roll(shuffled, shift, axis=0) for shift in shifts)
    return float(np.mean([np.sqrt(np.einsum("ij,ij->i", o, o)).mean() for o in offsets]))
