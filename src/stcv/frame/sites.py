"""The distinct places of a frame, in an order that does not depend on its rows'."""

from functools import cached_property
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from stcv.frame.checks import counted, examples
from stcv.frame.columns import factorize, read_column
from stcv.frame.space import Space
from stcv.frame.types import Column, Floats, Ints

# About 0.01 mm, which absorbs the rounding of a change of longitude convention.
DEGREE_DECIMALS = 10


class Groups(NamedTuple):
    """Rows in numbered groups: each row's group, and one row of each group."""

    codes: Ints
    rows: Ints


class Sites:
    """The sites of a frame, numbered from 0 by the x, then y, of their locations.

    Input is checked at once; the grouping waits until something needs it.

    Parameters
    ----------
    frame : GeoDataFrame
        The rows.
    site : column name or Series, optional
        What makes a site. By default, each distinct geometry is one.
    like : Space, optional
        The measure of another frame, to whose CRS this one is reprojected.
    name : str
        What errors call the frame.

    Attributes
    ----------
    row_geometry, own_xy : array
        Each row's geometry, and a point on it.
    all_points : bool
        Whether every geometry is a single point.
    space : Space
        How distance is measured.
    """

    def __init__(
        self,
        frame: gpd.GeoDataFrame | gpd.GeoSeries,
        site: Column | None = None,
        *,
        like: Space | None = None,
        name: str = "the frame",
    ) -> None:
        check_frame(frame, name)
        geometry = frame.geometry if like is None else in_crs_of(frame.geometry, like, name)
        self.row_geometry: NDArray[Any] = np.array(geometry.array, dtype=object)
        self.all_points, self.own_xy = _locate(self.row_geometry, frame.index, name)
        self.space = Space.of(geometry.crs, self.own_xy) if like is None else like
        self._named = None if site is None else _read_ids(frame, site)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def codes(self) -> Ints:
        """Each row's site."""
        return self._groups.codes

    @property
    def rows(self) -> Ints:
        """For each site, the position of a row that lies at its location."""
        return self._groups.rows

    @property
    def row_xy(self) -> Floats:
        """The location of each row's site. Without `site` it needs no grouping."""
        return self.own_xy if self._named is None else self.xy[self.codes]

    @cached_property
    def xy(self) -> Floats:
        """Each site's location, in the frame's coordinates."""
        return self.own_xy.take(self.rows, axis=0)

    @cached_property
    def points(self) -> Floats:
        """Each site's location, embedded for measuring (see `Space.embed`)."""
        return self.space.embed(self.xy)

    @cached_property
    def counts(self) -> Ints:
        """The number of rows at each site."""
        return np.bincount(self.codes)

    @cached_property
    def ids(self) -> pd.Index:
        """What users call each site: its value of `site`, else its number."""
        if self._named is None:
            return pd.RangeIndex(len(self), name="site")
        codes, names = self._named
        return names[codes[self.rows]].rename("site")

    @cached_property
    def part_rows(self) -> Ints:
        """One row for each distinct geometry of each site, in site order."""
        if self._named is None:
            return self.rows
        return group_by(self.codes, self._shapes.codes).rows

    @cached_property
    def geometry(self) -> NDArray[Any]:
        """Each site's whole geometry."""
        whole = self.row_geometry[self.rows]
        owners = self.codes[self.part_rows]
        bounds = np.searchsorted(owners, np.arange(len(self) + 1))
        for site in np.flatnonzero(np.diff(bounds) > 1):
            parts = self.row_geometry[self.part_rows[bounds[site] : bounds[site + 1]]]
            whole[site] = shapely.union_all(shapely.make_valid(parts))
        return whole

    def describes(self, frame: gpd.GeoDataFrame) -> bool:
        """Whether `frame` holds the very geometry objects that we read, in order."""
        geometry = np.ascontiguousarray(frame.geometry.array, dtype=object)
        # The bytes of an object array are its pointers: a thousand times faster than ==.
        return (
            frame.crs == self.space.crs
            and geometry.tobytes() == self.row_geometry.tobytes()
        )

    @cached_property
    def _shapes(self) -> Groups:
        """Rows grouped by geometry."""
        pairs = np.ascontiguousarray(self.own_xy + 0.0).view(complex).ravel()
        codes, distinct = pd.factorize(pairs)
        xy = distinct.view(float).reshape(-1, 2)
        if self.space.is_lonlat:
            xy = self.space.lonlat(xy).round(DEGREE_DECIMALS)
            xy[xy[:, 0] == 180, 0] = -180
            xy[np.abs(xy[:, 1]) == 90, 0] = 0
        places = group_by(xy[:, 0], xy[:, 1]).codes[codes]
        if self.all_points:
            return _with_rows(places)
        outlines = shapely.to_wkb(shapely.normalize(self.row_geometry), output_dimension=2)
        return group_by(places, pd.factorize(outlines, sort=True)[0])

    @cached_property
    def _groups(self) -> Groups:
        if self._named is None:
            return self._shapes
        named, shapes = self._named[0], self._shapes.codes
        # The location is the part nearest the mean of the parts: a real place of the site.
        parts = group_by(named, shapes).rows
        owners, points = named[parts], self.space.embed(self.own_xy[parts])
        sums = np.column_stack([np.bincount(owners, axis) for axis in points.T])
        offsets = points - (sums / np.bincount(owners)[:, None])[owners]
        order = np.lexsort((np.linalg.norm(offsets, axis=1).astype(np.float32), owners))
        central = parts[order[np.searchsorted(owners, np.arange(len(sums)))]]
        sites = group_by(shapes[central], np.arange(len(central)))
        return Groups(sites.codes[named], central[sites.rows])


