import json
import warnings

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris, make_classification
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

import climbma as cb
from climbma.learn import BMAClassifier, BMARegressor

X, Y = load_diabetes(return_X_y=True)
CANCER = load_breast_cancer(return_X_y=True)
REGRESSORS = [("line", LinearRegression()), ("near", KNeighborsRegressor(20)), ("poor", DummyRegressor())]
CLASSIFIERS = [
    ("logit", make_pipeline(StandardScaler(), LogisticRegression())),
    ("bayes", GaussianNB()),
    ("poor", DummyClassifier()),
]


def out_of_fold():
    return np.stack([cross_val_predict(learner, X, Y) for _, learner in REGRESSORS], 1)


def column(k):
    return make_pipeline(FunctionTransformer(lambda x: x[:, [k]]), LinearRegression())


@pytest.mark.parametrize(
    "estimator",
    [
        BMARegressor([("line", Ridge()), ("tree", DecisionTreeRegressor(random_state=0))]),
        BMAClassifier([("logit", LogisticRegression()), ("tree", DecisionTreeClassifier(random_state=0))]),
    ],
    ids=["regressor", "classifier"],
)
def test_scikit_learns_estimator_checks(estimator):
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        check_estimator(estimator)


def test_diabetes_is_within_a_percent_of_the_best_learner():
    learners = [*REGRESSORS, ("forest", RandomForestRegressor(10, min_samples_leaf=5, random_state=0))]

    def error(model):
        return np.sqrt(np.mean((cross_val_predict(model, X, Y, cv=KFold(5, shuffle=True, random_state=0)) - Y) ** 2))

    assert error(BMARegressor(learners)) < 1.01 * min(error(learner) for _, learner in learners)


def test_breast_cancer_is_within_a_percent_of_the_best_learner():
    def scores(model):
        found = cross_validate(model, *CANCER, scoring=["accuracy", "roc_auc"])
        return [found["test_accuracy"].mean(), found["test_roc_auc"].mean()]

    best = np.max([scores(learner) for _, learner in CLASSIFIERS], 0)
    assert (scores(BMAClassifier(CLASSIFIERS)) > 0.99 * best).all()


@pytest.mark.parametrize("options", [{}, {"half_life": 80}, {"model_prior": [1, 5, 9]}, {"weighting": "mcmc"}], ids=str)
def test_regressor_weights_are_those_of_fit_on_out_of_fold_predictions(options):
    model = BMARegressor(REGRESSORS, **options).fit(X, Y)
    fit = cb.fit(out_of_fold(), Y, bias="none", family="normal", **options)
    np.testing.assert_allclose(model.weights_, fit.weights, atol=0.01 if "weighting" in options else 1e-4)
    assert model.sigma_ == pytest.approx(fit.params.sigma.item(), rel=5e-3)
    refitted = np.stack([learner.fit(X, Y).predict(X) for _, learner in REGRESSORS], 1)
    np.testing.assert_allclose(model.predict(X), refitted @ model.weights_)


def test_likelihood_and_bic_weights_follow_their_formulas():
    evidence = -0.5 * len(Y) * np.log(((out_of_fold().T - Y) ** 2).mean(1))
    found = BMARegressor(REGRESSORS, weighting="likelihood", model_prior={"near": 3}).fit(X, Y).weights_
    np.testing.assert_allclose(found, special.softmax(evidence + np.log([1, 3, 1])), rtol=1e-6)
    found = BMARegressor(REGRESSORS, weighting="bic", n_parameters={"near": 2, "poor": 1}).fit(X, Y).weights_
    np.testing.assert_allclose(
        found, special.softmax(evidence - 0.5 * np.log(len(Y)) * np.array([11, 2, 1])), rtol=1e-6
    )


def test_bic_prefers_the_sparser_of_two_like_learners():
    learners = [("line", LinearRegression()), ("lasso", Lasso(0.2))]
    assert BMARegressor(learners, weighting="likelihood").fit(X, Y).weights_[0] > 0.5
    assert BMARegressor(learners, weighting="bic").fit(X, Y).weights_[1] > 0.9


def test_classifier_weights_maximise_the_held_out_posterior():
    x, y = CANCER
    chances = [cross_val_predict(own, x, y, method="predict_proba")[np.arange(len(y)), y] for _, own in CLASSIFIERS]

    def loss(logits):
        w = special.softmax(logits)
        return -np.log(w @ np.clip(chances, 1e-6, 1)).sum() - 0.1 * np.log(w).sum()

    expected = special.softmax(optimize.minimize(loss, np.zeros(3)).x)
    np.testing.assert_allclose(BMAClassifier(CLASSIFIERS).fit(x, y).weights_, expected, atol=1e-4)
    posterior = BMAClassifier(CLASSIFIERS, weighting="mcmc").fit(x, y).posterior_
    assert posterior.weights_lower["logit"] < expected[0] < posterior.weights_upper["logit"]


def test_spread_and_quantiles_are_those_of_the_mixture():
    model = BMARegressor(REGRESSORS).fit(X[:300], Y[:300])
    means = np.stack([learner.predict(X[300:]) for learner in model.estimators_], 1)
    mean, std = model.predict(X[300:], return_std=True)
    np.testing.assert_allclose(std**2, model.sigma_**2 + (means - mean[:, None]) ** 2 @ model.weights_)
    low, high = model.predict_quantiles(X[300:], [0.05, 0.95]).T
    np.testing.assert_allclose(stats.norm.cdf(low[:, None], means, model.sigma_) @ model.weights_, 0.05, atol=1e-5)
    assert 0.85 < np.mean((Y[300:] > low) & (Y[300:] < high)) < 0.95


