"""Pipelines and samples as people have them, compared in clear text."""

from copy import deepcopy

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_selector
from sklearn.compose import make_column_transformer as by_column
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from support import NUMBERS, TEXT, assert_same, assert_served, table

import silentwood

FEW = {"n_estimators": 5, "max_depth": 4, "random_state": 0}
FOREST = RandomForestClassifier(**FEW)
XGBOOST = xgboost.XGBClassifier(enable_categorical=True, **FEW)
LIGHT = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1, min_data_per_group=2, **FEW)
CAT = catboost.CatBoostClassifier(verbose=0, allow_writing_files=False, thread_count=1, **FEW)
ONE_HOT = OneHotEncoder(handle_unknown="ignore")
ORDINAL = OrdinalEncoder(
    handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2, dtype=int
)
USUAL = [
    by_column(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), ONE_HOT), TEXT),
    ),
    FOREST,
]


def whole(X):
    return X


def numbers(X):
    return X[NUMBERS]


def categories(X):
    return X.astype(dict.fromkeys(TEXT, "category"))


def truth(X):
    return X[["age"]].assign(two=X.children == 2)


def ratio(X):
    return X[["age"]].assign(ratio=X.debt / X.children)


def clutter(X):
    extra = {"id": X.index.astype(str), "at": pd.to_datetime(X.index), "tags": [["a"]] * len(X)}
    return X.assign(**extra).iloc[:, ::-1]


def on_truth(function):
    return [by_column((FunctionTransformer(function), ["two"]), remainder="passthrough"), FOREST]


def fitted(steps, shape=whole):
    """The estimator, its training rows, and fresh ones."""
    X, risk = table()
    estimator = deepcopy(make_pipeline(*steps) if len(steps) > 1 else steps[0])
    return estimator.fit(shape(X), risk > 1), shape(X), shape(table(seed=1)[0])


PIPELINES = {
    "squares of integers": ([FunctionTransformer(np.square), StandardScaler(), FOREST], numbers),
    "logarithms of zeros": ([FunctionTransformer(np.log), LIGHT], numbers),
    "cast to integers": (
        [FunctionTransformer(lambda X: X.astype(int)), FOREST],
        lambda X: X[["debt"]].fillna(0),
    ),
    "truth as a byte": (on_truth(lambda X: X.astype("int8")), truth),
    "truth inverted": (on_truth(lambda X: ~X), truth),
    "cast to categories": ([FunctionTransformer(categories), XGBOOST], whole),
    "constant columns through a function": (
        [FunctionTransformer(lambda X: X.drop(columns=TEXT)), XGBOOST],
        lambda X: X.assign(a=0, b=0, empty=np.nan),
    ),
    "dropped names, dates and lists": (USUAL, clutter),
    "columns chosen by type": (
        [
            by_column(
                (ONE_HOT, make_column_selector(dtype_exclude="number")), remainder=SimpleImputer()
            ),
            FOREST,
        ],
        lambda X: categories(X).assign(two=X.children == 2),
    ),
    "intervals": (
        [ONE_HOT, FOREST],
        lambda X: X[["age"]].assign(age=pd.cut(X.age, [0, 30, 60, 90])),
    ),
    "codes for histogram boosting": (
        [ORDINAL, HistGradientBoostingClassifier(max_iter=5, categorical_features=[0, 1])],
        lambda X: X[TEXT],
    ),
    "codes for CatBoost": (
        [ORDINAL, clone(CAT).set_params(cat_features=[0, 1])],
        lambda X: X[TEXT],
    ),
    "dropout": ([clone(XGBOOST).set_params(booster="dart", rate_drop=0.5)], numbers),
    "elimination around the forest": ([SimpleImputer(), RFE(FOREST)], numbers),
}


@pytest.mark.filterwarnings("ignore:.*encountered in log:RuntimeWarning")
@pytest.mark.parametrize("kind", PIPELINES)
def test_pipelines(kind):
    estimator, X, fresh = fitted(*PIPELINES[kind])
    assert_same(silentwood.convert(estimator, X), estimator, fresh)


