"""Split, select, test. The estimator, the flows and the studies all call these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from .certificate import Certificate
from .certificate.draft import Judgement, training_draft
from .constraints.formulas import infix
from .constraints.own_measures import defined
from .constraints.resolution import (
    bind,
    by_class,
    own_measures_in,
    refuse_merged_groups,
    refuse_without_labels,
)
from .data.encoder import MAX_ENCODED_COLUMNS
from .data.features import Features, narrow_columns
from .data.identifiers import refuse_named_quantities
from .data.outputs import MEDIAN
from .data.sample import Sample
from .data.sensitive import unknown_wordings
from .data.targets import Target
from .declarations import KEEP
from .errors import InputError, estimator_faults
from .guarantee.expression import with_estimands
from .guarantee.groups import LABELLED, UNLABELLED, GroupCounts, on_its_table, on_known_labels, without_source
from .guarantee.means import CELL_NAMES
from .guarantee.measures import Catalogue, uses_costs
from .guarantee.reweighting import MOST_CAPPED, Weights
from .guarantee.rows import ByModel
from .guarantee.safety import Claim, Verdict, safety_test
from .guarantee.split import SamplingFrame, Split, sample_seed, shuffled_order, split_rows
from .guarantee.statistics import SufficientStatistics
from .models.adjustments import tilted
from .models.group_cut_offs import GroupCutOffs
from .models.model import Model, choices_digest, require_fixed_outputs, require_lone_scores
from .models.reasons import reference_of
from .models.sql import spellings_of
from .options import Options, candidate_share
from .selection.forecast import Sizes
from .selection.group_plan import GroupPlan, cut_off_in, rows_of
from .selection.search import Candidate, larger_shift, propose
from .spelling import value_text

_CHECKED_ROWS = 20_000  # on which a user's rule is tried before the work starts
_SEALING_ROWS = 10_000  # on which the stored model must score as the tested one


@dataclass(frozen=True)
class Selection:
    candidate: Candidate
    options: Options


@dataclass(frozen=True)
class Outcome:
    certificate: Certificate
    model: Model | None


def make_claim(sample: Sample, options: Options, known: GroupCounts | None = None) -> Claim:
    """About the groups of `known`, or else of these rows."""
    constraints, complete, exclusions = bind(
        options.constraints, sample.table.strata, known or sample.group_counts
    )
    scale_of, target = options.specification.scale_of, sample.target
    classes = (
        tuple(map(value_text, target.classes)) if len(target.classes) > 2 or options.names_classes else ()
    )
    if classes or options.names_classes:
        positive = None if target.positive is None else value_text(target.positive)
        constraints = tuple(by_class(each, classes, positive) for each in constraints)
    own = own_measures_in(options.constraints)
    catalogue = Catalogue(classes, tuple(defined(each, target.classes, target.range) for each in own))
    for before, after in zip(own, catalogue.own, strict=True):
        if after.reads_labels > before.reads_labels and sample.is_labelled is not None:
            raise InputError(
                f"The measure {after.name} reads the labels, so give it only rows that have one."
            )
    constraints = tuple(
        with_estimands(each, lambda m: replace(m, scale=scale_of(m.name), catalogue=catalogue))
        for each in constraints
    )
    if sample.is_labelled is not None:
        constraints = tuple(map(on_known_labels if sample.has_label_gaps else on_its_table, constraints))
    return Claim(
        constraints,
        float(options.delta),
        options.chosen_variant.rule,
        options.chosen_inequality,
        complete,
        exclusions=exclusions,
    )


def require_certifiable(options: Options) -> None:
    if not options.has_safety_test:
        raise InputError(
            f"{options.variant} is a baseline with no safety test, so it certifies nothing. Use it in a study, "
            "or choose another, such as tight."
        )
    if options.selector is not None:
        raise InputError(
            "algorithm.selector is for studies: its models cannot be stored, so none could be bound to a "
            "certificate. To certify one, fit it on other rows and audit its decisions."
        )
    if options.safety_test is not None:
        raise InputError(
            "algorithm.safety_test is for studies: nothing here vouches for your own test, so it certifies nothing."
        )


def check_constraints(sample: Sample, options: Options) -> None:
    options.specification.check_constraint_is_given()
    options.specification.check_target(sample.target)
    if sample.reweighting is not None and (options.selection_rate or options.threshold == MEDIAN):
        raise InputError(
            f"{'selection_rate' if options.selection_rate else 'threshold=median'} counts every row alike, so it cannot "
            "be combined with sample_weight (data.weight) or target_shares. Give the threshold as a number."
        )
    if not len(sample.labelled_rows):
        refuse_without_labels(options.constraints)
    refuse_merged_groups(options.constraints, sample.merged_spellings)
    try:
        claim = make_claim(sample, options)
        claim.hypotheses  # noqa: B018  (opening them applies the limit)
    except InputError as error:
        if sample.strata.sensitive:
            raise
        raise InputError(
            f"The constraint is about groups, so sensitive_features is needed. {error}"
        ) from None
    options.chosen_variant.check(claim)
    sample.refuse_outputs_as_controls()
    if claim.reads_labels:
        sample.refuse_label_copies()
    if sample.adverse is not None and not _is_alike_both_ways(claim, sample):
        raise InputError(
            f"By its name, {sample.adverse!r} marks a bad outcome, and the verdict depends on which outcome is "
            "positive. Say which with pos_label (data.positive): 0 if the favourable one is 0, or 1 to keep 1 and high "
            "scores. If it is a score and a low one is favourable, set low_is_positive."
        )


def _is_alike_both_ways(claim: Claim, sample: Sample) -> bool:
    """Whether the comparisons stay the same when the labels change places, as for a gap between selection rates."""
    strata = sample.counted[1]
    arbitrary = (
        np.random.default_rng(0).lognormal(5, 2, (20, len(strata.values), len(CELL_NAMES))).astype(int) + 1
    )

    def values(counts: np.ndarray) -> np.ndarray:
        return np.sort(list(map(SufficientStatistics(strata, counts).value, claim.comparisons)), axis=0)

    return np.allclose(values(arbitrary), values(arbitrary[..., ::-1]))


def refuse_idle_costs(claim: Claim, options: Options, command: str) -> None:
    if options.costs is not None and not any(uses_costs(each.name) for each in claim.estimands):
        raise InputError(
            f"{command} takes no costs unless a constraint has COST: it tests the decisions as they were made."
        )


def check_problem(sample: Sample, options: Options) -> None:
    """Raises every InputError that can be known before the work starts."""
    require_certifiable(options)
    check_inputs(sample, options)
    if options.estimator is not None or options.specification.is_given:
        candidates = split_data(sample.sampling_frame, options).candidate
        options.specification.check_rows(sample.take(candidates[:_CHECKED_ROWS]))


def check_inputs(sample: Sample, options: Options) -> None:
    if len(sample) < 2:
        raise InputError("There is only 1 sample, and one row cannot be split.")
    check_constraints(sample, options)
    if options.use_sensitive and not sample.strata.sensitive:
        raise InputError("use_sensitive is on, but no sensitive_features were given.")
    columns = len(sample.inputs(options.use_sensitive).columns)
    if columns == 0:
        raise InputError("No feature is left once the label and the sensitive columns are set aside.")
    if columns > MAX_ENCODED_COLUMNS:
        raise InputError(
            f"There are {columns:,} features; the limit is {MAX_ENCODED_COLUMNS:,} encoded columns."
        )
    if sample.weights is not None and sample.classes and sample.is_labelled is None:
        for at in np.flatnonzero(np.bincount(sample.labels, sample.weights) == 0):
            raise InputError(f"Every row of the class {sample.classes[at]!r} has the weight 0.")
    options.specification.permissions(sample)
    labelled = sample if sample.is_labelled is None else sample.take(sample.labelled_rows)
    refuse_named_quantities(labelled.inputs(False), labelled.groups[0], labelled.labels)
    if options.estimator is not None and not options.specification.is_trained:
        from sklearn.base import clone

        with estimator_faults("be copied by scikit-learn's clone"):
            clone(options.estimator)


def split_data(sampling_frame: SamplingFrame, options: Options) -> Split:
    """Each table that a constraint is tested on is split alike. Untested labelled rows are all candidates."""
    seed, tested = options.seed, options.tested_tables(sampling_frame)
    tables = dict(zip((LABELLED, UNLABELLED), sampling_frame.independent_rows(seed), strict=True))
    share = candidate_share(options.candidate_ratio, max(1, len(tables[tested[0]])))
    candidate, safety = [], []
    for (name, rows), digest in zip(tables.items(), sampling_frame.digests, strict=True):
        own_seed = sample_seed(seed, digest)
        if name in tested:
            split = split_rows(len(rows), share, own_seed)
            candidate.append(rows[split.candidate])
            safety.append(rows[split.safety])
        elif name == LABELLED:
            candidate.append(rows[shuffled_order(len(rows), own_seed)])
    split = Split(np.concatenate(candidate), np.concatenate(safety))
    return split.thinned(sampling_frame.reweighting, sample_seed(seed, sampling_frame.digests[1]))


def check_thinning(sample: Sample, split: Split) -> None:
    if sample.reweighting is not None and not len(split.safety):
        raise InputError(
            f"None of the {len(split.dropped):,} rows is left to test once they are thinned by "
            f"{sample.reweighting.column!r}. More are needed, above all of those that weigh the most."
        )


def check_cap(sample: Sample, split: Split, claim: Claim, outputs_of: Callable[[Sample], np.ndarray]) -> None:
    """A limit may be on a rare event, so the cap must spare both a measure's events and its other rows.

    This reads the safety rows, which only takes passes away.
    """
    if not isinstance(weights := sample.reweighting, Weights):
        return
    offered = np.r_[split.safety, split.dropped]
    if weights.values[offered].max() <= weights.cap(split.candidate):
        return
    rows = sample.take(offered)
    outputs = outputs_of(rows)
    whole, left = (
        rows.expected_statistics(outputs, claim, each.values[offered])
        for each in (weights, weights.capped(split.candidate))
    )
    for each in claim.estimands:
        before, after = (np.diff([0, *np.ravel(stats.count(each.mean))]) for stats in (whole, left))
        if (
            share := np.max((before - after) / np.maximum(before, 1e-9 * before.sum() + 1e-300))
        ) > MOST_CAPPED:
            cap = (
                "max_weight"
                if weights.max_weight
                else "the largest weight among the rows that are not tested"
            )
            raise InputError(
                f"The weights {weights.column!r} are capped at {cap}, which removes up to {share:.1%} of the weight "
                f"behind {infix(each)}. The limit is {MOST_CAPPED:.0%}. Give the largest weight that the survey's "
                "design allows as max_weight."
            )


def select_candidate(sample: Sample, split: Split, options: Options, *, is_trial: bool = False) -> Selection:
    """Of the safety rows this reads only their number. A study's trial covers the groups of its whole table."""
    rows, specification = sample.take(split.candidate), options.specification
    claim = make_claim(rows, options, rows.table if is_trial else None)
    check_thinning(sample, split)
    problem = specification.problem(rows, claim)
    if not is_trial:  # a small trial may decide all alike by chance
        specification.check_unconstrained(problem.family.base, rows)
    counted = (
        sum(map(len, tested_parts(rows, options, sample.sampling_frame))) * rows.effective_size / len(rows)
    )
    sizes = Sizes(1.0, len(split.safety) / counted)
    candidate, prospect = propose(problem, sizes)
    if not is_trial:  # which gives no advice
        candidate = replace(candidate, advice=tuple(larger_shift(problem, sizes, prospect.chance)))
    return Selection(candidate, options)


