"""90% intervals that respect dependence: a jackknife over regions and over periods."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from stcv.blocks.bisection import bisect
from stcv.blocks.chunks import even_runs
from stcv.evaluation.held_out import HeldOut
from stcv.evaluation.scores import Score
from stcv.folds.design import renumber
from stcv.folds.rows import Rows
from stcv.frame import Floats, Ints

LEVEL = 0.9
REGIONS = 12
PERIODS = 6


@dataclass(frozen=True)
class Jackknife:
    """An estimate, and its values with each region, or period, left out."""

    estimate: float
    replicates: list[Floats]
    limits: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def of(cls, scores: list[Score], held: list[HeldOut], axes: list[Ints]) -> Self:
        """Average the repeats' `scores`. Each of `axes` groups the frame's rows."""
        replicates = [
            np.mean(
                [
                    s.without(axis[h.rows], axis.max() + 1)
                    for s, h in zip(scores, held, strict=True)
                ],
                axis=0,
            )
            for axis in axes
        ]
        return cls(
            float(np.mean([s.pooled() for s in scores])), replicates, scores[0].limits
        )

    def __sub__(self, other: Self) -> Self:
        """Pair two models' scores on the same folds and response."""
        pairs = zip(self.replicates, other.replicates, strict=True)
        return type(self)(self.estimate - other.estimate, [a - b for a, b in pairs])

    def interval(self) -> tuple[float, float]:
        """Return the low and high end; NaN if the rows cannot be grouped."""
        usable = [r[np.isfinite(r)] for r in self.replicates]
        usable = [r for r in usable if len(r) > 1]
        if not usable:
            return np.nan, np.nan
        freedom = np.array([len(r) - 1 for r in usable])
        variances = freedom * np.array([r.var() for r in usable])
        half = np.sqrt((variances * stdtrit(freedom, (1 + LEVEL) / 2) ** 2).sum())
        low, high = np.clip([self.estimate - half, self.estimate + half], *self.limits)
        return float(low), float(high)


def group_rows(rows: Rows, tested: Ints) -> list[Ints]:
    """Group the frame's `tested` rows into regions and, if there is a time, periods."""
    sites = rows.spread(rows.sites.codes)[tested]
    present = np.flatnonzero(np.bincount(sites))
    regions = bisect(rows.sites.points[present], min(REGIONS, len(present)))
    groups = [regions[renumber(sites)]]
    if rows.times_if_known is not None:
        times = renumber(rows.spread(rows.times.codes)[tested])
        n_times = int(times.max()) + 1
        groups.append(even_runs(n_times, min(PERIODS, n_times))[times])
    axes = np.zeros((len(groups), len(rows.frame)), dtype=np.intp)
    axes[:, tested] = groups
    return list(axes)
