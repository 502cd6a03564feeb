"""The `study` flow: run the trials that are not on disk yet, then summarise, write and track."""

from contextlib import closing

import pandas as pd
from prefect import flow, get_run_logger
from threadpoolctl import threadpool_limits

from fair_seldonian.study.population import Population

from .cache_keys import stage_keys
from .executors import run_trials, task_runner
from .home import stage_cache, trial_cache
from .jobs import Job
from .out_folder import STUDY_FILES, clear_folder
from .study_files import StudyResult, write_study
from .terminal import trial_progress, waiting
from .tracking import TrackedRun, parameters
from .trial_store import TrialStore

_populations: dict[str, Population] = {}


def run_study(job: Job) -> StudyResult:
    return study.with_options(task_runner=task_runner(job), result_storage=stage_cache(job.config.home))(job)


@flow(name="study", flow_run_name="{job.label}", persist_result=False)
def study(job: Job) -> StudyResult:
    config, settings, plan = job.config, job.config.settings(), job.config.study
    keys = stage_keys("study", config, settings, job.dataset)
    store = TrialStore(trial_cache(config.home), keys.safety)
    params = parameters(job, settings) | {
        "study.sizes": plan.sizes,
        "study.trials": plan.trials,
        "study.first_trial": plan.first_trial,
    }

    clear_folder(job.folder)
    with TrackedRun(job, "study", params).opened() as run:
        population = _population(job)
        missing = {n: store.missing(n, plan.trial_numbers) for n in plan.sizes}
        total = plan.trials * len(plan.sizes)
        reused = total - sum(len(gap) for gaps in missing.values() for gap in gaps)
        get_run_logger().info("%d of %d trials come from the cache", reused, total)
        if reused < total:
            with (
                trial_progress(job.label, total, reused, animate=job.side_by_side == 1) as advance,
                closing(run_trials(job, settings, population, keys, missing)) as chunks,
            ):
                for chunk, rows in chunks:
                    store.add(chunk.n, chunk.trials, rows)
                    advance(len(rows))

        with waiting(f"{job.label}: writing the results", animate=job.side_by_side == 1):
            tables = (store.read(n, plan.trial_numbers) for n in plan.sizes)
            summary, first_error = write_study(job, tables, population.majority_accuracy, params)
            by_size = _metrics(summary)
            run.log_metrics(by_size)
            run.log_files(job.folder / name for name in STUDY_FILES)
            for n, metrics in by_size.items():
                run.log_child(n, metrics)
    return StudyResult(
        summary, population.majority_accuracy, params, reused, first_error, run.run_id, run.error
    )


def _population(job: Job) -> Population:
    """Kept from one job of a sweep to the next, since it fits a model to the whole table."""
    if job.dataset.digest not in _populations:
        _populations.clear()
        with threadpool_limits(1):  # as in the workers, so that no result depends on the cores
            _populations[job.dataset.digest] = Population(job.dataset)
    return _populations[job.dataset.digest]


def _metrics(summary: pd.DataFrame) -> dict[int, dict[str, float]]:
    # The intervals stay in summary.csv: as metrics they would triple the charts in MLflow.
    names = [
        name for name in summary if name not in ("algorithm", "n") and not name.endswith(("_low", "_high"))
    ]
    names.sort(key=lambda name: name != "nsf_rate")  # MLflow's comparison opens on the first
    return {int(row["n"]): {name: float(row[name]) for name in names} for row in summary.to_dict("records")}
