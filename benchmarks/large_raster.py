"""Map a 100-million-cell GeoTIFF to another, and report the time and the peak memory.

Run ``python -m benchmarks.large_raster [side]``. It needs about 2 GB of temporary disk.
"""

import resource
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window
from sklearn.linear_model import LinearRegression

import stcv

BANDS = ("rain", "heat", "height", "slope")
LIMIT_GB = 2


def write_input(path, side):
    """Write smooth bands, with no data in the first hundredth of each row."""
    grid = {"height": side, "width": side, "transform": Affine(30, 0, 0, 0, -30, 2e6)}
    layout = {"count": len(BANDS), "dtype": "int16", "nodata": -9999, "crs": "EPSG:5070"}
    with (
        rasterio.Env(GDAL_CACHEMAX=2**26),
        rasterio.open(path, "w", **grid, **layout) as file,
    ):
        file.descriptions = BANDS
        x = np.arange(side) / side
        for top in range(0, side, 200):
            y = x[top : top + 200, None]
            waves = [np.sin(5 * k * x + k) + np.cos(17 / k * y) for k in (1, 2, 3, 4)]
            strip = np.where(x < 0.01, -9999, 1000 * np.array(waves)).astype("int16")
            file.write(strip, window=Window(0, top, side, len(y)))


def main(side=10_000):
    with TemporaryDirectory() as folder:
        source, target = Path(folder, "features.tif"), Path(folder, "map.tif")
        write_input(source, side)
        start = perf_counter()
        sites = (
            stcv.rasters.sample_cells(source)
            .sample(300, random_state=0)
            .to_frame("geometry")
        )
        X = stcv.rasters.extract(source, sites)
        sampled = perf_counter()
        model = LinearRegression().fit(X, X.sum(axis=1))
        area = stcv.AreaOfApplicability(sites.stcv.folds("random"), model).fit(X)
        stcv.rasters.write(area.map(source), target)
        written = perf_counter()
        found = stcv.rasters.extract(target, sites)
        np.testing.assert_allclose(found["prediction"], X.sum(axis=1), atol=1e-3)
        np.testing.assert_array_equal(found["inside"], 1)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    print(
        f"{side**2:,} cells: sampled in {sampled - start:.0f} s, mapped in "
        f"{written - sampled:.0f} s, with a peak of {peak:.2f} GB"
    )
    return peak > LIMIT_GB


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
