"""Each kind of forest, and what may follow it."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from support import NUMBERS, TEXT, assert_same, assert_served, classes, table

import silentwood

FEW = {"n_estimators": 8, "max_depth": 3, "random_state": 0}
LIGHT = {**FEW, "verbose": -1, "n_jobs": 1, "min_child_samples": 5}
CAT = {**FEW, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
HISTOGRAM = {"max_iter": 8, "max_depth": 3, "min_samples_leaf": 5}

CLASSIFIERS = {
    "tree": lambda: tree.DecisionTreeClassifier(max_depth=5, class_weight="balanced"),
    "forest": lambda: ensemble.RandomForestClassifier(**FEW),
    "extra": lambda: ensemble.ExtraTreesClassifier(**FEW),
    "ada": lambda: ensemble.AdaBoostClassifier(n_estimators=8, random_state=0),
    "gradient": lambda: ensemble.GradientBoostingClassifier(**FEW),
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(**HISTOGRAM),
    "lightgbm": lambda: lightgbm.LGBMClassifier(**LIGHT),
    "catboost": lambda: catboost.CatBoostClassifier(**CAT),
}
REGRESSORS = {
    "tree": lambda: tree.ExtraTreeRegressor(max_depth=5, random_state=0),
    "forest": lambda: ensemble.RandomForestRegressor(**FEW),
    "gradient": lambda: ensemble.GradientBoostingRegressor(loss="huber", **FEW),
    "histogram": lambda: ensemble.HistGradientBoostingRegressor(**HISTOGRAM),
    "poisson": lambda: ensemble.HistGradientBoostingRegressor(loss="poisson", **HISTOGRAM),
    "xgboost": lambda: xgboost.XGBRegressor(objective="reg:gamma", **FEW),
    "lightgbm": lambda: lightgbm.LGBMRegressor(objective="tweedie", **LIGHT),
    "catboost": lambda: catboost.CatBoostRegressor(loss_function="Poisson", **CAT),
}


def numeric(estimator):
    """Training rows, their risks and fresh rows, with gaps if the estimator takes them."""
    name = type(estimator).__name__
    gaps = not name.startswith(("AdaBoost", "GradientBoosting"))
    X, risk = table(gaps=gaps)
    return X[NUMBERS], risk, table(seed=1, gaps=gaps)[0][NUMBERS]


@pytest.mark.parametrize("names", [["good", "bad"], [3, 1, 20]], ids=["two", "three"])
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_classifiers(kind, names):
    estimator = CLASSIFIERS[kind]()
    X, risk, fresh = numeric(estimator)
    assert_served(estimator.fit(X, classes(risk, names)), X, fresh)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_regressors(kind):
    estimator = REGRESSORS[kind]()
    X, risk, fresh = numeric(estimator)
    assert_served(estimator.fit(X, np.exp(risk / 3)), X, fresh)


@pytest.mark.parametrize(
    ("objective", "count"),
    [("binary:logistic", 2), ("reg:logistic", 2), ("multi:softprob", 3), ("multi:softmax", 3)],
)
def test_xgboost_objectives(objective, count):
    estimator = xgboost.XGBClassifier(objective=objective, **FEW)
    X, risk, fresh = numeric(estimator)
    assert_served(estimator.fit(X, classes(risk, range(count))), X, fresh)


def test_exponential_loss_and_several_targets():
    X, risk, fresh = numeric(ensemble.GradientBoostingClassifier())
    boosted = ensemble.GradientBoostingClassifier(loss="exponential", init="zero", **FEW)
    assert_served(boosted.fit(X, risk > 1), X, fresh)
    forest = ensemble.RandomForestRegressor(**FEW).fit(X, np.column_stack([risk, -1e4 * risk]))
    assert_served(forest, X, fresh)


@pytest.mark.parametrize("options", [{}, {"max_features": 2, "contamination": 0.1}])
def test_isolation_forest(options):
    X, _, fresh = numeric(None)
    forest = ensemble.IsolationForest(n_estimators=6, max_samples=32, random_state=0, **options)
    assert_served(forest.fit(X), X, pd.concat([fresh, X]))


@pytest.mark.parametrize(
    "names", [["1", "2"], [0.0, 1.0], [False, True], ["True", "False"], [7, -1]]
)
def test_labels_keep_their_type(names):
    X, risk, _ = numeric(None)
    estimator = tree.DecisionTreeClassifier(max_depth=2).fit(X, classes(risk, names))
    with silentwood.serve(silentwood.convert(estimator, X)) as server:
        labels = silentwood.connect(server.address).predict(X[:4]).tolist()
    wanted = estimator.predict(X[:4]).tolist()
    assert (labels, type(labels[0])) == (wanted, type(wanted[0]))


def with_categories(X, like=None):
    X = X.astype(dict.fromkeys([*TEXT, "children"], "category"))
    return X if like is None else X.astype(like.dtypes.to_dict())


@pytest.mark.parametrize(
    "estimator",
    [
        xgboost.XGBClassifier(enable_categorical=True, max_cat_to_onehot=1, **FEW),
        lightgbm.LGBMClassifier(min_data_per_group=2, cat_smooth=1, **LIGHT),
        ensemble.HistGradientBoostingClassifier(**HISTOGRAM),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_pandas_categories(estimator):
    X, risk = table()
    X = with_categories(X)
    model = assert_served(estimator.fit(X, risk > 1), X, with_categories(table(seed=1)[0], X))
    unseen = X[:5].assign(home=pd.Categorical(["boat"] * 5))
    if isinstance(estimator, xgboost.XGBModel):
        with pytest.raises(silentwood.UnreadableRowsError, match="boat"):
            model.predict(unseen)
    else:
        assert_same(model, estimator, unseen)


def test_categories_come_from_the_booster_when_the_rows_hold_fewer():
    X, risk = table()
    X = X.replace({"Bäcker": "baker"})
    few = with_categories(X[X.home == "rent"][:5].dropna())
    for estimator in [
        xgboost.XGBClassifier(enable_categorical=True, **FEW),
        lightgbm.LGBMClassifier(min_data_per_group=2, **LIGHT),
    ]:
        model = silentwood.convert(estimator.fit(with_categories(X), risk > 1), few)
        assert_same(model, estimator, with_categories(X))


def test_catboost_categories_that_the_rows_lack_or_training_never_saw():
    X, risk = table()
    X = X.fillna({"job": "none"})
    estimator = catboost.CatBoostClassifier(cat_features=[*TEXT, "children"], **CAT)
    fresh = pd.concat([X[:2].assign(job="poet", children=9), X])
    assert_served(estimator.fit(X, classes(risk, ["no", "yes"])), X[:3], fresh)


def test_a_sentinel_and_early_stopping_come_from_the_wrapper():
    X, risk, fresh = numeric(None)
    X, fresh = X.fillna(-999), pd.concat([fresh.fillna(-999), fresh])
    stopped = xgboost.XGBRegressor(missing=-999, early_stopping_rounds=2, learning_rate=0.9)
    stopped.fit(X[:200], risk[:200], eval_set=[(X[200:], risk[200:])], verbose=False)
    assert stopped.best_iteration + 1 < stopped.get_booster().num_boosted_rounds()
    assert "999" not in str(assert_served(stopped, X, fresh).report()["manifest"]["schema"])
    whole = stopped.predict(fresh, iteration_range=(0, stopped.get_booster().num_boosted_rounds()))
    assert_allclose(silentwood.convert(stopped, X, all_trees=True).predict(fresh), whole, atol=1e-5)

    light = lightgbm.LGBMRegressor(learning_rate=0.9, verbose=-1, n_jobs=1, early_stopping_round=2)
    assert_served(light.fit(X[:200], risk[:200], eval_set=[(X[200:], risk[200:])]), X, fresh)


def test_bare_boosters():
    X, risk, fresh = numeric(None)
    rounds = {"objective": "binary:logistic", "max_depth": 3}
    boosters = {
        xgboost.train(rounds, xgboost.DMatrix(X, risk > 1), 5): xgboost.DMatrix(fresh),
        lightgbm.train(
            {"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, risk > 1), 5
        ): fresh,
    }
    for booster, rows in boosters.items():
        found = silentwood.convert(booster, X).predict_proba(fresh)[:, 1]
        assert_allclose(found, booster.predict(rows), atol=1e-5)
    bare = catboost.CatBoost(CAT).fit(X, risk)
    assert_allclose(silentwood.convert(bare, X).predict(fresh), bare.predict(fresh), atol=1e-5)


def test_xgboost_takes_the_gaps_of_a_sparse_matrix_as_missing():
    X, risk, fresh = numeric(None)
    X, fresh = scipy.sparse.csr_matrix(X.to_numpy()), scipy.sparse.csr_matrix(fresh.to_numpy())
    estimator = xgboost.XGBRegressor(**FEW).fit(X, risk)
    assert not np.allclose(estimator.predict(fresh), estimator.predict(fresh.toarray()))
    assert_served(estimator, X, fresh)


def test_a_search_stands_for_its_best_estimator():
    X, risk, fresh = numeric(None)
    search = GridSearchCV(tree.DecisionTreeClassifier(), {"max_depth": [1, 4]}, cv=2)
    assert_served(search.fit(X, risk > 1), X, fresh)


@pytest.mark.parametrize("names", [["no", "yes"], [0, 1, 2]], ids=["two", "three"])
@pytest.mark.parametrize("ensemble_", [False, True], ids=["one fold", "three folds"])
@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("kind", ["forest", "histogram"])
def test_calibration(kind, method, ensemble_, names):
    X, risk, fresh = numeric(None)
    inner = make_pipeline(StandardScaler(), CLASSIFIERS[kind]())
    calibrated = CalibratedClassifierCV(inner, method=method, cv=3, ensemble=ensemble_)
    assert_served(calibrated.fit(X, classes(risk, names)), X, pd.concat([X, fresh]))


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_a_calibrated_booster_can_reveal_its_label_alone(method):
    X, risk, fresh = numeric(None)
    frozen = FrozenEstimator(xgboost.XGBClassifier(**FEW).fit(fresh, table(seed=1)[1] > 1))
    calibrated = CalibratedClassifierCV(frozen, method=method).fit(X, risk > 1)
    assert_served(calibrated, X)
    model = silentwood.convert(calibrated, X, reveal="label", decision_threshold=0.7)
    assert "calibration" not in str(model.report()["manifest"])
    wanted = calibrated.predict_proba(X)[:, 1] > 0.7
    assert_array_equal(model.predict(X), wanted)
    with silentwood.serve(model) as server:
        assert_array_equal(silentwood.connect(server.address).predict(X[:4]), wanted[:4])


def test_several_folds_cannot_reveal_their_label_alone():
    X, risk, _ = numeric(None)
    calibrated = CalibratedClassifierCV(CLASSIFIERS["forest"](), cv=2).fit(X, risk > 1)
    with pytest.raises(silentwood.ModelError, match="ensemble=False"):
        silentwood.convert(calibrated, X, reveal="label")


@pytest.mark.parametrize(
    "target",
    [
        {"transformer": StandardScaler()},
        {"func": np.log, "inverse_func": np.exp},
        {"func": np.log1p, "inverse_func": np.expm1},
        {"func": np.log10, "inverse_func": lambda logarithm: 10**logarithm},
    ],
    ids=["affine", "log", "log1p", "log10"],
)
def test_transformed_targets(target):
    X, risk, fresh = numeric(None)
    estimator = TransformedTargetRegressor(xgboost.XGBRegressor(**FEW), **target)
    assert_served(estimator.fit(X, 5e4 + 1e3 * np.exp(risk / 3)), X, fresh)


class Contrary(tree.DecisionTreeRegressor):
    def predict(self, X):
        return super().predict(X) + np.isnan(np.asarray(X)[:, 1])


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (LogisticRegression(), "LogisticRegression is not a supported forest"),
        (ensemble.GradientBoostingRegressor(init=LinearRegression(), **FEW), "LinearRegression"),
        (ensemble.AdaBoostClassifier(LogisticRegression(), n_estimators=2), "LogisticRegression"),
        (xgboost.XGBRegressor(booster="gblinear", n_estimators=2), "gblinear"),
        (
            TransformedTargetRegressor(
                tree.DecisionTreeRegressor(), transformer=QuantileTransformer(n_quantiles=9)
            ),
            "QuantileTransformer is not affine",
        ),
        (Contrary(), "differ from the estimator's for .* thresholds, gaps"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_refusals_name_their_cause(estimator, cause):
    X, risk = table(gaps=False)
    X = X[NUMBERS] / X[NUMBERS].std()
    with pytest.raises(silentwood.ConversionError, match=cause):
        silentwood.convert(estimator.fit(X, (risk > 1).astype(int)), X)


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(silentwood.ConversionError, match="fit"):
        silentwood.convert(ensemble.RandomForestClassifier(), table()[0][NUMBERS])
