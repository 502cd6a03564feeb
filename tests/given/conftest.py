import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier


@pytest.fixture(scope="session")
def make_rows(make_loans):
    """As `make_loans`, with the text as a category, which boosters take as it is."""

    def make(rows=6000, seed=0):
        X, y, sex = make_loans(rows, seed)
        return X.astype({"job": "category"}), y, sex

    return make


@pytest.fixture(scope="session")
def bank(make_rows):
    return HistGradientBoostingClassifier(max_iter=40, random_state=0).fit(*make_rows(4000, 99)[:2])


@pytest.fixture(scope="session")
def make_scored(make_rows, bank):
    """With the bank's scores on a scorecard's scale, where 600 is a chance of one half."""

    def make(rows=6000, seed=0):
        X, y, sex = make_rows(rows, seed)
        return X.assign(score=np.round(600 + 30 * bank.decision_function(X))), y, sex

    return make


@pytest.fixture(scope="session")
def gap():
    return lambda decisions, sex: abs(decisions[sex == "Male"].mean() - decisions[sex == "Female"].mean())
