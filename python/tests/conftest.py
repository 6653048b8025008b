import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import NUMBERS, TEXT, classes, table

import silentwood


@pytest.fixture(scope="session")
def X():
    return table()[0]


@pytest.fixture(scope="session")
def y():
    return classes(table()[1], ["repaid", "default"])


@pytest.fixture(scope="session")
def pipeline(X, y):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numbers, NUMBERS), (OneHotEncoder(), TEXT))
    forest = GradientBoostingClassifier(n_estimators=8, random_state=0)
    return make_pipeline(columns, forest).fit(X, y)


@pytest.fixture(scope="session")
def model(pipeline, X):
    return silentwood.convert(pipeline, X)


@pytest.fixture(scope="session")
def server(model):
    with silentwood.serve(model) as server:
        yield server


@pytest.fixture(scope="session")
def client(server):
    return silentwood.connect(server.address)
