"""One trial: draw a sample, run the algorithm, and judge what it returns on the table.

Its row's PR, TPR, FPR, PPV, MEAN and ME are the population's, and ACC, MAE and MSE the held-out rows'. A sample that
lacks a group is NSF. `fit_seconds` is from the first computation, even if the cache gave the trial.
"""

import math
import sysconfig
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..constraints.resolution import constraint_names
from ..data.features import Feature
from ..data.sample import Sample
from ..errors import InputError
from ..guarantee.safety import Claim, Procedure, reported_bound, safety_test
from ..guarantee.split import SamplingFrame, Split
from ..guarantee.statistics import SufficientStatistics
from ..models.model import Model
from ..options import Options
from ..selection.forecast import NormalApproximation, Sizes
from ..selection.search import Candidate
from ..stages import Selection, judge, make_claim, path_model, path_outputs, select_candidate, split_data
from .own_test import leading_bounds
from .population import Population, true_gap
from .selectors import PackedOutputs, run_selector, selector_of
from .summary import BOUNDS, FAVOURED
from .truth import by_constraint, g_and_violation

_DECISION_STREAM = 0x5E1D9


@dataclass(frozen=True)
class TrialSplit:
    n: int
    trial: int
    seed: int
    rows: Split  # positions in the table

    @property
    def drawn(self) -> np.ndarray:
        return np.concatenate([self.rows.candidate, self.rows.safety, self.rows.dropped])


@dataclass(frozen=True)
class TrialError:
    message: str

    @classmethod
    def of(cls, error: Exception, population: Population) -> "TrialError":
        if isinstance(error, MemoryError):
            raise error  # the machine's fault, not the trial's, so it must not be kept as a result
        message = f"{type(error).__name__}: {error}"
        for table in population.tables:
            labels = Feature("the label", table.labels)
            message = table.features.joined([labels], str).redacted(message)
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
    choice: Selection | list[PackedOutputs] | None  # a selector's are for each of the population's tables
    seconds: float  # kept with the choice, which may come from the cache


def split_trial(population: Population, options: Options, n: int, trial: int) -> TrialSplit:
    """The sample depends on (seed, n, trial) alone, so every algorithm meets the same one."""
    random = np.random.default_rng(np.random.SeedSequence(options.seed, spawn_key=(n, trial)))
    population = population.serving(options)
    table = population.sample.sampling_frame
    sample, person = population.draw(random, n, n=n, labelled=bool(table.labelled))
    seed = int(random.integers(2**32))
    if not table.labelled:
        sampling_frame = SamplingFrame(0, len(sample), person)
    elif not table.unlabelled:
        sampling_frame = SamplingFrame(len(sample), 0, person)
    else:
        count = options.unlabeled_rows
        if count is None:
            count = len(table.independent_rows(0)[1])
        more, others = population.draw(random, count, n=n, labelled=False)
        if others is not None:
            person = np.r_[person, n + others]
        sampling_frame = SamplingFrame(len(sample), len(more), person)
        sample = np.r_[sample, more]
    if (reweighting := population.sample.reweighting) is not None:
        sampling_frame = replace(sampling_frame, reweighting=reweighting[sample])
    split = split_data(sampling_frame, replace(options, random_state=seed))
    return TrialSplit(n, trial, seed, split.among(sample))


def select_trial(population: Population, options: Options, split: TrialSplit) -> Selected | TrialError:
    population, options = population.serving(options), replace(options, random_state=split.seed)
    start = time.perf_counter()
    if options.has_safety_test and not len(split.rows.safety):  # thinning left none
        return Selected(None, 0.0)
    try:
        if selector_of(options) is None:
            selection = select_candidate(population.sample, split.rows, options, is_trial=True)
            return Selected(selection, time.perf_counter() - start)
        model = _selected_model(population.sample, options, split)
        seconds = time.perf_counter() - start
        return Selected(model and list(map(PackedOutputs, _outputs(model, population))), seconds)
    except Exception as error:  # reported as the trial's error, never as NSF
        return TrialError.of(error, population)


