"""`inner` and `holdout`: the same design on fewer rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score

from tests.frames import lattice, panel, points

BUFFER, GAP = {"buffer": 10}, {"gap": "2D"}
DESIGNS = [
    ("lolo", {"n_folds": 12, **BUFFER}),
    ("lblo", BUFFER),
    ("lblo", {"blocks": "block", "n_folds": 8, **BUFFER}),
    ("lbto", GAP),
    ("lblto", {"n_folds": (4, 3), **BUFFER, **GAP}),
    ("forward", {"n_folds": 2, **GAP}),
    ("forward", {"n_folds": (4, 2), "horizon": "4D", **BUFFER, **GAP}),
    ("predefined", {"labels": "block", **BUFFER}),
]


@pytest.fixture(scope="module")
def frame():
    rows = panel(lattice(12, 10), 60).sample(frac=1, random_state=0)
    return rows.assign(block=rows["station"] // 18).set_axis(
        [f"r{i}" for i in range(len(rows))]
    )


def assert_apart(train, test, scheme, options):
    assert len(train)
    assert not set(train.index) & set(test.index)
    if "buffer" in options:
        xy = [part.get_coordinates().drop_duplicates() for part in (train, test)]
        assert cdist(*xy).min() > 10
    if "gap" in options:
        days = [part["date"].dt.day_of_year.unique()[:, None] for part in (train, test)]
        assert cdist(*days).min() > 2
    if scheme == "forward":
        assert train["date"].max() < test["date"].min()
    if "block" in options.values():
        assert not set(train["block"]) & set(test["block"])


@pytest.mark.parametrize(("scheme", "options"), DESIGNS)
def test_inner_folds_keep_the_design(frame, scheme, options):
    folds = frame.stcv.folds(scheme, **options)
    subset = frame.iloc[list(folds)[-1][0][::-1]]
    splits = list(folds.inner().split(subset))
    assert len(splits) == folds.inner().get_n_splits(subset) > 1
    for train, test in splits:
        assert_apart(subset.iloc[train], subset.iloc[test], scheme, options)


@pytest.mark.parametrize(
    ("scheme", "options"), [*DESIGNS[1:], ("random", {}), ("lolo", {})]
)
@pytest.mark.parametrize("size", [0.1, 0.25])
def test_a_holdout_keeps_the_design(frame, scheme, options, size):
    train, test = frame.stcv.folds(scheme, **options).holdout(size)
    assert_apart(train, test, scheme, options)
    assert len(test) / len(frame) == pytest.approx(size, abs=0.035)


def test_a_search_inside_cross_val_score():
    rows = points(lattice(5)[:24], block=np.arange(24) // 4, a=np.arange(24.0))
    folds = rows.stcv.folds("lblo", blocks="block")
    seen = []

    class Spy(Ridge):
        def fit(self, X, y):
            seen.append(X["a"].to_numpy() // 4)
            return super().fit(X, y)

    search = GridSearchCV(Spy(), {"alpha": [1]}, cv=folds.inner())
    cross_val_score(search, rows[["a"]], rows["a"], cv=folds, error_score="raise")
    for outer, fits in enumerate(zip(*[iter(seen)] * 6, strict=True)):
        assert [len(blocks) for blocks in fits] == [16] * 5 + [20]
        for blocks in fits:
            assert outer not in blocks
            assert set(pd.Series(blocks).value_counts()) == {4}


def test_inner_skips_unused_rows_and_takes_a_number():
    rows = points(lattice(4), v=[np.nan] * 2 + [1] * 14)
    inner = rows.stcv.folds("lolo", dropna="v").inner(n_folds=3)
    splits = list(inner.split(np.zeros((8, 1)), rows["v"][:8]))
    assert [sorted([*train, *test]) for train, test in splits] == [[2, 3, 4, 5, 6, 7]] * 3


def test_inner_never_guesses_by_position(frame):
    inner = frame.stcv.folds("lblo").inner()
    for X, message in [
        (np.zeros((9, 1)), "plain arrays"),
        (frame[:9].reset_index(), "frame lacks"),
        (frame.iloc[[0, 0]], "repeats labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            inner.split(X)


def test_a_short_horizon_does_not_shrink_a_holdout(frame):
    train, test = frame.stcv.folds("forward", horizon="1D").holdout(0.25)
    assert (train["date"].nunique(), test["date"].nunique()) == (45, 15)


def test_a_holdout_of_chunks_that_come_back(frame):
    train, test = frame.stcv.folds("lbto", chunks=frame["date"].dt.day_of_week).holdout(0.3)
    assert (
        train["date"].dt.day_of_week.nunique(),
        test["date"].dt.day_of_week.nunique(),
    ) == (5, 2)


@pytest.mark.parametrize(("scheme", "options"), DESIGNS)
def test_saved_folds_keep_the_design_in_a_holdout(frame, scheme, options):
    written = frame.stcv.folds(scheme, **options).to_frame(overwrite=True)
    saved = written.stcv.folds("saved")
    train, test = saved.holdout(0.1)
    assert_apart(train, test, scheme, options)
    assert "gap" not in options or test["date"].max() == frame["date"].max()


def test_inner_never_gives_no_folds(frame):
    saved = frame.stcv.folds("forward").to_frame().stcv.folds("saved")
    with pytest.raises(ValueError, match="test none of these"):
        saved.inner().split(frame.iloc[next(iter(saved))[0]])


def test_an_nndm_holdout_keeps_each_radius_or_raises():
    rows = points(lattice(6, 10))
    folds = rows.stcv.folds("nndm", predict_at=points(lattice(3, 10) + 62), min_train=0.1)
    allowed = {test[0]: set(train) for train, test in folds}
    train, test = folds.holdout(0.05)
    assert set(train.index) == set.intersection(*(allowed[row] for row in test.index))
    with pytest.raises(ValueError, match="nothing to train on"):
        folds.holdout(0.8)


@pytest.mark.parametrize(
    ("by", "options"), [("grid", {"size": 20}), ("features", {"features": "noise"})]
)
def test_rows_keep_their_blocks_in_a_subset_or_another_crs(frame, by, options):
    rows = frame.assign(noise=np.random.default_rng(0).random(len(frame)))
    blocks = rows.stcv.blocks(by, **options)
    part = rows[::7].to_crs(4326)
    assert part.stcv.folds("lblo", blocks=blocks).labels.equals(blocks.labels[::7])
    assert blocks.assign(rows.to_crs(4326)).equals(blocks.labels)


def test_later_changes_do_not_reach_the_folds():
    rows = panel(lattice(3), 4)
    site, before = rows["station"].copy(), rows.copy()
    folds = rows.stcv.folds("lolo", site=site)
    rows.loc[:, "date"] = pd.Timestamp("1999-01-01")
    site.iloc[:] = 0
    assert folds.to_frame()["date"].equals(before["date"])
    assert folds.inner().get_n_splits(before[:20]) == 5


def test_cells_that_exclude_both_keep_their_joint_clearance(frame):
    rows = frame[::9]
    folds = rows.stcv.folds("lblto", n_folds=(3, 3), exclude="both", **BUFFER, **GAP)
    inner = [
        (rows.iloc[a], rows.iloc[b]) for a, b in folds.inner(n_folds=(2, 2)).split(rows)
    ]
    for train, test in [folds.holdout(), *inner]:
        near = cdist(train.get_coordinates(), test.get_coordinates()) <= 10
        soon = (
            cdist(*(part["date"].dt.day_of_year.to_frame() for part in (train, test))) <= 2
        )
        assert near.any()
        assert soon.any()
        assert not (near & soon).any()


@pytest.mark.parametrize("scheme", ["nndm", "knndm", "matched"])
def test_rows_left_out_count_in_no_distance(frame, scheme):
    rows = frame[::20].assign(value=lambda f: f["station"].where(f["station"] % 3 > 0))
    task = points(lattice(5, 40)).geometry
    whole = rows.stcv.folds(scheme, predict_at=task, dropna="value")
    complete = rows.dropna()
    alone = complete.stcv.folds(scheme, predict_at=task)
    expected = [(list(complete.index[a]), list(complete.index[b])) for a, b in alone]
    assert [(list(rows.index[a]), list(rows.index[b])) for a, b in whole] == expected
    inner = whole.inner().split(rows)
    assert [(list(rows.index[a]), list(rows.index[b])) for a, b in inner] == expected
    assert whole.holdout(0.1)[0].index.equals(alone.holdout(0.1)[0].index)
