"""Every scheme against brute force, on small irregular data."""

import numpy as np
import pandas as pd
import pytest
import shapely

from tests.frames import points

BUFFER, GAP = 50, 2
IN_SPACE, IN_TIME = {"buffer": BUFFER}, {"gap": f"{GAP}D"}
BLOCKS, CHUNKS = {"blocks": "block"}, {"chunks": "chunk"}

# The scheme, its options, what must stay whole, and how the buffer and gap combine.
DESIGNS = [
    ("random", {"n_folds": 40}, [], "same row"),
    ("random", {"n_folds": 6, **IN_SPACE, **IN_TIME}, [], "same row"),
    ("random", {"n_folds": 60, **IN_SPACE}, [], "either"),
    ("lolto", {**IN_SPACE, **IN_TIME}, [], "same row"),
    ("lolto", IN_TIME, [], "either"),
    ("lolo", IN_SPACE, ["station"], "either"),
    ("lolo", {"n_folds": 7, **IN_SPACE}, ["station"], "either"),
    ("loto", IN_TIME, ["day"], "either"),
    ("loto", {"n_folds": 9, **IN_TIME}, ["day"], "either"),
    ("lblo", IN_SPACE, ["station"], "either"),
    ("lblo", {"n_folds": 3, **BLOCKS, **IN_SPACE}, ["block"], "either"),
    ("lblo", {"n_folds": 3, "grouping": "compact", **BLOCKS}, ["block"], "either"),
    ("lbto", IN_TIME, ["day"], "either"),
    ("lbto", {"n_folds": 2, **CHUNKS, **IN_TIME}, ["chunk"], "either"),
    ("lblto", {**BLOCKS, **CHUNKS, **IN_SPACE, **IN_TIME}, ["block", "chunk"], "either"),
    ("lblto", {"n_folds": (3, 4), **IN_SPACE, **IN_TIME}, ["station", "day"], "either"),
    ("lblto", {"exclude": "both", **IN_SPACE, **IN_TIME}, [], "same row"),
    ("predefined", {"labels": "block", **IN_SPACE}, ["block"], "either"),
    ("forward", {"n_folds": 3, **IN_TIME}, ["day"], "either"),
    ("forward", {**BLOCKS, **CHUNKS, **IN_SPACE, **IN_TIME}, ["block", "chunk"], "either"),
]
designs = pytest.mark.parametrize(("scheme", "options", "whole", "rule"), DESIGNS)


def observations(seed, kind="points"):
    """Sites on a lattice of 10 m, so that many pairs lie exactly at the limits."""
    rng = np.random.default_rng(seed)
    station, day = np.divmod(rng.choice(30 * 40, 220, replace=False), 40)
    xy = (
        np.column_stack(np.divmod(rng.choice(30 * 30, 30, replace=False), 30))[station]
        * 10.0
    )
    block = (xy[:, 0] // 100 * 2 + xy[:, 1] // 150).astype(int)
    if kind == "drifting":
        xy += rng.integers(0, 2, xy.shape) * 3
    date = pd.Timestamp("2020-02-10") + pd.to_timedelta(day, "D")
    frame = points(xy, station=station, day=day, date=date, block=block, chunk=day // 10)
    return (
        frame.set_geometry(frame.buffer(4, cap_style="square"))
        if kind == "shapes"
        else frame
    )


def site_distances(frame):
    whole = frame.dissolve("station").geometry.loc[frame["station"]].to_numpy()
    return shapely.distance(whole[:, None].copy(), whole)


@designs
@pytest.mark.parametrize(
    ("seed", "kind"), list(enumerate(["points", "drifting", "shapes"]))
)
def test_buffer_and_gap_drop_exactly_what_they_must(
    scheme, options, whole, rule, seed, kind
):
    frame = observations(seed, kind)
    plain = {k: v for k, v in options.items() if k not in ("buffer", "gap")}
    site = {"site": "station"} if kind == "drifting" else {}
    lenient = {"min_train": 0} if plain != options else {}
    near = (site_distances(frame) <= BUFFER) & ("buffer" in options)
    day = frame["day"].to_numpy()
    soon = (np.abs(day[:, None] - day) <= GAP) & ("gap" in options)
    too_close = near & soon if rule == "same row" else near | soon

    folds = frame.stcv.folds(scheme, **options, **site, **lenient)
    before = frame.stcv.folds(scheme, **plain, **site)
    summary = folds.summary()
    for fold, ((train, test), (candidates, same)) in enumerate(
        zip(folds, before, strict=True)
    ):
        np.testing.assert_array_equal(test, same)
        np.testing.assert_array_equal(test, np.flatnonzero(folds.labels.fillna(-1) == fold))
        allowed = candidates[~too_close[test].any(axis=0)[candidates]]
        np.testing.assert_array_equal(train, allowed)
        counts = summary.loc[fold, ["n_test", "n_train", "n_excluded"]].tolist()
        assert counts == [len(test), len(train), len(frame) - len(test) - len(train)]


@designs
def test_a_fold_holds_out_what_it_says(scheme, options, whole, rule):
    frame = observations(3)
    folds = frame.stcv.folds(
        scheme, **{k: v for k, v in options.items() if k not in ("buffer", "gap")}
    )
    tested = np.concatenate([test for _, test in folds])
    assert len(set(tested)) == len(tested)
    assert scheme == "forward" or len(tested) == len(frame)
    for (train, test), n_train in zip(folds, folds.summary()["n_train"], strict=True):
        apart = ~np.isin(np.arange(len(frame)), test)
        for column in whole:
            apart &= ~frame[column].isin(frame[column].iloc[test])
        if scheme == "forward":
            apart &= frame["day"] < frame["day"].iloc[test].min()
        assert set(train) <= set(np.flatnonzero(apart))
        assert len(train) == n_train
        if whole != [
            "station",
            "day",
        ]:  # There, a cell need not show all its sites and days.
            assert len(train) == apart.sum()


@designs
def test_the_same_rows_get_the_same_folds(scheme, options, whole, rule):
    frame = observations(4)
    untouched = frame.copy()
    options = options | ({"min_train": 0} if options.keys() & {"buffer", "gap"} else {})
    order = np.random.default_rng(0).permutation(len(frame))
    expected = [
        (set(train), set(test)) for train, test in frame.stcv.folds(scheme, **options)
    ]
    shuffled = frame.iloc[order]
    for other in (
        shuffled,
        shuffled.set_index(["station", "date"]),
        shuffled.set_axis(["same"] * len(frame)).rename_geometry("where"),
    ):
        folds = other.stcv.folds(scheme, **options)
        assert folds.labels.index.equals(other.index)
        assert [(set(order[a]), set(order[b])) for a, b in folds.split(other)] == expected
    pd.testing.assert_frame_equal(frame, untouched)


@pytest.mark.parametrize("crs", [4326, 3857, 2263, 32615])
def test_a_buffer_is_a_distance_on_the_ground_in_any_crs(crs):
    xy = np.random.default_rng(0).uniform(0, 4e5, (80, 2)) + np.array([2e5, 1.9e6])
    frame = points(xy)
    distances = np.linalg.norm(xy[:, None] - xy, axis=-1)
    for train, test in frame.to_crs(crs).stcv.folds("lblo", buffer="60 km"):
        nearest = distances[test].min(axis=0)
        assert nearest[train].min() > 59e3
        assert set(np.flatnonzero(nearest > 61.5e3)) <= set(train)
