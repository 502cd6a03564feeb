"""Runs recorded jobs again. No cache is read, no server starts and nothing is logged."""

from dataclasses import dataclass, replace
from pathlib import Path

from fair_seldonian import stages
from fair_seldonian.certificate import Certificate
from fair_seldonian.models.model import Model
from fair_seldonian.study.results import StudyResults
from fair_seldonian.study.series import Series

from ..config.describing import configuration_of
from ..config.jobs import Job
from ..results.certificate_files import write_certificate
from ..results.differences import certificate_differences, trial_differences
from ..results.folder import publishing
from ..results.study_files import write_study_files
from ..runtime.terminal import waiting
from ..tracking.originals import Original, most_attempts
from ..tracking.run_record import RunRecord
from ..tracking.store import Store
from ..trials.afresh import compute_trials
from ..trials.workload import population_of
from .training import as_asked, count_attempt


@dataclass(frozen=True)
class Replayed:
    job: Job
    result: Certificate | Series
    differences: list[str]
    changes: list[str]
    has_same_data: bool

    @property
    def is_reproduced(self) -> bool:
        return self.has_same_data and not self.differences


def replay_job(store: Store, original: Original, job: Job) -> Replayed:
    then, stored = original.record, original.result
    now = RunRecord.of(job, then.command)
    changes, has_same_data = now.changes_since(then), now.data_digest == then.data_digest
    if not isinstance(stored, Certificate):
        series = _study(job)
        return Replayed(job, series, trial_differences(stored, series.trials), changes, has_same_data)
    # An exact repeat adds nothing to the ledger, but this home's may not be the one that counted the run.
    attempts = max(count_attempt(job), most_attempts(store, then.data_digest), stored.record.attempts)
    certificate, model = _train(job, attempts)
    as_stored = Certificate.from_json(certificate.to_json())
    differences = certificate_differences(stored, as_stored, [*then.data_notes, *now.data_notes])
    replayed = Replayed(job, as_stored, differences, changes, has_same_data)
    # Any other result is a new attempt, which only `train` can count in full.
    if replayed.is_reproduced:
        write_certificate(job.folder, "replay", certificate, model)
    return replayed


def _train(job: Job, attempts: int) -> tuple[Certificate, Model | None]:
    dataset, settings = job.dataset, job.options()
    with waiting("Training again"):
        split = stages.split_data(dataset.sampling_frame, settings)
        outcome = stages.run_safety_test(dataset, split, stages.select_candidate(dataset, split, settings))
    return as_asked(job, outcome, attempts)


def _study(job: Job) -> Series:
    population = population_of(job.dataset)
    trials = compute_trials(job, population).to_pandas()
    configuration = configuration_of(job, population)
    with waiting("Writing the results"):
        write_studies(
            job.folder, [Series.of_job(replace(configuration, label=job.algorithm, swept={}), trials)]
        )
    return Series.of_job(configuration, trials)


def write_studies(folder: Path, jobs: list[Series], x: str | None = None) -> None:
    with publishing(folder, "replay") as draft:
        write_study_files(draft, StudyResults.of(jobs), jobs=jobs, x=x)
