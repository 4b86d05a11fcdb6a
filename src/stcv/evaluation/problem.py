"""The response, the features and the weights, read from the frame."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stcv.frame import Column, Floats, Mask, counted, factorize, read_column, read_numbers


@dataclass(frozen=True)
class Response:
    """What is predicted, for every row of the frame.

    Attributes
    ----------
    values : array
        Numbers or, if there are `classes`, each row's position among them.
    known : array of bool
        False where the response is missing.
    """

    name: Any
    values: np.ndarray
    known: Mask
    classes: pd.Index | None
    weights: Floats | None

    def labelled(self, values: np.ndarray) -> Any:
        """Turn `values` back into what the user would call them."""
        return values if self.classes is None else self.classes.take(values)


def read_response(
    frame: pd.DataFrame, y: Column, sample_weight: Column | None, classify: bool
) -> Response:
    """Read `y` as numbers or as classes, and its weights."""
    column = read_column(frame, y, "y")
    values: np.ndarray
    if classify:
        values, classes = factorize(column)
        known, classes = values >= 0, pd.Index(classes.to_numpy())
    else:
        values, classes = read_numbers(frame, column, "y"), None
        known = ~np.isnan(values)
    if not known.any():
        raise ValueError(f"y={column.name!r} is missing in every row. Check the column.")
    weights = None
    if sample_weight is not None:
        weights = read_numbers(frame, sample_weight, "sample_weight")
        if bad := np.count_nonzero(~(weights[known] >= 0)):
            raise ValueError(
                f"sample_weight= is missing or negative in {counted(bad, 'row')}. "
                "Give each row a weight of zero or more."
            )
        if not weights[known].any():
            raise ValueError("sample_weight= is zero in every row. Check the column.")
    return Response(column.name, values, known, classes, weights)


def feature_names(frame: pd.DataFrame, features: Any, y: Column) -> list[Hashable]:
    """Check the argument `features` and return it as a list."""
    if isinstance(features, pd.DataFrame | np.ndarray) and features.ndim > 1:
        raise TypeError(
            "features= takes column names, not data. Add the data to the frame."
        )
    single = isinstance(features, str) or not isinstance(features, Iterable)
    names = [features] if single else list(features)
    if not names:
        raise ValueError("features= is empty. Name at least one column.")
    absent = [name for name in names if name not in [*frame.columns, *frame.index.names]]
    if len(absent) > 1:
        raise ValueError(
            f"features= names {absent}, which are not columns. Check the names."
        )
    if isinstance(y, pd.Series) and y.name in names and y.equals(frame.get(y.name)):
        y = y.name
    if isinstance(y, Hashable) and y in names:
        raise ValueError(
            f"y={y!r} is among features=, which gives it away. Remove it there."
        )
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"features= names {twice!r} more than once. Name it once.")
    return names


def read_features(frame: pd.DataFrame, names: list[Hashable]) -> pd.DataFrame:
    """Return the columns or index levels `names`, indexed by position."""
    columns = {name: read_column(frame, name, "features") for name in names}
    return pd.DataFrame({name: c.reset_index(drop=True) for name, c in columns.items()})
