import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def log():
    """A fair hiring log. One race is tiny and is hired less, and some races and sexes are blank."""
    random, n = np.random.default_rng(3), 12_000
    race = random.choice(["White", "Black", "Asian", "Tiny", None], n, p=[0.45, 0.22, 0.18, 0.005, 0.145])
    table = pd.DataFrame({"race": race, "sex": random.choice(["F", "M", " "], n, p=[0.45, 0.45, 0.1])})
    table["score"] = random.normal(60 - 9 * (table.race == "Tiny"), 15).round()
    table["decision"] = np.where(table.score >= 60, "hired", "rejected")
    table["good"] = np.where(table.score + random.normal(0, 9, n) >= 60, "hired", "rejected")
    return table


@pytest.fixture(scope="session")
def counted():
    """Decisions and groups, from each group's selected rows and its rows."""

    def rows(**groups):
        decisions = np.concatenate([np.arange(n) < selected for selected, n in groups.values()])
        return decisions.astype(int), np.repeat(list(groups), [n for _, n in groups.values()])

    return rows