def _selected_model(
    table: Sample, options: Options, split: TrialSplit
) -> Callable[[Sample], np.ndarray] | None:
    if options.has_safety_test:
        # Under another split this trial's candidates are safety rows. A seed of its own keeps a selector
        # that remembers its fits by seed from reusing one that saw them.
        seed = int(np.random.SeedSequence([split.seed, len(split.rows.candidate)]).generate_state(1)[0])
        options = replace(options, random_state=seed)
        candidate = table.take(split.rows.candidate)
        return run_selector(options.selector, candidate, len(split.rows.safety), options)
    rows = table.take(split.drawn)
    if options.selector is not None or (options.specification.is_plain_classifier and len(rows.classes) == 2):
        return run_selector(selector_of(options), rows.take(rows.labelled_rows), 0, options)
    # The start of the path: the user's rule, or a model at their operating point.
    family = options.specification.problem(rows, make_claim(rows, options, rows.table)).family
    scorer = family.scorer(np.zeros(family.tilts.shape[1]))
    return lambda each: each.target.outputs(scorer.scores(each.inputs(options.use_sensitive))[0])


def _outputs(model: Callable[[Sample], np.ndarray], population: Population) -> list[np.ndarray]:
    outputs = [model(population.sample)]
    try:
        return [*outputs, *map(model, population.tables[1:])]
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(f"On study.test, the model raised {type(error).__name__}: {error}") from error


def judge_trial(
    population: Population, options: Options, split: TrialSplit, selected: Selected | TrialError
) -> dict[str, Any]:
    population = population.serving(options)
    row = {"algorithm": options.variant, "n": split.n, "trial": split.trial} | _blank(population, options)
    if isinstance(selected, TrialError):
        return row | {"error": selected.message}
    if selected.choice is None:
        return row | {"fit_seconds": selected.seconds}
    try:
        claim, figures, outputs = _tested(population, options, split, selected.choice)
        if outputs is not None:
            figures |= _truth(population, options, split, claim, outputs)
    except Exception as error:  # as above
        return row | {"error": TrialError.of(error, population).message}
    return row | figures | {"fit_seconds": selected.seconds + figures.get("fit_seconds", 0.0)}


def _blank(population: Population, options: Options) -> dict[str, Any]:
    """Every column, as it is where no model was returned."""
    row: dict[str, Any] = {"solution_found": False} | dict.fromkeys((*BOUNDS, "true_g", "accuracy"), math.nan)
    row |= {"violation": False, "useful": False, "error": ""}
    figures = (*FAVOURED, "true_gap", "fit_seconds", *population.rate_names, *population.outcome_names)
    row |= dict.fromkeys((*figures, "held_out_rows"), math.nan) | {"randomised": False}
    row |= by_constraint([(math.nan, False)] * len(constraint_names(options.constraints)))
    return row | (population.test.blank() if population.test else {})


def run_trial(population: Population, options: Options, n: int, trial: int) -> dict[str, Any]:
    split = split_trial(population, options, n, trial)
    return judge_trial(population, options, split, select_trial(population, options, split))


def _truth(
    population: Population, options: Options, split: TrialSplit, claim: Claim, outputs: list[np.ndarray]
) -> dict[str, Any]:
    weights = population.trial_weights(split.n, split.drawn)
    stats, figures, is_good = population.judged(options, claim, outputs[0], weights)
    truths = [g_and_violation(each, stats) for each in claim.constraints]
    true_g, is_violated = map(max, zip(*truths, strict=True))
    if true_g == math.inf and not population.replaces and population.true_g(claim, outputs[0]) < math.inf:
        raise InputError(
            "The rows not drawn leave a measure with no rows, so g is unknown. Lower study.sizes."
        )
    if population.test:
        figures |= population.test.figures(options, population.reference_model(options).loss, outputs[1])
    return {
        "solution_found": True,
        "true_g": true_g,
        "violation": is_violated,
        "useful": is_good and not is_violated,
        "held_out_rows": float(np.count_nonzero(weights.held_out)),
        "randomised": population.sample.target.are_random(outputs[0]),
        "true_gap": true_gap(options.constraints, claim.expression, stats),
        **figures,
        **by_constraint(truths),
    }


