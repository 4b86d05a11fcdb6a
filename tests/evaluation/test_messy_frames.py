"""Evaluation, selection and applicability on data as people really save them."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import stcv
from tests import messy

CHANGES = {name: lambda f, _, c=c: c(f) for name, c in messy.READABLE.items()} | messy.FILES


def results(frame):
    frame = frame.assign(order=np.arange(len(frame)) % 7)
    features = ["cloud", "order"]
    folds = frame.stcv.folds("lblto", n_folds=(2, 2), time="date")
    table = frame.stcv.compare(
        {"ridge": Ridge(), "idw": stcv.models.IDW()},
        y="value",
        features={"ridge": features},
        folds=folds,
        sample_weight="cloud",
    )
    classes = frame.stcv.evaluate(
        LogisticRegression(), y="cover", features=features, folds=folds
    )
    selector = stcv.ForwardSelector(Ridge(), cv=folds, min_features=1)
    selector.fit(frame[features], frame["value"])
    area = stcv.AreaOfApplicability(cv=folds).fit(frame[[*features, "cover"]])
    return [
        table[["estimate", "low", "high"]],
        classes.scores,
        classes.predictions == "Forest",
        selector.history_["score"],
        area.dissimilarity(frame.assign(order=3.5)),
    ]


@pytest.fixture(scope="module")
def expected():
    return results(messy.clean())


@pytest.mark.parametrize("name", CHANGES)
def test_the_results_are_those_of_the_clean_frame(name, expected, tmp_path):
    # Chicago's clocks change within the data, which moves IDW's times by an hour.
    tolerance = 0.02 if name in ("zoned", "mixed offsets") else 1e-6
    for ours, clean in zip(
        results(CHANGES[name](messy.clean(), tmp_path)), expected, strict=True
    ):
        np.testing.assert_allclose(
            np.asarray(ours, float), np.asarray(clean, float), tolerance
        )
