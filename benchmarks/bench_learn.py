"""BIC and MCMC beside EM, the estimators beside their learners, bagging, and statistical members on a grid.

Run as a script with the folder of the shared data, it prints the held-out scores in docs/weightings.md and
docs/learners.md instead.
"""

import sys
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from harness import Row, best_time
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_predict, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import climbma as cb
from climbma.learn import BaggedForecaster, BMAClassifier, BMARegressor

REGRESSORS = [
    ("line", LinearRegression()),
    ("neighbours", KNeighborsRegressor(20)),
    ("poor", DummyRegressor()),
    ("forest", RandomForestRegressor(30, min_samples_leaf=5, random_state=0)),
]
CLASSIFIERS = [
    ("logistic", make_pipeline(StandardScaler(), LogisticRegression())),
    ("bayes", GaussianNB()),
    ("poor", DummyClassifier()),
    ("forest", RandomForestClassifier(30, random_state=0)),
]
AVERAGES = ((BMARegressor, REGRESSORS, load_diabetes), (BMAClassifier, CLASSIFIERS, load_breast_cancer))
MEMBERS = ["persistence", "damped_persistence", "trend", "bagged"]


def red_noise(*shape: int) -> xr.DataArray:
    values = lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=shape), axis=0).astype("float32")
    time = pd.date_range("1980", periods=shape[0], freq="MS")
    return xr.DataArray(values, {"time": time}, ("time", "cell")[: len(shape)])


def learners_alone(learners: list, x: np.ndarray, y: np.ndarray) -> None:
    """The fits and predictions that an average needs, with nothing around them."""
    for train, test in cross_validation_folds(y):
        for _, learner in learners:
            fitted = clone(learner).fit(x[train], y[train])
            getattr(fitted, "predict_proba", fitted.predict)(x[test])
    for _, learner in learners:
        clone(learner).fit(x, y)


