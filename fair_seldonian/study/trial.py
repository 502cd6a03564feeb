"""One trial: draw a sample, run the algorithm, and judge what it returns on the whole table."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.dataset import Dataset
from ..guarantee.split import Split
from ..settings import BASELINES, TIGHT, Settings
from ..stages import Selection, check_problem, judge, make_claim, select_candidate, split_data
from .baselines import Baseline, check_baseline, fit_baseline
from .population import Population

_ROUNDING = 1e-12  # a true g of exactly 0 is no violation


@dataclass(frozen=True)
class TrialSplit:
    n: int
    trial: int
    seed: int
    rows: Split  # positions in the table


@dataclass(frozen=True)
class TrialError:
    message: str

    @classmethod
    def of(cls, error: Exception) -> "TrialError":
        if isinstance(error, MemoryError):
            raise error  # the machine's fault, not the trial's, so it must not be kept as a result
        return cls(f"{type(error).__name__}: {error}")


def check_study(dataset: Dataset, settings: Settings) -> None:
    check_problem(dataset, replace(settings, variant=TIGHT) if settings.variant in BASELINES else settings)
    check_baseline(dataset, settings)


def split_trial(population: Population, settings: Settings, n: int, trial: int) -> TrialSplit:
    """The sample depends on (seed, n, trial) alone, so every algorithm meets the same one."""
    random = np.random.default_rng(np.random.SeedSequence(int(settings.seed), spawn_key=(n, trial)))
    size = len(population.dataset)
    sample = random.integers(size, size=n).astype(np.min_scalar_type(size))
    seed = int(random.integers(2**32))
    split = split_data(n, replace(settings, seed=seed))
    return TrialSplit(n, trial, seed, Split(sample[split.candidate], sample[split.safety]))


def select_trial(
    population: Population, settings: Settings, split: TrialSplit
) -> Selection | Baseline | TrialError:
    settings = replace(settings, seed=split.seed)
    try:
        if settings.variant in BASELINES:
            sample = population.dataset.take(np.concatenate([split.rows.candidate, split.rows.safety]))
            return fit_baseline(sample, settings)
        return select_candidate(population.dataset, split.rows, settings, whole_table=True)
    except Exception as error:  # reported as the trial's error, never as NSF
        return TrialError.of(error)


def judge_trial(
    population: Population, settings: Settings, split: TrialSplit, selected: Selection | Baseline | TrialError
) -> dict[str, Any]:
    row = {"algorithm": settings.variant, "n": split.n, "trial": split.trial, "solution_found": False}
    row |= dict.fromkeys(("predicted_bound", "actual_bound", "true_g", "accuracy"), math.nan)
    row |= {"violation": False, "useful": False, "error": ""}
    if isinstance(selected, TrialError):
        return row | {"error": selected.message}
    try:
        return row | _results(population, settings, split, selected)
    except Exception as error:  # as above
        return row | {"error": TrialError.of(error).message}


def run_trial(population: Population, settings: Settings, n: int, trial: int) -> dict[str, Any]:
    split = split_trial(population, settings, n, trial)
    return judge_trial(population, settings, split, select_trial(population, settings, split))


def _results(
    population: Population, settings: Settings, split: TrialSplit, selected: Selection | Baseline
) -> dict[str, Any]:
    table = population.dataset
    bounds = {}
    if isinstance(selected, Baseline):
        claim = make_claim(table, settings, table.strata)
        decisions = selected.expected_decisions(table.inputs(settings.use_sensitive))
    else:
        claim = selected.candidate.claim
        verdict, _, model = judge(table, split.rows, selected)
        bounds = {
            "predicted_bound": selected.candidate.predicted_bound(verdict.model),
            "actual_bound": verdict.bound,
        }
        if not verdict.passed:
            return bounds
        decisions = model.score(table.inputs(settings.use_sensitive)) > 0
    true_g, accuracy = population.truth(claim.expression, decisions)
    is_fair = true_g <= _ROUNDING
    useful = is_fair and accuracy >= population.useful_accuracy
    truth = {"true_g": true_g, "accuracy": accuracy, "violation": not is_fair, "useful": useful}
    return bounds | {"solution_found": True} | truth
