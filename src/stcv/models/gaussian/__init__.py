"""Gaussian fields: their covariances, simulation, likelihood and kriging."""