def _tested(
    population: Population, options: Options, split: TrialSplit, choice: Selection | list[PackedOutputs]
) -> tuple[Claim, dict[str, float], list[np.ndarray] | None]:
    """The claim, the safety test's figures, and any returned model's outputs for each of the population's tables."""
    table = population.sample
    if isinstance(choice, Selection):
        test = _test_path if options.safety_test is None else _own_test_of_path
        figures, model = test(table, split.rows, choice)
        if model is None:
            return choice.candidate.claim, figures, None
        outputs = _outputs(lambda each: model.outputs(each.inputs(model.use_sensitive)), population)
        return choice.candidate.claim, figures, outputs
    claim, outputs = make_claim(table, options), [each.values for each in choice]
    if not options.has_safety_test:
        return claim, {}, outputs
    figures, passed = _test_outputs(table, split, options, claim, outputs[0])
    return claim, figures, outputs if passed else None


def _test_path(table: Sample, rows: Split, selection: Selection) -> tuple[dict[str, float], Model | None]:
    start = time.perf_counter()
    verdict, stats, model, candidate, *_ = judge(table, rows, selection)
    seconds = time.perf_counter() - start
    reported = favoured = (
        candidate.predicted_bound(verdict.model),
        reported_bound(candidate.claim, candidate.procedure, stats, verdict),
    )
    if len(candidate.procedure.preference) > 1:
        favoured = _favoured_bounds(candidate, stats)
    return _test_figures(reported, favoured, seconds), model if verdict.passed else None


def _own_test_of_path(
    table: Sample, rows: Split, selection: Selection
) -> tuple[dict[str, float], Model | None]:
    """From the model that the candidate rows thought safest to the most preferred, which may be the same."""
    start, candidate, safety = time.perf_counter(), selection.candidate, table.take(rows.safety)
    first, last = candidate.procedure.fallback, candidate.procedure.preference[0]
    order = np.linspace(first, last, abs(last - first) + 1).round().astype(int).tolist()
    scores = candidate.scorer.scores(safety.inputs(selection.options.use_sensitive))
    bounds = leading_bounds(safety, path_outputs(candidate, table.target, *scores), order, selection.options)
    passes, seconds = sum(each <= 0 for each in bounds), time.perf_counter() - start
    reported, favoured = (
        (candidate.predicted_bound(order[at]), bounds[at]) for at in (max(passes - 1, 0), 0)
    )
    model = path_model(table, selection, order[passes - 1]) if passes else None
    return _test_figures(reported, favoured, seconds), model


def _favoured_bounds(candidate: Candidate, stats: SufficientStatistics) -> tuple[float, float]:
    """The safety rows pick the returned model of a path, so only one picked before them can test the forecast."""
    model = candidate.procedure.fallback
    alone = Procedure(
        tuple(replace(sequence, order=(0,)) for sequence in candidate.procedure.sequences), (0,), 0
    )
    own = stats.only([model])
    verdict = safety_test(candidate.claim, alone, own)
    return candidate.predicted_bound(model), reported_bound(candidate.claim, alone, own, verdict)


def _test_outputs(
    table: Sample, split: TrialSplit, options: Options, claim: Claim, outputs: np.ndarray
) -> tuple[dict[str, float], bool]:
    start, rows = time.perf_counter(), split.rows
    candidate, safety = table.take(rows.candidate), table.take(rows.safety)
    counted = candidate.expected_statistics(outputs[rows.candidate], claim, candidate.weights)
    approximation = NormalApproximation(claim, options.chosen_variant, candidate.row_counts(claim))
    predicted = float(
        approximation.bounds(counted.counts, Sizes(1.0, len(safety) / candidate.effective_size))[0]
    )
    if options.safety_test is None:
        # A row and its own draw of the decision are one independent draw, whose rates are the expected decisions'.
        random = np.random.default_rng(np.random.SeedSequence(split.seed, spawn_key=(_DECISION_STREAM,)))
        stats = safety.statistics([table.target.drawn(outputs[rows.safety], random)], claim)
        procedure = claim.rule.for_one_model(claim)
        verdict = safety_test(claim, procedure, stats)
        actual, passed = reported_bound(claim, procedure, stats, verdict), verdict.passed
    else:
        (actual,) = leading_bounds(safety, [outputs[rows.safety]], [0], options)
        passed = actual <= 0
    return _test_figures((predicted, actual), (predicted, actual), time.perf_counter() - start), passed


def _test_figures(
    reported: tuple[float, float], favoured: tuple[float, float], seconds: float
) -> dict[str, float]:
    return dict(zip((*BOUNDS, *FAVOURED, "fit_seconds"), (*reported, *favoured, seconds), strict=True))
