"""Example data that need no network."""

import geopandas as gpd
import pandas as pd

__all__ = ["us_income", "us_states"]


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
