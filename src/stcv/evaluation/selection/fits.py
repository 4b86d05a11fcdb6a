"""Fit a model on some of the features and one of the folds."""

from dataclasses import replace

import numpy as np

from stcv.evaluation.learner import Learner, Outputs
from stcv.evaluation.selection.forest import ForestShortcut
from stcv.evaluation.selection.linear import LinearShortcut
from stcv.evaluation.splitting import Split, rows_in
from stcv.frame import examples

Subset = tuple[int, ...]


class Fits:
    """A learner with all the features, its folds, and any exact shortcut."""

    def __init__(self, learner: Learner, splits: list[Split]) -> None:
        self.learner, self.splits = learner, splits
        self.linear, self.forest = None, None
        # Anything but plain numbers is left for the model itself to take or refuse.
        if all(dtype.kind in "biuf" for dtype in learner.X.dtypes):
            X = learner.X.to_numpy(dtype=float, na_value=np.nan)
            if np.isfinite(X).all(axis=1)[rows_in(splits, len(X))].all():
                self.linear = LinearShortcut.of(X, learner, splits)
                self.forest = ForestShortcut.of(X, learner, splits)

    def run(self, subset: Subset, fold: int) -> Outputs:
        """Fit on some features, in the order in which `transform` will give them."""
        if self.forest:
            return self.forest.run(sorted(subset), fold)
        X = self.learner.X.take(sorted(subset), axis=1)
        name = f"{self.learner.name} on {examples(X.columns, 12)}"
        return replace(self.learner, name=name, X=X).held_out(fold, *self.splits[fold])
