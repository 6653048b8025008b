"""From a credit table with text and missing cells to private scores, and the reasons for a decline.

pip install . pandas scikit-learn
python python/examples/credit.py
"""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import silentwood


def invented_loans(count: int) -> pd.DataFrame:
    random = np.random.default_rng(7)
    loans = pd.DataFrame(
        {
            "age": random.integers(19, 75, count),
            "income": random.lognormal(10.5, 0.6, count).round(-2),
            "amount": random.lognormal(9, 0.8, count).round(-1),
            "home": random.choice(["own", "rent", "with family"], count),
            "purpose": random.choice(["car", "study", "furniture", "business"], count),
        }
    )
    strain = np.log(loans["amount"] / loans["income"]) - loans["age"] / 40
    strain += (loans["home"] == "rent") + (loans["purpose"] == "business")
    loans["outcome"] = np.where(strain + random.logistic(0, 0.5, count) > -1, "default", "repaid")
    for column in ("income", "purpose"):
        loans[column] = loans[column].mask(random.random(count) < 0.1)
    return loans


# The owner trains as usual.
X = invented_loans(2000)
y = X.pop("outcome")
numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
columns = make_column_transformer(
    (numbers, ["age", "income", "amount"]),
    (OneHotEncoder(handle_unknown="ignore"), ["home", "purpose"]),
)
pipeline = make_pipeline(columns, GradientBoostingClassifier(random_state=0)).fit(X, y)

# The client has raw columns: one lacks an income, and one has a purpose that training never saw.
applicants = pd.DataFrame(
    [
        {"age": 24, "income": 21000, "amount": 15000, "home": "rent", "purpose": "business"},
        {"age": 58, "income": None, "amount": 4000, "home": "own", "purpose": "car"},
        {"age": 37, "income": 52000, "amount": 9000, "home": "rent", "purpose": "wedding"},
    ],
    index=["A-17", "A-18", "A-19"],
)

model = silentwood.convert(pipeline, X, explain="shap")
with silentwood.serve(model, listen="127.0.0.1:0") as server:
    client = silentwood.connect(server.address)
    scores = client.predict_frame(applicants)
    # The server sees two rows explained, whoever is declined.
    why = client.contributions(applicants, only=scores["label"] == "default", count=2)

print(scores)
private = scores[["prob_0", "prob_1"]].to_numpy()
difference = np.abs(private - pipeline.predict_proba(applicants)).max()
print(f"largest difference from the pipeline's own probabilities: {difference:.1e}")
for name, reasons in zip(why.frame().index, why.reasons(4, towards="default"), strict=True):
    print(f"{name} is declined for: {', '.join(reasons)}")
