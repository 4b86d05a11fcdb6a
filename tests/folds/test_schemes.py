import numpy as np
import pandas as pd
import pytest
import shapely

import stcv
from tests.frames import lattice, panel, points


@pytest.fixture(scope="module")
def stations():
    return stcv.datasets.simulated_stations()


@pytest.mark.parametrize(
    ("scheme", "options", "expected"),
    [
        ("lolo", {}, 100),
        ("loto", {}, 120),
        ("lolto", {}, 12_000),
        ("lblo", {}, 5),
        ("lbto", {"n_folds": 6}, 6),
        ("LBLTO", {"n_folds": (5, 4)}, 20),
        ("random", {"n_repeats": 3}, 15),
    ],
)
def test_fold_counts_on_a_panel(stations, scheme, options, expected):
    folds = stations.stcv.folds(scheme, **options)
    assert len(folds) == len(folds.summary()) == sum(1 for _ in folds) == expected


def test_place_and_time_both_held_out():
    frame = panel([(0, 0), (10, 0), (20, 0)], 3)
    options = {"blocks": "station", "chunks": "date"}
    train, test = next(iter(frame.stcv.folds("lblto", **options)))
    assert (test.tolist(), train.tolist()) == ([0], [4, 5, 7, 8])
    assert frame.stcv.folds("lblto", **options).summary().loc[0, "n_excluded"] == 4
    assert (
        frame.stcv.folds("lblto", exclude="both", **options).summary().loc[0, "n_train"]
        == 8
    )


def test_a_buffer_without_a_crs_is_euclidean():
    summary = points(lattice(10), None).stcv.folds("lolo", buffer=1).summary()
    assert summary["n_buffer"].value_counts().to_dict() == {4: 64, 3: 32, 2: 4}


def test_blocks_without_rows_are_not_folds():
    shapes = [
        shapely.box(0, 0, 14, 4),
        shapely.box(21, 0, 29, 4),
        shapely.box(36, 0, 49, 4),
    ]
    frame = points([(0, 0)] * 3).set_geometry(shapes)
    blocks = frame.stcv.blocks("grid", size=10, origin=(0, 0))
    with pytest.raises(ValueError, match="only 3 blocks hold rows"):
        frame.stcv.folds("lblo", blocks=blocks, n_folds=5)


@pytest.mark.parametrize("seed", range(5))
def test_uneven_blocks_are_dealt_evenly_and_differently_each_repeat(seed):
    rng = np.random.default_rng(seed)
    block = np.repeat(np.arange(40), rng.integers(1, 100, 40))
    frame = points(np.c_[block, block], block=block)
    folds = frame.stcv.folds(
        "lblo", blocks="block", n_folds=5, n_repeats=2, random_state=seed
    )
    sizes = folds.summary()["n_test"]
    assert sizes.max() <= 1.03 * sizes.min()
    assert folds.repeats[0].equals(folds.labels)
    assert len(folds.repeats.drop_duplicates()) > 10


def test_compact_grouping_joins_neighbours():
    frame = points([(x, 0) for x in range(12)], block=range(12))
    labels = frame.stcv.folds("lblo", blocks="block", n_folds=3, grouping="compact").labels
    assert np.count_nonzero(np.diff(labels)) == 2


def test_chunks_merge_in_time_order_whatever_their_names():
    frame = panel([(0, 0)], 4).assign(month=["Jan", "Feb", "Mar", "Apr"])
    assert frame.stcv.folds("lbto", chunks="month", n_folds=2).labels.tolist() == [
        0,
        0,
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("scheme", "options"), [("random", {}), ("lblo", {"blocks": "block"})]
)
def test_stratify_balances_a_rare_class_and_a_number(scheme, options):
    rng = np.random.default_rng(0)
    block = np.repeat(np.arange(60), 10)
    frame = points(
        rng.random((600, 2)), block=block, rare=block < 10, value=block + rng.random(600)
    )
    folds = frame.stcv.folds(scheme, n_folds=5, stratify="rare", **options)
    assert folds.summary()["n_test[True]"].tolist() == [20] * 5
    labels = frame.stcv.folds(scheme, n_folds=5, stratify="value", **options).labels
    assert np.ptp(frame["value"].groupby(labels).mean()) < 5


