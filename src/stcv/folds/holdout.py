"""One split of a chosen size, by merging folds of the same design."""

from dataclasses import replace
from fractions import Fraction
from numbers import Real

import numpy as np

from stcv.folds.axes import AtMost
from stcv.folds.design import Design
from stcv.folds.recipe import Recipe, accepted_options
from stcv.folds.splits import Splits
from stcv.frame import Ints, Mask


def hold_out(splits: Splits, recipe: Recipe, test_size: float) -> tuple[Ints, Ints]:
    """Return the training and test rows; whole sites, blocks and chunks set the size."""
    if (
        isinstance(test_size, bool)
        or not isinstance(test_size, Real)
        or not 0 < test_size < 1
    ):
        raise ValueError(f"test_size={test_size!r} must be a share between 0 and 1.")
    rng = np.random.default_rng(recipe.seed)
    design = splits.design
    if design.place is None:
        design = _remade(splits, recipe, _parts(test_size))
        in_order = design.forward or recipe.scheme == "lbto"
        tested = _choose(design.fold, test_size, None if in_order else rng)
        merged = replace(
            design, fold=tested - 1, period=tested * 1 if design.forward else None
        )
    else:
        share = float(np.sqrt(test_size))
        design = _remade(splits, recipe, (_parts(share), _parts(share)))
        assert design.place is not None
        assert design.period is not None
        period = _choose(design.period, share, None)
        place = _choose(np.where(period, design.place, -1), test_size, rng)
        place = np.isin(design.place, design.place[place])
        merged = replace(
            design, fold=(place & period) - 1, place=place * 1, period=period * 1
        )
    single = Splits(splits.rows, merged)
    single.check_training(recipe.least_share(merged))
    return next(iter(single))


def _parts(share: float) -> AtMost:
    """Return a number of folds of which a whole number make up about `share`."""
    most = max(10, round(1 / min(share, 1 - share)))
    return AtMost(Fraction(share).limit_denominator(most).denominator)


def _remade(
    splits: Splits, recipe: Recipe, n_folds: AtMost | tuple[AtMost, AtMost]
) -> Design:
    """Make the design again with `n_folds`, unless its folds are fixed."""
    options = recipe.options
    if "n_folds" not in accepted_options(recipe.scheme) or splits.design.by_distance:
        return splits.design
    if splits.design.forward and "horizon" not in options:
        # The first run of times is not a fold.
        origins = AtMost(max(np.ravel(n_folds)[-1] - 1, 1))
        n_folds = (n_folds[0], origins) if isinstance(n_folds, tuple) else origins
    return recipe.with_folds(n_folds).designs(splits.rows, 1)[0]


def _choose(groups: Ints, share: float, rng: np.random.Generator | None) -> Mask:
    """Mark whole groups that hold about `share` of the rows: random ones, or the last."""
    sizes = np.bincount(groups + 1)[1:]
    order = np.flatnonzero(sizes)[::-1]
    if rng is not None:
        order = rng.permutation(order)
    if groups.min() >= 0 or rng is not None:
        order = order[: max(len(order) - 1, 1)]  # One group at least must train.
    taken = np.abs(np.cumsum(sizes[order]) - share * len(groups)).argmin() + 1
    return np.isin(groups, order[:taken])
