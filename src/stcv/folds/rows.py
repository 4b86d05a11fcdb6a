"""The rows that a design uses, with their sites and times."""

from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from stcv.folds.design import cross
from stcv.frame import Column, Ints, Sites, Times, read_column, read_times
from stcv.frame.groups import group_by
from stcv.frame.times import date_columns


class Rows:
    """The rows of `frame` at the positions `used` (None for all), numbered from 0.

    `time` and `site` are names, or Series on the frame's index. `sites` and `times`
    are those of the rows in use, if they have been read already.
    """

    def __init__(
        self,
        frame: gpd.GeoDataFrame,
        used: Ints | None = None,
        time: Column | None = None,
        site: Column | None = None,
        sites: Sites | None = None,
        times: Times | None = None,
    ) -> None:
        self.frame, self.used, self.time, self.site = frame, used, time, site
        self.data = frame if used is None else frame.iloc[used]
        self.sites = Sites(self.data, self._own(site, "site")) if sites is None else sites
        if times is not None:
            self.times = times
        elif time is not None:
            self.times  # noqa: B018  A time that was named is checked at once.

    def __len__(self) -> int:
        return len(self.data)

    @cached_property
    def times(self) -> Times:
        """The times, for whatever cannot do without them."""
        return read_times(self.data, self._own(self.time, "time"))

    @cached_property
    def times_if_known(self) -> Times | None:
        """The times, or None if none was named and no clean default exists."""
        try:
            return self.times
        except ValueError:
            return None

    @cached_property
    def cells(self) -> Ints:
        """Number the rows by site, then time. Rows equal in both share a number."""
        times = self.times_if_known
        if times is not None:
            keys = [times.codes]
        else:  # Dates that cannot serve as the time still put the rows in order.
            keys = [
                pd.factorize(dates, sort=True)[0] + 1 for dates in date_columns(self.data)
            ]
        cells = self.sites.codes
        for key in keys:
            cells = cross(cells, key)
        return cells

    @cached_property
    def ranks(self) -> Ints:
        """Number the rows in an order that follows from their sites and times alone."""
        if self.cells.max() + 1 == len(self):
            return self.cells
        return group_by(self.cells, np.arange(len(self))).codes

    def take(self, rows: Ints) -> "Rows":
        """Return some of these rows."""
        used, space = self.positions(rows), self.sites.space
        site = self.site
        if site is not None:
            site = read_column(self.frame, site, "site").iloc[used]
        sites = Sites(self.frame.iloc[used], site, like=space)
        # Text that the whole column showed to be day-first may not show it in a part.
        times = None if self.times_if_known is None else self.times.take(rows)
        return Rows(self.frame, used, self.time, self.site, sites, times)

    def positions(self, rows: Ints) -> Ints:
        """Turn numbers among these rows into positions in the frame."""
        return rows if self.used is None else self.used[rows]

    def spread(self, values: np.ndarray, fill: Any = -1) -> np.ndarray:
        """Put one value for each of these rows on all the rows of the frame."""
        if self.used is None:
            return values
        spread = np.full(len(self.frame), fill, dtype=values.dtype)
        spread[self.used] = values
        return spread

    def series(self, codes: Ints, name: str) -> pd.Series:
        """Return numbers on the frame's index, NA where negative or unused."""
        codes = self.spread(codes.astype(np.int64))
        values = pd.arrays.IntegerArray(codes, codes < 0) if codes.min() < 0 else codes
        return pd.Series(values, index=self.frame.index, name=name)

    def _own(self, column: Column | None, name: str) -> Column | None:
        if column is None or self.used is None:
            return column
        return read_column(self.frame, column, name).iloc[self.used]
