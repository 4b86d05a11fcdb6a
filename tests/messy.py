"""One clean frame, and the same data as people really save or type it.

Each entry of `READABLE` and `FILES` must give the same result as `clean()`, row for row
by position, in a call that names ``time="date"``. Each entry of `UNREADABLE` must raise
a ValueError that matches its pattern. All keep the columns of `clean()`.
"""

from decimal import Decimal

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from tests.frames import points

NUMBERS = ["cloud", "value"]
LABELS = ["station", "region", "cover"]


def clean(seed=0, n_sites=24, n_days=15):
    """Stations in lon/lat on consecutive days, with a tenth of the rows absent."""
    rng = np.random.default_rng(seed)
    lonlat = rng.uniform((-104, 36), (-96, 42), (n_sites, 2)).round(4)
    site, day = np.divmod(np.flatnonzero(rng.random(n_sites * n_days) > 0.1), n_days)
    lon, lat = lonlat[site].T
    cloud = rng.random(len(site)).round(2)
    return points(
        lonlat[site],
        4326,
        station=[f"S{number:02}" for number in site],
        region=np.array(["North", "South", "East", "West"])[site % 4],
        cover=np.where(cloud > 0.5, "Forest", "Grass"),
        date=pd.Timestamp("2021-03-06") + pd.to_timedelta(day, "D"),
        cloud=cloud,
        value=(np.sin(lon) + np.cos(lat) + np.sin(day / 3) + cloud).round(3),
    )


def _columns(names, convert):
    return lambda frame: frame.assign(**{name: convert(frame[name]) for name in names})


def _dates(convert):
    return _columns(["date"], convert)


def _spelled(form):
    return _dates(lambda dates: dates.dt.strftime(form))


def _every_third(values, convert):
    changed = [convert(v) if i % 3 == 0 else v for i, v in enumerate(values)]
    return pd.Series(changed, values.index, dtype=object)


def _sometimes(names, convert):
    return _columns(names, lambda values: _every_third(values, convert))


def _once(name, value):
    def change(frame):
        values = frame[name].astype(object)
        values.iloc[5] = value
        return frame.assign(**{name: values})

    return change


def _shapes(convert):
    def change(frame):
        return frame.set_geometry(gpd.GeoSeries(convert(frame), frame.index, frame.crs))

    return change


def _one_shape(shape):
    return _shapes(lambda frame: [*frame.geometry[:5], shape, *frame.geometry[6:]])


def _mixed_offsets(dates):
    # Clocks in Chicago went forward on 14 March 2021.
    return dates.dt.tz_localize("America/Chicago").map(pd.Timestamp.isoformat)


def _backend(name):
    return _columns(
        [*NUMBERS, *LABELS, "date"], lambda v: v.convert_dtypes(dtype_backend=name)
    )


def _with_empty_row(frame):
    return frame.reindex([*frame.index, len(frame)])


