"""Data as people bring them give the clean frame's blocks and folds, or a clear error."""

from functools import cache

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from tests.frames import lattice, panel, points
from tests.messy import FILES, READABLE, UNREADABLE, clean

CLEAN = clean()
MAP = points(lattice(6, 1.5) + np.array([-104, 35]), 4326)
HALVES = gpd.GeoSeries(shapely.box([-105, -100], 30, [-100, -95], 45), crs=4326)
BLOCKS = [
    ("dbscan", {"site": "station"}),
    ("dbscan", {"eps": "120 km"}),
    ("kmeans", {}),
    ("grid", {"size": "200 km"}),
    ("hex", {"size": 2}),
    ("features", {"features": ["cloud", "value"]}),
    (HALVES, {}),
]
SCHEMES = {
    "random": {"stratify": "value"},
    "lolo": {"site": "station", "n_folds": 4, "stratify": "cover"},
    "loto": {"gap": "1D"},
    "lolto": {},
    "lblo": {"blocks": "station", "n_folds": 3, "buffer": "50 km"},
    "lbto": {"dropna": "value"},
    "lblto": {"n_folds": (3, 2), "gap": "2D"},
    "forward": {"n_folds": 2, "horizon": "3D", "window": "4D"},
    "nndm": {"predict_at": MAP},
    "knndm": {"predict_at": MAP, "n_folds": 20},
    "matched": {"predict_at": MAP, "n_folds": 3},
    "predefined": {"labels": "region"},
}


def results(frame):
    """Every kind of block, chunk and fold, as plain lists."""
    found = [frame.stcv.blocks(by, **options).codes.tolist() for by, options in BLOCKS]
    found.append(frame.stcv.chunks("date", period="W").tolist())
    for scheme, options in SCHEMES.items():
        folds = frame.stcv.folds(scheme, time="date", **options)
        found.append([folds.labels.tolist(), folds.summary()["n_train"].tolist()])
    return found


expected = cache(lambda: results(CLEAN))


@pytest.mark.parametrize("kind", READABLE)
def test_other_spellings_give_the_same_results(kind):
    frame = READABLE[kind](CLEAN)
    untouched = frame.copy()
    assert results(frame) == expected()
    pd.testing.assert_frame_equal(frame, untouched)


@pytest.mark.parametrize("kind", FILES)
def test_files_give_the_same_results(kind, tmp_path):
    assert results(FILES[kind](CLEAN, tmp_path)) == expected()


@pytest.mark.parametrize("kind", READABLE)
def test_messy_frames_are_saved_and_restored(kind):
    frame = READABLE[kind](CLEAN)
    folds = frame.stcv.folds("lblto", time="date", blocks="region", buffer="9 km", gap="1D")
    restored = folds.to_frame().stcv.folds("saved")
    assert [t.tolist() for t, _ in restored] == [t.tolist() for t, _ in folds]


@pytest.mark.parametrize("kind", UNREADABLE)
def test_faults_are_named(kind):
    change, message = UNREADABLE[kind]
    frame = change(CLEAN)
    for scheme in SCHEMES.keys() - {"predefined"}:  # That one skips rows with no label.
        with pytest.raises(ValueError, match=message):
            frame.stcv.folds(scheme, time="date", **SCHEMES[scheme] | {"dropna": None})


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_order_of_the_rows_does_not_matter(scheme):
    options = SCHEMES[scheme]
    if scheme == "matched":
        options = {"predict_at": MAP.assign(date=pd.Timestamp("2021-03-23"))}
    ours = CLEAN.stcv.folds(scheme, **options)
    theirs = CLEAN.sample(frac=1, random_state=1).stcv.folds(scheme, **options)
    assert theirs.labels.sort_index().equals(ours.labels)
    assert theirs.summary().equals(ours.summary())
    assert theirs.holdout()[0].sort_index().equals(ours.holdout()[0])


NUMBERED = panel(lattice(4, 100), 3)
SPELLINGS = {
    "text": lambda number, row: str(number),
    "stray blanks": lambda number, row: [f"{number}", f" {number}", f"{number}\xa0"][
        row % 3
    ],
    "mixed types": lambda number, row: [number, str(number), float(number)][row % 3],
}


