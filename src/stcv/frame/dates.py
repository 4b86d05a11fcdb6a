"""Dates written as text."""

import numpy as np
import pandas as pd

from stcv.frame.checks import counted, examples
from stcv.frame.types import Ints

_YEAR_LAST = r"^(?:[A-Za-z]+,?\s+)?(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+\d{2,4}(?!\d)"
_OFFSET = r"(?<=\d)\s*(?:Z|UTC|GMT|(?:UTC|GMT)?[-+]\d{2}(?::?\d{2})?)$"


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
    if (unread := instants.isna()).any():
        raise ValueError(
            f"{label} is not a date in {counted(rows[unread].sum(), 'row')} "
            f"({examples(text[unread])}). Correct them, or convert the column with "
            "pandas.to_datetime(..., format=...)."
        )
    if not zoned.any():
        return instants.tz_localize(None), instants.tz_localize(None)
    clock = _parse(text.str.replace(_OFFSET, "", regex=True), day_first)
    return instants, clock.tz_localize(None)


def _day_first(text: pd.Series, rows: Ints, label: str) -> np.ndarray:
    """Mark the texts to read day first. One order must fit the whole column."""
    first, second = text.str.extract(_YEAR_LAST).astype(float).to_numpy().T
    year_last = ~np.isnan(first)
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first == month_first and (doubtful := year_last & (first != second)).any():
        problem = "mixes day-first and" if day_first else "can be read both day-first and"
        raise ValueError(
            f"{label} {problem} month-first in {counted(rows[doubtful].sum(), 'row')} "
            f"({examples(text[doubtful])}). Convert it with "
            "pandas.to_datetime(..., format='%d/%m/%Y') or the format it really has."
        )
    return year_last & day_first


def _parse(text: pd.Series, day_first: np.ndarray) -> pd.DatetimeIndex:
    # pandas would apply dayfirst to year-first text too.
    parts = [
        pd.to_datetime(part, format="mixed", dayfirst=bool(flag), utc=True, errors="coerce")
        for flag, part in text.groupby(day_first)
    ]
    return pd.DatetimeIndex(pd.concat(parts).sort_index())
