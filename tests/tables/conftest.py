import warnings
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from fair_seldonian import GuaranteeWarning, InputError, SeldonianClassifier
from fair_seldonian.flows.cli import main


class Read(NamedTuple):
    cells: pd.DataFrame
    notes: list


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys, servers):
    """Gives what a command prints. If it refuses its input, that is raised as Python would raise it."""

    def run(*arguments):
        status, printed = main(arguments), capsys.readouterr()
        if status == 2:
            raise InputError(printed.err.partition("Error: ")[2])
        assert status in ((0, 3) if arguments[0] == "audit" else (0,)), printed
        return printed.out

    return run


@pytest.fixture(scope="session")
def model_of(tmp_path_factory):
    """The folder of a model that reads these columns as text, and so takes any value."""

    @cache
    def saved(*columns):
        X = pd.DataFrame(np.random.default_rng(0).choice(["u", "v"], (203, len(columns))), columns=columns)
        with warnings.catch_warnings(action="ignore", category=GuaranteeWarning):
            model = SeldonianClassifier("PR <= 1").fit(X, X[columns[0]] == "u")
        model.save(path := tmp_path_factory.mktemp("model"))
        return path

    return saved


@pytest.fixture
def predict(command, model_of):
    """Copies a file to `out`, by a model whose columns show which row is the header. Gives the notes on the file."""

    def run(path, wanted, *settings, out):
        printed = command(
            "predict", f"model={model_of(*wanted)}", f"data.path={path}", f"out={out}", *settings
        )
        notes = [line.removeprefix("Note: ") for line in printed.splitlines() if line.startswith("Note: ")]
        return [note for note in notes if not note.startswith("The model does not know the value")]

    return run


@pytest.fixture
def read_file(predict):
    """A file's rows of data, as `predict` passes them on."""

    def read(path, wanted, *settings):
        notes = predict(path, wanted, *settings, out="scored.parquet")
        return Read(pd.read_parquet("scored.parquet").drop(columns="decision"), notes)

    return read
