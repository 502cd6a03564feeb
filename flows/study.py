"""The `study` flow, and its Hydra application: `python -m fair_seldonian.flows.study`."""

import sys
from contextlib import closing

import hydra
import pandas as pd
from omegaconf import DictConfig
from prefect import flow, get_run_logger, task

from .config.cache_keys import stage_keys
from .config.jobs import Job
from .driver.launching import run_hydra_job
from .results.outcomes import Studied
from .results.study_files import write_study
from .runtime.home import trial_cache
from .runtime.terminal import trial_progress, waiting
from .tracking.records import track_study
from .tracking.run import tracked_run
from .trials.executors import run_trials
from .trials.store import TrialStore
from .trials.workload import population_of


@flow(name="study", flow_run_name="{job.label}", persist_result=False)
def study(job: Job) -> Studied:
    """Run the trials that are not on disk yet, then summarise and track them all."""
    sizes, trials = job.config.study.sizes, job.config.study.trial_numbers
    keys, total = stage_keys("study", job), len(sizes) * len(trials)
    finished = TrialStore(trial_cache(job.config.home), keys.safety)
    if job.config.own_packages:
        finished.forget_errors()  # their cause may have been outside the code, and be mended by now
    with tracked_run(job, "study") as run:
        population = population_of(job.dataset)
        missing = {n: finished.missing(n, trials) for n in sizes}
        reused = total - sum(len(gap) for gaps in missing.values() for gap in gaps)
        get_run_logger().info("%d of %d trials come from the cache", reused, total)
        if reused < total:
            # Each chunk is split, selected and tested by the three tasks of tasks.py.
            chunks = run_trials(job, population, keys, missing)
            with trial_progress(job.label, total, reused) as progress, closing(chunks):
                for chunk, rows in chunks:
                    finished.add(chunk.n, chunk.trials, rows)
                    progress.update(len(rows))

        summary, first_error = summarize(job, finished, population.majority_accuracy, run.params)
        track_study(run, job, summary, reused)
    return Studied(
        job, summary, population.majority_accuracy, run.params, reused, first_error, run.run_id, run.error
    )


@task(name="summarize", persist_result=False)
def summarize(
    job: Job, finished: TrialStore, majority_accuracy: float, settings: dict[str, object]
) -> tuple[pd.DataFrame, str | None]:
    with waiting(f"{job.label}: writing the results"):
        tables = (finished.read(n, job.config.study.trial_numbers) for n in job.config.study.sizes)
        return write_study(job, tables, majority_accuracy, settings)


@hydra.main(version_base="1.3", config_path="pkg://fair_seldonian.conf", config_name="config")
def main(config: DictConfig) -> float:
    return run_hydra_job(study, config).objective  # for a sweeper to tune


if __name__ == "__main__":
    from .cli import application

    sys.exit(application("study"))  # checks every job and starts one Prefect server, then calls main()
