"""`train` and `study` from a script or a notebook, with the command's checks, cache and tracking."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from fair_seldonian.auditing import warn_about
from fair_seldonian.certificate.record import Certificate
from fair_seldonian.errors import InputError

if TYPE_CHECKING:
    from fair_seldonian.estimator import SeldonianClassifier
    from fair_seldonian.regressor import SeldonianRegressor

    from .config.composing import Request
    from .results.outcomes import Trained


@dataclass(frozen=True, repr=False)
class StudyResult:
    folder: Path
    summary: pd.DataFrame
    trials: pd.DataFrame
    ranking: pd.DataFrame
    pairs: pd.DataFrame
    verdict: str

    def __repr__(self) -> str:
        return f"<StudyResult: {len(self.trials):,} trials in {self.folder}>"


class TrainResult:
    def __init__(self, folder: Path, results: list["Trained"]) -> None:
        from .results.train_summary import train_summary

        self.folder, self._results, self.summary = folder, results, train_summary(results)

    @property
    def certificate(self) -> Certificate:
        return self._only().certificate

    @cached_property
    def model(self) -> "SeldonianClassifier | SeldonianRegressor | None":
        """None after No Solution Found."""
        from fair_seldonian.loading import fitted_estimator

        only = self._only()
        return None if only.model is None else fitted_estimator(only.model, only.certificate)

    def _only(self) -> "Trained":
        if len(self._results) > 1:
            raise InputError("A sweep has a certificate for each job. Its `summary` gives their folders.")
        return self._results[0]

    def __repr__(self) -> str:
        return f"<TrainResult: {self.summary['solution_found'].sum()} of {len(self.summary)} certified in {self.folder}>"


def run_train(
    overrides: Sequence[str] = (),
    *,
    table: pd.DataFrame | None = None,
    multirun: bool = False,
    config_dir: str | Path | None = None,
    config_name: str = "config",
) -> TrainResult:
    """`fair-seldonian train`. `table` takes the place of `data.path`."""
    from .driver.training import run_trainings

    with _requested("train", overrides, table, multirun, config_dir, config_name) as request:
        results = run_trainings(request)
    for each in results:
        warn_about(each.certificate)
    return TrainResult(request.maker.folder.absolute(), results)


def run_study(
    overrides: Sequence[str] = (),
    *,
    table: pd.DataFrame | None = None,
    multirun: bool = False,
    config_dir: str | Path | None = None,
    config_name: str = "config",
) -> StudyResult:
    """`fair-seldonian study`. `table` takes the place of `data.path`."""
    from fair_seldonian.report.verdict import verdict
    from fair_seldonian.study.series import summary_table

    from .driver.studying import run_studies

    with _requested("study", overrides, table, multirun, config_dir, config_name) as request:
        concluded = run_studies(request)
    folder, findings = request.maker.folder.absolute(), concluded.findings
    trials = pd.read_parquet(folder / "trials.parquet")
    sentences = [*chain.from_iterable(verdict(findings)), *findings.notes]
    return StudyResult(
        folder, summary_table(concluded.jobs), trials, findings.ranking, findings.pairs, "\n".join(sentences)
    )


@contextmanager
def _requested(
    command: str,
    overrides: Sequence[str],
    table: pd.DataFrame | None,
    multirun: bool,
    config_dir: str | Path | None,
    config_name: str,
) -> Iterator["Request"]:
    from .config.composing import compose
    from .config.data import GIVEN_TABLE
    from .runtime.disk import naming_a_full_disk

    if not isinstance(overrides, list | tuple) or not all(isinstance(each, str) for each in overrides):
        raise InputError('The overrides must be a list of texts, such as ["data=adult", "delta=0.01"].')
    if table is not None:
        if not isinstance(table, pd.DataFrame):
            raise InputError(
                f"table must be a pandas DataFrame, not {type(table).__name__}. For a file, use data.path=."
            )
        overrides = [*overrides, f"data.name={GIVEN_TABLE}"]
    folder = None if config_dir is None else Path(config_dir).expanduser()
    request = compose(overrides, command, multirun=multirun, config_dir=folder, config_name=config_name)
    is_built_in = not {"data=adult", "data=synthetic"}.isdisjoint(overrides)
    if table is not None and (is_built_in or any(config.data.path for config in request.configs)):
        raise InputError("Give table=, data.path or a built-in data=, but only one of them.")
    folders = [request.configs[0].home, request.maker.folder, request.maker.hydra_folder]
    with naming_a_full_disk(folders), request.inputs(table):
        yield request
