import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fair_seldonian import Certificate
from fair_seldonian.flows.cli import main


@pytest.fixture
def applicants():
    """Women are approved at 0.7 of men's rate, and denied at more than 0.8 of it."""
    random, n = np.random.default_rng(0), 20_000
    sex = random.choice(["F", "M"], n)
    risk = expit(random.normal(np.where(sex == "F", 0.583, 0.253), 1))
    table = pd.DataFrame({"sex": sex, "risk": risk, "noise": random.normal(size=n)})
    return table.assign(denied=(risk >= 0.5).astype(int), default=(random.random(n) < risk).astype(int))


@pytest.fixture
def command(tmp_path, capsys, servers):
    """Runs a command on a table, and gives its certificate, or else what it printed."""

    def run(name, table, *settings, status):
        table.to_csv(tmp_path / "rows.csv", index=False)
        capsys.readouterr()
        places = [f"data.path={tmp_path / 'rows.csv'}", f"home={tmp_path / 'home'}", f"out={tmp_path / name}"]
        found, printed = main([name, *places, "data.sensitive=sex", *settings]), capsys.readouterr()
        assert found == status, printed
        if name != "audit" or status == 2:
            return printed.out + printed.err
        assert main(["verify", f"certificate={tmp_path / name}"]) == 0
        return Certificate.from_json((tmp_path / name / "certificate.json").read_text())

    return run
