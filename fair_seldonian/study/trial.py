"""One trial: draw a sample, run the algorithm, and judge what it returns on the table.

Its row's PR, TPR, FPR, PPV, MEAN and ME are the population's, and ACC, MAE and MSE the held-out rows'. A sample that
lacks a group is NSF. `fit_seconds` is from the first computation, even if the cache gave the trial.
"""

import math
import sysconfig
import time
import traceback
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..certificate.draft import estimator_warnings
from ..data.sample import Sample
from ..errors import GuaranteeWarning, InputError, require_method
from ..findings import sentences
from ..guarantee.intervals import NUDGES, enclose
from ..guarantee.safety import Claim, Procedure, reported_bound, safety_test
from ..guarantee.split import SamplingFrame, Split
from ..guarantee.statistics import SufficientStatistics
from ..options import Options
from ..selection.forecast import Sizes
from ..selection.search import Candidate
from ..stages import Selection, check_inputs, judge, make_claim, select_candidate, split_data
from .holdout import check_holdout
from .population import Population, true_gap
from .selectors import SELECTORS, PackedOutputs, run_selector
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
    choice: Selection | PackedOutputs | None
    seconds: float  # kept with the choice, which may come from the cache


# The safety test's figures, and the returned model's outputs on the table.
_Judged = tuple[dict[str, float], np.ndarray | None]


def check_study(sample: Sample, options: Options) -> None:
    check_inputs(sample, options)
    options.specification.check_rows(sample)
    if sample.has_label_gaps:
        raise InputError("A study's population needs every label, so it takes no data.missing_labels=keep.")
    check_holdout(sample)
    for text in sentences(estimator_warnings(options.specification)):
        warnings.warn(text, GuaranteeWarning, stacklevel=2)
    if options.unlabeled_rows is not None and not sample.sampling_frame.labelled:
        raise InputError("With no labels, n is the number of unlabelled rows. Leave data.unlabeled_rows out.")
    if options.selector is None:
        if reason := why_unfit(sample, options):
            raise InputError(reason)
        if not options.has_safety_test:
            _selector(options).check_installed()
        return
    keywords = dict.fromkeys(("constraints", "delta", "n_safety", "seed"))
    require_method(
        "algorithm.selector", options.selector, "select", "X", "y", "sensitive_features", **keywords
    )
    if sample.is_labelled is not None or options.unlabeled_rows:
        raise InputError(
            "algorithm.selector is given labelled rows only, so it cannot be studied with unlabelled ones."
        )
    if options.estimator is not None:
        raise InputError("estimator has no effect beside algorithm.selector, which makes its own model.")


def why_unfit(sample: Sample, options: Options) -> str | None:
    """Why an algorithm cannot take a constraint that others can, if it cannot."""
    if options.has_safety_test:
        claim = make_claim(sample, options)
        try:
            options.chosen_variant.check(claim)
        except InputError as error:
            return str(error)
    if options.selector is not None or options.has_safety_test:
        return None
    if options.variant != "unconstrained" and not options.specification.is_plain_classifier:
        return f"algorithm={options.variant} trains for accuracy: it takes no regression, trained model, score or cut-off."
    return _selector(options).why_unfit(options.constraints, len(sample.strata.columns))


def _selector(options: Options) -> Any:
    """None stands for our own search."""
    if options.selector is None and not options.has_safety_test:
        return SELECTORS[options.variant](options.estimator)
    return options.selector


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
    split = split_data(sampling_frame, replace(options, random_state=seed))
    return TrialSplit(n, trial, seed, Split(sample[split.candidate], sample[split.safety]))


def select_trial(population: Population, options: Options, split: TrialSplit) -> Selected | TrialError:
    table, rows = population.serving(options).sample, split.rows
    options = replace(options, random_state=split.seed)
    try:
        if (selector := _selector(options)) is None:
            start = time.perf_counter()
            selection = select_candidate(table, rows, options, is_trial=True)
            return Selected(selection, time.perf_counter() - start)
        if not options.has_safety_test:
            sample = split.drawn
            if options.selector is None and not options.specification.is_plain_classifier:
                return _unadjusted(table, sample, options)
            labelled = sample[table.take(sample).labelled_rows]
            return Selected(*run_selector(selector, table, labelled, 0, options))
        # Under another split this trial's candidates are safety rows. A seed of its own keeps a selector
        # that remembers its fits by seed from reusing one that saw them.
        seed = int(np.random.SeedSequence([split.seed, len(rows.candidate)]).generate_state(1)[0])
        options = replace(options, random_state=seed)
        return Selected(*run_selector(selector, table, rows.candidate, len(rows.safety), options))
    except Exception as error:  # reported as the trial's error, never as NSF
        return TrialError.of(error, table)


def _unadjusted(table: Sample, sample: np.ndarray, options: Options) -> Selected:
    """The start of the path: the user's rule, or a model at their operating point."""
    start, rows = time.perf_counter(), table.take(sample)
    family = options.specification.problem(rows, make_claim(rows, options, rows.table)).family
    scorer, seconds = family.scorer(np.zeros(family.tilts.shape[1])), time.perf_counter() - start
    base, _ = scorer.scores(table.inputs(options.use_sensitive))
    return Selected(PackedOutputs(table.target.outputs(base)), seconds)