def tested_parts(rows: Sample, options: Options, sampling_frame: SamplingFrame) -> list[np.ndarray]:
    """The positions of the rows of each table that gives safety rows."""
    if not sampling_frame.unlabelled:
        return [np.arange(len(rows))]
    return [
        np.flatnonzero(rows.is_labelled == (name == LABELLED))
        for name in options.tested_tables(sampling_frame)
    ]


def path_outputs(
    candidate: Candidate, target: Target, base: np.ndarray, tilt: np.ndarray
) -> Sequence[np.ndarray]:
    """By model, from some rows' scores."""
    target, path = target.tested_by(candidate.claim.estimands), candidate.path
    multipliers, offsets = path.multipliers.tolist(), path.offsets.tolist()
    return ByModel(
        lambda at: target.outputs(tilted(base, tilt, multipliers[at], offsets[at], candidate.limits)),
        range(len(offsets)),
    )


def path_model(sample: Sample, selection: Selection, at: int) -> Model:
    candidate, options = selection.candidate, selection.options
    return Model(
        candidate.scorer,
        float(candidate.path.multipliers[at]),
        sample.target.tested_by(candidate.claim.estimands),
        tuple(column.name for column in sample.features.columns),
        isinstance(sample.features.given, pd.DataFrame),
        sample.strata.sensitive,
        tuple(tuple(sorted(set(values))) for values in zip(*sample.groups[1].values, strict=True)),
        bool(options.use_sensitive),
        offset=float(candidate.path.offsets[at]),
        limits=candidate.limits,
        max_shift=None if candidate.limits is None else float(cast(float, options.max_shift)),
        bands={name: list(edges) for name, edges in sample.bands.items()},
    )