READABLE = {
    "ISO dates": _spelled("%Y-%m-%d"),
    "day first": _spelled("%d/%m/%Y"),
    "month first": _spelled("%m/%d/%Y"),
    "dotted dates": _spelled("%d.%m.%y"),
    "month names": _spelled("%d %b %Y"),
    "long dates": _spelled("%A, %B %d, %Y"),
    "compact dates": _spelled("%Y%m%d"),
    "padded dates": _spelled(" %Y/%m/%d 00:00 "),
    "UTC text": _spelled("%Y-%m-%dT%H:%M:%SZ"),
    "mixed offsets": _dates(_mixed_offsets),
    "zoned": _dates(lambda dates: dates.dt.tz_localize("America/Chicago")),
    "date objects": _dates(lambda dates: dates.dt.date),
    "dates and text": _sometimes(["date"], lambda date: f"{date:%Y-%m-%d}"),
    "periods": _dates(lambda dates: dates.dt.to_period("D")),
    "seconds": _dates(lambda dates: dates.dt.as_unit("s")),
    "Arrow dates": _dates(lambda dates: dates.dt.date.astype(pd.ArrowDtype(pa.date32()))),
    "nullable": _backend("numpy_nullable"),
    "Arrow": _backend("pyarrow"),
    "categorical": _columns([*LABELS, "date"], lambda values: values.astype("category")),
    "objects": _columns([*NUMBERS, *LABELS, "date"], lambda values: values.astype(object)),
    "numbers as text": _columns(NUMBERS, lambda values: values.map(" {}".format)),
    "some numbers as text": _sometimes(NUMBERS, str),
    "decimals": _columns(NUMBERS, lambda values: values.map(lambda v: Decimal(str(v)))),
    "points with Z": _shapes(
        lambda f: shapely.force_3d(f.geometry.array, f["cloud"].to_numpy())
    ),
    "one-point multipoints": _shapes(
        lambda f: [shapely.MultiPoint([p]) for p in f.geometry]
    ),
    "longitudes to 360": _shapes(lambda frame: frame.translate(360)),
    "renamed geometry": lambda frame: frame.rename_geometry("where"),
    "text index": lambda frame: frame.set_axis([f"r{i}" for i in range(len(frame))]),
    "repeated index": lambda frame: frame.set_axis([7] * len(frame)),
    "index of two levels": lambda frame: frame.set_index(["station", "date"], drop=False),
}

UNREADABLE = {
    "an empty row": (_with_empty_row, "missing.* in 1 row"),
    "no geometry": (_one_shape(None), "geometry is missing.* in 1 row"),
    "an empty geometry": (_one_shape(shapely.Point()), "geometry is missing.* in 1 row"),
    "a NaN point": (_one_shape(shapely.Point(np.nan, 40)), "not finite in 1 row"),
    "swapped": (
        _shapes(lambda f: gpd.points_from_xy(f.geometry.y, f.geometry.x)),
        "swapped",
    ),
    "metres called degrees": (
        lambda frame: frame.to_crs(5070).set_crs(4326, allow_override=True),
        "declare their real CRS",
    ),
    "no date": (_once("date", None), "missing in 1 row"),
    "a blank date": (_once("date", " "), "missing in 1 row"),
    "a word for a date": (_once("date", "unknown"), "not a date in 1 row"),
    "ambiguous dates": (
        lambda frame: _spelled("%d/%m/%Y")(frame[frame["date"].dt.day <= 12]),
        "both day-first and month-first",
    ),
}


def _through_table(write, read, suffix):
    def change(frame, folder):
        path, xy = folder / f"table.{suffix}", frame.get_coordinates()
        write(pd.DataFrame(frame.drop(columns="geometry")).join(xy), path, index=False)
        table = read(path)
        geometry = gpd.points_from_xy(table.pop("x"), table.pop("y"), crs=frame.crs)
        return gpd.GeoDataFrame(table, geometry=geometry)

    return change


def _through_layer(suffix):
    def change(frame, folder):
        if suffix == "shp":  # It has no type for a date with a time.
            frame = _spelled("%Y-%m-%d")(frame)
        frame.to_file(folder / f"layer.{suffix}")
        return gpd.read_file(folder / f"layer.{suffix}")

    return change


def _through_parquet(frame, folder):
    frame.to_parquet(folder / "layer.parquet")
    return gpd.read_parquet(folder / "layer.parquet")


# Each takes the frame and a folder, and returns the frame as read from a real file.
FILES = {
    "CSV": _through_table(pd.DataFrame.to_csv, pd.read_csv, "csv"),
    "CSV read as text": _through_table(
        pd.DataFrame.to_csv, lambda path: pd.read_csv(path, dtype=str), "csv"
    ),
    "Excel": _through_table(pd.DataFrame.to_excel, pd.read_excel, "xlsx"),
    "GeoPackage": _through_layer("gpkg"),
    "Shapefile": _through_layer("shp"),
    "GeoJSON": _through_layer("geojson"),
    "GeoParquet": _through_parquet,
}
