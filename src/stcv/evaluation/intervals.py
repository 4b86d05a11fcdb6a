"""90% intervals that respect dependence: a jackknife over regions and over periods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from stcv.evaluation.cells import Cells, Grouping
from stcv.evaluation.scores import Score
from stcv.frame import Floats

LEVEL = 0.9
# The jackknife sees only the luck of the tested rows. The rows to be predicted have luck
# of their own, and neighbouring groups share some. Set by simulation: docs/honesty.md.
WIDENING = 1.6


@dataclass(frozen=True)
class Jackknife:
    """An estimate and its values without each region, and without each period."""

    estimate: float
    replicates: Sequence[Floats]
    widenings: list[float]
    limits: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def of(cls, scores: list[Score], cells: list[Cells], grouping: Grouping) -> Self:
        """Average the `scores` of the repeats."""
        values = np.mean([s.without(c) for s, c in zip(scores, cells, strict=True)], axis=0)
        estimate = float(np.mean([score.pooled() for score in scores]))
        # The next horizon is one draw, where the estimate is a mean of several.
        in_time = WIDENING if grouping.n_horizons == 1 else 1 + grouping.n_horizons
        replicates = np.split(values, [grouping.n_regions])
        return cls(estimate, replicates, [WIDENING, in_time], scores[0].limits)

    def __sub__(self, other: Self) -> Self:
        """Pair two models' scores on the same folds, to see which is better on average."""
        paired = [a - b for a, b in zip(self.replicates, other.replicates, strict=True)]
        return type(self)(self.estimate - other.estimate, paired, [WIDENING] * len(paired))

    def interval(self) -> tuple[float, float]:
        """Return the low and high end; NaN if the rows are all of one site and time."""
        squares = []
        for replicates, widening in zip(self.replicates, self.widenings, strict=True):
            defined = replicates[np.isfinite(replicates)]
            if (freedom := len(defined) - 1) > 0:
                variance = widening * freedom * defined.var()
                squares.append(variance * stdtrit(freedom, (1 + LEVEL) / 2) ** 2)
        reach = np.array([-1, 1]) * (np.sqrt(sum(squares)) if squares else np.nan)
        if self.limits == (0, np.inf) and self.estimate > 0:
            ends = self.estimate * np.exp(reach / self.estimate)  # Errors vary by factors.
        else:
            ends = np.clip(self.estimate + reach, *self.limits)
        return float(ends[0]), float(ends[1])
