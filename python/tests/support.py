"""Invented tables, and the comparison of a served model with its estimator."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

import silentwood

NUMBERS = ["age", "income", "debt", "children"]
TEXT = ["home", "job"]


def table(rows=300, seed=0, gaps=True):
    """Applicants, and a risk that depends on every column."""
    random = np.random.default_rng(seed)
    jobs = ["clerk", "nurse", "cook", "pilot", "Bäcker", "diver"]
    X = pd.DataFrame(
        {
            "age": random.integers(18, 80, rows),
            "income": random.lognormal(10, 1, rows).round(2),
            "debt": random.normal(0, 3, rows) * random.integers(0, 2, rows),
            "children": random.integers(0, 4, rows),
            "home": random.choice(["own", "rent", "NA"], rows),
            "job": random.choice(jobs, rows, p=[0.3, 0.3, 0.2, 0.15, 0.03, 0.02]),
        },
        index=random.permutation(rows) + 1000,
    )
    risk = np.log(X.income) - 10 - X.debt / 3 + (X.age % 30) / 15 + (X.children == 2)
    risk += 1.5 * (X.home == "own") - 1.5 * X.job.isin(["cook", "diver"])
    if gaps:
        for column in ["income", "debt", "job"]:
            gap = random.random(rows) < 0.1
            X.loc[gap, column] = np.nan
            risk += gap
    return X, (risk + random.normal(0, 0.7, rows)).to_numpy()


def classes(risk, names):
    edges = np.quantile(risk, np.linspace(0, 1, len(names) + 1)[1:-1])
    return np.array(names)[np.searchsorted(edges, risk)]


def assert_same(ours, estimator, rows):
    """`ours` gives what the estimator gives, by each method that the estimator has."""
    for method in ["predict_proba", "decision_function", "score_samples"]:
        if hasattr(estimator, method):
            wanted = getattr(estimator, method)(rows.copy())
            assert_allclose(getattr(ours, method)(rows), wanted, rtol=1e-5, atol=1e-5)
    found, wanted = ours.predict(rows), estimator.predict(rows.copy())
    if not hasattr(ours, "classes_"):
        return assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)
    is_clear = np.ones(len(found), dtype=bool)
    if hasattr(estimator, "predict_proba"):
        gaps = np.diff(np.sort(estimator.predict_proba(rows.copy())))[:, -1]
        is_clear = (gaps == 0) | (gaps > 1e-4)
        assert_array_equal(ours.classes_, estimator.classes_)
    assert_array_equal(found[is_clear], np.ravel(wanted)[is_clear])


def assert_served(estimator, X, fresh=None, **options):
    """Converts, and compares: all fresh rows in clear text, and a few through a real server."""
    fresh = X if fresh is None else fresh
    model = silentwood.convert(estimator, X, **options)
    assert_same(model, estimator, fresh)
    with silentwood.serve(model) as server, silentwood.connect(server.address) as client:
        assert_same(client, estimator, fresh[:3])
    return model
