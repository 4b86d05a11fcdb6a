"""Weights between sites, to and from libpysal's Graph."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array

from stcv.frame import Ints, Sites, counted, examples


def write_graph(weights: csr_array, frame: gpd.GeoDataFrame, sites: Sites) -> Any:
    """Make a Graph whose nodes are in the order of the rows, as PySAL expects."""
    from libpysal.graph import Graph

    first_rows = np.sort(np.unique(sites.codes, return_index=True)[1])
    order = sites.codes[first_rows]
    names = sites.ids[order] if _are_named(sites) else _row_labels(frame)[first_rows]
    weights = weights[order][:, order]
    # A Graph lists an island as its own neighbour, with weight 0.
    links = (weights + diags_array((np.diff(weights.indptr) == 0) * 1.0)).tocoo()
    links.sum_duplicates()
    index = pd.MultiIndex([names, names], links.coords, names=["focal", "neighbor"])
    adjacency = pd.Series(links.data * (links.row != links.col), index, name="weight")
    return Graph(adjacency, is_sorted=True)


def read_graph(graph: Any, frame: gpd.GeoDataFrame, sites: Sites) -> csr_array:
    """Return a Graph's weights in site order. Nodes that are no site are dropped."""
    from libpysal.graph import Graph
    from libpysal.weights import W

    if isinstance(graph, W):
        graph = Graph.from_W(graph)
    if not isinstance(graph, Graph):
        raise TypeError(
            f"weights= must be a libpysal Graph, not a {type(graph).__name__}. "
            "Make one with gdf.stcv.weights()."
        )
    nodes, adjacency = graph.unique_ids, graph.adjacency
    site_of = np.append(_match(nodes, frame, sites), -1)
    focal, other = (
        site_of[nodes.get_indexer(adjacency.index.get_level_values(end))] for end in (0, 1)
    )
    weight = adjacency.to_numpy(dtype=float)
    used = (weight != 0) & (focal >= 0) & (other >= 0)
    if bad := np.count_nonzero(used & ((weight < 0) | np.isinf(weight) | (focal == other))):
        raise ValueError(
            f"weights= has {counted(bad, 'link')} with a negative or infinite weight, or "
            "from a site to itself. Remove them; assign_self_weight(0) does the last."
        )
    return csr_array((weight[used], (focal[used], other[used])), shape=(len(sites),) * 2)


def _match(nodes: pd.Index, frame: gpd.GeoDataFrame, sites: Sites) -> Ints:
    """Return each node's site, or -1. A node names a value of `site`, else a row."""
    readings = [sites.ids.get_indexer(nodes)] if _are_named(sites) else []
    readings.append(np.append(sites.codes, -1)[_row_labels(frame).get_indexer(nodes)])
    misses = [
        np.count_nonzero(np.bincount(site_of + 1, minlength=len(sites) + 1)[1:] != 1)
        for site_of in readings
    ]
    if min(misses):
        raise ValueError(
            f"weights= has no node, or several, for {counted(min(misses), 'site')}. Its "
            f"ids ({examples(nodes)}) must be the values of the column passed as site=, "
            "or the index labels of one row at each site."
        )
    return readings[np.argmin(misses)]


def _are_named(sites: Sites) -> bool:
    return not isinstance(sites.ids, pd.RangeIndex)


def _row_labels(frame: gpd.GeoDataFrame) -> pd.Index:
    """Return the index if a Graph can use it for ids, else row positions."""
    index = frame.index
    usable = index.nlevels == 1 and index.is_unique and not index.hasnans
    return index if usable else pd.RangeIndex(len(frame))
