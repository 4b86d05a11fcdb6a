"""Frames as people bring them give the clean tables, or an error with the cause."""

from functools import cache

import pytest
from numpy.testing import assert_allclose

from tests import messy

# Each call's options, and the column to compare.
CALLS = {
    "moran": ({"k": 3, "permutations": 19}, "I"),
    "local_moran": ({"k": 3, "permutations": 19}, "p"),
    "correlogram": ({"bins": 2}, "z"),
    "durbin_watson": ({"site": "station"}, "p"),
    "space_time_index": ({}, "I"),
    "variogram": ({"lags": 2}, "gamma"),
}
CLEAN = messy.clean()


def measure(call, frame, time="date"):
    options, column = CALLS.get(call, ({}, "range"))
    return getattr(frame.stcv, call)("value", time=time, **options).table[column]


@cache
def expected(call):
    return measure(call, CLEAN)


@pytest.mark.parametrize("form", [*messy.READABLE, *messy.FILES])
def test_the_form_of_the_frame_changes_no_table(form, tmp_path):
    change = messy.READABLE.get(form) or (lambda f: messy.FILES[form](f, tmp_path))
    frame = change(CLEAN)
    # In a zone whose clocks change, one day is an hour short.
    tolerance = 0.02 if form in ("zoned", "mixed offsets") else 1e-6
    slow = ["suggest"] if form in ("CSV read as text", "mixed offsets", "Arrow") else []
    for call in [*CALLS, *slow]:
        assert_allclose(measure(call, frame), expected(call), tolerance, err_msg=call)


@pytest.mark.parametrize(
    ("change", "message"), messy.UNREADABLE.values(), ids=messy.UNREADABLE
)
@pytest.mark.parametrize("call", [*CALLS, "suggest"])
def test_what_cannot_be_read_is_named(call, change, message):
    with pytest.raises(ValueError, match=message):
        measure(call, change(CLEAN))


@pytest.mark.parametrize("call", [*CALLS, "suggest"])
def test_dates_left_as_text_are_not_passed_over(call):
    frame = messy.READABLE["ISO dates"](CLEAN).drop_duplicates("station", keep="last")
    with pytest.raises(ValueError, match="time='date'"):
        measure(call, frame, time=None)