def cross_validation_folds(y: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    fold = np.arange(len(y)) % 5
    return ((fold != n, fold == n) for n in range(5))


def rows(quick: bool) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for times, models in ((30, 5), (120, 10), (480, 30)):
        cells = (2_000_000 if quick else 20_000_000) // (times * models)
        y = xr.DataArray(rng.normal(size=(cells, times)), dims=("cell", "time"))
        gain = xr.DataArray(rng.uniform(0.2, 1, (cells, models)), dims=("cell", "model"))
        f = gain * y + rng.normal(size=(cells, models, times))
        em, case = best_time(partial(cb.fit, f, y)) / cells, f"a cell, T={times}, K={models}"
        for weighting, count, target in (("bic", cells, None), ("mcmc", cells // 100, 500)):
            ours = best_time(partial(cb.fit, f[:count], y[:count], weighting=weighting), 2) / count
            yield Row(f"fit, weighting={weighting}", case, ours, "weighting=em", em, target)

    for average, learners, load in AVERAGES:
        x, y = load(return_X_y=True)
        for case, own in (("three quick learners", learners[:3]), ("with a forest", learners)):
            ours, alone = best_time(partial(average(own).fit, x, y)), best_time(partial(learners_alone, own, x, y))
            yield Row(f"{average.__name__}.fit", f"{load.__name__[5:]}, {case}", ours, "its learners", alone, 1.1)

    y = red_noise(1800)
    one, two = (best_time(partial(BaggedForecaster(n_jobs=jobs).fit, y)) for jobs in (1, 2))
    yield Row("BaggedForecaster.fit, 2 threads", "1,800 months", two, "1 thread", one, 0.7)
    if not quick:
        peer = BaggedForecaster(
            MLPRegressor(hidden_layer_sizes=(8,), early_stopping=True), block_length="sqrt", n_jobs=1
        )
        with warnings.catch_warnings(action="ignore"):
            yield Row(
                "BaggedForecaster.fit",
                "1,800 months",
                one,
                "with MLPRegressor",
                best_time(partial(peer.fit, y), 1, False),
            )

    obs = red_noise(360, 1000 if quick else 10_000)
    cb.learn.statistical_members(obs[:, :2], MEMBERS)
    for member in MEMBERS:
        ours = best_time(partial(cb.learn.statistical_members, obs, member), 1, False)
        yield Row(f"member {member}", f"{obs.shape[1]:,} cells, 360 months", ours, "a minute", 60.0, 1)


def ensemble_scores(ens: xr.Dataset, members: list[str]) -> pd.DataFrame:
    """Plain means over the cells of the weights and the held-out scores."""
    cases = {name: (ens.forecast, {"weighting": name}) for name in ("em", "mcmc", "bic", "equal")}
    cases["mcmc, screened"] = ens.forecast, {"weighting": "mcmc", "screen": True}
    cases |= {f"em with {name}": (cb.learn.add_members(ens.forecast, ens.obs, name), {}) for name in members}
    table = {}
    for name, (forecast, options) in cases.items():
        options = options | {"kind": "forecast"}
        weights, skill = cb.fit(forecast, ens.obs, **options).weights, cb.cross_validate(forecast, ens.obs, **options)
        table[name] = weights.mean(["lat", "lon"]).to_series().tail(5).to_dict() | {
            "largest": weights.max("model").mean().item()
        }
        table[name] |= {score: skill[score].loc["bma"].mean().item() for score in ("crps", "coverage_90")}
    table["climatology"] = {"crps": skill.crps.loc["climatology"].mean().item()}
    return pd.DataFrame(table).T


def series_scores(y: pd.Series, steps: int) -> dict[str, float]:
    """Root mean square errors over the second half of a series, retraining every five years."""
    start = y.index[len(y) // 2]

    def error(**options: object) -> float:
        found = BaggedForecaster(**options).rolling(y, start, steps=steps, retrain=60, level=None)
        return ((found.forecast - found.observed) ** 2).mean() ** 0.5

    alone = {"n_estimators": 1, "block_length": len(y)}  # one block of everything: no resampling
    persistence = cb.learn.statistical_members(y, "persistence", lead=steps)[0].to_series()
    return {
        "bagged": error(),
        "one network": np.mean([error(**alone, random_state=seed) for seed in range(10)]),
        "persistence": ((persistence - y)[start:] ** 2).mean() ** 0.5,
        "autoregression": error(**alone, estimator=LinearRegression()),
    }


def print_scores(data: Path) -> None:
    for folder, models, obs, variable, members in (
        ("nmme_tanzania_rain", "*_hindcast.nc", "chirps_hindcast.nc", "aprod", MEMBERS),
        ("zambia_cmip6_rain", "M*.nc", "OBS.nc", "prmean", []),
    ):
        ens = cb.open_ensemble(str(data / folder / models), data / folder / obs, variable=variable).compute()
        print(folder, ensemble_scores(ens, members).round(4).to_string(), sep="\n")
    for average, learners, load in AVERAGES:
        x, y = load(return_X_y=True)
        for name, model in [("average", average(learners)), *learners]:
            if average is BMARegressor:
                print(name, f"RMSE {np.sqrt(np.mean((cross_val_predict(model, x, y) - y) ** 2)):.2f}")
            else:
                scores = pd.DataFrame(cross_validate(model, x, y, scoring=["accuracy", "roc_auc", "neg_log_loss"]))
                print(name, scores.filter(like="test").mean().round(4).to_dict())
    for file, name in (("NMME_Reyn_SmithOIv2_Nino34_sst.nc", "sst"), ("SOI_Darwin.nc", "SOI_Darwin")):
        y = xr.load_dataset(data / "netcdf_zoo" / file)[name].to_series().dropna().astype(float)
        print(file, y.index[[len(y) // 2, -1]].date)
        print(pd.DataFrame({steps: series_scores(y, steps) for steps in (1, 3, 6)}).T.round(4))


if __name__ == "__main__":
    print_scores(Path(sys.argv[1]))
