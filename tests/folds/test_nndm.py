import numpy as np
import pytest
import shapely
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance
from sklearn.metrics.pairwise import haversine_distances

from stcv.folds.matching.nndm import match_radii
from tests.frames import lattice, panel, points


def step_by_step(distances, wanted, phi=np.inf, min_train=0.5):
    """The published algorithm, one removal at a time. Returns who trains on whom."""
    n = len(distances)
    left = np.where(np.eye(n), np.inf, distances)
    r = left.min()
    while r <= phi and np.isfinite(r):
        g = left.min(axis=1)
        j = (g == r).argmax()
        spare = np.isfinite(left[j]).sum() / n > min_train
        if ((g <= r).sum() - 1) / n >= (wanted <= r).mean() and spare:
            left[j, left[j] == r] = np.inf
            g = left.min(axis=1)
            r = g[g >= r].min()
        else:
            r = g[g > r].min(initial=np.inf)
    return np.isfinite(left)


def clustered(seed, n=60):
    rng = np.random.default_rng(seed)
    xy = rng.normal(rng.uniform(0, 100, (5, 2))[rng.integers(5, size=n)], 3)
    return xy[np.lexsort(xy.T[::-1])], rng.uniform(0, 100, (45, 2))


def training(folds, n):
    trains = np.zeros((n, n), dtype=bool)
    for train, test in folds.split(np.zeros(n)):
        trains[np.ix_(test, train)] = True
    return trains


@pytest.mark.parametrize("name", ["nndm_chile", "nndm_chile_limited"])
def test_equals_cast(real, reference, name):
    given, values = (reference("nndm")[name][part] for part in ("parameters", "values"))
    frames = (
        real("splot").query("Country == 'Chile'"),
        points(given["prediction_points"], 4326),
    )
    xy, targets = (f.to_crs(given["crs"]).get_coordinates().to_numpy() for f in frames)
    wanted = cdist(targets, xy).min(axis=1)
    dropped, kept = match_radii(xy, wanted, given["phi_m"] or np.inf, given["min_train"])
    assert ((cdist(xy, xy) <= dropped[:, None]).sum(axis=1) - 1).tolist() == values[
        "n_excluded"
    ]
    assert kept == pytest.approx(values["nearest_remaining_m"], rel=1e-8)
    assert wasserstein_distance(kept, wanted) == pytest.approx(
        values["W_after_m"], rel=1e-8
    )


@pytest.mark.parametrize(
    "options", [{}, {"phi": 10}, {"min_train": 0.9}, {"min_train": 0.2}]
)
@pytest.mark.parametrize("with_ties", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_equals_the_published_steps(seed, with_ties, options):
    xy, targets = clustered(seed)
    if with_ties:
        xy, targets = np.unique(xy.round(), axis=0), targets.round()
    folds = points(xy, None).stcv.folds("nndm", predict_at=points(targets, None), **options)
    expected = step_by_step(cdist(xy, xy), cdist(targets, xy).min(axis=1), **options)
    assert (training(folds, len(xy)) == expected).all()


def test_the_globe_across_the_antimeridian():
    xy, targets = (p / 4 + (170, 60) for p in clustered(0))
    xy = xy[np.argsort((xy[:, 0] + 180) % 360)]
    ours, theirs = np.radians(xy[:, ::-1]), np.radians(targets[:, ::-1])
    expected = step_by_step(
        haversine_distances(ours), haversine_distances(theirs, ours).min(1)
    )
    folds = points(xy, 4326).stcv.folds(
        "nndm", predict_at=points(targets, 4326).to_crs(3832)
    )
    assert (training(folds, len(xy)) == expected).all()


def test_rows_of_a_site_go_together_in_any_order():
    xy, targets = clustered(1, 30)
    gdf = panel(xy, 3).sample(frac=0.9, random_state=0)
    station = gdf["station"].to_numpy()
    folds = gdf.stcv.folds("nndm", predict_at=points(targets))
    expected = step_by_step(cdist(xy, xy), cdist(targets, xy).min(axis=1))
    assert (folds.labels == station).all()
    assert (training(folds, len(gdf)) == expected[np.ix_(station, station)]).all()


def test_predicting_at_the_sites_is_plain_leave_one_out():
    gdf = points(lattice(4))
    assert (
        training(gdf.stcv.folds("nndm", predict_at=gdf), 16) == ~np.eye(16, dtype=bool)
    ).all()


@pytest.mark.parametrize("xy", [[(0, 0), (1, 0)], [(0, 0), (1, 0), (-1, 0)], lattice(3)])
def test_something_is_always_left_to_train_on(xy):
    folds = points(xy).stcv.folds(
        "nndm", predict_at=shapely.box(90, 90, 99, 99), min_train=0
    )
    assert training(folds, len(xy)).any(axis=1).all()


@pytest.mark.parametrize(
    ("side", "options", "message"),
    [
        (1, {}, "only 1 site"),
        (125, {}, "at most 15,000.*'knndm'"),
        (3, {"min_train": 1}, "share from 0"),
        (3, {"phi": "far"}, "not a distance"),
        (3, {"n_folds": 3}, "would ignore n_folds"),
    ],
)
def test_bad_input(side, options, message):
    with pytest.raises(ValueError, match=message):
        points(lattice(side)).stcv.folds("nndm", predict_at=points([(9, 9)]), **options)
