"""Folds: the schemes, buffers and gaps, matching to a task, and the audit."""

from stcv.folds.folds import Folds
from stcv.folds.make import make_folds

__all__ = ["Folds", "make_folds"]
