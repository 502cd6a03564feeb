import json

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def week():
    """A batch in which men are approved more often by `gap`."""

    def make(seed, gap=0.0, rows=2000):
        random = np.random.default_rng(seed)
        batch = pd.DataFrame(
            {"sex": random.choice(["Female", "Male"], rows), "income": random.normal(5e4, 9e3, rows)}
        )
        batch["approved"] = (random.random(rows) < 0.15 + gap * (batch.sex == "Male")).astype(int)
        return batch

    return make


@pytest.fixture(scope="session")
def updated():
    def update(monitor, *batches, **options):
        for batch in batches:
            monitor.update(None, batch.approved, sensitive_features=batch.sex, **options)
        return monitor

    return update


@pytest.fixture
def stored_state(tmp_path):
    def state(monitor):
        monitor.save(path := tmp_path / "state.json")
        stored = json.loads(path.read_text())["state"]
        path.unlink()  # the next may be another monitor's
        return stored

    return state
