"""What finished jobs hand back to their command."""

import math
from dataclasses import dataclass

import pandas as pd

from fair_seldonian.certificate.record import Certificate
from fair_seldonian.certificate.wording import is_regression, verdict
from fair_seldonian.models.model import Model
from fair_seldonian.study.configuration import Configuration
from fair_seldonian.study.findings import Findings
from fair_seldonian.study.series import Series
from fair_seldonian.study.summary import OUTCOMES

from ..config.jobs import Job


@dataclass(frozen=True)
class Trained:
    job: Job
    certificate: Certificate
    model: Model | None
    cached_stages: list[str]
    run_id: str | None
    tracking_error: str | None

    @property
    def verdict(self) -> str:
        return verdict(self.certificate.to_dict())

    @property
    def accuracy(self) -> float:
        return accuracy_of(self.certificate)


def accuracy_of(certificate: Certificate) -> float:
    """On the safety rows. NaN for a model that was not returned, or if they have no labels."""
    accuracy = certificate.to_dict()["accuracy"]["model"]
    return accuracy if certificate.passed and accuracy is not None else math.nan


def outcomes_of(certificate: Certificate) -> dict[str, float]:
    """The same for the cost, the selection rate and the decisions changed; or for a regressor's squared error."""
    record = certificate.to_dict()
    if is_regression(record):
        mse = record["mse"]["model"]
        return {"mse": mse if certificate.passed and mse is not None else math.nan}
    found = record["outcomes"]
    has_cost = found["labelled"] and found["labelled"]["rows"] == "safety"
    figures = (
        found["labelled"]["cost"]["model"] if has_cost else math.nan,
        found["selection_rate"]["model"],
        found["changed"],
    )
    return {
        name: figure if certificate.passed else math.nan
        for name, figure in zip(OUTCOMES, figures, strict=True)
    }


@dataclass(frozen=True)
class Studied:
    job: Job
    configuration: Configuration
    summary: pd.DataFrame
    reused: int
    first_error: str | None
    run_id: str | None
    tracking_error: str | None

    @property
    def objective(self) -> float:
        """`study.objective`, as a mean over the sizes. Where no model came back, a rule that reads nothing stands in."""
        name = self.job.config.study.objective
        measured = self.summary[self.summary["errors"] < self.summary["trials"]]
        majority, yardstick = self.configuration.majority_accuracy or math.nan, self.configuration.yardstick
        blind_cost = yardstick["blind_cost"] if yardstick else 1 - majority
        return float(measured[name].fillna(blind_cost if name in ("cost", "mse") else majority).mean())


@dataclass(frozen=True)
class Concluded:
    """A whole study or sweep."""

    jobs: list[Series]  # each study's trials
    findings: Findings
    run_id: str | None = None  # of a sweep's own MLflow run
