import gc
import json
import logging
import re
import shutil
from importlib import import_module
from pathlib import Path

import certifi
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from scipy.special import expit

from fair_seldonian import Certificate, InputError, stages
from fair_seldonian.guarantee.expression import Constant, Estimand, Operation
from fair_seldonian.options import Options
from fair_seldonian.study.configuration import Configuration, label_of
from fair_seldonian.study.series import Series

pytest_plugins = ["servers"]
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # as the command does: collecting among Prefect's and MLflow's objects is slow


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"ui", "start"} & set(item.fixturenames):  # real servers and processes
            item.add_marker(pytest.mark.slow)
    # Long files first, so that no worker is left with one at the end.
    items.sort(key=lambda item: item.path.parent.name not in ("e2e", "validity"))
    gc.freeze()  # the collected tests and their imports need no further scans


@pytest.fixture(scope="session", autouse=True)
def one_trusted_certificate(tmp_path_factory):
    """Every HTTP client loads them all, which takes longer than its request, and no test uses TLS."""
    first = re.search(r"-----BEGIN.*?-----END CERTIFICATE-----", certifi.contents(), re.S)[0]
    (path := tmp_path_factory.mktemp("tls") / "one.pem").write_text(first)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(path))
        patch.setenv("PREFECT_API_SSL_CERT_FILE", str(path))
        yield


@pytest.fixture(autouse=True)
def logging_level():
    """Hydra sets the root logger's for the whole process, and later tests would log every debug line."""
    level = logging.root.level
    yield
    logging.root.setLevel(level)


@pytest.fixture(scope="session")
def make_loans():
    """X, y and sex, where the most accurate model approves men far more often."""

    def make(rows=4000, seed=0):
        random = np.random.default_rng(seed)
        male = random.random(rows) < 0.6
        merit = random.normal(0.6 * male - 0.3, 1)
        X = pd.DataFrame(
            {
                "income": 50_000 + 15_000 * merit,
                "years": np.where(random.random(rows) < 0.05, np.nan, random.normal(8 + 3 * male, 2)),
                "job": np.where(
                    random.random(rows) < 0.2 + 0.5 * male, "Trade", random.choice(["Care", "Office"], rows)
                ),
            }
        )
        y = pd.Series((random.random(rows) < expit(2.5 * merit)).astype(int), name="repaid")
        return X, y, pd.Series(np.where(male, "Male", "Female"), name="sex")

    return make


@pytest.fixture(scope="session")
def make_job():
    """A finished job. At each size, `useful` says how many of its first trials returned a useful model."""

    def make(algorithm="tight", useful=None, *, trials=50, swept=None, settings=None, columns=None, **fields):
        useful, swept = useful or {1000: 0, 2000: trials}, swept or {}
        found = np.concatenate([np.arange(trials) < count for count in useful.values()])
        rows = {
            "n": np.repeat(list(useful), trials),
            "trial": np.tile(np.arange(trials), len(useful)),
            "solution_found": found,
            "predicted_bound": 0.03,
            "actual_bound": -0.01,
            "true_g": np.where(found, -0.02, np.nan),
            "accuracy": np.where(found, 0.8, np.nan),
            "violation": False,
            "useful": found,
            "error": "",
        }
        described = {
            "label": label_of(algorithm, swept),
            "algorithm": algorithm,
            "settings": {"algorithm": algorithm, "variant": algorithm, **swept, **(settings or {})},
            "data": "loans.csv",
            "constraint": "parity",
            "majority_accuracy": 0.7,
            "swept": swept,
        }
        return Series.of_job(Configuration(**described | fields), pd.DataFrame(rows | (columns or {})))

    return make


@pytest.fixture(scope="session")
def trees():
    """A strategy of trees with every operator, over the given measures."""

    def strategy(measures):
        constants = st.sampled_from([0.0, 1.0, 2.0, 3.0, -1.0, -2.0, 0.5, -0.25, 0.1]).map(Constant)

        def branches(children):
            def node(operators, least, most):
                operands = st.lists(children, min_size=least, max_size=most).map(tuple)
                return st.builds(Operation, st.sampled_from(operators), operands)

            return node(list("+-*/^"), 2, 2) | node(["abs", "neg"], 1, 1) | node(["min", "max"], 2, 3)

        def has_measure(tree):
            return isinstance(tree, Estimand) or any(map(has_measure, getattr(tree, "operands", ())))

        return st.recursive(st.sampled_from(measures) | constants, branches, max_leaves=7).filter(has_measure)

    return strategy


@pytest.fixture(scope="session")
def split_of():
    """The split that `fit` makes of these rows."""

    def split(X, y, groups, *, unlabeled=None, **options):
        own = Options(**options)
        return stages.split_data(own.read(X, y, groups, unlabeled=unlabeled).sampling_frame, own)

    return split


@pytest.fixture(scope="session")
def problems_in():
    """What reading and verifying find wrong with a certificate's record, as one text."""

    def problems(record):
        try:
            return " ".join(Certificate.from_json(json.dumps(record)).verify())
        except InputError as error:
            return str(error)

    return problems


@pytest.fixture
def split_by_seed(monkeypatch):
    """For a test that edits the rows on one side of the split, which would otherwise move it."""
    monkeypatch.setattr(stages, "sample_seed", lambda seed, digest: seed)


@pytest.fixture(scope="session")
def copy_package():
    """Into a folder, as it would be installed, for a test that edits it."""

    def copy(folder):
        for name in ("fair_seldonian", "fair_seldonian.flows", "fair_seldonian.conf"):
            source = Path(import_module(name).__file__).parent
            left_out = shutil.ignore_patterns("__pycache__", "flows", "conf")
            shutil.copytree(source, folder.joinpath(*name.split(".")), ignore=left_out)
        return folder / "fair_seldonian"

    return copy
