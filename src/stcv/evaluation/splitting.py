"""The arguments ``X`` and ``cv`` of our scikit-learn estimators."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from stcv.frame import Ints, Mask, counted, examples

Split = tuple[Ints, Ints]
# Two gigabytes of row numbers.
MAX_POSITIONS = 250_000_000


def list_splits(
    cv: Any, X: pd.DataFrame, y: Any, groups: Any, classify: bool = False
) -> list[Split]:
    """Return the training and test positions of each fold of any scikit-learn `cv`."""
    splitter = check_cv(cv, y, classifier=classify)
    splits, size = [], 0
    for fold, pair in enumerate(splitter.split(X, y, groups)):
        train, test = (_positions(rows, len(X), fold) for rows in pair)
        splits.append((train, test))
        size += len(train) + len(test)
        if size > MAX_POSITIONS:
            raise ValueError(
                f"cv= has over {counted(fold, 'fold')} of {counted(len(X), 'row')}, too "
                "many to hold in memory. Use fewer folds."
            )
    if not splits:
        raise ValueError("cv= gives no folds. A generator serves only once: pass a list.")
    return splits


def rows_in(splits: Iterable[Split], n_rows: int) -> Mask:
    """Mark the rows that some fold trains on or tests."""
    used = np.zeros(n_rows, dtype=bool)
    for train, test in splits:
        used[train] = used[test] = True
    return used


def check_columns(X: pd.DataFrame) -> None:
    """Raise if a name stands for several columns."""
    if not X.columns.is_unique:
        raise ValueError(
            f"X has several columns named {examples(X.columns[X.columns.duplicated()])}. "
            "Rename all but one."
        )


def _positions(rows: Any, n_rows: int, fold: int) -> Ints:
    rows = np.asarray(rows)
    if rows.dtype == bool and len(rows) == n_rows:
        rows = np.flatnonzero(rows)
    if not len(rows):
        raise ValueError(f"Fold {fold} of cv= has no training rows or no test rows.")
    if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(
            f"Fold {fold} of cv= holds {examples(rows)}, which are not all positions among "
            f"{counted(n_rows, 'row')}. Make the folds from the same rows as X."
        )
    return rows