SAMPLES = {
    "one row with gaps": (USUAL, whole, lambda X: X[X.job.isna()][:1].assign(income=np.nan)),
    "one row for a function": (
        [FunctionTransformer(lambda X: X[NUMBERS[::-1]].assign(gap=X.debt.isna())), XGBOOST],
        whole,
        lambda X: X.dropna()[:1],
    ),
    "without the dropped columns": (USUAL, clutter, lambda X: X[NUMBERS + TEXT]),
    "an array for a frame": (USUAL, whole, lambda X: X.to_numpy()),
    "text for categories": ([LIGHT], categories, lambda X: X.astype(dict.fromkeys(TEXT, object))),
    "another order, and names with spaces": (
        [LIGHT],
        lambda X: X[NUMBERS].add_suffix(" now"),
        lambda X: X.iloc[:, ::-1],
    ),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_samples_that_differ_from_the_training_table(kind):
    steps, shape, sample = SAMPLES[kind]
    estimator, X, fresh = fitted(steps, shape)
    assert_same(silentwood.convert(estimator, sample(X)), estimator, fresh)


def test_a_sample_that_has_lost_a_columns_text_is_refused():
    estimator, X, _ = fitted(USUAL)
    with pytest.raises(silentwood.ConversionError, match='"job" held text in training'):
        silentwood.convert(estimator, X[:1].assign(job=np.nan))


@pytest.mark.parametrize("stand_in", [0, np.nan])
def test_infinities_that_a_function_replaces_and_the_sample_lacks(stand_in):
    clean = FunctionTransformer(lambda X: X.replace([np.inf, -np.inf], stand_in))
    estimator, X, fresh = fitted([clean, XGBOOST], ratio)
    fresh = fresh.sort_values("ratio", key=np.abs, ascending=False)
    assert np.isinf(fresh.ratio[:3]).all()
    assert_served(estimator, X[np.isfinite(X.ratio)], fresh)


def test_a_zero_stays_missing_to_xgboost_through_a_sparse_scaler():
    X = table(gaps=False)[0][["debt"]].to_numpy() * 1e3
    rows = scipy.sparse.csr_matrix(X)
    estimator = make_pipeline(StandardScaler(with_mean=False), clone(XGBOOST))
    estimator.fit(rows, X[:, 0] == 0)
    assert_same(silentwood.convert(estimator, rows[X[:, 0] != 0]), estimator, rows)


def test_xgboosts_objective_for_many_classes_with_two():
    booster = clone(XGBOOST).set_params(objective="multi:softprob", num_class=2)
    estimator, X, fresh = fitted([booster], numbers)
    found = silentwood.convert(estimator, X).predict_proba(fresh)
    assert_allclose(found, estimator.predict_proba(fresh), atol=1e-5)


def test_one_regressor_for_each_of_several_wide_targets():
    X, risk = table()
    logarithm = make_pipeline(FunctionTransformer(np.log1p, np.expm1), StandardScaler())
    each = MultiOutputRegressor(lightgbm.LGBMRegressor(verbose=-1, n_jobs=1, **FEW))
    estimator = TransformedTargetRegressor(each, transformer=logarithm)
    estimator.fit(X[NUMBERS], np.exp(np.outer(risk, [4, 1])))
    assert_served(estimator, X[NUMBERS], table(seed=1)[0][NUMBERS])


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([FixedThresholdClassifier(FOREST, threshold=0.3)], "decision_threshold"),
        ([FunctionTransformer(lambda X: X & 1), FOREST], "fail on made-up rows.*TypeError"),
    ],
    ids=["threshold", "bits"],
)
def test_refusals_name_a_remedy(steps, cause):
    estimator, X, _ = fitted(steps, lambda X: X[["age", "children"]])
    with pytest.raises(silentwood.ConversionError, match=cause):
        silentwood.convert(estimator, X)
