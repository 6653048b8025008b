"""Contributions, against each library's own."""

import itertools
import json
import pickle

import catboost
import lightgbm
import numpy as np
import pytest
import shap
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from support import NUMBERS, TEXT, classes, table

import silentwood
from silentwood.__main__ import _convert

X, RISK = table()
FULL = table(gaps=False)[0][NUMBERS]
CODED = X.astype(dict.fromkeys(TEXT, "category"))
TWO, THREE = classes(RISK, [0, 1]), classes(RISK, [0, 1, 2])
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, len(X))
SMALL = {"n_estimators": 6, "max_depth": 4, "random_state": 0}
QUIET = {"verbose": False, "allow_writing_files": False, "thread_count": 1}


def explained(estimator, rows, method="shap"):
    """By row and margin: the contributions and then the baseline, as the boosters give them."""
    found = silentwood.convert(estimator, rows, explain=method).contributions(rows)
    assert found.features == list(rows.columns)
    return np.dstack([found.values, found.baselines])


def assert_close(found, wanted):
    assert_allclose(found, np.reshape(wanted, found.shape), rtol=1e-5, atol=1e-5)


def of_xgboost(estimator, rows, **options):
    data = xgboost.DMatrix(rows, enable_categorical=True)
    return estimator.get_booster().predict(data, pred_contribs=True, **options)


def of_shap(estimator, rows):
    explainer = shap.TreeExplainer(estimator, feature_perturbation="tree_path_dependent")
    values = np.atleast_3d(explainer.shap_values(rows)).transpose(0, 2, 1)
    baselines = np.broadcast_to(np.ravel(explainer.expected_value), values.shape[:2])
    return np.dstack([values, baselines])


@pytest.mark.parametrize("method", ["shap", "path"])
@pytest.mark.parametrize(
    ("y", "options"),
    [(TWO, {}), (THREE, {"num_parallel_tree": 2}), (TWO, {"booster": "dart", "rate_drop": 0.5})],
)
def test_xgboost(method, y, options):
    estimator = xgboost.XGBClassifier(**SMALL, **options, enable_categorical=True)
    estimator.fit(CODED, y, sample_weight=WEIGHTS)
    wanted = of_xgboost(estimator, CODED, approx_contribs=method == "path")
    assert_close(explained(estimator, CODED, method), wanted)


@pytest.mark.parametrize("y", [TWO, THREE])
def test_lightgbm_with_bagging_and_early_stopping(y):
    estimator = lightgbm.LGBMClassifier(
        learning_rate=0.5, num_leaves=12, subsample=0.7, subsample_freq=1, verbose=-1
    )
    stop = {"eval_X": CODED[250:], "eval_y": y[250:], "callbacks": [lightgbm.early_stopping(2)]}
    estimator.fit(CODED[:250], y[:250], sample_weight=WEIGHTS[:250], **stop)
    assert_close(explained(estimator, CODED), estimator.predict(CODED, pred_contrib=True))


@pytest.mark.parametrize("y", [TWO, THREE])
def test_catboost(y):
    rows = X[NUMBERS]
    estimator = catboost.CatBoostClassifier(iterations=8, depth=6, **QUIET)
    estimator.fit(rows, y, sample_weight=WEIGHTS)
    wanted = estimator.get_feature_importance(catboost.Pool(rows), type="ShapValues")
    assert_close(explained(estimator, rows), wanted)


@pytest.mark.parametrize("policy", ["Depthwise", "Lossguide"])
def test_catboosts_uneven_trees_go_by_the_definition(policy, tmp_path):
    """Its own values for them need not add up to its own margins."""
    estimator = catboost.CatBoostRegressor(iterations=4, depth=6, grow_policy=policy, **QUIET)
    estimator.fit(FULL, RISK, sample_weight=WEIGHTS)
    estimator.save_model(str(tmp_path / "model.json"), format="json")
    trees = json.loads((tmp_path / "model.json").read_text())["trees"]

    def weight(node):
        return weight(node["left"]) + weight(node["right"]) if "split" in node else node["weight"]

    def mean(node, known):
        if "split" not in node:
            return node["value"]
        column = FULL.columns[node["split"]["float_feature_index"]]
        right = weight(node["right"]) / weight(node)
        if column in known:
            right = FULL[column].to_numpy(np.float32) > np.float32(node["split"]["border"])
        return right * mean(node["right"], known) + (1 - right) * mean(node["left"], known)

    orders = list(itertools.permutations(FULL.columns))
    wanted = np.zeros(FULL.shape)
    for order, tree in itertools.product(orders, trees):
        for at, column in enumerate(order):
            gain = mean(tree, order[: at + 1]) - mean(tree, order[:at])
            wanted[:, FULL.columns.get_loc(column)] += gain / len(orders)
    found = explained(estimator, FULL)
    assert_close(found[:, :, :-1], wanted)
    assert_close(found.sum(axis=2), estimator.predict(FULL))


