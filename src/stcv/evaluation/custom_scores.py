"""scikit-learn's scorers and users' own metrics, on pooled predictions."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from stcv.evaluation.cells import Cells
from stcv.evaluation.held_out import HeldOut
from stcv.evaluation.scores import Score
from stcv.frame import Floats, Ints


class CustomScore(Score):
    """A ``metric(y_true, y_pred)`` or a ``scorer(estimator, X, y)``."""

    def __init__(self, held: HeldOut, function: Callable[..., float]) -> None:
        self.held, self.function = held, function
        parameters = inspect.signature(function).parameters.values()
        required = [
            p for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL
        ]
        self.is_scorer = len(required) != 2
        self.replay = (_Replay if held.classes is None else _ClassReplay)(held)

    def pooled(self) -> float:
        return self._on(np.arange(len(self.held.rows)))

    def by_fold(self) -> Floats:
        members = pd.Series(self.held.fold).groupby(self.held.fold).indices
        return np.array([self._if_defined(rows) for rows in members.values()])

    def without(self, cells: Cells) -> Floats:
        return np.array(
            [self._if_defined(k[cells.of_row].nonzero()[0]) for k in cells.kept]
        )

    def _on(self, rows: Ints) -> float:
        observed = self.replay.labelled(self.held.observed[rows])
        weights = {"sample_weight": self.held.weights[rows]} if self.held.weighted else {}
        if self.is_scorer:
            return float(self.function(self.replay, rows, observed, **weights))
        return float(self.function(observed, self.replay.predict(rows), **weights))

    def _if_defined(self, rows: Ints) -> float:
        """Score some of the rows, which may be too few or all of one class."""
        with warnings.catch_warnings(action="ignore"):
            try:
                return self._on(rows)
            except (ValueError, ZeroDivisionError):
                return np.nan


class _Playback(BaseEstimator):
    """Stands in for the model: given row numbers, it returns their held-out outputs."""

    def __init__(self, held: HeldOut) -> None:
        self.held = held

    def labelled(self, values: np.ndarray) -> np.ndarray:
        return values if self.held.classes is None else self.held.classes.to_numpy()[values]

    def predict(self, rows: Ints) -> np.ndarray:
        return self.labelled(self.held.outputs["predicted"][rows])


class _Replay(RegressorMixin, _Playback):
    pass


class _ClassReplay(ClassifierMixin, _Playback):
    @property
    def classes_(self) -> Any:
        return np.asarray(self.held.classes)

    def predict_proba(self, rows: Ints) -> Floats:
        if "probability" not in self.held.outputs:
            raise ValueError(
                "This metric needs a model with predict_proba. Choose another."
            )
        return self.held.outputs["probability"][rows]