def test_a_class_in_one_block_is_reported():
    frame = points(lattice(4), block=np.arange(16) // 4, kind=[1, 1] + [0] * 14)
    with pytest.warns(UserWarning, match="class 1 .* fold 1, 2, 3 lack") as caught:
        folds = frame.stcv.folds("lblo", blocks="block", n_folds=4, stratify="kind")
    assert caught[0].filename == __file__
    assert folds.summary()["n_test[1]"].tolist() == [2, 0, 0, 0]


def test_dropped_rows_are_never_used_nor_measured():
    frame = points(
        [(0, 0), (10, 0), (20, 0), (30, 0), (0, 0)], v=[1, np.nan, 1, 1, 1], k=list("aabbb")
    )
    frame.loc[4, "geometry"] = None
    folds = frame.stcv.folds("lblo", blocks="k", buffer=15, dropna=["v", "geometry"])
    assert [(a.tolist(), b.tolist()) for a, b in folds] == [([2, 3], [0]), ([0], [2, 3])]
    assert folds.labels.tolist() == [0, pd.NA, 1, 1, pd.NA]


def test_rows_without_a_label_or_a_block_are_never_used(states):
    frame = points([(-100, 40), (-90, 40), (-30, 40)], 4326, k=["a", "b", None])
    blocks = frame.stcv.blocks(states, outside="drop")
    for folds in (
        frame.stcv.folds("predefined", labels="k"),
        frame.stcv.folds("lblo", blocks=blocks),
    ):
        assert sorted((*a, *b) for a, b in folds) == [(0, 1), (1, 0)]
        assert "Never used" in repr(folds)


def test_blocks_follow_their_places_when_the_frame_is_sorted(stations):
    blocks = stations.stcv.blocks("kmeans", n_blocks=4)
    resorted = stations.assign(block=blocks.labels).sort_values(
        "temperature", ignore_index=True
    )
    assert (
        resorted.stcv.folds("lblo", blocks=blocks).labels.tolist()
        == resorted["block"].tolist()
    )


def spans(frame, **options):
    days = frame["date"].dt.day.to_numpy()
    folds = frame.stcv.folds("forward", **options)
    return [(days[a].min(), days[a].max(), days[b].min(), days[b].max()) for a, b in folds]


def test_forward_origins_windows_and_gaps():
    frame = panel([(0, 0), (1, 1)], 20)[::-1]
    assert spans(frame, n_folds=3) == [(1, 5, 6, 10), (1, 10, 11, 15), (1, 15, 16, 20)]
    assert spans(frame, n_folds=2, horizon="3D") == [(1, 14, 15, 17), (1, 17, 18, 20)]
    assert spans(frame, n_folds=1, horizon="3D", window="5D", gap="2D") == [
        (11, 15, 18, 20)
    ]


def test_forward_with_rows_out_of_time_order():
    frame = panel([(0, 0)], 4).iloc[[2, 0, 3, 1]]
    daily = frame.stcv.chunks(period="D")
    assert spans(frame, chunks=daily) == [(1, 1, 2, 2), (1, 2, 3, 3), (1, 3, 4, 4)]


def test_a_monthly_horizon_on_month_ends():
    frame = points([(0, 0)] * 6, date=pd.date_range("2021-01-31", periods=6, freq="ME"))
    labels = frame.stcv.folds("forward", horizon="1M").labels
    assert labels.tolist() == [pd.NA, 0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("scheme", "options", "message"),
    [
        ("spatial", {}, "unknown.*'lblo'"),
        ("lblo", {"gap": "1D"}, "lblto"),
        ("lbto", {"buffer": 1}, "lblto"),
        ("forward", {"buffer": 1}, "blocks="),
        ("lolto", {"n_folds": 3}, "would ignore n_folds"),
        ("random", {"blocks": "station"}, "would ignore blocks=.*'lblo'"),
        ("lblo", {"bufer": 1}, "bufer"),
        ("lolo", {"stratify": "station"}, "would ignore stratify"),
        ("lolo", {"n_repeats": 2}, "nothing in them is random"),
        ("lolo", {"min_train": 0.5}, "would ignore min_train"),
        ("lolo", {"n_folds": 1}, "at least 2"),
        ("lolo", {"n_folds": 2.5}, "whole number"),
        ("loto", {"n_folds": 7}, "only 6 times"),
        ("lblto", {"n_folds": 4}, r"\(space, time\)"),
        ("lblo", {"blocks": "date"}, "splits 16 sites"),
        ("lbto", {"chunks": "station"}, "splits 6 times"),
        ("lblo", {"blocks": "holes"}, "missing in 1 row.*dropna"),
        ("predefined", {}, "needs labels="),
        ("forward", {"n_folds": 6}, "n_folds=5 or fewer"),
        ("lolo", {"buffer": 2.3}, "keeps 6 of its 90 training rows.*min_train"),
        ("lolo", {"buffer": 9, "min_train": 0}, "keeps 0 of"),
        ("lolo", {"time": "when"}, "not a column"),
    ],
)
def test_bad_requests_name_the_cause(scheme, options, message):
    frame = panel(lattice(4), 6).assign(holes=[None] + [1] * 95)
    with pytest.raises((ValueError, TypeError), match=message):
        frame.stcv.folds(scheme, **options)


def test_one_starved_fold_among_many_is_found():
    ring = np.exp(2j * np.pi * np.arange(300) / 300)
    frame = points([(0, 0), (9, 9), *zip(ring.real, ring.imag, strict=True)], None)
    with pytest.raises(ValueError, match="keeps 1 of its 301"):
        frame.stcv.folds("lolo", buffer=1)
    assert len(frame.stcv.folds("lolo", buffer=1, min_train=0)) == 302
