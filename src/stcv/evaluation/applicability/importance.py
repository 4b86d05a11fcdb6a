"""The weight of each feature: given, or read from a fitted model."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from stcv.frame import Floats, examples
from stcv.models.base import SpatialRegressor, column_names

SHUFFLED_ROWS = 2000


def is_model(weights: Any) -> bool:
    """Say whether `weights` is a model."""
    return not isinstance(weights, Mapping | pd.Series) and hasattr(weights, "predict")


def model_features(model: Any, argument: str, columns: list[Hashable]) -> list[Hashable]:
    """Return the columns that a model was fitted on: `columns`, if they had no names."""
    try:
        check_is_fitted(model)
    except (NotFittedError, TypeError):
        raise ValueError(
            f"{argument}={model!r} is not a fitted model. Fit it on all the rows first."
        ) from None
    if spatial := spatial_model(model):
        return column_names(getattr(spatial, "covariates", None))
    names = list(getattr(model, "feature_names_in_", columns))
    if getattr(model, "n_features_in_", len(names)) != len(names):
        raise ValueError(
            f"The model was fitted on {model.n_features_in_} unnamed features, but those "
            f"here are {examples(names, 12)}. Fit it on a DataFrame."
        )
    return names


def spatial_model(model: Any) -> SpatialRegressor | None:
    """Return the one of `stcv.models` that `model` is, or that its search chose."""
    best = getattr(model, "best_estimator_", model)
    return best if isinstance(best, SpatialRegressor) else None


def weighted_features(weights: Any, X: pd.DataFrame) -> list[Hashable]:
    """Return the columns that `weights` is about; by default all but the geometry."""
    names = [name for name, dtype in X.dtypes.items() if dtype != "geometry"]
    if isinstance(weights, Mapping | pd.Series):
        names = list(weights.keys())
    elif is_model(weights):
        names = model_features(weights, "weights", names)
    elif weights is not None:
        raise TypeError(
            f"weights= is a {type(weights).__name__}. Pass a fitted model, or a dict "
            "from feature names to numbers."
        )
    if not names:
        raise ValueError("There are no features to measure. Name some in weights=.")
    return names


def read_weights(weights: Any, X: pd.DataFrame, names: list[Hashable]) -> pd.Series:
    """Return a weight of zero or more for each of the columns `names`."""
    values: Floats
    if weights is None:
        values = np.ones(len(names))
    elif is_model(weights):
        values = _importances(getattr(weights, "best_estimator_", weights), X, names)
    else:
        values = pd.to_numeric(pd.Series(dict(weights)), errors="coerce").to_numpy(float)
    series = pd.Series(values, pd.Index(names, name="feature"), name="weight")
    if len(bad := series.index[~np.isfinite(series)]):
        raise ValueError(f"weights= is not a number for {examples(bad)}. Give it one.")
    if not (series > 0).any():
        raise ValueError("weights= gives no feature a weight above 0. Leave it out.")
    return series.clip(lower=0)


def model_input(model: Any, X: pd.DataFrame, names: list[Hashable]) -> Any:
    """Return `X` in the form that `model` was fitted on."""
    if spatial_model(model):
        return X
    return X[names] if hasattr(model, "feature_names_in_") else X[names].to_numpy()


def _importances(model: Any, X: pd.DataFrame, names: list[Hashable]) -> Floats:
    if hasattr(model, "feature_importances_"):
        return np.asarray(model.feature_importances_, dtype=float)
    if hasattr(model, "coef_") and not spatial_model(model):
        # Per standard deviation, or a feature's weight would depend on its unit.
        slopes = np.abs(np.atleast_2d(model.coef_)).mean(axis=0)
        return slopes * X[names].astype(float).std().to_numpy()
    return _sensitivities(model, X, names)


def _sensitivities(model: Any, X: pd.DataFrame, names: list[Hashable]) -> Floats:
    """Measure how far the predictions move when each feature is shuffled."""
    hashes = pd.util.hash_pandas_object(X[names], index=False).to_numpy()
    rng = np.random.default_rng(0)
    sample = X.take(rng.permutation(hashes.argsort())[:SHUFFLED_ROWS])
    methods = ("predict_proba", "decision_function", "predict")
    predict = next(getattr(model, method) for method in methods if hasattr(model, method))
    before, changes = predict(model_input(model, sample, names)), []
    for name in names:
        shuffled = sample.copy()
        shuffled[name] = sample[name].array.take(np.roll(np.arange(len(sample)), 1))
        after = predict(model_input(model, shuffled, names))
        changes.append(np.sqrt(np.mean((after - before) ** 2) / 2))
    return np.array(changes)