def judge(sample: Sample, split: Split, selection: Selection) -> Judgement:
    candidate, rows = selection.candidate, sample.take(split.safety)
    inputs = rows.inputs(bool(selection.options.use_sensitive))
    base, tilt = candidate.scorer.scores(inputs)
    outputs = path_outputs(candidate, sample.target, base, tilt)
    by_group = None
    if candidate.cuts_by_group:
        candidate, by_group = _with_cut_offs(candidate, rows, inputs)
        outputs = [outputs[0], rows.target.outputs(candidate.scorer.cut_at(inputs, by_group.by_row(inputs)))]
    stats = rows.statistics(outputs, candidate.claim)
    verdict = safety_test(candidate.claim, candidate.procedure, stats)
    model = path_model(sample, selection, verdict.model)
    if verdict.passed and by_group:
        model = replace(model, group_cut_offs=by_group)
    if verdict.passed and not model.scorer.is_row_by_row:
        require_fixed_outputs(model, rows, outputs[verdict.model])
    check_cap(sample, split, candidate.claim, lambda rows: model.outputs(rows.inputs(model.use_sensitive)))
    return Judgement(verdict, stats, model, candidate, rows, base, tilt)


def _with_cut_offs(candidate: Candidate, rows: Sample, inputs: Features) -> tuple[Candidate, GroupCutOffs]:
    """The windows follow from the groups' sizes, before any score is read. One outside the limits then fails."""
    plan, scorer = cast(GroupPlan, candidate.group_plan), candidate.scorer
    counted = [own for _, own in rows_of(plan.comparisons, rows)]
    windows = plan.windows(np.sum(counted, axis=1))
    sign = -1 if scorer.low_is_positive else 1
    scores = sign * scorer.own_scores(inputs)
    cut_offs = sign * np.array(
        [cut_off_in(each, scores[own]) for each, own in zip(windows, counted, strict=True)]
    )
    if candidate.limits is not None:
        cut_offs = cut_offs.clip(*np.sort(scorer.own_at(np.array(candidate.limits))))
    groups = tuple(without_source(rate.group) for rate in plan.comparisons.rates)
    procedure = replace(candidate.procedure, windows=windows)
    return replace(candidate, procedure=procedure), GroupCutOffs(groups, tuple(cut_offs.tolist()))


