"""The `study` flow, and its Hydra application: `python -m fair_seldonian.flows.study`."""

import math
import sys

import hydra
from omegaconf import DictConfig
from prefect import flow, get_run_logger, task

from fair_seldonian.study.configuration import Configuration
from fair_seldonian.study.series import Series

from .config.describing import configuration_of
from .config.jobs import Job
from .driver.launching import run_hydra_job
from .results.outcomes import Studied
from .results.study_files import write_job
from .runtime.terminal import waiting
from .runtime.withholding import withholding
from .tracking.records import track_study
from .tracking.run import tracked_run
from .trials.completing import JobTrials
from .trials.workload import population_of


@flow(name="study", flow_run_name="{job.label}", persist_result=False, log_prints=False)
@withholding
def study(job: Job) -> Studied:
    """Run the trials that are not on disk yet, then summarise and track them all."""
    with tracked_run(job, "study") as run:
        population = population_of(job.dataset)
        trials = JobTrials(job, population)
        sizes = trials.sizes()
        reused = trials.complete(sizes)  # in chunks, each split, selected and tested by the tasks of tasks.py
        get_run_logger().info(
            "%d of %d trials came from the cache", reused, len(sizes) * job.config.study.trials
        )

        configuration = configuration_of(job, population)
        series = summarize(job, configuration, trials, sizes)
        track_study(run, job, series, reused)
    first_error = next(filter(None, series.trials["error"]), None)
    return Studied(job, configuration, series.summary, reused, first_error, run.run_id, run.error)


@task(name="summarize", persist_result=False)
@withholding
def summarize(job: Job, configuration: Configuration, trials: JobTrials, sizes: list[int]) -> Series:
    with waiting(f"{job.label}: writing the results"):
        tables = (trials.store.read(n, job.config.study.trial_numbers) for n in sizes)
        return write_job(job.folder, configuration, tables)


@hydra.main(version_base="1.3", config_path="pkg://fair_seldonian.conf", config_name="config")
def main(config: DictConfig) -> float:
    studied = run_hydra_job(study, config)
    return math.nan if studied is None else studied.objective  # for a sweeper to tune


if __name__ == "__main__":
    from .cli import application

    sys.exit(application("study"))  # checks every job and starts one Prefect server, then calls main()
