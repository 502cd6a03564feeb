import numpy as np
import pytest

from fair_seldonian import make_synthetic


@pytest.fixture(scope="session")
def make_grades():
    """X, y and sex. Least squares predicts about 0.4 too much for men, against women."""

    def make(rows=8000, seed=0):
        table = make_synthetic(task="regression", rows=rows, seed=seed)
        X = table.drop(columns=["label", "group"]).assign(school=np.where(table.x1 > 0, "North", "South"))
        return X, table.label.rename("grade"), table.group.map({0: "Male", 1: "Female"}).rename("sex")

    return make
