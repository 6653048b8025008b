"""Each kind of step, alone and in seeded combinations."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from sklearn import ensemble, preprocessing
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)
from support import NUMBERS, TEXT, assert_same, assert_served, classes, table

import silentwood

FEW = {"n_estimators": 10, "max_depth": 4, "random_state": 0}


class Winsoriser(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.ends_ = np.nanquantile(np.asarray(X, dtype=float), [0.05, 0.95], axis=0)
        return self

    def transform(self, X):
        return np.clip(np.asarray(X, dtype=float), *self.ends_)


def bins(encode):
    return KBinsDiscretizer(5, encode=encode, strategy="uniform")


IMPUTERS = [
    SimpleImputer(),
    SimpleImputer(strategy="median", add_indicator=True),
    SimpleImputer(strategy="constant", fill_value=-1),
    make_pipeline(SimpleImputer(), SimpleImputer(missing_values=0, add_indicator=True)),
    make_union(SimpleImputer(), MissingIndicator(features="all")),
]
NUMERIC_STEPS = {
    "standard": StandardScaler(),
    "minmax": preprocessing.MinMaxScaler(clip=True),
    "maxabs": preprocessing.MaxAbsScaler(),
    "robust": preprocessing.RobustScaler(),
    "yeo-johnson": preprocessing.PowerTransformer(),
    "quantile": preprocessing.QuantileTransformer(n_quantiles=20, output_distribution="normal"),
    "binary": preprocessing.Binarizer(threshold=1.5),
    "ordinal bins": bins("ordinal"),
    "one-hot bins": bins("onehot"),
    "encoded bins": make_pipeline(bins("ordinal"), OneHotEncoder(handle_unknown="ignore")),
    "falling": FunctionTransformer(lambda X: -np.arcsinh(X)),
    "abs and log": make_pipeline(FunctionTransformer(np.abs), FunctionTransformer(np.log1p)),
    "own class": Winsoriser(),
    "selection": make_pipeline(VarianceThreshold(), SelectKBest(k=3)),
    "nothing": FunctionTransformer(),
}
ENCODERS = {
    "one-hot": OneHotEncoder(handle_unknown="ignore"),
    "dropped": OneHotEncoder(handle_unknown="ignore", drop="first", sparse_output=False),
    "rare": OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=20),
    "ordinal": OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    ),
    "rare ordinal": OrdinalEncoder(
        handle_unknown="use_encoded_value",
        unknown_value=9,
        encoded_missing_value=8,
        max_categories=4,
    ),
    "target": make_pipeline(TargetEncoder(), StandardScaler()),
    "filled": make_pipeline(
        SimpleImputer(strategy="constant", fill_value="s3cret"),
        OneHotEncoder(handle_unknown="ignore"),
    ),
}
FORESTS = [
    xgboost.XGBClassifier(**FEW),
    lightgbm.LGBMClassifier(verbose=-1, n_jobs=1, min_child_samples=3, **FEW),
    catboost.CatBoostClassifier(verbose=0, allow_writing_files=False, thread_count=1, **FEW),
    ensemble.RandomForestClassifier(**FEW),
    ensemble.GradientBoostingClassifier(**FEW),
]


def fresh_rows():
    """New applicants, the first two with unseen categories and with numbers far out of range."""
    fresh = table(400, seed=1)[0]
    fresh.iloc[:2] = [[-5, 1e9, np.nan, 7, "boat", "poet"], [200, 0.0, -1e7, 0, "own ", np.nan]]
    return fresh


def fitted(*steps, names=(0, 1), X=None):
    rows, risk = table()
    X = rows if X is None else X
    return clone(make_pipeline(*steps)).fit(X, classes(risk, names)), X


@pytest.mark.parametrize("step", NUMERIC_STEPS)
def test_numeric_steps(step):
    columns = make_column_transformer((make_pipeline(IMPUTERS[1], NUMERIC_STEPS[step]), NUMBERS))
    assert_served(*fitted(columns, FORESTS[0]), fresh_rows())


@pytest.mark.parametrize("imputer", IMPUTERS)
def test_imputers(imputer):
    assert_served(*fitted(make_column_transformer((imputer, NUMBERS)), FORESTS[3]), fresh_rows())


@pytest.mark.parametrize("names", [(0, 1), (0, 1, 2)], ids=["two", "three"])
@pytest.mark.parametrize("encoder", ENCODERS)
def test_encoders(encoder, names):
    columns = make_column_transformer((ENCODERS[encoder], [*TEXT, "children"]))
    assert_served(*fitted(columns, FORESTS[0], names=names), fresh_rows())


@pytest.mark.parametrize("seed", range(24))
def test_seeded_combinations(seed):
    random = np.random.default_rng(seed)

    def pick(choices):
        choices = list(choices.values()) if isinstance(choices, dict) else choices
        return choices[random.integers(len(choices))]

    numbers = make_pipeline(pick(IMPUTERS), pick(NUMERIC_STEPS))
    inner = make_column_transformer((pick(ENCODERS), [0]), (pick(ENCODERS), [1, 2]))
    columns = make_column_transformer(
        (numbers, NUMBERS[: random.integers(3, 5)]),
        (inner, [*TEXT, "children"]),
        sparse_threshold=pick([0, 1]),
    )
    steps = [columns, pick(["passthrough", preprocessing.MaxAbsScaler()]), pick(FORESTS)]
    if seed % 6 == 0:
        steps = [CalibratedClassifierCV(make_pipeline(*steps), cv=2)]
    # A sample of few rows must do: the steps know the categories and the forest its thresholds.
    pipeline, X = fitted(*steps, names=pick([(0, 1), (0, 1, 2)]))
    assert_served(pipeline, X[: pick([20, 300])], pd.concat([fresh_rows(), X]))


def test_every_float_beside_a_threshold_goes_the_estimators_way():
    X = table(gaps=False)[0][["income"]]
    pipeline, _ = fitted(StandardScaler(), ensemble.RandomForestClassifier(1, random_state=0), X=X)
    scaler, nodes = pipeline[0], pipeline[1][0].tree_
    edges = nodes.threshold[nodes.feature == 0].astype(np.float32)
    halfway = [(edges + np.nextafter(edges, end).astype(float)) / 2 for end in (-np.inf, np.inf)]
    near = scaler.inverse_transform(np.concatenate(halfway)[:, None])
    cells = (near.view(np.int64) + np.arange(-8, 9)).view(float).reshape(-1, 1)
    assert_same(silentwood.convert(pipeline, X), pipeline, pd.DataFrame(cells, columns=["income"]))


@pytest.mark.parametrize(
    "shape",
    [
        lambda X: X.astype({"income": "float32", "debt": "float32", "children": "int8"}),
        lambda X: X.astype(
            {"income": "float32", "debt": "float32", "age": "int16", "children": "uint8"}
        ),
        lambda X: X.astype({"age": "Int64", "income": "Float64", "home": "category"}),
        lambda X: X.astype({"home": object, "job": object}).replace({"job": {np.nan: None}}),
        lambda X: X.assign(children=X.children > 1),
        lambda X: X.to_numpy(),
        pl.from_pandas,
    ],
    ids=["float32", "narrow", "nullable", "None", "truth", "array", "polars"],
)
def test_the_types_of_the_training_table(shape):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), [0, 1, 2, 3]),
        (ENCODERS["one-hot"], [4, 5]),
    )
    pipeline, X = fitted(columns, FORESTS[0], X=shape(table()[0]))
    model = silentwood.convert(pipeline, X)
    for rows in [X, shape(table(seed=1)[0])]:
        np.testing.assert_allclose(
            model.predict_proba(rows), pipeline.predict_proba(rows), atol=1e-5
        )


def test_frames_between_the_steps_reach_a_boosters_own_categories():
    to_categories = FunctionTransformer(lambda X: X.astype(dict.fromkeys(TEXT, "category")))
    columns = make_column_transformer(
        (StandardScaler(), NUMBERS), remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform="pandas")
    light = clone(FORESTS[1]).set_params(min_data_per_group=2)
    assert_served(*fitted(columns, to_categories, light), fresh_rows())

    filled = FunctionTransformer(lambda X: X.fillna({"job": "none"}))
    cat = catboost.CatBoostClassifier(
        verbose=0, allow_writing_files=False, cat_features=TEXT, **FEW
    )
    X, risk = table()
    assert_served(make_pipeline(columns, filled, cat).fit(X, risk > 1), X[:20], fresh_rows())


def test_what_the_estimator_refuses_is_an_unreadable_row():
    positive = preprocessing.PowerTransformer("box-cox")
    columns = make_column_transformer((positive, ["age"]), (OneHotEncoder(), ["home", "children"]))
    pipeline, X = fitted(columns, FORESTS[4])
    model = assert_served(pipeline, X)
    for column, cell, cause in [
        ("age", None, "missing"),
        ("home", "boat", "boat"),
        ("children", 7, "7"),
    ]:
        with pytest.raises(silentwood.UnreadableRowsError, match=f"{column}.*{cause}"):
            model.predict(X[:1].assign(**{column: cell}))


def test_no_constant_of_a_step_reaches_the_manifest():
    X = table()[0].assign(email=lambda X: [f"person{at}@example.com" for at in X.index])
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS), (ENCODERS["filled"], TEXT)
    )
    moved = X.assign(income=X.income * 3 + 17, age=X.age + 5)
    schemas = [
        silentwood.convert(*fitted(columns, FORESTS[0], X=rows)).report()["manifest"]["schema"]
        for rows in [X, moved]
    ]
    assert schemas[0] == schemas[1]
    assert "s3cret" not in str(schemas) and "example.com" not in str(schemas)


def test_the_manifest_does_not_show_what_a_selector_keeps():
    X = table(gaps=False)[0]
    columns = make_column_transformer((OrdinalEncoder(), TEXT), remainder="passthrough")
    models = [
        silentwood.convert(*fitted(columns, SelectKBest(k=k), FORESTS[4], X=X)) for k in (1, 6)
    ]
    assert models[0].report()["manifest"]["schema"] == models[1].report()["manifest"]["schema"]


def test_a_function_of_text_takes_only_the_values_that_were_tried():
    upper = FunctionTransformer(lambda X: X.apply(lambda column: column.str.upper()))
    columns = make_column_transformer((make_pipeline(upper, ENCODERS["one-hot"]), ["home"]))
    pipeline, X = fitted(columns, FORESTS[0])
    with pytest.warns(silentwood.SilentWoodWarning, match='"home" cannot be listed'):
        model = assert_served(pipeline, X)
    with pytest.raises(silentwood.UnreadableRowsError, match="Own"):
        model.predict(X[:1].assign(home="Own"))


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (PCA(2), r'"pca" \(PCA\) mixes columns'),
        (preprocessing.Normalizer(), "Normalizer"),
        (preprocessing.PolynomialFeatures(), "PolynomialFeatures"),
        (KNNImputer(), "KNNImputer"),
        (FunctionTransformer(lambda X: X.assign(debt=X.debt / X.income)), "Transformer. mixes"),
        (FunctionTransformer(lambda X: X - X.mean()), "depend on the other rows"),
        (
            FunctionTransformer(lambda X: X.assign(age=np.sin(X.age))),
            'not monotone in column "age"',
        ),
    ],
)
def test_other_steps_are_refused_by_name(step, cause):
    pipeline, X = fitted(step, FORESTS[0], X=table(gaps=False)[0][NUMBERS])
    with pytest.raises(silentwood.ConversionError, match=cause):
        silentwood.convert(pipeline, X)


@pytest.mark.parametrize("encoder", ["filled", "rare ordinal"])
def test_without_rows_the_steps_tell_the_columns(encoder):
    numbers = make_pipeline(SimpleImputer(), FunctionTransformer(np.arcsinh))
    columns = make_column_transformer((numbers, NUMBERS), (ENCODERS[encoder], ["job"]))
    pipeline, _ = fitted(columns, FORESTS[1])
    model = silentwood.convert(pipeline)
    assert_same(model, pipeline, fresh_rows())
    assert "s3cret" not in str(model.report())
