"""Held-out outputs of a forest on any subset of features, grown tree by tree.

On a few hundred rows, a forest spends about half its time on cloning trees, drawing
bootstrap samples and checking input. None of that depends on the features.
"""

from typing import Any, Self

import numpy as np
from sklearn import config_context, ensemble
from sklearn.base import clone

from stcv.evaluation.learner import Learner, Outputs
from stcv.evaluation.splitting import Split
from stcv.frame import Floats, Ints

FORESTS = (
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
)
# With more draws than this, the trees themselves take nearly all the time.
MAX_DRAWS = 20_000_000


class ForestShortcut:
    """The seeds and bootstrap samples of each fold's forest, drawn once."""

    def __init__(self, X: Floats, learner: Learner, splits: list[Split]) -> None:
        self.X, self.response, self.splits = X, learner.response, splits
        self.seeds: list[list[int]] = []
        self.draws: list[Ints] = []
        for train, _ in splits:
            # With nothing to split on, the trees cost nothing.
            stumps = clone(learner.model).set_params(oob_score=False)
            stumps.fit(np.zeros((len(train), 1)), self.response.values[train])
            self.seeds.append([tree.random_state for tree in stumps.estimators_])
            draws = [
                np.bincount(s, minlength=len(train)) for s in stumps.estimators_samples_
            ]
            self.draws.append(np.array(draws, dtype=np.min_scalar_type(np.max(draws))))
        self.tree: Any = clone(stumps.estimators_[0])

    @classmethod
    def of(cls, X: Floats, learner: Learner, splits: list[Split]) -> Self | None:
        """Return a shortcut for one of scikit-learn's forests, with no kind of weight."""
        model, n_trained = learner.model, sum(len(train) for train, _ in splits)
        if type(model) not in FORESTS or model.n_jobs not in (None, 1):
            return None
        extras = (learner.response.weights, model.class_weight, model.monotonic_cst)
        if any(extra is not None for extra in extras):
            return None
        if np.nanmax(np.abs(X)) > np.finfo(np.float32).max:
            return None
        try:
            if model.n_estimators * n_trained > MAX_DRAWS:
                return None
            return cls(X.astype(np.float32), learner, splits)
        except (TypeError, ValueError):
            return None  # The real fit fails too, and names the fold.

    def run(self, subset: list[int], fold: int) -> Outputs:
        """Return what the forest would, were it fitted on the columns `subset`."""
        train, test = self.splits[fold]
        known, new = (self.X[rows[:, None], subset] for rows in (train, test))
        y, classes, tree = (
            self.response.values[train],
            self.response.classes,
            clone(self.tree),
        )
        predict = tree.predict if classes is None else tree.predict_proba
        total: Any = 0.0
        with config_context(skip_parameter_validation=True):
            for seed, draws in zip(self.seeds[fold], self.draws[fold], strict=True):
                tree.random_state = seed
                weights = None if (draws == 1).all() else draws.astype(float)
                tree.fit(known, y, sample_weight=weights, check_input=False)
                total += predict(new, check_input=False)
        mean = total / len(self.seeds[fold])
        if classes is None:
            return {"predicted": mean}
        probability = np.zeros((len(test), len(classes)))
        probability[:, tree.classes_] = mean
        return {"predicted": probability.argmax(axis=1), "probability": probability}
