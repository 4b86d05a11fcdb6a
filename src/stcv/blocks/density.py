"""Density clusters, merged or split to an exact number.

DBSCAN's clusters at every `eps` are the pieces of one spanning tree. No single `eps` suits
clusters of unequal density, or tells them from strays, so the tree is cut instead wherever
a link is much longer than those that hold its two sides together.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree

from stcv.blocks.bisection import bisect
from stcv.blocks.dbscan import core_distances
from stcv.blocks.groups import (
    cells,
    centroids,
    first_members,
    join_nearest,
    linked,
    renumber,
)
from stcv.blocks.neighbours import delaunay_pairs
from stcv.frame import Floats, Ints, Mask, counted

FULL_DETAIL = 20_000  # More sites than this are thinned where they are dense.
MIN_CLUSTER = 5  # Fewer sites than this are strays.
STRAY_RATIO = 2.0  # So is a site this many times lonelier than its neighbours.
GAP_RATIO = 1.4  # A gap is this many times the links on either side of it,
CHANCE = 3.0  # plus this over the root of the smaller side's size.
MINOR = 0.1  # The fraction of a group, or of a block's share, that hardly counts.


class Tree(NamedTuple):
    """Links between numbered points or clusters, from the shortest to the longest."""

    pairs: Ints
    lengths: Floats


def density_groups(points: Floats, n_groups: int, min_samples: int) -> tuple[Ints, str]:
    """Return exactly `n_groups` groups of points, and what was done to get them."""
    if n_groups == len(points):
        return np.arange(n_groups), "Each site is a block."
    clusters, gaps = _separate_clusters(points, n_groups, min_samples)
    inside = clusters >= 0
    labels = np.full(len(points), -1)
    labels[inside], note = _regroup(points[inside], clusters[inside], gaps, n_groups)
    if n_strays := np.count_nonzero(~inside):
        note += f" {counted(n_strays, 'outlying site')} joined the nearest block."
    return renumber(join_nearest(points, labels)), note


def _regroup(points: Floats, clusters: Ints, gaps: Tree, n_groups: int) -> tuple[Ints, str]:
    n_clusters = clusters.max() + 1
    found = f"Found {counted(n_clusters, 'separate cluster')}"
    if 1 < n_clusters == n_groups:
        return clusters, f"{found}."
    if 1 < n_clusters < n_groups:
        note = f"{found}, and split the largest to make {n_groups}."
        return _split(points, clusters, n_groups), note
    if n_clusters > 1 and (groups := _merge(points, clusters, gaps, n_groups)) is not None:
        return groups[clusters], f"{found}, and merged neighbours to make {n_groups}."
    note = "The sites form no separate clusters, so they were divided evenly."
    return bisect(points, n_groups), note


def _separate_clusters(
    points: Floats, n_groups: int, min_samples: int
) -> tuple[Ints, Tree]:
    """Return each point's cluster (-1 for a stray), and the links between clusters."""
    share = len(points) / n_groups
    smallest = min(MIN_CLUSTER, int(np.ceil(share / 3)))
    cell = _thin(points)
    nodes, sizes = first_members(cell), np.bincount(cell)
    kept = (sizes > 1) | ~_is_stray(points[nodes], smallest)
    nodes, sizes = nodes[kept], sizes[kept]
    tree = _spanning_tree(points[nodes], core_distances(points, min_samples)[nodes])
    is_gap = _find_gaps(tree, sizes, smallest, CHANCE)
    if is_gap.sum() + 1 < n_groups:
        # A narrower gap could be chance, but not if it gives just the blocks asked for.
        narrow = _find_gaps(tree, sizes, max(smallest, share / 2), chance=0)
        is_gap = narrow if narrow.sum() + 1 == n_groups else is_gap
    clusters = np.full(len(kept), -1)
    clusters[kept] = pieces = linked(len(nodes), tree.pairs[~is_gap])
    clusters = clusters[cell]
    # Where there are clusters to spare, minor ones are strays too.
    counts = np.bincount(pieces, sizes)
    if len(counts) > n_groups:
        minor = counts < min(MINOR * share, np.sort(counts)[-n_groups] / 2)
        if minor.any():
            major = (clusters >= 0) & ~minor[clusters]
            clusters[~major] = -1
            clusters[major], gaps = _separate_clusters(points[major], n_groups, min_samples)
            return clusters, gaps
    return clusters, Tree(pieces[tree.pairs[is_gap]], tree.lengths[is_gap])


