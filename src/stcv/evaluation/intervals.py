"""90% intervals that respect dependence: a jackknife over regions and over periods."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from stcv.blocks.chunks import even_runs
from stcv.blocks.kmeans import kmeans
from stcv.evaluation.held_out import HeldOut
from stcv.evaluation.scores import Score
from stcv.folds.design import Design, renumber
from stcv.folds.rows import Rows
from stcv.frame import Floats, Ints

LEVEL = 0.9
REGIONS = 10
PERIODS = 6
# The jackknife sees only the luck of the tested rows. The rows to be predicted have luck
# of their own, and neighbouring groups share some. Set by simulation: docs/honesty.md.
WIDENING = 1.6


class Axis(NamedTuple):
    """Each row's region or period, and what to multiply their variance by."""

    groups: Ints
    n_groups: int
    widening: float = WIDENING


@dataclass(frozen=True)
class Jackknife:
    """An estimate and, for each axis, its values with each group left out."""

    estimate: float
    replicates: list[Floats]
    widenings: list[float]
    limits: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def of(cls, scores: list[Score], held: list[HeldOut], axes: list[Axis]) -> Self:
        """Average the `scores` of the repeats."""
        repeats = list(zip(scores, held, strict=True))
        replicates = [
            np.mean([s.without(groups[h.rows], n_groups) for s, h in repeats], axis=0)
            for groups, n_groups, _ in axes
        ]
        estimate = float(np.mean([score.pooled() for score in scores]))
        return cls(estimate, replicates, [axis.widening for axis in axes], scores[0].limits)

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


def group_rows(rows: Rows, design: Design) -> list[Axis]:
    """Group the tested rows into regions and, if there is a time, into periods."""
    tested = design.fold >= 0
    sites = renumber(np.where(tested, rows.sites.codes, -1))
    points = rows.sites.points[np.bincount(rows.sites.codes, tested) > 0]
    n_regions = min(REGIONS, len(points))
    regions = kmeans(points, n_regions, np.random.default_rng(0))
    axes = [Axis(rows.spread(regions[sites]), n_regions)]
    if rows.times_if_known is None:
        return axes
    if design.forward and design.period is not None:
        times = renumber(np.where(tested, design.period, -1))
    else:
        times = renumber(np.where(tested, rows.times.codes, -1))
    n_times = int(times.max()) + 1
    n_periods = min(PERIODS, n_times)
    # The next horizon is one draw, where the estimate is a mean of so many.
    widening = 1 + n_times if design.forward else WIDENING
    return [
        *axes,
        Axis(rows.spread(even_runs(n_times, n_periods)[times]), n_periods, widening),
    ]