@pytest.mark.parametrize(
    ("estimator", "rows", "y"),
    [
        (DecisionTreeRegressor(max_depth=7), FULL, np.column_stack([RISK, TWO])),
        (ensemble.RandomForestRegressor(**SMALL), X[NUMBERS], RISK),
        (ensemble.RandomForestClassifier(**SMALL), FULL, TWO),
        (ensemble.ExtraTreesClassifier(**SMALL), FULL, THREE),
        (ensemble.GradientBoostingRegressor(**SMALL, subsample=0.7), FULL, RISK),
        (ensemble.GradientBoostingClassifier(**SMALL), FULL, TWO),
        (ensemble.HistGradientBoostingRegressor(max_iter=6), X[NUMBERS], RISK),
        (ensemble.HistGradientBoostingClassifier(max_iter=4), X[NUMBERS], THREE),
    ],
)
def test_scikit_learn(estimator, rows, y):
    found = explained(estimator.fit(rows, y, sample_weight=WEIGHTS), rows)
    # Two classes have one margin, which is the second's.
    assert_close(found, of_shap(estimator, rows)[:, -found.shape[1] :])


def test_an_isolation_forest_explains_the_exponent_of_its_score():
    estimator = ensemble.IsolationForest(n_estimators=4, max_samples=32, random_state=0).fit(FULL)
    found, depths = explained(estimator, FULL), of_shap(estimator, FULL)
    assert_close(-np.exp2(-found.sum(axis=2)), estimator.score_samples(FULL))
    assert_close(found / found[0, 0, -1], depths / depths[0, 0, -1])


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.AdaBoostClassifier(n_estimators=6),
        ensemble.GradientBoostingClassifier(**SMALL),
    ],
)
def test_what_shap_does_not_read_still_adds_up(estimator):
    found = explained(estimator.fit(FULL, THREE), FULL)
    assert_close(found.sum(axis=2), estimator.decision_function(FULL))


def test_a_pipelines_contributions_are_summed_into_its_raw_columns(pipeline, X):
    steps, forest = pipeline[0], pipeline[-1]
    each = of_shap(forest, steps.transform(X))
    inputs = [name.split("__")[1].split("_")[0] for name in steps.get_feature_names_out()]
    belongs = np.equal.outer([*inputs, "baseline"], [*X.columns, "baseline"])
    assert_close(explained(pipeline, X), each @ belongs)


def test_catboost_keeps_its_own_shape_behind_a_step():
    forest = catboost.CatBoostRegressor(iterations=8, **QUIET)
    pipeline = make_pipeline(StandardScaler(), forest).fit(FULL, RISK)
    scaled = catboost.Pool(pipeline[0].transform(FULL))
    assert_close(explained(pipeline, FULL), forest.get_feature_importance(scaled, "ShapValues"))


@pytest.mark.parametrize(("method", "folds"), [("sigmoid", False), ("isotonic", True)])
def test_contributions_come_before_a_calibration(method, folds):
    forest = ensemble.GradientBoostingClassifier(**SMALL)
    calibrated = CalibratedClassifierCV(forest, method=method, cv=2, ensemble=folds).fit(FULL, TWO)
    wanted = [of_shap(fold.estimator, FULL) for fold in calibrated.calibrated_classifiers_]
    assert_close(explained(calibrated, FULL), np.concatenate(wanted, axis=1))


