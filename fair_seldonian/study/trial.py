"""One trial: draw a sample, run the algorithm, and judge what it returns on the table."""

import math
import sysconfig
import time
import traceback
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..certificate.cautions import about_the_estimator
from ..data.sample import Sample
from ..errors import GuaranteeWarning, InputError, require_method
from ..guarantee.intervals import NUDGES, enclose
from ..guarantee.safety import Claim, Procedure, safety_test
from ..guarantee.split import Roster, Split
from ..guarantee.tally import Tally
from ..models.scorer import outputs_of
from ..selection.candidate import Candidate
from ..selection.predicted import Sizes
from ..settings import REGRESSION, Settings
from ..stages import Selection, check_inputs, fit_ground, judge, make_claim, select_candidate, split_data
from .baselines import SELECTORS
from .holdout import check_holdout
from .population import true_gap
from .sampling import Sampled
from .selectors import Decisions, run_selector
from .summary import BOUNDS, FAVOURED


@dataclass(frozen=True)
class TrialSplit:
    n: int
    trial: int
    seed: int
    rows: Split  # positions in the table

    @property
    def drawn(self) -> np.ndarray:
        return np.concatenate([self.rows.candidate, self.rows.safety])


@dataclass(frozen=True)
class TrialError:
    message: str

    @classmethod
    def of(cls, error: Exception, table: Sample) -> "TrialError":
        if isinstance(error, MemoryError):
            raise error  # the machine's fault, not the trial's, so it must not be kept as a result
        message = table.features.redacted(f"{type(error).__name__}: {error}")
        return cls(message + _place_in_own_code(error.__cause__ or error))


def _place_in_own_code(error: BaseException) -> str:
    """A trial runs in a worker, so its traceback is never printed."""
    libraries = (str(Path(__file__).parents[1]), sysconfig.get_path("stdlib"))
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if path.is_file() and "site-packages" not in path.parts and not frame.filename.startswith(libraries):
            return f" ({path.name}, line {frame.lineno})"
    return ""


@dataclass(frozen=True)
class Selected:
    choice: Selection | Decisions | None
    seconds: float  # kept with the choice, which may come from the cache


# The safety test's figures, and the returned model's decisions on the table.
_Judged = tuple[dict[str, float], np.ndarray | None]


def check_study(dataset: Sample, settings: Settings) -> None:
    check_inputs(dataset, settings)
    settings.recipe.check_rows(dataset)
    if dataset.has_label_gaps:
        raise InputError("A study's population needs every label, so it takes no data.missing_labels=keep.")
    check_holdout(dataset)
    for text in about_the_estimator(settings.recipe):
        warnings.warn(text, GuaranteeWarning, stacklevel=2)
    if settings.unlabeled_rows is not None and not dataset.roster.labelled:
        raise InputError("With no labels, n is the number of unlabelled rows. Leave data.unlabeled_rows out.")
    if settings.selector is None:
        if reason := why_unfit(dataset, settings):
            raise InputError(reason)
        if not settings.has_safety_test:
            _selector(settings).check_installed()
        return
    keywords = dict.fromkeys(("constraints", "delta", "n_safety", "seed"))
    require_method(
        "algorithm.selector", settings.selector, "select", "X", "y", "sensitive_features", **keywords
    )
    if dataset.is_labelled is not None or settings.unlabeled_rows:
        raise InputError(
            "algorithm.selector is given labelled rows only, so it cannot be studied with unlabelled ones."
        )
    if settings.estimator is not None:
        raise InputError("estimator has no effect beside algorithm.selector, which makes its own model.")


def why_unfit(dataset: Sample, settings: Settings) -> str | None:
    """Why an algorithm cannot take a constraint that others can, if it cannot."""
    if settings.has_safety_test:
        claim = make_claim(dataset, settings)
        try:
            settings.chosen_variant.check(claim)
        except InputError as error:
            return str(error)
    if settings.selector is not None or settings.has_safety_test:
        return None
    if settings.variant != "unconstrained" and _has_own_rule(settings):
        return f"algorithm={settings.variant} trains for accuracy: it takes no regression, trained model, score or cut-off."
    return _selector(settings).why_unfit(settings.constraints, len(dataset.strata.columns))


