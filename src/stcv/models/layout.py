"""Rows as points in space and time, measured as the training rows were."""

from dataclasses import dataclass
from typing import Any, Self

import geopandas as gpd
import numpy as np

from stcv.frame import Column, Floats, Sites, Space, Times, find_times, read_times


@dataclass(frozen=True)
class Layout:
    """The measures of space and time of one frame, to apply to others.

    Models see rows as an array `where`: the embedded point (see `Space.embed`) and,
    in the last column, the time, which is 0 if time plays no part.
    """

    space: Space
    times: Times | None
    time: Column | None = None

    @classmethod
    def of(
        cls, frame: gpd.GeoDataFrame, sites: Sites, time: Column, *, required: bool = False
    ) -> Self:
        """Read `time`: a column, None for the frame's datetimes if any, False for none."""
        if time is False and required:
            raise ValueError("This model needs a time, but time=False. Leave time= out.")
        times = None
        if time is not False:
            times = (read_times if required else find_times)(frame, time)
        if times is None or (time is None and not required and len(times) == 1):
            return cls(sites.space, None)
        return cls(sites.space, times, times.name if time is None else time)

    def where(self, sites: Sites, times: Times | None) -> Floats:
        """Return the point and time of each row."""
        points = self.space.embed(sites.row_xy)
        when = np.zeros(len(points)) if times is None else times.values[times.codes]
        return np.column_stack([points, when])

    def read_times(self, frame: gpd.GeoDataFrame) -> Times | None:
        """Read the times of another frame, if time plays a part."""
        if self.times is None:
            return None
        times = read_times(frame, self.time)
        self.times.check_comparable(times, "X")
        return times

    def duration(self, value: Any, name: str) -> float:
        """Read a duration in the unit of the times."""
        if self.times is None:
            raise ValueError(f"{name}={value!r} needs a time. Name its column with time=.")
        return self.times.duration(value, name)

    def speed(self, anisotropy: Any) -> float:
        """Read ``(distance, duration)`` as the distance that one unit of time equals."""
        if not isinstance(anisotropy, tuple | list) or len(anisotropy) != 2:
            raise TypeError(
                f"anisotropy={anisotropy!r} must be a distance and the duration that "
                "equals it, such as ('250 km', '1D')."
            )
        distance = self.space.distance(anisotropy[0], "anisotropy")
        return distance / positive(self.duration(anisotropy[1], "anisotropy"), "anisotropy")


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
