"""Static maps of sites and their blocks."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from stcv.plotting.labels import add_legend, add_title, short
from stcv.plotting.scene import SLICES, Scene, View
from stcv.plotting.shapes import Shape, shapes
from stcv.plotting.style import INK, map_axes

MAX_NAMED_OUTLINES = 60


def plot_map(scene: Scene, view: View, ax: Axes | None = None) -> Axes:
    """Draw the sites in the colours of `view`, with a legend."""
    colors = to_rgba_array(view.key.palette)[view.key.slots(view.codes)]
    # Grey sites go underneath, and the few test sites among many on top.
    rank = (view.codes >= 0) * 1 + (view.codes == view.key.on_top)
    ax = draw_sites(
        scene, colors, ax, rank, name_outlines=view.key.repeats and view.key.noun == "block"
    )
    add_title(ax, view.title, [*view.notes, *view.key.notes, *scene.notes])
    add_legend(ax, view)
    return ax


def draw_sites(
    scene: Scene,
    colors: NDArray[Any],
    ax: Axes | None,
    rank: NDArray[Any],
    name_outlines: bool = False,
) -> Axes:
    """Draw each site in its RGBA colour, or as a pie of several; higher ranks on top."""
    crs = scene.geometry.crs
    ax, xy = map_axes(ax, scene.xy, crs)
    in_degrees = crs is not None and crs.is_geographic
    middle = (xy[:, 0].min() + xy[:, 0].max()) / 2 if in_degrees else None
    areas = shapes(scene.geometry, middle, to_lonlat=False)
    if colors.ndim == 3:
        _add_shapes(ax, areas, edgecolors="#BBBBBB", facecolors="none", linewidths=0.4)
        _add_pies(ax, xy, colors)
    else:
        _add_areas(ax, areas, colors)
        order = np.argsort(rank, kind="stable")
        dots = order[~np.isin(order, [shape.position for shape in areas])]
        size = np.clip(18_000 / len(xy), 2, 36)
        rim = 0.3 if size > 10 else 0
        ax.scatter(
            *xy[dots].T, size, colors[dots], edgecolors=INK, linewidths=rim, zorder=3
        )
    if scene.outlines is not None:
        outlines = shapes(scene.outlines, middle, to_lonlat=False)
        width = 0.6 if len(outlines) < 200 else 0.25
        _add_shapes(ax, outlines, edgecolors=INK, facecolors="none", linewidths=width)
        if name_outlines and len(outlines) <= MAX_NAMED_OUTLINES:
            for shape in outlines:
                _add_name(ax, shape, scene.outlines.index[shape.position])
    ax.autoscale_view()
    return ax


def _add_areas(ax: Axes, areas: list[Shape], colors: NDArray[Any]) -> None:
    polygons = [shape for shape in areas if shape.closed]
    lines = [shape for shape in areas if not shape.closed]
    fill, stroke = ([colors[s.position] for s in some] for some in (polygons, lines))
    rim = 0.4 if len(polygons) < 2000 else 0
    _add_shapes(ax, polygons, facecolors=fill, edgecolors="white", linewidths=rim)
    _add_shapes(ax, lines, facecolors="none", edgecolors=stroke, linewidths=1.5)


def _add_shapes(ax: Axes, drawn: list[Shape], **style: Any) -> None:
    if drawn:
        paths = [Path.make_compound_path(*map(Path, shape.rings)) for shape in drawn]
        ax.add_collection(PathCollection(paths, **style))


def _add_pies(ax: Axes, xy: NDArray[Any], colors: NDArray[Any]) -> None:
    """Draw one wedge for each run of slices of the same colour."""
    changes = np.diff(colors, axis=1, prepend=-1).any(axis=2)
    site, start = np.nonzero(changes)
    stop = np.roll(start, -1)
    stop[stop == 0] = SLICES
    size = np.clip(14_000 / len(xy), 10, 140)
    wedges = ax.scatter(*xy[site].T, size, colors[site, start], linewidths=0, zorder=3)
    wedges.set_paths(list(map(_wedge, start.tolist(), stop.tolist())))


@cache
def _wedge(start: int, stop: int) -> Path:
    """Return a marker for some slices, which run clockwise from the top."""
    unit = Path.wedge(90 - 360 * stop / SLICES, 90 - 360 * start / SLICES)
    return Path(unit.vertices / 2, unit.codes)


def _add_name(ax: Axes, shape: Shape, name: object) -> None:
    ring = max(shape.rings, key=lambda ring: np.ptp(ring, axis=0).prod())
    ax.annotate(
        short(name, 14),
        (ring.min(axis=0) + ring.max(axis=0)) / 2,
        ha="center",
        va="center",
        fontsize=7,
        zorder=4,
        path_effects=[withStroke(linewidth=2, foreground="white")],
    )