def _has_own_rule(settings: Settings) -> bool:
    """Or a task that the built-in selectors do not know."""
    return settings.recipe.is_given or bool(settings.recipe.point.describe()) or settings.task == REGRESSION


def _selector(settings: Settings) -> Any:
    """None stands for our own search."""
    if settings.selector is None and not settings.has_safety_test:
        return SELECTORS[settings.variant](settings.estimator)
    return settings.selector


def split_trial(population: Sampled, settings: Settings, n: int, trial: int) -> TrialSplit:
    """The sample depends on (seed, n, trial) alone, so every algorithm meets the same one."""
    random = np.random.default_rng(np.random.SeedSequence(int(settings.seed), spawn_key=(n, trial)))
    population = population.serving(settings)
    table = population.dataset.roster
    sample, person = population.draw(random, n, n=n, labelled=bool(table.labelled))
    seed = int(random.integers(2**32))
    roster = Roster(len(sample), 0, person) if table.labelled else Roster(0, len(sample), person)
    if table.labelled and table.unlabelled:
        count = (
            len(table.independent_rows(0)[1]) if settings.unlabeled_rows is None else settings.unlabeled_rows
        )
        more, others = population.draw(random, count, n=n, labelled=False)
        roster = Roster(len(sample), len(more), None if others is None else np.r_[person, n + others])
        sample = np.r_[sample, more]
    split = split_data(roster, replace(settings, seed=seed))
    return TrialSplit(n, trial, seed, Split(sample[split.candidate], sample[split.safety]))


def select_trial(population: Sampled, settings: Settings, split: TrialSplit) -> Selected | TrialError:
    table, rows = population.serving(settings).dataset, split.rows
    settings = replace(settings, seed=split.seed)
    try:
        if (selector := _selector(settings)) is None:
            start = time.perf_counter()
            selection = select_candidate(table, rows, settings, is_trial=True)
            return Selected(selection, time.perf_counter() - start)
        if not settings.has_safety_test:
            sample = split.drawn
            if settings.selector is None and _has_own_rule(settings):
                return _unadjusted(table, sample, settings)
            labelled = sample[table.take(sample).labelled_rows]
            return Selected(*run_selector(selector, table, labelled, 0, settings))
        # Under another split this trial's candidates are safety rows. A seed of its own keeps a selector
        # that remembers its fits by seed from reusing one that saw them.
        seed = int(np.random.SeedSequence([split.seed, len(rows.candidate)]).generate_state(1)[0])
        return Selected(
            *run_selector(selector, table, rows.candidate, len(rows.safety), replace(settings, seed=seed))
        )
    except Exception as error:  # reported as the trial's error, never as NSF
        return TrialError.of(error, table)


def _unadjusted(table: Sample, sample: np.ndarray, settings: Settings) -> Selected:
    """The start of the path: the user's rule, or a model at their operating point."""
    start, rows = time.perf_counter(), table.take(sample)
    family = fit_ground(rows, make_claim(rows, settings, rows.table), settings).family
    scorer, seconds = family.scorer(np.zeros(family.tilts.shape[1])), time.perf_counter() - start
    return Selected(
        Decisions(outputs_of(scorer.scores(table.inputs(settings.use_sensitive))[0], table.y_range)), seconds
    )


def judge_trial(
    population: Sampled, settings: Settings, split: TrialSplit, selected: Selected | TrialError
) -> dict[str, Any]:
    population = population.serving(settings)
    row = {"algorithm": settings.variant, "n": split.n, "trial": split.trial, "solution_found": False}
    row |= dict.fromkeys(("predicted_bound", "actual_bound", "true_g", "accuracy"), math.nan)
    row |= {"violation": False, "useful": False, "error": ""}
    row |= dict.fromkeys(
        (*FAVOURED, "true_gap", "fit_seconds", *population.rate_names, *population.outcome_names), math.nan
    )
    row["held_out_rows"] = math.nan
    if isinstance(selected, TrialError):
        return row | {"error": selected.message}
    try:
        results = _results(population, settings, split, selected.choice)
    except Exception as error:  # as above
        return row | {"error": TrialError.of(error, population.dataset).message}
    return row | results | {"fit_seconds": selected.seconds + results.get("fit_seconds", 0.0)}