def _thin(points: Floats) -> Ints:
    """Pool the points in cells, as small as keeps the triangulation quick."""
    limit = max(FULL_DETAIL, len(points) // 5)
    if len(points) <= limit:
        return np.arange(len(points))
    extent = np.ptp(points, axis=0).max() or 1.0
    side = extent / np.sqrt(limit)
    while (cell := cells(points, side)).max() < limit / 2 and side > 1e-12 * extent:
        side *= np.sqrt(0.7 * (cell.max() + 1) / limit)
    return cell


def _is_stray(points: Floats, smallest: int) -> Mask:
    """Find lone points, which could be stepping stones across a gap."""
    if not 1 < smallest < len(points):
        return np.zeros(len(points), dtype=bool)
    distances, neighbours = KDTree(points).query(points, k=max(smallest, 3))
    reach = distances[:, -1]
    return reach > STRAY_RATIO * np.median(reach[neighbours[:, 1:]], axis=1)


def _spanning_tree(points: Floats, core: Floats) -> Tree:
    a, b = delaunay_pairs(points).T
    lengths = np.linalg.norm(points[a] - points[b], axis=1)
    # SciPy takes a length of zero for no link.
    lengths = np.maximum(lengths, np.maximum(core[a], core[b])) + np.finfo(float).tiny
    tree = minimum_spanning_tree(coo_array((lengths, (a, b)), (len(points),) * 2)).tocoo()
    order = np.argsort(tree.data, kind="stable")
    return Tree(np.column_stack([tree.row, tree.col])[order], tree.data[order])


def _find_gaps(tree: Tree, sizes: Ints, smallest: float, chance: float) -> Mask:
    """Join the points link by link, and return the links that stay open."""
    parent, size = list(range(len(sizes))), sizes.tolist()
    spacing = [0.0] * len(size)  # The link that joined the bulk of each group.

    def root(node: int) -> int:
        while parent[node] != node:
            parent[node] = parent[parent[node]]
            node = parent[node]
        return node

    def join(a: int, b: int, length: float) -> bool:
        a, b = root(a), root(b)
        large, small = (a, b) if size[a] >= size[b] else (b, a)
        within = max(spacing[a], spacing[b])
        clear = (GAP_RATIO + chance / size[small] ** 0.5) * within
        if size[small] >= smallest and length > clear > 0:
            return False
        parent[small] = large
        size[large] += size[small]
        if size[small] >= MINOR * size[large] or not spacing[large]:
            spacing[large] = max(within, length)
        return True

    links = list(enumerate(zip(*tree.pairs.T.tolist(), tree.lengths.tolist(), strict=True)))
    n_open = None
    while n_open != len(links):  # A gap may cease to be one as its sides grow.
        n_open = len(links)
        links = [(i, link) for i, link in links if not join(*link)]
    return np.isin(np.arange(len(tree.pairs)), [i for i, _ in links])


def _merge(points: Floats, clusters: Ints, gaps: Tree, n_groups: int) -> Ints | None:
    """Return the group of each cluster, or None if they are just the rows of a lattice."""
    sizes = np.bincount(clusters)
    # Closing the narrowest gaps is what a larger eps does, but it tends to snowball.
    n_closed = len(sizes) - n_groups
    groups = linked(len(sizes), gaps.pairs[:n_closed])
    largest = np.bincount(groups, sizes)[np.bincount(groups) > 1].max() / len(points)
    jump = gaps.lengths[n_closed:].min(initial=np.inf) / gaps.lengths[n_closed - 1]
    is_tie = jump < 1.01
    if jump > 2 or (not is_tie and largest <= min(2 / n_groups, 1 - MINOR)):
        return groups
    # Rows of a lattice are equally far apart, and longer than that.
    centres = centroids(points, clusters)
    length = np.sqrt(12 * np.square(points - centres[clusters]).sum(axis=1).mean())
    if 2 * gaps.lengths[-1] < length and gaps.lengths[-1] < 1.05 * gaps.lengths[0]:
        return None
    return bisect(centres, n_groups, sizes)


def _split(points: Floats, clusters: Ints, n_groups: int) -> Ints:
    """Split clusters so that the largest block is as small as it can be."""
    sizes = np.bincount(clusters)
    n_parts = np.ones(len(sizes), dtype=int)
    for _ in range(n_groups - len(sizes)):
        n_parts[np.argmax(sizes / n_parts)] += 1
    labels = clusters * n_groups
    for cluster in np.flatnonzero(n_parts > 1):
        members = clusters == cluster
        labels[members] += bisect(points[members], n_parts[cluster])
    return labels