def group_by(first: NDArray[Any], second: NDArray[Any]) -> Groups:
    """Number the distinct pairs of two keys, sorted by `first` and then `second`."""
    order = np.argsort(first)
    ordered = first[order]
    new = np.r_[True, ordered[1:] != ordered[:-1]]
    # Sorting again only where the first key ties is several times faster than lexsort.
    tied = np.flatnonzero(~(new & np.r_[new[1:], True]))
    if len(tied):
        ranks = np.unique(second[order[tied]], return_inverse=True)[1]
        keys = np.cumsum(new[tied]) * len(tied) + ranks
        within = np.argsort(keys)
        order[tied] = order[tied[within]]
        new[tied] = np.diff(keys[within], prepend=-1) != 0
    codes = np.empty(len(order), dtype=np.intp)
    codes[order] = np.cumsum(new) - 1
    return Groups(codes, order[new])


def check_frame(frame: object, name: str = "the frame") -> None:
    """Raise unless `frame` has rows and an active geometry."""
    if not isinstance(frame, gpd.GeoDataFrame | gpd.GeoSeries):
        raise TypeError(
            f"stcv needs a GeoDataFrame, but {name} is a {type(frame).__name__}. Use "
            "GeoDataFrame(df, geometry=geopandas.points_from_xy(x, y), crs=...)."
        )
    if isinstance(frame, gpd.GeoDataFrame) and frame.active_geometry_name not in frame:
        raise ValueError(f"No geometry is active in {name}. Name it with set_geometry().")
    if not len(frame):
        raise ValueError(f"There are no rows in {name}. Check the filter that made it.")


def in_crs_of(layer: Any, space: Space, name: str) -> Any:
    """Reproject another GeoDataFrame or GeoSeries to the CRS of `space`."""
    if (layer.crs is None) != (space.crs is None):
        lacking, other = (name, "the data") if layer.crs is None else ("the data", name)
        raise ValueError(
            f"There is a CRS for {other} but none for {lacking}, so they cannot be laid "
            "over each other. Declare it with set_crs()."
        )
    return layer if layer.crs == space.crs else layer.to_crs(space.crs)


def _locate(geometry: NDArray[Any], index: pd.Index, name: str) -> tuple[bool, Floats]:
    """Return whether all rows are points, and a point on each row's geometry."""
    all_points = not shapely.get_type_id(geometry).any()
    points = (
        geometry if all_points else shapely.point_on_surface(shapely.normalize(geometry))
    )
    xy = shapely.get_coordinates(points)
    if len(xy) < len(geometry) or not np.isfinite(xy).all():
        lost = index[~np.isfinite(shapely.bounds(points)).all(axis=1)]
        raise ValueError(
            f"The geometry is missing, empty or not finite in {counted(len(lost), 'row')} "
            f"of {name} (index {examples(lost)}). Repair them, or drop them with "
            "gdf[gdf.is_valid & ~gdf.is_empty]."
        )
    return all_points, xy


def _read_ids(frame: gpd.GeoDataFrame, site: Column) -> tuple[Ints, pd.Index]:
    codes, names = factorize(read_column(frame, site, "site"))
    lost = frame.index[codes < 0]
    if len(lost):
        raise ValueError(
            f"site= is missing in {counted(len(lost), 'row')} (index {examples(lost)}). "
            "Fill it in, or drop those rows."
        )
    return codes, names


def _with_rows(codes: Ints) -> Groups:
    rows = np.empty(codes.max() + 1, dtype=np.intp)
    rows[codes] = np.arange(len(codes))
    return Groups(codes, rows)
