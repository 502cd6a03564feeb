"""The `train` flow, and its Hydra application: `python -m fair_seldonian.flows.train`."""

import sys

import hydra
from omegaconf import DictConfig
from prefect import flow

from .config.cache_keys import training_keys
from .config.jobs import Job
from .driver.launching import run_hydra_job
from .driver.training import as_asked, count_attempt
from .results.certificate_files import write_certificate
from .results.outcomes import Trained
from .runtime.withholding import withholding
from .tasks import StageCache, safety_test, select_candidate, split_data
from .tracking.records import track_training
from .tracking.run import tracked_run


@flow(name="train", flow_run_name="{job.label}", persist_result=False, log_prints=False)
@withholding
def train(job: Job) -> Trained:
    """Split the rows, select a candidate on one part, and test it once on the other."""
    dataset, settings, cache = job.dataset, job.options(), StageCache(training_keys(job))
    with tracked_run(job, "train") as run:
        attempts = count_attempt(job)  # before the test: an attempt counts even if its result is never seen

        split = split_data(dataset.sampling_frame, settings, cache)
        selection = select_candidate(dataset, split, settings, cache)
        outcome = safety_test(dataset, split, selection, cache)

        certificate, model = as_asked(job, outcome, attempts)
        files = write_certificate(job.folder, "train", certificate, model)
        track_training(run, job, certificate, model, files)
    return Trained(job, certificate, model, cache.reused, run.run_id, run.error)


@hydra.main(version_base="1.3", config_path="pkg://fair_seldonian.conf", config_name="config")
def main(config: DictConfig) -> None:
    run_hydra_job(train, config)  # it returns nothing, so no sweeper can learn from a safety test


if __name__ == "__main__":
    from .cli import application

    sys.exit(application("train"))  # checks every job and starts one Prefect server, then calls main()