def judge_trial(
    population: Population, options: Options, split: TrialSplit, selected: Selected | TrialError
) -> dict[str, Any]:
    population = population.serving(options)
    row = {"algorithm": options.variant, "n": split.n, "trial": split.trial, "solution_found": False}
    row |= dict.fromkeys(("predicted_bound", "actual_bound", "true_g", "accuracy"), math.nan)
    row |= {"violation": False, "useful": False, "error": ""}
    row |= dict.fromkeys(
        (*FAVOURED, "true_gap", "fit_seconds", *population.rate_names, *population.outcome_names), math.nan
    )
    row["held_out_rows"] = math.nan
    if isinstance(selected, TrialError):
        return row | {"error": selected.message}
    try:
        results = _results(population, options, split, selected.choice)
    except Exception as error:  # as above
        return row | {"error": TrialError.of(error, population.sample).message}
    return row | results | {"fit_seconds": selected.seconds + results.get("fit_seconds", 0.0)}


def run_trial(population: Population, options: Options, n: int, trial: int) -> dict[str, Any]:
    split = split_trial(population, options, n, trial)
    return judge_trial(population, options, split, select_trial(population, options, split))


def _results(
    population: Population, options: Options, split: TrialSplit, selected: Selection | PackedOutputs | None
) -> dict[str, Any]:
    table = population.sample
    if selected is None:
        return {}
    if isinstance(selected, Selection):
        claim = selected.candidate.claim
        tested, outputs = _test_path(table, split.rows, selected)
    else:
        claim = make_claim(table, options)
        tested, outputs = _test_outputs(table, split.rows, options, claim, selected.values)
    if outputs is None:
        return tested
    weights = population.trial_weights(split.n, split.drawn)
    stats, figures, is_good = population.judged(options, claim, outputs, weights)
    true_g = float(stats.value(claim.expression)[0])
    is_fair = true_g <= 0 or _is_rounding(claim, stats)
    return tested | {
        "solution_found": True,
        "true_g": true_g,
        "violation": not is_fair,
        "useful": is_fair and is_good,
        "held_out_rows": float(np.count_nonzero(weights.held_out)),
        "true_gap": true_gap(options.constraints, claim.expression, stats),
        **figures,
    }


def _is_rounding(claim: Claim, stats: SufficientStatistics) -> bool:
    """A true g of exactly 0 is no violation. Each mean is nudged, since g may be in any unit."""
    low, _ = enclose(claim.expression, lambda each: tuple(stats.estimate(each.mean) * NUDGES))
    return bool(-math.inf < low <= 0)


def _test_path(table: Sample, rows: Split, selection: Selection) -> _Judged:
    start = time.perf_counter()
    verdict, stats, model, candidate, *_ = judge(table, rows, selection)
    seconds = time.perf_counter() - start
    reported = favoured = (
        candidate.predicted_bound(verdict.model),
        reported_bound(candidate.claim, candidate.procedure, stats, verdict),
    )
    if len(candidate.procedure.preference) > 1:
        favoured = _favoured_bounds(candidate, stats)
    figures = _test_figures(reported, favoured, seconds)
    if not verdict.passed:
        return figures, None
    return figures, model.outputs(table.inputs(model.use_sensitive))


def _favoured_bounds(candidate: Candidate, stats: SufficientStatistics) -> tuple[float, float]:
    """The safety rows pick the returned model of a path, so only one picked before them can test the forecast."""
    model = candidate.procedure.fallback
    alone = Procedure(
        tuple(replace(sequence, order=(0,)) for sequence in candidate.procedure.sequences), (0,), 0
    )
    own = stats.only([model])
    verdict = safety_test(candidate.claim, alone, own)
    return candidate.predicted_bound(model), reported_bound(candidate.claim, alone, own, verdict)


def _test_outputs(table: Sample, rows: Split, options: Options, claim: Claim, outputs: np.ndarray) -> _Judged:
    if not options.has_safety_test:
        return {}, outputs
    start = time.perf_counter()
    candidate, safety = (
        table.take(part).statistics(outputs[None, part], claim) for part in (rows.candidate, rows.safety)
    )
    procedure, sizes = claim.rule.for_one_model(claim), Sizes(1.0, len(rows.safety) / len(rows.candidate))
    verdict = safety_test(claim, procedure, safety)
    predicted = options.chosen_variant.predicted_bound(claim, procedure, candidate, sizes)
    bounds = predicted, reported_bound(claim, procedure, safety, verdict)
    figures = _test_figures(bounds, bounds, time.perf_counter() - start)
    return figures, outputs if verdict.passed else None


def _test_figures(
    reported: tuple[float, float], favoured: tuple[float, float], seconds: float
) -> dict[str, float]:
    return dict(zip((*BOUNDS, *FAVOURED, "fit_seconds"), (*reported, *favoured, seconds), strict=True))
