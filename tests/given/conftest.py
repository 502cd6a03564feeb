import re

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from fair_seldonian import InputError, load_model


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


@pytest.fixture(scope="session")
def load_trusting():
    """A saved model, and the command's setting that trusts it, with the types that its refusal names."""

    def load(folder):
        try:
            return load_model(folder), "trusted=[]"
        except InputError as error:
            if not (asked := re.search(r"'(trusted=\[(.*)\])'", str(error))):
                raise
        return load_model(folder, trusted=asked[2].split(",")), asked[1]

    return load
