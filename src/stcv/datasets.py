"""Example data that need no network."""

import geopandas as gpd
import numpy as np
import pandas as pd

from stcv.frame import Seed, count, seeded

__all__ = ["simulated_stations", "us_income", "us_states"]

MAX_ROWS = 50_000_000


def simulated_stations(
    n_sites: int = 100, n_times: int = 120, random_state: Seed = 0
) -> gpd.GeoDataFrame:
    """Simulate daily temperatures at stations spread over a square of 1,000 km.

    Temperature falls with elevation and to the north, and rises through the spring.
    No column explains the rest: a lasting local climate (Matérn, range 60 km),
    passing weather (range 150 km and 4 days) and noise.

    Parameters
    ----------
    n_sites, n_times : int
        The number of stations, and of days from 1 March 2020.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    GeoDataFrame
        A row for each ``station`` and ``date``, in EPSG:5070, with ``day`` (from 0),
        the coordinates ``x`` and ``y`` and the ``elevation`` in metres, the share of
        ``cloud`` cover, and the ``temperature`` in °C.

    Examples
    --------
    >>> import stcv
    >>> stations = stcv.datasets.simulated_stations()
    >>> len(stations), stations["station"].nunique()
    (12000, 100)
    """
    from stcv.models import Exponential, Matern, Separable, simulate

    if (n_rows := count(n_sites, "n_sites") * count(n_times, "n_times")) > MAX_ROWS:
        raise ValueError(
            f"n_sites times n_times is {n_rows:,} rows, above the limit of {MAX_ROWS:,}."
            " Lower either."
        )
    rng = seeded(random_state)
    x, y = (1e6 * _spread(n_sites, rng) + [-5e5, 1.3e6]).round().T
    station, day = np.divmod(np.arange(n_rows), n_times)
    date = pd.Timestamp("2020-03-01") + pd.to_timedelta(day, unit="D")
    frame = gpd.GeoDataFrame(
        {"station": station, "date": date, "day": day, "x": x[station], "y": y[station]},
        geometry=gpd.points_from_xy(x, y)[station],
        crs=5070,
    )
    relief = simulate(frame, Matern("100 km"), random_state=rng)
    fronts = Separable(Matern("100 km"), Exponential("1D"))
    elevation = (600 * np.exp(0.5 * relief)).round()
    cloud = (1 / (1 + np.exp(-1.5 * simulate(frame, fronts, random_state=rng)))).round(2)
    season = -10 * np.cos(2 * np.pi * (day + 45) / 365)
    trend = 20 + season - 0.0065 * elevation - 3 * cloud - 4e-6 * (frame["y"] - 1.8e6)
    climate = Matern("60 km", sill=6)
    weather = Separable(Matern("150 km"), Exponential("4D"), sill=4)
    rest = simulate(frame, climate + weather, nugget=0.25, random_state=rng)
    frame = frame.assign(
        elevation=elevation, cloud=cloud, temperature=(trend + rest).round(2)
    )
    return frame[[*frame.columns.drop("geometry"), "geometry"]]


def us_states() -> gpd.GeoDataFrame:
    """Return the 48 contiguous US states, from libpysal's ``us48.shp``.

    Returns
    -------
    GeoDataFrame
        A polygon for each state, in EPSG:4326, with its name (``state``), postal
        code (``STUSPS``), two-digit ``fips`` code and census ``region``.

    Examples
    --------
    >>> import stcv
    >>> stcv.datasets.us_states()[["state", "STUSPS", "fips"]].head(2)
         state STUSPS fips
    0  Alabama     AL   01
    1  Arizona     AZ   04
    """
    names = {
        "STATE_NAME": "state",
        "STATE_ABBR": "STUSPS",
        "STATE_FIPS": "fips",
        "SUB_REGION": "region",
    }
    # The file declares no CRS; its coordinates are longitude and latitude.
    states = gpd.read_file(_bundled("us48.shp")).set_crs(4326).rename(columns=names)
    return states[[*names.values(), "geometry"]].sort_values("state", ignore_index=True)


def us_income() -> gpd.GeoDataFrame:
    """Return income per person in 48 US states, 1929 to 2009, from libpysal.

    Returns
    -------
    GeoDataFrame
        A row for each state and year: the columns of `us_states`, ``year``, ``date``
        (1 January), ``income`` in current dollars, and ``lon`` and ``lat`` of the
        geometry, which is a point inside the state.

    Examples
    --------
    >>> import stcv
    >>> stcv.datasets.us_income()[["state", "year", "income"]].head(2)
         state  year  income
    0  Alabama  1929     323
    1  Alabama  1930     267
    """
    wide = pd.read_csv(_bundled("usjoin.csv")).drop(columns="STATE_FIPS")
    long = wide.rename(columns={"Name": "state"}).melt(
        "state", var_name="year", value_name="income"
    )
    long.insert(2, "date", pd.to_datetime(long["year"], format="%Y"))
    states = us_states()
    inside = states.representative_point()
    states = states.assign(lon=inside.x, lat=inside.y, geometry=inside)
    panel = states.merge(long.astype({"year": int}), on="state", validate="1:m")
    return panel[[*panel.columns.drop("geometry"), "geometry"]]


def _bundled(name: str) -> str:
    from libpysal.examples import get_path

    return get_path(name)


def _spread(n: int, rng: np.random.Generator) -> np.ndarray:
    """Return points in the unit square, each in a cell of its own."""
    side = int(np.ceil(np.sqrt(n)))
    cells = np.column_stack(np.divmod(np.sort(rng.permutation(side**2)[:n]), side))
    return (cells + rng.uniform(0.1, 0.9, (n, 2))) / side
