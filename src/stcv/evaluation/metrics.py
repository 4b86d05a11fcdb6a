"""The metrics, and the argument ``scoring``."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri
from sklearn.metrics import get_scorer, get_scorer_names

from stcv.evaluation.custom_scores import CustomScore
from stcv.evaluation.held_out import HeldOut
from stcv.evaluation.scores import AreaUnderCurve, Score, SumScore
from stcv.frame import Floats, examples

Metric = Callable[[HeldOut], Score]
COVERAGE = 0.9


def rmse(held: HeldOut) -> Score:
    """Root mean squared error."""
    return SumScore(held, [held.squared_errors], np.sqrt)


def mae(held: HeldOut) -> Score:
    """Mean absolute error."""
    return SumScore(held, [np.abs(held.errors)])


def r2(held: HeldOut) -> Score:
    """One minus the squared error as a share of the variance; NaN without variance."""

    def finish(squared_error: Floats, mean: Floats, mean_square: Floats) -> Floats:
        variance = mean_square - mean**2
        return np.where(
            variance > 1e-12 * mean_square, 1 - squared_error / variance, np.nan
        )

    centred = held.observed - held.observed.mean()
    return SumScore(held, [held.squared_errors, centred, centred**2], finish, (-np.inf, 1))


def crps(held: HeldOut) -> Score:
    """Continuous ranked probability score, by default under a normal law."""
    if "crps" in held.outputs:
        return SumScore(held, [held.outputs["crps"]])
    errors = held.errors
    std = np.maximum(_output(held, "crps", "std"), 1e-100)
    z = errors / std
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return SumScore(held, [errors * (2 * ndtr(z) - 1) + std * (2 * density - np.pi**-0.5)])


def coverage(held: HeldOut) -> Score:
    """The share of rows inside the model's 90% prediction interval."""
    if "covered" in held.outputs:
        return SumScore(held, [held.outputs["covered"]], limits=(0, 1))
    reach = ndtri((1 + COVERAGE) / 2) * _output(held, "coverage", "std")
    return SumScore(held, [np.abs(held.errors) <= reach], limits=(0, 1))


def accuracy(held: HeldOut) -> Score:
    """The share of rows classed rightly."""
    return SumScore(held, [held.errors == 0], limits=(0, 1))


def balanced_accuracy(held: HeldOut) -> Score:
    """The mean recall of the classes that are tested."""

    def finish(*means: Floats) -> Floats:
        found, present = np.reshape(means, (2, len(means) // 2, -1))
        return np.nansum(found / present, axis=0) / (present > 0).sum(axis=0)

    members = [held.observed == code for code in np.unique(held.observed)]
    right = held.errors == 0
    return SumScore(held, [*(rows & right for rows in members), *members], finish, (0, 1))


def roc_auc(held: HeldOut) -> Score:
    """The area under the ROC curve, within folds."""
    return AreaUnderCurve(held, _output(held, "roc_auc", "probability", "ranking"))


FOR_NUMBERS: dict[str, Metric] = {m.__name__: m for m in (rmse, mae, r2, crps, coverage)}
FOR_CLASSES: dict[str, Metric] = {
    m.__name__: m for m in (accuracy, balanced_accuracy, roc_auc)
}


def default_metrics(held: HeldOut) -> dict[str, Metric]:
    """Return every metric of ours that the model's outputs allow."""
    metrics = dict(FOR_NUMBERS if held.classes is None else FOR_CLASSES)
    if "std" not in held.outputs:
        metrics = {name: m for name, m in metrics.items() if m not in (crps, coverage)}
    if not held.outputs.keys() & {"probability", "ranking"}:
        metrics.pop("roc_auc", None)
    return metrics


def read_scoring(scoring: Any, classify: bool) -> dict[str, Metric]:
    """Read a name or a function, or a list or dict of them."""
    if not isinstance(scoring, Mapping):
        items = scoring if isinstance(scoring, list | tuple | set) else [scoring]
        scoring = {_name_of(item): item for item in items}
    if not scoring:
        raise ValueError("scoring= is empty. Name a metric, or leave it out.")
    return {name: _metric(item, classify) for name, item in scoring.items()}


def _name_of(item: Any) -> str:
    return (
        item.strip().lower()
        if isinstance(item, str)
        else getattr(item, "__name__", repr(item))
    )


def _metric(item: Any, classify: bool) -> Metric:
    if callable(item):
        return partial(CustomScore, function=item)
    name = _name_of(item)
    ours, others = (FOR_CLASSES, FOR_NUMBERS) if classify else (FOR_NUMBERS, FOR_CLASSES)
    if name in ours:
        return ours[name]
    if name in get_scorer_names() and name not in others:
        return partial(CustomScore, function=get_scorer(name))
    raise ValueError(
        f"scoring={item!r} is not a metric for {'classes' if classify else 'numbers'}. "
        f"Use {examples(ours, 9)}, a scikit-learn scorer or a function of (y_true, y_pred)."
    )


def _output(held: HeldOut, metric: str, *keys: str) -> np.ndarray:
    for key in keys:
        if key in held.outputs:
            return held.outputs[key]
    raise ValueError(
        f"{metric} needs the {keys[0]} of each prediction, which this model does not give. "
        "Leave it out of scoring=."
    )
