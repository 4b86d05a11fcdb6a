"""From field plots and a raster of features to a GeoTIFF and a map.

Run ``python examples/points_to_geotiff.py [folder]``. It needs the ``raster`` extra.
The landscape is simulated; put your own raster's path and your own points in its place.
"""

import sys
from pathlib import Path
from tempfile import mkdtemp

import geopandas as gpd
import matplotlib.pyplot as plt
import numpy as np
import rioxarray  # noqa: F401  Adds .rio to xarray objects.
import xarray as xr
from scipy.ndimage import gaussian_filter
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline

import stcv


def simulate_survey(path):
    """Write a raster of features, and return plots in the lowlands, near ten villages."""
    rng, centres = np.random.default_rng(3), np.arange(500, 200_000, 1000)
    grid = {"y": 1.7e6 - centres, "x": centres}

    def field(smoothness):
        values = gaussian_filter(rng.normal(size=(200, 200)), smoothness)
        return xr.DataArray((values - values.mean()) / values.std(), grid)

    relief = field(14) + 0.4 * field(3)
    bands = {"height": 500 + 300 * relief, "rain": 900 + 150 * field(4)}
    bands |= {"magnetism": field(25), "gravity": field(25)}
    land = xr.Dataset(bands).where(bands["height"] > 0).rio.write_crs(5070)
    stcv.rasters.write(land, path)

    cells = stcv.rasters.sample_cells(land.where(land["height"] < 700))
    villages = cells.sample(10, random_state=0).union_all()
    near = cells[cells.distance(villages) < 14_000]
    plots = gpd.GeoDataFrame(geometry=near.sample(300, random_state=0))
    truth = 0.04 * land["rain"] - 0.03 * abs(land["height"] - 400) + 2 * field(10)
    biomass = stcv.rasters.extract(truth.rio.write_crs(5070), plots).squeeze()
    return plots.assign(biomass=biomass + rng.normal(size=len(plots)))


folder = Path(sys.argv[1] if sys.argv[1:] else mkdtemp())
folder.mkdir(parents=True, exist_ok=True)
raster = folder / "features.tif"
plots = simulate_survey(raster)

# 1. Read the features at the plots, and make folds that imitate mapping the raster.
X = stcv.rasters.extract(raster, plots)
plots = plots.join(X)
folds = plots.stcv.folds("knndm", predict_at=raster, n_folds=4)

# 2. Score the whole procedure, with the selection of features inside each fold.
forest = RandomForestRegressor(20, min_samples_leaf=3, random_state=0)
model = make_pipeline(
    stcv.ForwardSelector(forest, cv=folds.inner(3), within_se=True), forest
)
result = plots.stcv.evaluate(model, y="biomass", features=list(X), folds=folds)
print(result)

# 3. Fit on all the plots, and learn where the score applies.
model.fit(X, plots["biomass"])
print("Features kept:", model[0].selected_)
area = stcv.AreaOfApplicability(cv=folds, weights=model).fit(X).calibrate(result)

# 4. Write the prediction, with the area of applicability and the expected error.
stcv.rasters.write(area.map(raster), folder / "biomass.tif")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="compressed")
stcv.rasters.plot(folder / "biomass.tif", "prediction", ax=left)
stcv.rasters.plot(folder / "biomass.tif", "expected_error", ax=right)
plots.plot(ax=left, color="black", markersize=1)
figure.savefig(folder / "biomass.png", dpi=120)
print("Wrote biomass.tif and biomass.png to", folder)
