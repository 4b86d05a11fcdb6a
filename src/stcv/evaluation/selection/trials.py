"""Score subsets of the features on fixed folds."""

from dataclasses import replace
from typing import Any

import numpy as np

from stcv.evaluation.custom_scores import CustomScore
from stcv.evaluation.held_out import HeldOut, pool
from stcv.evaluation.learner import Outputs
from stcv.evaluation.metrics import read_scoring
from stcv.evaluation.parallel import run_all
from stcv.evaluation.selection.fits import Fits, Subset
from stcv.frame import counted, examples

LOWER_IS_BETTER = ("rmse", "mae", "crps")
# The predictions that may wait in memory to be scored.
MAX_PENDING = 20_000_000


class Trials:
    """Scores subsets under one metric. Times `sign`, a higher score is better."""

    def __init__(self, fits: Fits, scoring: Any, pooled: bool, n_jobs: int | None) -> None:
        self.fits, self.pooled, self.n_jobs = fits, pooled, n_jobs
        self.held = self._held_out([{}])
        classify = fits.learner.response.classes is not None
        scoring = ("accuracy" if classify else "rmse") if scoring is None else scoring
        single = isinstance(scoring, str) or (
            callable(scoring) and CustomScore(self.held, scoring).is_scorer
        )
        self.name, self.metric = next(iter(read_scoring(scoring, classify).items()))
        if not single or self.name == "coverage":
            raise ValueError(
                f"scoring={scoring!r} does not say which subset is best. Name one metric, "
                "or wrap a function in sklearn.metrics.make_scorer."
            )
        self.sign = -1 if isinstance(scoring, str) and self.name in LOWER_IS_BETTER else 1
        # Repeats reuse the same rows, so they do not shrink the standard error.
        self.independent_folds = len(fits.splits) / np.bincount(self.held.rows).max()

    def score(self, subsets: list[Subset]) -> list[tuple[float, float]]:
        """Return the score of each subset, and its standard error."""
        scores, linear = {}, self.fits.linear
        for subset in subsets:
            predicted = linear.predict(sorted(subset)) if linear else None
            if predicted is not None:
                scores[subset] = self._score(
                    replace(self.held, outputs={"predicted": predicted})
                )
        rest = [subset for subset in subsets if subset not in scores]
        size = max(MAX_PENDING // len(self.held.rows), 1)
        for start in range(0, len(rest), size):
            scores |= self._refit(rest[start : start + size])
        return [scores[subset] for subset in subsets]

    def _refit(self, subsets: list[Subset]) -> dict[Subset, tuple[float, float]]:
        n_folds = len(self.fits.splits)
        results = run_all(
            Fits.run,
            self.fits,
            ((subset, fold) for subset in subsets for fold in range(n_folds)),
            total=len(subsets) * n_folds,
            label=f"Subsets of {counted(len(subsets[0]), 'feature')}",
            n_jobs=self.n_jobs,
        )
        return {
            subset: self._score(self._held_out(results[i * n_folds : (i + 1) * n_folds]))
            for i, subset in enumerate(subsets)
        }

    def _held_out(self, outputs: list[Outputs]) -> HeldOut:
        tests = tuple(test for _, test in self.fits.splits)
        return pool(
            self.fits.learner.response, tuple(range(len(tests))), tests, tuple(outputs)
        )

    def _score(self, held: HeldOut) -> tuple[float, float]:
        score = self.metric(held)
        values = np.array([score.pooled()]) if self.pooled else score.by_fold()
        if len(undefined := np.flatnonzero(np.isnan(values))):
            where = "on these rows" if self.pooled else f"in fold {examples(undefined)}"
            cure = "" if self.pooled else ", or score all folds together with pooled=True"
            raise ValueError(
                f"{self.name} is not defined {where}. Use another metric{cure}."
            )
        if len(values) == 1:
            return float(values[0]), np.nan
        return float(values.mean()), float(values.std(ddof=1) / self.independent_folds**0.5)
