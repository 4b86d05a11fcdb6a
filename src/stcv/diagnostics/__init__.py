"""Measures of dependence in space and time."""
