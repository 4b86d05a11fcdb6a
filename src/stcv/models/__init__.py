"""The classical models of space and time: baselines that a learned model must beat."""

from stcv.models.covariances import (
    Exponential,
    Gaussian,
    Gneiting,
    Matern,
    Separable,
    Spherical,
)
from stcv.models.simulation import simulate

__all__ = [
    "Exponential",
    "Gaussian",
    "Gneiting",
    "Matern",
    "Separable",
    "Spherical",
    "simulate",
]
