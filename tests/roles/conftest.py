import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fair_seldonian as fs


@pytest.fixture(autouse=True)
def quiet(recwarn):
    """Tests try the same rows again, which warns."""


@pytest.fixture(scope="session")
def make_staff():
    """Men lead on merit in two jobs, and women in the other two."""

    def make(rows=24_000, seed=0):
        random = np.random.default_rng(seed)
        job, is_man = random.integers(4, size=rows), random.random(rows) < 0.5
        merit = random.normal(0.5 * (is_man - 0.5) * np.where(job % 2, -1, 1), 1)
        X = pd.DataFrame({"merit": merit, "proxy": random.normal(1.5 * is_man, 1), "job": job})
        y = pd.Series((random.random(rows) < expit(2 * merit)).astype(int), name="good")
        return X, y, pd.Series(np.where(is_man, "M", "F"), name="sex")

    return make


@pytest.fixture
def reloaded(tmp_path):
    """The model as it is read back, once its certificate is seen to verify and to render."""

    def reload(model):
        model.save(tmp_path / "model")
        loaded = fs.load_model(tmp_path / "model")
        assert loaded.certificate_.verify() == []
        assert loaded.certificate_.explain() == model.certificate_.explain()
        assert "Certified" in loaded.certificate_.to_html()
        return loaded

    return reload
