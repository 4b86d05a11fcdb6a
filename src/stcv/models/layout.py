"""Rows as points in space and time, measured as the training rows were."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import geopandas as gpd
import numpy as np

from stcv.diagnostics.observations import wanted_times
from stcv.diagnostics.spread import extent, spacing
from stcv.frame import Column, Floats, Ints, Sites, Space, Times, check_frame, read_times
from stcv.frame.groups import Groups, group_by


@dataclass(frozen=True)
class Rows:
    """The site and time of each row of a frame. `times` is None if they play no part."""

    frame: gpd.GeoDataFrame
    sites: Sites
    times: Times | None

    @classmethod
    def of(
        cls,
        frame: gpd.GeoDataFrame,
        time: Column | None,
        site: Column | None = None,
        *,
        needs_time: bool = False,
    ) -> Self:
        """Read the rows. A single time plays no part, unless the model needs one."""
        check_rows(frame)
        sites, times = Sites(frame, site, name="X"), wanted_times(frame, time, needs_time)
        return cls(
            frame, sites, times if times and (needs_time or len(times) > 1) else None
        )

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def where(self) -> Floats:
        """Each row's embedded point (see `Space.embed`), then its time or else 0."""
        points = self.sites.space.embed(self.sites.row_xy)
        when = self.times.values[self.times.codes] if self.times else np.zeros(len(self))
        return np.column_stack([points, when])

    @property
    def time_codes(self) -> Ints:
        """The number of each row's time."""
        return self.times.codes if self.times else np.zeros(len(self), dtype=np.intp)

    @cached_property
    def points(self) -> Groups:
        """The rows grouped by site and time, in an order that does not depend on theirs."""
        if self.times is None:
            return Groups(self.sites.codes, self.sites.rows)
        return group_by(self.sites.codes, self.times.codes)

    def typical_speed(self) -> float:
        """Guess the distance that equals a unit of time, from how the rows are spread."""
        if self.times is None or len(self.times) < 2:
            return 1.0
        points, span = self.sites.points, float(np.ptp(self.times.values))
        revisits = len(self.points.rows) / len(points) - 1
        return max(spacing(points) * revisits, extent(points)) / span


@dataclass(frozen=True)
class Layout:
    """The measures of space and time of the training rows, to apply to others."""

    space: Space
    times: Times | None
    time: Column | None

    @classmethod
    def of(cls, rows: Rows, time: Column | None) -> Self:
        """Keep the measures of `rows`, which were read with the argument `time`."""
        found = rows.times.name if rows.times else None
        return cls(rows.sites.space, rows.times, found if time is None else time)

    def read(self, frame: gpd.GeoDataFrame) -> Rows:
        """Read other rows, in our CRS and on our axis of time."""
        check_rows(frame)
        return Rows(frame, Sites(frame, like=self.space, name="X"), self.read_times(frame))

    def read_times(self, frame: gpd.GeoDataFrame) -> Times | None:
        """Read the times of other rows, if time plays a part."""
        if self.times is None:
            return None
        times = read_times(frame, self.time)
        self.times.check_comparable(times, "X")
        return times

    def distance(self, value: Any, name: str) -> float:
        """Read a distance above 0, in the unit of the points."""
        return positive(self.space.distance(value, name), name)

    def duration(self, value: Any, name: str) -> float:
        """Read a duration above 0, in the unit of the times."""
        if self.times is None:
            raise ValueError(
                f"{name}={value!r} needs rows at several times. Name their column with "
                f"time=, or leave {name}= out."
            )
        return positive(self.times.duration(value, name), name)

    def speed(self, anisotropy: Any) -> float:
        """Read ``(distance, duration)`` as the distance that one unit of time equals."""
        if not isinstance(anisotropy, tuple | list) or len(anisotropy) != 2:
            raise TypeError(
                f"anisotropy={anisotropy!r} must be a distance and the duration that "
                "equals it, such as ('250 km', '1D')."
            )
        distance, duration = anisotropy
        return self.distance(distance, "anisotropy") / self.duration(duration, "anisotropy")

    def anisotropy(self, speed: float) -> Any:
        """Undo `speed`."""
        return self.times and (self.space.argument(speed), self.times.argument(1))


def check_rows(frame: object) -> None:
    """Raise unless `frame` is a GeoDataFrame with rows."""
    check_frame(frame, "X")
    if isinstance(frame, gpd.GeoSeries):
        raise TypeError("X is a GeoSeries, which has no columns. Pass X.to_frame().")


def positive(value: float, name: str) -> float:
    """Return `value`, which was read from the argument `name`, unless it is 0."""
    if not value:
        raise ValueError(f"{name}= must be above 0.")
    return value


def at_speed(where: Floats, speed: float) -> Floats:
    """Return points whose distances are those of space and time together."""
    if not speed:
        return where[:, :-1]
    return np.column_stack([where[:, :-1], where[:, -1] * speed])
