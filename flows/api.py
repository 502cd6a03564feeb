"""`train` and `study` from a script or a notebook, with the command's checks, cache and tracking."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from fair_seldonian.audit import warn_about
from fair_seldonian.certificate import Certificate
from fair_seldonian.errors import InputError
from fair_seldonian.report.verdict import verdict
from fair_seldonian.study.series import summary_table
from fair_seldonian.tables.source import GIVEN_TABLE

from .checks import check_studies, check_trainings
from .jobs import Request, compose
from .results.certificates import CertificateResult, train_summary
from .services import services

if TYPE_CHECKING:
    from fair_seldonian.estimators import SeldonianClassifier, SeldonianRegressor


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
    def __init__(self, folder: Path, results: list[CertificateResult]) -> None:
        self.folder, self._results, self.summary = folder, results, train_summary(results)

    @property
    def certificate(self) -> Certificate:
        return self._only().certificate

    @cached_property
    def model(self) -> "SeldonianClassifier | SeldonianRegressor | None":
        """None after No Solution Found."""
        from fair_seldonian.estimators import fitted_estimator

        only = self._only()
        return None if only.model is None else fitted_estimator(only.model, only.certificate)

    def _only(self) -> CertificateResult:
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
    """Certify a model, or find no solution, as ``fair-seldonian train`` does.

    It has the command's checks, cache and count of attempts, writes the same files, and is tracked in MLflow and Prefect.
    It starts their servers if none is running.

    Parameters
    ----------
    overrides : list of str, default=()
        The settings, as the command takes them: ``["data=adult", "delta=0.01"]``. ``fair-seldonian train --help``
        lists them. They need none of the shell's quotes.
    table : pandas.DataFrame or None, default=None
        The rows to train and test on, in place of ``data.path``. ``data.label`` and ``data.sensitive`` name its
        columns.
    multirun : bool, default=False
        Whether to run every combination of the values in overrides such as ``"algorithm=base,tight"``, as ``-m`` does.
    config_dir : str, pathlib.Path or None, default=None
        A folder of your own config files and modules, as for ``--config-dir``.
    config_name : str, default="config"
        The file in that folder to start from, without ``.yaml``, as for ``--config-name``.

    Returns
    -------
    TrainResult
        ``certificate`` is the `Certificate`, and ``model`` the fitted estimator, or None after No Solution Found.
        ``folder`` holds the files, and ``summary`` is a DataFrame with a row for each job. A sweep has only those two.

    Raises
    ------
    InputError
        If a setting or the data cannot be used. No Solution Found is a result, and raises nothing.

    Warns
    -----
    GuaranteeWarning
        For each of a certificate's warnings, such as that of several attempts on the same rows.

    See Also
    --------
    run_study : Measure an algorithm over many samples.
    fair_seldonian.SeldonianClassifier : The same training, with no files and no servers.

    Examples
    --------
    >>> from fair_seldonian import make_synthetic
    >>> from fair_seldonian.flows import run_train
    >>> rows = make_synthetic(rows=5000)
    >>> roles = ["data.label=label", "data.sensitive=group"]
    >>> result = run_train([*roles, "constraint=demographic_parity", "out=run1"], table=rows)
    >>> result.certificate.passed
    True
    >>> result.model.predict(rows).shape
    (5000,)
    >>> (result.folder / "report.html").exists()
    True
    """
    with _requested("train", overrides, table, multirun, config_dir, config_name) as request:
        check_trainings(request)
        with services(request.jobs) as api:
            from .train import run_trainings

            results, logged = run_trainings(request, api)
            logged.check(request.folder)
    for each in results:
        warn_about(each.certificate)
    return TrainResult(request.folder.absolute(), results)


def run_study(
    overrides: Sequence[str] = (),
    *,
    table: pd.DataFrame | None = None,
    multirun: bool = False,
    config_dir: str | Path | None = None,
    config_name: str = "config",
) -> StudyResult:
    """Measure an algorithm over many samples from a table, as ``fair-seldonian study`` does.

    It has the command's checks and cache, writes the same files, and is tracked in MLflow and Prefect. It starts their
    servers if none is running. Trials that an earlier study finished are not computed again.

    Parameters
    ----------
    overrides : list of str, default=()
        The settings, as the command takes them: ``["data=adult", "delta=0.01"]``. ``fair-seldonian study --help``
        lists them. They need none of the shell's quotes.
    table : pandas.DataFrame or None, default=None
        The population that the trials draw from, in place of ``data.path``. ``data.label`` and ``data.sensitive`` name its
        columns.
    multirun : bool, default=False
        Whether to run every combination of the values in overrides such as ``"algorithm=base,tight"``, as ``-m`` does.
    config_dir : str, pathlib.Path or None, default=None
        A folder of your own config files and modules, as for ``--config-dir``.
    config_name : str, default="config"
        The file in that folder to start from, without ``.yaml``, as for ``--config-name``.

    Returns
    -------
    StudyResult
        ``folder`` holds the files. The DataFrames are ``trials``, with a row for each trial; ``summary``, with one for
        each job and sample size; ``ranking``, of the jobs by the rows that they need; and ``pairs``, which compares
        them two at a time. ``verdict`` is the conclusion in words.

    Raises
    ------
    InputError
        If a setting or the data cannot be used.

    See Also
    --------
    run_train : Certify one model.

    Examples
    --------
    >>> from fair_seldonian.flows import run_study
    >>> settings = ["data=synthetic", "constraint=demographic_parity", "study.sizes=[500,2000]", "study.trials=3"]
    >>> result = run_study([*settings, "algorithm=base,tight"], multirun=True)
    >>> result.summary[["algorithm", "n", "trials"]]
      algorithm     n  trials
    0      base   500       3
    1      base  2000       3
    2     tight   500       3
    3     tight  2000       3
    >>> len(result.trials)
    12
    """
    with _requested("study", overrides, table, multirun, config_dir, config_name) as request:
        check_studies(request)
        with services(request.jobs) as api:
            from .study import run_studies

            conclusion = run_studies(request, api)
            conclusion.check()
    folder, findings = request.folder.absolute(), conclusion.findings
    trials = pd.read_parquet(folder / "trials.parquet")
    sentences = [*chain.from_iterable(verdict(findings)), *findings.notes]
    return StudyResult(
        folder, summary_table(conclusion.jobs), trials, findings.ranking, findings.pairs, "\n".join(sentences)
    )


@contextmanager
def _requested(
    command: str,
    overrides: Sequence[str],
    table: pd.DataFrame | None,
    multirun: bool,
    config_dir: str | Path | None,
    config_name: str,
) -> Iterator[Request]:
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
    if table is not None and (is_built_in or any(job.config.data.path for job in request.jobs)):
        raise InputError("Give table=, data.path or a built-in data=, but only one of them.")
    with request.inputs(table):
        yield request
