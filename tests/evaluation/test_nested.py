import numpy as np
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from tests.frames import points

N_FEATURES = 25


def pick(X, column=0):
    return X[:, [column]]


def test_on_noise_only_the_unnested_search_finds_skill():
    """The search picks one of many useless features, and then believes in it."""
    unnested, nested = [], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        noise = {f"f{i}": rng.normal(size=45) for i in range(N_FEATURES)}
        frame = points(rng.random((45, 2)), y=rng.normal(size=45), **noise)
        frame = frame.set_axis(["same"] * 45)
        folds = frame.stcv.folds("lblo", n_folds=3)
        model = make_pipeline(FunctionTransformer(pick), LinearRegression())
        grid = {"functiontransformer__kw_args": [{"column": i} for i in range(N_FEATURES)]}
        search = GridSearchCV(model, grid, cv=folds, scoring="neg_mean_squared_error")
        tuned = -search.fit(frame[list(noise)].to_numpy(), frame["y"]).best_score_

        # The scaler strips the index from X, and the frame's index repeats.
        inside = make_pipeline(StandardScaler(), search.set_params(cv=folds.inner()))
        result = frame.stcv.evaluate(inside, y="y", features=list(noise), folds=folds)
        rmse = result.scores.loc["rmse"]
        unnested.append(1 - tuned / rmse["baseline"] ** 2)
        nested.append(1 - (rmse["estimate"] / rmse["baseline"]) ** 2)
    assert np.mean(unnested) > 0.05
    assert np.mean(nested) < 0


def test_inner_folds_reach_estimators_that_drop_the_index():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 60))
    frame = points(rng.random((60, 2)), a=a, b=b, y=a + noise, block=np.arange(60) % 4)
    folds = frame.stcv.folds("lblo", blocks="block")
    model = make_pipeline(StandardScaler(), LassoCV(cv=folds.inner()))
    result = frame.stcv.evaluate(model, y="y", features=["a", "b"], folds=folds)
    train, test = frame[frame["block"] > 0], frame[frame["block"] == 0]
    model.set_params(lassocv__cv=PredefinedSplit(train["block"]))
    expected = model.fit(train[["a", "b"]], train["y"]).predict(test[["a", "b"]])
    np.testing.assert_allclose(result.predictions[test.index], expected)