@pytest.mark.parametrize("cv", [TimeSeriesSplit(4, gap=3), ShuffleSplit(8, random_state=0), GroupKFold(3)], ids=repr)
def test_any_splitter_and_no_credit_for_memorising(cv):
    groups = np.arange(len(Y)) % 7 if isinstance(cv, GroupKFold) else None
    learners = [("line", LinearRegression()), ("memory", KNeighborsRegressor(1))]
    model = BMARegressor(learners, cv=cv).fit(X, Y, groups=groups)
    assert model.weights_[0] > 0.8
    assert model.compare().rmse["bma"] < model.compare().rmse["memory"]


def test_recency_follows_a_change_of_regime():
    x = np.random.default_rng(0).normal(size=(300, 3))
    y = np.where(np.arange(300) < 200, x[:, 0], x[:, 1]) + 0.2 * x[:, 2]
    learners, cv = [("old", column(0)), ("new", column(1))], KFold(5, shuffle=True, random_state=0)
    assert BMARegressor(learners, cv=cv).fit(x, y).weights_[0] > 0.7
    assert BMARegressor(learners, cv=cv, half_life=15).fit(x, y).weights_[1] > 0.7


@pytest.mark.parametrize("calibration", ["sigmoid", "isotonic"])
def test_calibration_mends_an_overconfident_learner(calibration):
    x, y = make_classification(3000, n_informative=3, n_redundant=15, random_state=0)
    raw, calibrated = (
        log_loss(
            y[1500:],
            BMAClassifier([("bayes", GaussianNB())], calibration=c).fit(x[:1500], y[:1500]).predict_proba(x[1500:]),
        )
        for c in (None, calibration)
    )
    assert calibrated < 0.85 * raw


def test_named_classes_and_a_learner_without_probabilities():
    iris = load_iris(as_frame=True)
    names = iris.target_names[iris.target]
    model = BMAClassifier([("ridge", RidgeClassifier()), ("poor", DummyClassifier())]).fit(iris.data, names)
    np.testing.assert_allclose(model.predict_proba(iris.data).sum(1), 1)
    assert model.score(iris.data, names) > 0.8
    assert list(model.feature_names_in_) == list(iris.data)


def test_a_class_that_early_folds_never_see():
    x, y = load_iris(return_X_y=True)
    model = BMAClassifier([("bayes", GaussianNB())], cv=TimeSeriesSplit(3)).fit(x[::-1], y[::-1])
    assert model.score(x, y) > 0.9


def test_the_comparison_does_not_reward_choosing_among_noise():
    x = np.random.default_rng(0).normal(size=(60, 31))
    table = BMARegressor([(f"x{k}", column(k)) for k in range(30)], prior=0).fit(x, x[:, 30]).compare()
    assert table.rmse["best_single"] > table.rmse.iloc[3:].min()


def test_pruning_comparison_and_record(tmp_path):
    model = BMARegressor(REGRESSORS, prune=0.05).fit(X[:300], Y[:300])
    assert list(model.named_estimators_) == ["line", "near"]
    assert model.weights_[2] == 0
    model.to_json(tmp_path / "record.json", X[300:], Y[300:])
    record = json.loads((tmp_path / "record.json").read_text())
    assert sum(record["weights"].values()) == pytest.approx(1)
    line, near = (learner.predict(X[300:]) for learner in model.estimators_)
    for method, forecast in {"bma": model.predict(X[300:]), "best_single": line, "mean": (line + near) / 2}.items():
        assert record["metrics"][method]["rmse"] == pytest.approx(np.sqrt(np.mean((forecast - Y[300:]) ** 2)))


def test_learners_are_tuned_and_dropped_by_name():
    model = BMARegressor([("ridge", Ridge()), ("poor", DummyRegressor())])
    search = GridSearchCV(model, {"ridge__alpha": [0.01, 100], "poor": ["drop"]}, cv=2).fit(X, Y)
    assert search.best_params_["ridge__alpha"] == 0.01
    assert search.best_estimator_.names_ == ["ridge"]


@pytest.mark.parametrize("weighting", ["em", "likelihood", "bic", "mcmc", "equal"])
def test_perfect_learners_and_constant_targets(weighting):
    for y in (X[:, 0], np.ones(len(X))):
        model = BMARegressor(REGRESSORS, weighting=weighting).fit(X, y)
        assert model.weights_.sum() == pytest.approx(1)
        assert np.isfinite(model.predict_quantiles(X)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": [Ridge()]}, r"\(name, estimator\) pairs"),
        ({"estimators": [("a", Ridge()), ("a", Ridge())]}, "repeated"),
        ({"estimators": [("a", GaussianNB())]}, "needs a regressor"),
        ({"weighting": "aic"}, "'em', 'likelihood'"),
        ({"model_prior": {"lin": 2}}, "Did you mean 'line'"),
        ({"cv": [(np.arange(100), np.arange(50, 150))]}, "rows which it does not train on"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(cb.InputError, match=message):
        BMARegressor(**{"estimators": REGRESSORS} | options).fit(X, Y)
