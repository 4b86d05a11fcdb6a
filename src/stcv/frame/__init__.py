"""A GeoDataFrame as sites, times and distances: every CRS, unit and time rule."""

from stcv.frame.checks import (
    choose,
    count,
    counted,
    examples,
    refuse_missing,
    refuse_unused,
    seeded,
)
from stcv.frame.columns import read_column, read_numbers
from stcv.frame.ids import factorize
from stcv.frame.sites import Sites, check_frame, in_crs_of
from stcv.frame.space import Space
from stcv.frame.times import Times, find_times, read_times
from stcv.frame.types import Column, Distance, Duration, Floats, Ints, Mask, Seed
from stcv.frame.units import Metres

__all__ = [
    "Column",
    "Distance",
    "Duration",
    "Floats",
    "Ints",
    "Mask",
    "Metres",
    "Seed",
    "Sites",
    "Space",
    "Times",
    "check_frame",
    "choose",
    "count",
    "counted",
    "examples",
    "factorize",
    "find_times",
    "in_crs_of",
    "read_column",
    "read_numbers",
    "read_times",
    "refuse_missing",
    "refuse_unused",
    "seeded",
]