@pytest.mark.parametrize("dtype", [object, "string"])
@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(("scheme", "role"), [("lblo", "blocks"), ("lolo", "site")])
def test_an_id_is_one_id_however_it_is_typed(scheme, role, spelling, dtype):
    ids = [SPELLINGS[spelling](n, row) for row, n in enumerate(NUMBERED["station"])]
    typed = pd.Series(ids, dtype=object if spelling == "mixed types" else dtype)
    labels = [
        NUMBERED.stcv.folds(scheme, n_folds=5, **{role: column}).labels
        for column in (typed, "station")
    ]
    assert labels[0].equals(labels[1])


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_blank_text_is_missing(dtype):
    frame = points(lattice(2), zone=pd.Series(["a", "", " ", "b"], dtype=dtype))
    with pytest.raises(ValueError, match="blocks= is missing in 2 rows"):
        frame.stcv.folds("lblo", blocks="zone")
    for folds in (
        frame.stcv.folds("predefined", labels="zone"),
        frame.stcv.folds("lolo", dropna="zone"),
    ):
        assert folds.labels.isna().tolist() == [False, True, True, False]


def test_categories_keep_their_own_order():
    level = pd.Categorical(["mid", "high", "low", "mid"], ["low", "mid", "high"])
    folds = points(lattice(2), level=level).stcv.folds("predefined", labels="level")
    assert folds.labels.tolist() == [1, 2, 0, 1]


def test_an_accent_is_one_letter_however_it_is_encoded():
    frame = points(lattice(2), town=["S\u00e3o", "Sa\u0303o", "Rio", "Rio"])
    assert frame.stcv.folds("lolo", site="town").labels.tolist() == [0, 0, 1, 1]


def test_ids_that_differ_in_letter_case_are_refused():
    frame = points(lattice(2), zone=["North", "north", "South", "North"])
    with pytest.raises(ValueError, match=r"letter case in 3 rows \('North', 'north'\)"):
        frame.stcv.folds("lolo", site="zone")


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["Jan-21", "Feb-21", "Jan-22"], "not a date in 3 rows"),
        (["10:30", "23:00", "01:15"], "not a date in 3 rows"),
        (["2020-01-01", "today", "2020-01-03"], "not a date in 1 row"),
        (["21-03-06", "21-03-07", "21-03-08"], "day-first and year-first"),
        (["6/15/65", "6/15/85", "6/15/99"], "century in doubt in 1 row"),
    ],
)
def test_dates_that_pandas_would_guess_at_are_refused(texts, message):
    with pytest.raises(ValueError, match=message):
        points(lattice(2)[:3], when=texts).stcv.chunks("when", n_chunks=2)


def test_text_dates_are_never_ignored_in_matching():
    text = READABLE["ISO dates"](CLEAN)
    for task in (MAP.assign(date="2021-04-01"), MAP.assign(date=pd.Timestamp("2021-04"))):
        with pytest.raises(ValueError, match="pass time='date'"):
            text.stcv.folds("matched", predict_at=task)
    with pytest.raises(ValueError, match="'when' of predict_at are text"):
        CLEAN.stcv.folds("matched", predict_at=MAP.assign(when="2021-04-01"))


def test_inner_reads_dates_as_the_whole_column_does():
    frame = READABLE["day first"](CLEAN)
    early = frame[CLEAN["date"].dt.day <= 12]
    assert frame.stcv.folds("loto", time="date").inner().get_n_splits(early) == 7


def test_a_polygon_and_its_multipolygon_are_one_site():
    square, same_box = shapely.box(0, 0, 2, 2), shapely.Polygon([(0, 0), (2, 0), (0, 2)])
    shapes = [square, shapely.MultiPolygon([square]), same_box, square.reverse(), same_box]
    labels = gpd.GeoDataFrame(geometry=shapes).stcv.folds("lolo").labels
    assert labels.tolist() == [1, 1, 0, 1, 0]


def test_degrees_called_metres_are_pointed_out():
    frame = CLEAN.set_crs(5070, allow_override=True)
    with pytest.raises(ValueError, match=r"span only \d.* m: is the CRS right"):
        frame.stcv.folds("lblo", buffer="50 km")