def run_trial(population: Sampled, settings: Settings, n: int, trial: int) -> dict[str, Any]:
    split = split_trial(population, settings, n, trial)
    return judge_trial(population, settings, split, select_trial(population, settings, split))


def _results(
    population: Sampled, settings: Settings, split: TrialSplit, selected: Selection | Decisions | None
) -> dict[str, Any]:
    table = population.dataset
    if selected is None:
        return {}
    if isinstance(selected, Selection):
        claim = selected.candidate.claim
        tested, decisions = _test_path(table, split.rows, selected)
    else:
        claim = make_claim(table, settings)
        tested, decisions = _test_decisions(table, split.rows, settings, claim, selected.values)
    if decisions is None:
        return tested
    weights = population.trial_weights(split.n, split.drawn)
    tally, figures, is_good = population.judged(settings, claim, decisions, weights)
    true_g = float(tally.value(claim.expression)[0])
    is_fair = true_g <= 0 or _is_rounding(claim, tally)
    return tested | {
        "solution_found": True,
        "true_g": true_g,
        "violation": not is_fair,
        "useful": is_fair and is_good,
        "held_out_rows": float(np.count_nonzero(weights.held_out)),
        "true_gap": true_gap(settings.constraints, claim.expression, tally),
        **figures,
    }


def _is_rounding(claim: Claim, tally: Tally) -> bool:
    """A true g of exactly 0 is no violation. Each mean is nudged, since g may be in any unit."""
    low, _ = enclose(claim.expression, lambda each: tuple(tally.estimate(each.mean) * NUDGES))
    return bool(-math.inf < low <= 0)


def _test_path(table: Sample, rows: Split, selection: Selection) -> _Judged:
    start, candidate = time.perf_counter(), selection.candidate
    verdict, tally, model = judge(table, rows, selection)
    seconds = time.perf_counter() - start
    reported = favoured = candidate.predicted_bound(verdict.model), verdict.bound
    if len(candidate.procedure.preference) > 1:
        favoured = _favoured_bounds(candidate, tally)
    decisions = model.outputs(table.inputs(model.use_sensitive)) if verdict.passed else None
    return _test_figures(reported, favoured, seconds), decisions


def _favoured_bounds(candidate: Candidate, tally: Tally) -> tuple[float, float]:
    """The safety rows pick the returned model of a path, so only one picked before them can test the forecast."""
    model = candidate.procedure.fallback
    alone = Procedure(tuple(replace(chain, order=(0,)) for chain in candidate.procedure.chains), (0,), 0)
    return candidate.predicted_bound(model), safety_test(candidate.claim, alone, tally.only([model])).bound


def _test_decisions(
    table: Sample, rows: Split, settings: Settings, claim: Claim, decisions: np.ndarray
) -> _Judged:
    if not settings.has_safety_test:
        return {}, decisions
    start = time.perf_counter()
    candidate, safety = (
        table.take(part).tally(decisions[None, part], claim) for part in (rows.candidate, rows.safety)
    )
    procedure, sizes = claim.rule.for_one_model(claim), Sizes(1.0, len(rows.safety) / len(rows.candidate))
    verdict = safety_test(claim, procedure, safety)
    bounds = settings.chosen_variant.predicted_bound(claim, procedure, candidate, sizes), verdict.bound
    return _test_figures(bounds, bounds, time.perf_counter() - start), decisions if verdict.passed else None


def _test_figures(
    reported: tuple[float, float], favoured: tuple[float, float], seconds: float
) -> dict[str, float]:
    return dict(zip((*BOUNDS, *FAVOURED, "fit_seconds"), (*reported, *favoured, seconds), strict=True))
