import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from stcv.models import IDW
from tests.frames import points

MODELS = {"ridge": Ridge(), "mean": DummyRegressor()}


def field(seed=0, n=150):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, n))
    return points(rng.uniform(0, 1e4, (n, 2)), a=a, b=b, y=a + b + noise)


@pytest.fixture(scope="module")
def data():
    return field()


@pytest.fixture(scope="module")
def folds(data):
    return {"random": data.stcv.folds("random"), "blocks": data.stcv.folds("lblo")}


@pytest.fixture(scope="module")
def table(data, folds):
    return data.stcv.compare(MODELS, y="y", features=["a", "b"], folds=folds)


def test_it_is_one_table_of_the_evaluations(data, folds, table):
    assert isinstance(table, pd.DataFrame)
    for design in folds:
        for name, model in MODELS.items():
            alone = data.stcv.evaluate(
                model, y="y", features=["a", "b"], folds=folds[design]
            )
            pd.testing.assert_frame_equal(
                table.loc[design, name].iloc[:, :4], alone.scores.iloc[:, :4]
            )
    mean, ridge = table.loc["blocks", "mean"], table.loc["blocks", "ridge"]
    np.testing.assert_allclose(mean["difference"], mean["estimate"] - ridge["estimate"])
    assert mean["differs"].all()
    assert not ridge["differs"].any()


def test_another_reference_mirrors_the_differences(table):
    mirrored = pickle.loads(pickle.dumps(table)).against("mean").loc["random", "ridge"]
    np.testing.assert_allclose(
        mirrored["difference_low"], -table.loc["random", "mean"]["difference_high"]
    )


def test_pairing_finds_what_separate_intervals_hide(data, folds):
    models = {"free": LinearRegression(), "shrunk": Ridge(60)}
    scores = data.stcv.compare(models, y="y", features=["a", "b"], folds=folds["blocks"])
    free, shrunk = scores.xs("rmse", level="metric").itertuples()
    assert shrunk.low < free.high
    assert shrunk.difference_high - shrunk.difference_low < free.high - free.low


def test_rounding_is_no_difference(data, folds):
    models = {alpha: Ridge(alpha) for alpha in (1000, 1000 + 1e-8)}
    assert not data.stcv.compare(models, y="y", features="a", folds=folds)["differs"].any()


def test_equal_models_seldom_differ():
    def differ(data):
        models, features = dict.fromkeys("ab", LinearRegression()), {"a": "a", "b": "b"}
        folds = data.stcv.folds("random", n_folds=2)
        table = data.stcv.compare(
            models, y="y", features=features, folds=folds, scoring="rmse"
        )
        return table["differs"].any()

    assert 1 <= sum(differ(field(seed)) for seed in range(80)) <= 14


def test_features_by_model_and_models_of_places(data, folds):
    models, blocks = {"idw": IDW(), "a": Ridge(), "both": Ridge()}, folds["blocks"]
    table = data.stcv.compare(
        models, y="y", features={"a": "a", "both": ["a", "b"]}, folds=blocks
    )
    rmse = table.xs("rmse", level="metric")["estimate"]
    assert rmse.is_monotonic_decreasing
    assert rmse.iloc[0] == data.stcv.evaluate(IDW(), y="y", folds=blocks).scores.iloc[0, 0]


def test_rows_left_out_are_reported(data, folds):
    holed = data.assign(y=data["y"].mask(data.index < 3))
    table = holed.stcv.compare({"<b>": Ridge()}, y="y", features="a", folds=folds)
    assert repr(table).count("3 rows") == 1
    assert "<b>" not in table._repr_html_()


def test_a_failed_fit_names_the_model_the_design_and_the_fold(data, folds):
    with pytest.raises(ValueError, match=r"'bad' \(folds 'random'\) failed on fold 0"):
        data.stcv.compare({**MODELS, "bad": Ridge(-1)}, y="y", features="a", folds=folds)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": [Ridge()]}, "Pass a dict"),
        ({"folds": {}}, "is empty"),
        ({"folds": {"five": 5}}, "folds= is a int"),
        ({"reference": "lasso"}, "'lasso' is not among"),
        ({"features": {"rigde": "a"}}, "'rigde'"),
        ({"features": {"ridge": "a"}}, "'mean'.* needs features"),
        ({"features": ["a", "c", "d"]}, "'c', 'd'"),
        ({"models": {**MODELS, "logit": LogisticRegression()}}, "classifiers"),
    ],
)
def test_bad_input_is_refused_before_any_fit(data, folds, options, message, monkeypatch):
    monkeypatch.setattr(Ridge, "fit", lambda self, X, y: pytest.fail("fitted"))
    with pytest.raises((TypeError, ValueError), match=message):
        data.stcv.compare(
            **{"models": MODELS, "y": "y", "features": "a", "folds": folds} | options
        )


def test_plot(table):
    dots = table.plot("mae").collections[1].get_offsets()
    np.testing.assert_allclose(dots[:, 0], table.loc["random", :, "mae"]["estimate"])
    plt.close("all")
    with pytest.raises(ValueError, match="'crps' was not scored"):
        table.plot("crps")
