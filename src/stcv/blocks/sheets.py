"""The flat sheets on which grids are laid: the CRS, degrees, or an equal-area map."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from pyproj import Proj

from stcv.blocks.outlines import Shapes, from_lonlat, geodetic_crs, repair, to_lonlat
from stcv.frame import Floats, Sites, Space

DEGREE_SLACK = 2e-10  # Twice the rounding that makes two longitudes one site.
STEPS = 50  # Around one cell.


@dataclass(frozen=True)
class Plane:
    """The frame's own coordinates, counted from `origin`."""

    origin: Floats

    def flatten(self, xy: Floats) -> tuple[Floats, Floats]:
        """Return where points lie on the sheet."""
        return xy[:, 0] - self.origin[0], xy[:, 1] - self.origin[1]

    def restore(self, shapes: Shapes, sites: Sites) -> Shapes:
        """Return shapes on the sheet in the frame's coordinates."""
        return shapely.transform(shapes, lambda xy: xy + self.origin)


@dataclass(frozen=True)
class Degrees:
    """Degrees east and north of `origin`, cut open `seam` degrees east of it."""

    space: Space
    origin: Floats
    seam: float

    def flatten(self, xy: Floats) -> tuple[Floats, Floats]:
        """Return where points lie on the sheet."""
        lon, lat = self.space.rounded_lonlat(xy).T
        start = self.seam - DEGREE_SLACK
        x = np.where(
            np.abs(lat) == 90, self.seam, start + (lon - self.origin[0] - start) % 360
        )
        # No cell starts at the north pole, so the one below holds it.
        return x, np.minimum(lat, 90 - 10 * DEGREE_SLACK) - self.origin[1]

    def restore(self, shapes: Shapes, sites: Sites) -> Shapes:
        """Return shapes on the sheet in the frame's coordinates."""
        west = self.origin[0] + self.seam
        shapes = shapely.transform(shapes, lambda xy: xy + self.origin)
        world = shapely.box(west - DEGREE_SLACK, -90, west + 360, 90)
        return from_lonlat(_clip(shapes, world), sites)


@dataclass(frozen=True)
class EqualArea:
    """Metres from `origin` on Lambert's azimuthal map around `centre`."""

    space: Space
    centre: tuple[float, float]
    origin: tuple[Any, ...] = (0, 0)

    def flatten(self, xy: Floats) -> tuple[Floats, Floats]:
        """Return where points lie on the sheet."""
        x, y = self._projection()(*self.space.rounded_lonlat(xy).T)
        return x - self.origin[0], y - self.origin[1]

    def restore(self, shapes: Shapes, sites: Sites) -> Shapes:
        """Return shapes on the sheet in the frame's coordinates."""
        project = self._projection()
        shapes = shapely.transform(shapes, lambda xy: xy + self.origin)
        shapes = _clip(shapes, shapely.Point(0, 0).buffer(1.95 * self.space.radius))
        # Straight edges are curves in degrees, and the tightest near a pole.
        is_polar = np.abs(self.space.lonlat(sites.xy)[:, 1]).max() > 85
        step = min(shapely.length(shapes).max() / STEPS, 1000 if is_polar else 20_000)
        shapes = to_lonlat(
            shapely.segmentize(shapes, step),
            lambda xy: np.column_stack(project(xy[:, 0], xy[:, 1], inverse=True)),
        )
        return from_lonlat(shapes, sites)

    def _projection(self) -> Proj:
        ellipsoid = geodetic_crs(self.space).ellipsoid
        a, b = ellipsoid.semi_major_metre, ellipsoid.semi_minor_metre
        return Proj(proj="laea", lon_0=self.centre[0], lat_0=self.centre[1], a=a, b=b)


Sheet = Plane | Degrees | EqualArea


def _clip(shapes: Shapes, limit: shapely.Polygon) -> Shapes:
    shapely.prepare(limit)
    beyond = ~shapely.covers(limit, shapes)
    shapes[beyond] = repair(shapely.intersection(shapes[beyond], limit))
    return shapes
