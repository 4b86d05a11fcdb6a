"""Dates written as text."""

import re

import numpy as np
import pandas as pd

from stcv.frame.checks import counted, examples
from stcv.frame.types import Ints

_YEAR_LAST = r"^(?:[A-Za-z]+,?\s+)?(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{2,4})(?!\d)"
_OFFSET = r"(?<=\d)\s*(?:Z|UTC|GMT|(?:UTC|GMT)?[-+]\d{2}(?::?\d{2})?)$"
_DATE = re.compile(r"\s*(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2})([ T].*)?")
_CONVERT = "pandas.to_datetime(..., format=...)"


def looks_like_date(value: object) -> bool:
    """Whether `value` is text with a year, a month and a day in figures."""
    return isinstance(value, str) and _DATE.fullmatch(value) is not None


def parse_dates(
    text: pd.Series, rows: Ints, label: str
) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """Parse distinct texts, each used by so many `rows`, to instants and clock times."""
    zoned = (text.str.contains(":") & text.str.contains(_OFFSET)).to_numpy(dtype=bool)
    if zoned.any() and not zoned.all():
        raise ValueError(
            f"{label} has a UTC offset in {counted(rows[zoned].sum(), 'row')} and none in "
            f"the rest ({examples(text[~zoned])}). Give all an offset, or none."
        )
    day_first = _day_first(text, rows, label)
    instants = _parse(text, day_first)
    # pandas takes "Jan-21" for a day of the year 1, and "10:30" and "now" for today.
    undated = ~text.str.contains(r"\d") | text.str.fullmatch(r"\d\d?:[\d:.]+\s*[A-Za-z]*")
    unread = instants.isna() | (instants.year == 1) | undated.to_numpy(dtype=bool)
    if unread.any():
        raise ValueError(
            f"{label} is not a date in {counted(rows[unread].sum(), 'row')} "
            f"({examples(text[unread])}). Correct them, or convert it with {_CONVERT}."
        )
    # pandas puts a two-digit year within 50 years of today, so 1965 may become 2065.
    ahead = instants.year > pd.Timestamp.now().year + 1
    if (guessed := ahead & ~text.str.contains(r"\d{4}").to_numpy(dtype=bool)).any():
        raise ValueError(
            f"{label} leaves the century in doubt in {counted(rows[guessed].sum(), 'row')} "
            f"({examples(text[guessed])}). Write years with four digits."
        )
    if not zoned.any():
        return instants.tz_localize(None), instants.tz_localize(None)
    clock = _parse(text.str.replace(_OFFSET, "", regex=True), day_first)
    return instants, clock.tz_localize(None)


def _day_first(text: pd.Series, rows: Ints, label: str) -> np.ndarray:
    """Mark the texts to read day first. One order must fit the whole column."""
    first, second, last = text.str.extract(_YEAR_LAST).astype(float).to_numpy().T
    year_last = ~np.isnan(first)
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first == month_first and (doubtful := year_last & (first != second)).any():
        problem = "mixes day-first and" if day_first else "can be read both day-first and"
        raise ValueError(
            f"{label} {problem} month-first in {counted(rows[doubtful].sum(), 'row')} "
            f"({examples(text[doubtful])}). Convert it with "
            "pandas.to_datetime(..., format='%d/%m/%Y') or the format it really has."
        )
    # In "21-03-06", "21-03-07", ... the last number, which varies more, is the day.
    varies_last = len(np.unique(last[year_last])) > len(np.unique(first[year_last]))
    if day_first and varies_last and last[year_last].max() <= 31:
        raise ValueError(
            f"{label} can be read both day-first and year-first in "
            f"{counted(rows[year_last].sum(), 'row')} ({examples(text[year_last])}). "
            f"Convert it with {_CONVERT}."
        )
    return year_last & day_first


def _parse(text: pd.Series, day_first: np.ndarray) -> pd.DatetimeIndex:
    # pandas would apply dayfirst to year-first text too.
    parts = [
        pd.to_datetime(part, format="mixed", dayfirst=bool(flag), utc=True, errors="coerce")
        for flag, part in text.groupby(day_first)
    ]
    return pd.DatetimeIndex(pd.concat(parts).sort_index())
