import geopandas as gpd
import numpy as np
import pytest
import shapely
from pyproj import Geod
from scipy.spatial.distance import cdist, pdist

from tests.frames import lattice, points


def ground_areas(blocks):
    shapes = blocks.polygons.segmentize(0.1).to_numpy()
    areas = [
        Geod(ellps="WGS84").geometry_area_perimeter(s)[0]
        for s in shapely.orient_polygons(shapes)
    ]
    return np.array(areas) / 1e6


def globe(n):
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, n))
    return np.column_stack([180 * x, np.degrees(np.arcsin(y))])


def test_cells_have_exactly_their_size_and_overhang():
    blocks = points([(x, 0) for x in range(0, 1001, 100)]).stcv.blocks("grid", size=300)
    assert blocks.labels.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3]
    expected = [[x, 0, x + 300, 300] for x in (0, 300, 600, 900)]
    assert blocks.polygons.bounds.to_numpy().tolist() == expected


@pytest.mark.parametrize(("crs", "start"), [(None, 0), (None, 5e6 + 0.3), (4326, 20.7)])
def test_rounding_moves_no_point_off_its_edge(crs, start):
    gdf = points(lattice(30, 0.1) + start, crs)
    blocks = gdf.stcv.blocks("grid", size=(0.1, 0.3))
    assert blocks.labels.value_counts().tolist() == [3] * 300
    assert blocks.polygons.geometry[blocks.labels].intersects(gdf, align=False).all()


def test_a_point_just_short_of_an_edge_stays_there():
    gdf = points([(0, 0), (300 - 1e-9, 0), (300, 0)])
    assert gdf.stcv.blocks("grid", size=300).labels.tolist() == [0, 0, 1]


def test_origin_and_units():
    feet = points([(990_050, 200_050), (989_950, 200_050)], 2263)
    blocks = feet.stcv.blocks("grid", size="100 m", origin=(990_000, 200_000))
    assert blocks.labels.tolist() == [1, 0]
    assert blocks.polygons.bounds.iloc[1].tolist() == pytest.approx(
        [990_000, 200_000, 990_328.083, 200_328.083], abs=1e-3
    )


@pytest.mark.parametrize(("origin", "west"), [(0, -105), (-180, -103), (270, -104)])
def test_an_origin_in_degrees_is_a_corner(origin, west):
    blocks = points([(-100, 40), (-80, 40)], 4326).stcv.blocks(
        "grid", size=7, origin=(origin, 0)
    )
    assert blocks.polygons.total_bounds[:2].tolist() == [west, 35]


def test_only_occupied_cells_exist():
    blocks = points([(0, 0), (25, 0)]).stcv.blocks("grid", size=10)
    assigned = blocks.assign(points([(29, 9), (15, 0), (-1, 0), (1e30, 0)]))
    assert assigned.fillna(-1).tolist() == [1, -1, -1, -1]


def test_polygon_rows_occupy_one_cell_each():
    rows = [shapely.box(0, 0, 14, 1), shapely.box(18, 0, 29, 1), shapely.box(41, 0, 44, 1)]
    gdf = gpd.GeoDataFrame(geometry=rows)
    blocks = gdf.stcv.blocks("grid", size=10, origin=(0, 0))
    assert len(blocks) == 3
    with pytest.raises(ValueError, match="3 blocks"):
        gdf.stcv.folds("lblo", blocks=blocks, n_folds=5)


def test_hexagons_hold_the_points_nearest_their_centres():
    xy = np.random.default_rng(0).uniform(-50, 50, (2000, 2))
    blocks = points(xy).stcv.blocks("hex", size=10, origin=(0, 0))
    centres = blocks.polygons.centroid.get_coordinates()
    assert (cdist(xy, centres).argmin(axis=1) == blocks.labels).all()
    assert pdist(centres).min() == pytest.approx(10)
    assert np.allclose(blocks.polygons.area, 50 * np.sqrt(3))


@pytest.mark.parametrize("by", ["grid", "hex"])
@pytest.mark.parametrize("size", [10, 7, "1000 km"])
def test_longitude_conventions_agree(real, by, size):
    sst = real("sst").drop_duplicates("pixel")
    lon, lat = sst.geometry.x, sst.geometry.y
    signed = sst.set_geometry(gpd.points_from_xy((lon + 180) % 360 - 180, lat, crs=4326))
    labels = sst.stcv.blocks(by, size=size).labels
    assert labels.equals(signed.stcv.blocks(by, size=size).labels)
    if by == "grid" and size != "1000 km":
        cells = (lat - lat.min()) // size * 100 + (lon - 124) // size
        assert (labels == cells.rank(method="dense") - 1).all()


@pytest.mark.parametrize(("by", "area"), [("grid", 1), ("hex", np.sqrt(3) / 2)])
@pytest.mark.parametrize(
    "box", [(-110, 30, -80, 50), (160, -20, 200, 10), (0, 75, 360, 90), (0, -90, 360, -75)]
)
def test_cells_have_equal_areas_on_the_ground(by, area, box):
    lonlat = np.random.default_rng(0).uniform(box[:2], box[2:], (300, 2))
    blocks = points(lonlat, 4326).stcv.blocks(by, size="500 km")
    assert np.allclose(ground_areas(blocks), area * 500**2, rtol=2e-3)


def test_web_mercator_is_measured_on_the_ground():
    gdf = points(np.random.default_rng(0).uniform((5, 55), (25, 70), (500, 2)), 4326)
    labels = gdf.stcv.blocks("grid", size="300 km").labels
    assert gdf.to_crs(3857).stcv.blocks("grid", size="300 km").labels.equals(labels)


def test_the_whole_globe_gets_bands_of_near_square_cells():
    blocks = points([*globe(5000), (0, -90)], 4326).stcv.blocks("grid", size="2000 km")
    assert "bands of latitude" in repr(blocks)
    assert np.allclose(ground_areas(blocks), 2000**2, rtol=0.15)


@pytest.mark.parametrize("size", [30, "3000 km"])
def test_a_pole_and_the_antimeridian_are_each_one_place(size):
    places = [(10, 90), (-120, 90), (0, -90), (77, -90), (180, 5), (-180, 5)]
    gdf = points([*places, *globe(500)], 4326)
    blocks = gdf.stcv.blocks("grid", size=size, origin=(-180, -90))
    assert (blocks.codes[0:6:2] == blocks.codes[1:6:2]).all()
    assert (blocks.polygons.to_numpy()[:, -1] != shapely.Polygon()).all()