def run_safety_test(sample: Sample, split: Split, selection: Selection, attempts: int = 1) -> Outcome:
    judged = judge(sample, split, selection)
    if judged.verdict.passed:
        judged = judged._replace(model=_sealed(judged.model, sample, split, selection, judged.verdict))
    draft = training_draft(sample, split, selection.options, judged, attempts)
    return Outcome(Certificate(draft), judged.model if judged.verdict.passed else None)


def _sealed(model: Model, sample: Sample, split: Split, selection: Selection, verdict: Verdict) -> Model:
    """In the form that a certificate binds."""
    tested = sample.take(split.safety[:_SEALING_ROWS]).inputs(model.use_sensitive)
    path = selection.candidate.path
    if not model.scorer.is_row_by_row:
        require_lone_scores(model, tested)
    if model.use_sensitive and model.missing_groups == KEEP:
        model = replace(model, unknown_groups=unknown_wordings(selection.options.unknown_groups))
    return replace(
        model,
        reference=reference_of(model, sample.take(split.candidate[-_SEALING_ROWS:])),
        choices=choices_digest(path.multipliers, path.offsets, verdict.certified),
        scorer=model.scorer.sealed(tested),
        spellings=spellings_of(model, sample),
        narrow=narrow_columns(sample.features),
    ).defined()
