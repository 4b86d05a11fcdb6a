"""Distance on the globe between the outlines of lines and polygons."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from scipy.spatial import KDTree

from stcv.frame.space import Space
from stcv.frame.types import Floats, Ints, Mask

LONGEST_EDGE_METRES = 100_000
# Edges are halved until this share of the distance is all that is in doubt.
TOLERANCE = 0.0005


@dataclass(frozen=True)
class Edges:
    """Straight pieces of outline, each held in a ball around its middle."""

    space: Space
    owners: Ints
    starts: Floats
    ends: Floats
    middles: Floats
    radii: Floats

    @classmethod
    def of(cls, geometry: np.ndarray, owners: Ints, space: Space) -> Self:
        """Cut each geometry, which belongs to the site in `owners`, into edges."""
        for _ in ("collections", "multi-part geometries", "rings"):
            is_polygon = shapely.get_type_id(geometry) == shapely.GeometryType.POLYGON
            geometry = np.where(is_polygon, shapely.boundary(geometry), geometry)
            geometry, index = shapely.get_parts(geometry, return_index=True)
            owners = owners[index]
        unit_metres = space.unit * (space.radius if space.is_lonlat else 1)
        lines = shapely.segmentize(geometry, LONGEST_EDGE_METRES / unit_metres)
        xy, line = shapely.get_coordinates(lines, return_index=True)
        # A line's last vertex, and so a point, is an edge of no length.
        following = np.arange(len(xy)) + np.r_[line[1:] == line[:-1], False]
        return cls._between(space, owners[line], xy, xy[following])

    def mark_within(self, distance: float, sources: Mask, marked: Mask) -> None:
        """Add to `marked` the sites with an edge within `distance` of `sources`.

        Only edges that the balls leave in doubt are halved and measured again.
        """
        centres, radii = self._balls
        apart = KDTree(centres[sources]).query(centres)[0] - radii - radii[sources].max()
        unsure = ~marked & (apart <= distance * self.space.stretch(centres, np.inf))
        near, far = self._take(sources[self.owners]), self._take(unsure[self.owners])
        while len(near.owners) and len(far.owners):
            reach = self.space.to_chord(
                distance * self.space.stretch(far.middles, distance)
            )
            doubt = near.radii.max() + far.radii.max()
            bound = (reach.max() + doubt) * (1 + TOLERANCE)
            chords = KDTree(near.middles).query(far.middles, distance_upper_bound=bound)[0]
            possible = chords <= reach + far.radii + near.radii.max()
            settled = doubt <= 2 * TOLERANCE * distance
            marked[far.owners[possible if settled else chords <= reach]] = True
            far = far._take(possible & ~marked[far.owners])
            back = KDTree(far.middles).query(near.middles, distance_upper_bound=bound)[0]
            near = near._take(np.isfinite(back))._halved(doubt / 4)
            far = far._halved(doubt / 4)

    @cached_property
    def _balls(self) -> tuple[Floats, Floats]:
        """A centre and a radius for each site, that hold all its edges."""
        sums = np.column_stack([np.bincount(self.owners, axis) for axis in self.middles.T])
        centres = sums / np.bincount(self.owners)[:, None]
        reach = np.linalg.norm(self.middles - centres[self.owners], axis=1) + self.radii
        radii = np.zeros(len(centres))
        np.maximum.at(radii, self.owners, reach)
        return centres, radii

    @classmethod
    def _between(cls, space: Space, owners: Ints, starts: Floats, ends: Floats) -> Self:
        middles = space.embed((starts + ends) / 2)
        halves = [
            np.linalg.norm(space.embed(xy) - middles, axis=1) for xy in (starts, ends)
        ]
        return cls(space, owners, starts, ends, middles, np.maximum(*halves))

    def _take(self, keep: Mask) -> Self:
        kept = np.flatnonzero(keep)
        fields = ("owners", "starts", "ends", "middles", "radii")
        return replace(self, **{name: getattr(self, name)[kept] for name in fields})

    def _halved(self, longer_than: float) -> Self:
        long = self.radii > longer_than
        cuts = np.where(long[:, None], (self.starts + self.ends) / 2, self.ends)
        return self._between(
            self.space,
            np.r_[self.owners, self.owners[long]],
            np.r_[self.starts, cuts[long]],
            np.r_[cuts, self.ends[long]],
        )
