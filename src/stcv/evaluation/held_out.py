"""Run a learner over folds, and pool what it predicts for the rows held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from stcv.evaluation.learner import Learner, Outputs
from stcv.evaluation.parallel import run_all
from stcv.evaluation.problem import Response
from stcv.folds import Folds
from stcv.frame import Floats, Ints, counted


@dataclass(frozen=True)
class HeldOut:
    """The rows tested in one repeat, fold after fold, and the outputs for them.

    Attributes
    ----------
    rows : array of int
        Positions in the frame.
    fold : array of int
        Each row's position in `folds`, the numbers of the folds that ran.
    """

    rows: Ints
    fold: Ints
    folds: Ints
    observed: np.ndarray
    weights: Floats
    weighted: bool
    classes: pd.Index | None
    outputs: Outputs

    @cached_property
    def errors(self) -> np.ndarray:
        """Observed minus predicted."""
        return self.observed - self.outputs["predicted"]

    @cached_property
    def squared_errors(self) -> np.ndarray:
        """The squares of the `errors`."""
        return self.errors**2


def hold_out(
    learner: Learner, folds: Folds, n_jobs: int | None
) -> tuple[list[HeldOut], list[HeldOut]]:
    """Return each repeat's outputs: the learner's, and those of the training mean."""
    response = learner.response
    results = run_all(
        _run_fold,
        learner,
        _known_rows(folds, response),
        total=len(folds),
        label=learner.name,
        n_jobs=1 if learner.shortcut is not None else n_jobs,
    )
    # Folds with no known response did not run, so find where each repeat's results end.
    ends = np.cumsum([0, *map(len, folds.splits)])
    bounds = np.searchsorted([fold for fold, *_ in results], ends)
    repeats = [results[start:stop] for start, stop in pairwise(bounds)]
    if not all(repeats):
        raise ValueError(
            f"No tested row has a value of y={response.name!r}. "
            f"Make the folds with dropna={response.name!r}."
        )
    model, baseline = [], []
    for repeat in repeats:
        numbers, tests, outputs, naive = zip(*repeat, strict=True)
        model.append(pool(response, numbers, tests, outputs))
        baseline.append(replace(model[-1], outputs=_joined(naive)))
    return model, baseline


def _known_rows(folds: Folds, response: Response) -> Iterator[tuple[int, Ints, Ints]]:
    """Yield the folds that test a known response, without the rows that lack one."""
    complete = response.known.all()
    for fold, (train, test) in enumerate(folds):
        if not complete:
            train, test = train[response.known[train]], test[response.known[test]]
        if len(test) and not len(train):
            raise ValueError(
                f"Fold {fold} tests {counted(len(test), 'row')}, but y is missing in all "
                f"its training rows. Make the folds with dropna={response.name!r}."
            )
        if len(test):
            yield fold, train, test


def _run_fold(
    learner: Learner, fold: int, train: Ints, test: Ints
) -> tuple[int, Ints, Outputs, Outputs]:
    outputs = learner.held_out(fold, train, test)
    return (
        fold,
        test,
        outputs,
        _baseline(learner.response, train, len(test), "std" in outputs),
    )


def _baseline(response: Response, train: Ints, n_test: int, with_std: bool) -> Outputs:
    """Predict the training mean, or the training share of each class."""
    values = response.values.take(train)
    weights = None if response.weights is None else response.weights.take(train)
    if weights is not None and not weights.any():
        weights = None
    if response.classes is not None:
        prior = np.bincount(values, weights, len(response.classes))
        return {
            "predicted": np.full(n_test, prior.argmax()),
            "probability": np.tile(prior / prior.sum(), (n_test, 1)),
        }
    mean = _mean(values, weights)
    outputs = {"predicted": np.full(n_test, mean)}
    if with_std:
        outputs["std"] = np.full(n_test, _mean((values - mean) ** 2, weights) ** 0.5)
    return outputs


def _mean(values: Floats, weights: Floats | None) -> float:
    # np.average's checks would cost more than a closed-form fold does.
    return (
        values.sum() / len(values) if weights is None else values @ weights / weights.sum()
    )


def pool(
    response: Response,
    numbers: tuple[int, ...],
    tests: tuple[Ints, ...],
    outputs: tuple[Outputs, ...],
) -> HeldOut:
    """Join what the folds with these `numbers` gave for their `tests`."""
    rows = np.concatenate(tests)
    return HeldOut(
        rows=rows,
        fold=np.repeat(np.arange(len(tests)), [len(test) for test in tests]),
        folds=np.array(numbers),
        observed=response.values.take(rows),
        weights=np.ones(len(rows)) if response.weights is None else response.weights[rows],
        weighted=response.weights is not None,
        classes=response.classes,
        outputs=_joined(outputs),
    )


def _joined(outputs: tuple[Outputs, ...]) -> Outputs:
    # A search may pick, in one fold only, a model that has no probabilities.
    shared = set(outputs[0]).intersection(*outputs)
    return {key: np.concatenate([out[key] for out in outputs]) for key in shared}
