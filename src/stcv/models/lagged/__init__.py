"""Regressions at each site on earlier values."""