def test_contributions_are_in_the_units_of_an_affine_target():
    forest = ensemble.RandomForestRegressor(**SMALL)
    estimator = TransformedTargetRegressor(forest, transformer=StandardScaler())
    found = explained(estimator.fit(FULL, 50 * RISK + 7), FULL)
    assert_close(found.sum(axis=2), estimator.predict(FULL))


def test_explaining_leaves_the_manifest_alone_and_survives_a_pickle(pipeline, model, X):
    explaining = silentwood.convert(pipeline, X, explain="path")
    assert explaining.report()["manifest_hash"] == model.report()["manifest_hash"]
    assert "much more of the model" in explaining.inspect()
    restored = pickle.loads(pickle.dumps(explaining))
    assert_array_equal(restored.contributions(X).values, explaining.contributions(X).values)
    with pytest.raises(silentwood.ModelError, match="no explanation"):
        model.contributions(X)


def test_the_command_explains_a_pickled_estimator(tmp_path):
    estimator = xgboost.XGBRegressor(**SMALL).fit(FULL, RISK)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(estimator))
    assert _convert([str(tmp_path / "model.pkl"), "--explain", "shap"]) == 0
    found = silentwood.load(tmp_path / "model.sw").contributions(FULL)
    assert_close(found.values, of_xgboost(estimator, FULL)[:, :-1])


@pytest.mark.parametrize(("y", "guard"), [(TWO, True), (THREE, False)])
def test_a_client_gets_them_under_encryption(y, guard):
    estimator = xgboost.XGBClassifier(**SMALL, enable_categorical=True).fit(CODED, y)
    model, rows = silentwood.convert(estimator, CODED, explain="shap", guard=guard), CODED[20:26]
    with silentwood.serve(model) as server:
        found = silentwood.connect(server.address).contributions(rows)
    wanted = of_xgboost(estimator, rows)
    assert np.shape(found) == wanted.shape
    assert_close(np.asarray(found), wanted)
    assert found.frame().index.equals(rows.index) and "contribution_0_age" in found.frame()

    own, theirs = found.to_shap(), shap.TreeExplainer(estimator)(rows)
    assert_close(own.values, theirs.values)
    assert_close(own.base_values, theirs.base_values)
    assert own.shape == theirs.shape and own[0].data[0] == rows.iloc[0, 0]

    pushes = wanted.reshape(len(rows), -1, len(rows.columns) + 1)[:, -1, :-1]
    for way, sign in [("towards", 1), ("away_from", -1)]:
        strongest = [[c for c in np.argsort(-row)[:2] if row[c] > 1e-5] for row in sign * pushes]
        names = [list(rows.columns[columns]) for columns in strongest]
        assert found.reasons(2, **{way: max(y)}) == names
    with pytest.raises(silentwood.OptionError, match="no class"):
        found.reasons(2, towards=7)


def test_only_chosen_rows_are_explained_and_a_count_hides_how_many(pipeline, client, X):
    model, rows = silentwood.convert(pipeline, X, explain="path"), X[:9]
    chosen = np.arange(9) % 3 == 1
    with silentwood.serve(model, explanations_per_hour=3 + 5 + 2) as server:
        explained = silentwood.connect(server.address)
        for count in [None, 5]:
            found = explained.contributions(rows, only=chosen, count=count)
            assert_array_equal(found.positions, [1, 4, 7])
            assert_close(found.values, model.contributions(rows[chosen]).values)
        with pytest.warns(silentwood.SilentWoodWarning, match="1 of the chosen"):
            assert len(explained.contributions(rows, only=chosen, count=2).frame()) == 2
        with pytest.raises(silentwood.RefusedError, match="0 left"):
            explained.contributions(rows[:1])
        assert len(explained.predict(rows)) == 9
    with pytest.raises(silentwood.ServiceError, match="does not offer"):
        client.contributions(rows)


def test_refusals_name_their_remedies(pipeline, X):
    with pytest.raises(silentwood.SilentWoodError, match="--reveal label"):
        silentwood.convert(pipeline, X, explain="shap", reveal="label")
    rows = X[["age", "home"]]
    estimator = catboost.CatBoostRegressor(iterations=4, cat_features=["home"], **QUIET)
    with pytest.raises(silentwood.ModelError, match="without cat_features"):
        silentwood.convert(estimator.fit(rows, RISK), rows, explain="shap")
