"""What finished jobs hand back to their command."""

import math
from dataclasses import dataclass

import pandas as pd

from fair_seldonian.certificate import Certificate
from fair_seldonian.certificate.record import DecisionOutcomes
from fair_seldonian.certificate.wording import verdict_text
from fair_seldonian.models.model import Model
from fair_seldonian.study.configuration import Configuration
from fair_seldonian.study.results import StudyResults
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
        return verdict_text(self.certificate.record)

    @property
    def accuracy(self) -> float:
        return accuracy_of(self.certificate)


def accuracy_of(certificate: Certificate) -> float:
    """On the safety rows. NaN for a model that was not returned, or if they have no labels."""
    accuracy = certificate.record.accuracy.model
    return accuracy if certificate.passed and accuracy is not None else math.nan


def outcomes_of(certificate: Certificate) -> dict[str, float]:
    """The same for the cost, the selection rate and the decisions changed; or for a regressor's squared error."""
    record, found = certificate.record, certificate.record.outcomes
    figures = {"mse": record.mse.model if record.mse else None}
    if isinstance(found, DecisionOutcomes):
        cost = found.labelled.cost.model if found.labelled and found.labelled.rows == "safety" else None
        rate = found.selection_rate.model if found.selection_rate else None
        figures = dict(
            zip(
                OUTCOMES,
                (cost, rate, found.changed),
                strict=True,
            )
        )
    return {
        name: figure if certificate.passed and figure is not None else math.nan
        for name, figure in figures.items()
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
        majority = self.configuration.majority_accuracy or math.nan
        reference = self.configuration.reference_model
        blind_cost = reference["blind_cost"] if reference else 1 - majority
        return float(measured[name].fillna(blind_cost if name in ("cost", "mse") else majority).mean())


@dataclass(frozen=True)
class Concluded:
    """A whole study or sweep."""

    jobs: list[Series]  # each study's trials
    findings: StudyResults
    run_id: str | None = None  # of a sweep's own MLflow run
