"""What all the models share: reading frames, and the contract with `evaluate`."""

from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

import geopandas as gpd
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from stcv.frame import Floats, Ints, Sites, counted, examples, read_numbers
from stcv.models.layout import Layout

Prediction: TypeAlias = Floats | tuple[Floats, Floats]
LeaveOut: TypeAlias = Callable[[Ints, Ints], tuple[Floats, Floats]]


class SpatialRegressor(RegressorMixin, BaseEstimator):
    """A scikit-learn regressor whose `X` is a GeoDataFrame.

    `evaluate` hands such a model the geometry and the time beside any features, and
    fills in its `covariates`, `time` and `site` where they are None. A subclass may
    also offer ``predictive_scores(X, y)``: each row's CRPS, and whether its 90%
    interval holds `y`, for a predictive distribution that is not normal.
    """

    time: Any
    layout_: Layout

    @property
    def uses_time(self) -> bool:
        """Whether the model, as configured, uses the time of rows that have one."""
        return self.time is not False

    @property
    def has_distribution(self) -> bool:
        """Whether ``predict(X, return_std=True)`` works."""
        return True

    def leave_out(self, X: gpd.GeoDataFrame, y: Any) -> LeaveOut | None:
        """Return a shortcut ``(train, test) -> (mean, std)`` that equals refitting.

        None means that there is none. `train` and `test` are positions in `X`.
        """
        return None

    def _learn_layout(self, X: gpd.GeoDataFrame, *, needs_time: bool = False) -> Floats:
        """Take the measures of the training rows, and return where they are."""
        sites = Sites(X, name="X")
        time = self.time if self.uses_time or needs_time else False
        self.layout_ = Layout.of(X, sites, time, required=needs_time)
        return self.layout_.where(sites, self.layout_.times)

    def _sites(self, X: gpd.GeoDataFrame) -> Sites:
        """Return the sites of new rows, in the CRS of the training rows."""
        check_is_fitted(self)
        return Sites(X, like=self.layout_.space, name="X")

    def _where(self, X: gpd.GeoDataFrame) -> Floats:
        """Return where new rows are."""
        sites = self._sites(X)
        return self.layout_.where(sites, self.layout_.read_times(X))


def read_complete(X: gpd.GeoDataFrame, column: Any, name: str) -> Floats:
    """Return a column of numbers, none of which may be missing."""
    values = read_numbers(X, column, name)
    lost = X.index[np.isnan(values)]
    if len(lost):
        label = f"{name}={column!r}" if isinstance(column, Hashable) else name
        raise ValueError(
            f"{label} is missing in {counted(len(lost), 'row')} (index {examples(lost)}). "
            "Fill it in, or drop those rows."
        )
    return values
