"""Choosing features under honest folds."""

from stcv.evaluation.selection.selector import ForwardSelector

__all__ = ["ForwardSelector"]
