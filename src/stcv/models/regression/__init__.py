"""Regressions on functions of space and time."""
