"""The test and training rows of a design, made one fold at a time."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from stcv.folds.clearance import Clearance
from stcv.folds.design import Design
from stcv.folds.rows import Rows
from stcv.frame import Ints, Mask, counted
from stcv.frame.nearby import LIMIT_INCLUDED


class Splits:
    """A design applied to its rows. All numbers count among `rows`, not the frame."""

    def __init__(self, rows: Rows, design: Design) -> None:
        self.rows, self.design = rows, design
        self.n_test = np.bincount(design.fold + 1)[1:]
        self.clearance = Clearance(rows, design, len(self))

    def __len__(self) -> int:
        return len(self.n_test)

    def __iter__(self) -> Iterator[tuple[Ints, Ints]]:
        for fold in range(len(self)):
            test = self.test(fold)
            yield self.train(fold, test).nonzero()[0], test

    def test(self, fold: int) -> Ints:
        """Return the rows that a fold tests."""
        order, bounds = self._by_fold
        start, stop = bounds[fold]
        return order[start:stop].copy()

    def train(self, fold: int, test: Ints) -> Mask:
        """Mark the rows that a fold, which tests `test`, trains on."""
        train = self.candidates(test)
        for dropped in self.clearance.drops(fold, test).values():
            train &= ~dropped
        return train

    def candidates(self, test: Ints) -> Mask:
        """Mark the rows that a fold would train on with no buffer and no gap."""
        design = self.design
        train = np.ones(len(self.rows), dtype=bool)
        train[test] = False
        if design.place is not None and design.holds != "rows":
            train &= design.place != design.place[test[0]]
        if design.period is not None and design.holds != "rows":
            held_out = design.period == design.period[test[0]]
            train &= self._past(held_out, test) if design.forward else ~held_out
        if design.radius is not None:
            train &= ~self._within_radius(design.radius, test)
        return train

    @cached_property
    def n_candidates(self) -> Ints:
        """The number of `candidates` of each fold."""
        design = self.design
        if design.forward or design.radius is not None:
            return np.array([self.candidates(self.test(f)).sum() for f in range(len(self))])
        if design.place is None or design.period is None or design.holds == "rows":
            return len(self.rows) - self.n_test
        in_place, in_period = (
            np.bincount(axis)[axis[self.first_rows]]
            for axis in (design.place, design.period)
        )
        return len(self.rows) - in_place - in_period + self.n_test

    @cached_property
    def first_rows(self) -> Ints:
        """One test row of each fold."""
        rows = np.empty(len(self) + 1, dtype=np.intp)
        rows[self.design.fold] = np.arange(len(self.rows))
        return rows[:-1]

    def check_training(self, min_train: float) -> None:
        """Raise if a fold has nothing to train on, or lost too much of it."""
        if self.design.radius is not None:
            return  # The scheme has set each radius to leave enough.
        least = np.maximum(min_train * self.n_candidates, 1)
        doubtful = self.n_candidates - self.clearance.most_dropped() < least
        for fold in np.flatnonzero(doubtful).tolist():
            before, after = self.n_candidates[fold], self.train(fold, self.test(fold)).sum()
            if not before:
                raise ValueError(
                    f"Fold {fold} tests {counted(self.n_test[fold], 'row')} and has "
                    "nothing to train on: no row lies outside what it holds out. Use "
                    "more or smaller blocks or chunks, or another scheme."
                )
            if after < least[fold]:
                allow = f", or allow it with a min_train below {after / before:.2g}"
                raise ValueError(
                    f"Fold {fold} keeps {after:,} of its {counted(before, 'training row')} "
                    f"after {self.clearance.describe()}. Make that smaller, use more "
                    f"folds{allow if after else ''}."
                )

    @cached_property
    def _by_fold(self) -> tuple[Ints, list[tuple[int, int]]]:
        # NumPy sorts 16-bit integers in linear time.
        keys = (self.design.fold + 1).astype(np.min_scalar_type(len(self)))
        untested = len(self.rows) - self.n_test.sum()
        edges = np.cumsum(np.r_[untested, self.n_test])
        return np.argsort(keys, kind="stable"), list(pairwise(edges.tolist()))

    def _past(self, held_out: Mask, test: Ints) -> Mask:
        times = self.rows.times
        start = times.codes[held_out].min()
        past = times.codes < start
        if self.design.window is not None:
            # The window ends where the gap begins, so a gap does not shorten it.
            end = min(start, self.clearance.first_in_gap(test))
            if end:
                past &= times.codes >= times.run_ending(
                    end - 1, self.design.window, "window"
                )
        return past

    def _within_radius(self, radius: np.ndarray, test: Ints) -> Mask:
        sites = self.rows.sites
        within = np.zeros(len(sites), dtype=bool)
        for site, reach in dict(zip(sites.codes[test], radius[test], strict=True)).items():
            chords = cdist(sites.points[site, None], sites.points)[0]
            within |= chords <= sites.space.to_chord(reach * LIMIT_INCLUDED)
        return within.take(sites.codes)
