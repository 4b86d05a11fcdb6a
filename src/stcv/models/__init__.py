"""The classical models of space and time: baselines that a learned model must beat."""

from stcv.models.convolution import KernelConvolution
from stcv.models.covariances import (
    Exponential,
    Gaussian,
    Gneiting,
    Matern,
    Separable,
    Spherical,
)
from stcv.models.gam import GAM
from stcv.models.idw import IDW
from stcv.models.kalman import KrigedKalman
from stcv.models.kriging import Kriging
from stcv.models.simulation import simulate
from stcv.models.site_regression import SiteRegression
from stcv.models.trend import TrendSurface

__all__ = [
    "GAM",
    "IDW",
    "Exponential",
    "Gaussian",
    "Gneiting",
    "KernelConvolution",
    "KrigedKalman",
    "Kriging",
    "Matern",
    "Separable",
    "SiteRegression",
    "Spherical",
    "TrendSurface",
    "simulate",
]
