"""Split, select, test. The estimator, the flows and the studies all call these."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .certificate.issuing import issue_training_certificate
from .certificate.record import FORMAT_VERSION, Certificate
from .constraints.binding import bind, refuse_merged_groups, refuse_without_labels
from .data.encoder import MAX_ENCODED_COLUMNS
from .data.identifiers import refuse_named_quantities
from .data.label_copies import refuse_label_copies
from .data.precision import narrow_columns
from .data.sample import Sample
from .data.sensitive import KEEP, unknown_wordings
from .errors import InputError, estimator_faults
from .guarantee.cells import NAMES
from .guarantee.cuts import Census
from .guarantee.expression import measures_in, with_measures
from .guarantee.measures import COST
from .guarantee.rows import ByModel
from .guarantee.safety import Claim, Verdict, safety_test
from .guarantee.sources import LABELLED, UNLABELLED, on_its_table, on_known_labels
from .guarantee.split import Roster, Split, sample_seed, shuffled_order, split_rows
from .guarantee.tally import Tally
from .models.fixedness import require_fixed_outputs, require_lone_scores
from .models.model import Model, choices_digest
from .models.reasons import reference_of
from .models.scorer import outputs_of, tilted
from .selection.candidate import Candidate, propose
from .selection.ground import Ground
from .selection.predicted import Sizes
from .settings import Settings
from .storage.model_folder import model_digest

_CHECKED_ROWS = 20_000  # on which a user's rule is tried before the work starts
_SEALING_ROWS = 10_000  # on which the stored model must score as the tested one


@dataclass(frozen=True)
class Selection:
    candidate: Candidate
    settings: Settings


@dataclass(frozen=True)
class Outcome:
    certificate: Certificate
    model: Model | None


def make_claim(dataset: Sample, settings: Settings, known: Census | None = None) -> Claim:
    """About the groups of `known`, or else of these rows."""
    constraints, complete, cuts = bind(settings.constraints, dataset.table.strata, known or dataset.census)
    scale_of = settings.recipe.scale_of
    constraints = tuple(
        with_measures(each, lambda m: replace(m, scale=scale_of(m.name))) for each in constraints
    )
    if dataset.is_labelled is not None:
        constraints = tuple(map(on_known_labels if dataset.has_label_gaps else on_its_table, constraints))
    return Claim(
        constraints,
        float(settings.delta),
        settings.chosen_variant.rule,
        settings.chosen_inequality,
        complete,
        cuts=cuts,
    )


def require_certifiable(settings: Settings) -> None:
    if not settings.has_safety_test:
        raise InputError(
            f"{settings.variant} is a baseline with no safety test, so it certifies nothing. Use it in a study, "
            "or choose another, such as tight."
        )
    if settings.selector is not None:
        raise InputError(
            "algorithm.selector is for studies: its models cannot be stored, so none could be bound to a "
            "certificate. To certify one, fit it on other rows and audit its decisions."
        )


def check_constraints(dataset: Sample, settings: Settings) -> None:
    if not len(dataset.labelled_rows):
        refuse_without_labels(settings.constraints)
    refuse_merged_groups(settings.constraints, dataset.merged_spellings)
    try:
        claim = make_claim(dataset, settings)
        claim.pieces  # noqa: B018  (opening them applies the limit)
    except InputError as error:
        if dataset.strata.columns:
            raise
        raise InputError(
            f"The constraint is about groups, so sensitive_features is needed. {error}"
        ) from None
    settings.chosen_variant.check(claim)
    if claim.reads_labels:
        refuse_label_copies(dataset)
    if dataset.adverse is not None and not _is_alike_both_ways(claim, dataset):
        raise InputError(
            f"By its name, {dataset.adverse!r} marks a bad outcome, and the verdict depends on which outcome is "
            "positive. Say which with pos_label (data.positive): 0 if the favourable one is 0, or 1 to keep 1 and high "
            "scores. If it is a score and a low one is favourable, set low_is_positive."
        )


def _is_alike_both_ways(claim: Claim, dataset: Sample) -> bool:
    """Whether the comparisons stay the same when the labels change places, as for a gap between selection rates."""
    strata = dataset.counted[1]
    arbitrary = np.random.default_rng(0).lognormal(5, 2, (20, len(strata.values), len(NAMES))).astype(int) + 1

    def values(counts: np.ndarray) -> np.ndarray:
        return np.sort(list(map(Tally(strata, counts).value, claim.comparisons)), axis=0)

    return np.allclose(values(arbitrary), values(arbitrary[..., ::-1]))


def refuse_idle_costs(claim: Claim, settings: Settings, command: str) -> None:
    if settings.costs is not None and not any(each.name == COST for each in measures_in(claim.expression)):
        raise InputError(
            f"{command} takes no costs unless a constraint has COST: it tests the decisions as they were made."
        )


def check_problem(dataset: Sample, settings: Settings) -> None:
    """Raises every InputError that can be known before the work starts."""
    require_certifiable(settings)
    check_inputs(dataset, settings)
    settings.recipe.check_rows(dataset.take(split_data(dataset.roster, settings).candidate[:_CHECKED_ROWS]))


def check_inputs(dataset: Sample, settings: Settings) -> None:
    if len(dataset) < 2:
        raise InputError("There is only 1 sample, and one row cannot be split.")
    check_constraints(dataset, settings)
    if settings.use_sensitive and not dataset.strata.columns:
        raise InputError("use_sensitive is on, but no sensitive_features were given.")
    columns = len(dataset.inputs(settings.use_sensitive).columns)
    if columns == 0:
        raise InputError("No feature is left once the label and the sensitive columns are set aside.")
    if columns > MAX_ENCODED_COLUMNS:
        raise InputError(
            f"There are {columns:,} features; the limit is {MAX_ENCODED_COLUMNS:,} encoded columns."
        )
    rows = dataset.labelled_rows
    refuse_named_quantities(dataset.inputs(False).take(rows), dataset.stratum[rows], dataset.labels[rows])
    if settings.estimator is not None and not settings.recipe.is_trained:
        from sklearn.base import clone

        with estimator_faults("be copied by scikit-learn's clone"):
            clone(settings.estimator)


def split_data(roster: Roster, settings: Settings) -> Split:
    """Each table that a constraint is tested on is split alike. Untested labelled rows are all candidates."""
    seed, tested = int(settings.seed), settings.tested_tables(roster)
    tables = dict(zip((LABELLED, UNLABELLED), roster.independent_rows(seed), strict=True))
    share, candidate, safety = settings.candidate_share(max(1, len(tables[tested[0]]))), [], []
    for (name, rows), digest in zip(tables.items(), roster.digests, strict=True):
        own_seed = sample_seed(seed, digest)
        if name in tested:
            split = split_rows(len(rows), share, own_seed)
            candidate.append(rows[split.candidate])
            safety.append(rows[split.safety])
        elif name == LABELLED:
            candidate.append(rows[shuffled_order(len(rows), own_seed)])
    return Split(np.concatenate(candidate), np.concatenate(safety))


def select_candidate(
    dataset: Sample, split: Split, settings: Settings, *, is_trial: bool = False
) -> Selection:
    """Of the safety rows this reads only their number. A study's trial covers the groups of its whole table."""
    rows, recipe = dataset.take(split.candidate), settings.recipe
    ground = fit_ground(rows, make_claim(rows, settings, rows.table if is_trial else None), settings)
    if str(recipe.point) and not is_trial:  # a small trial may decide all alike by chance
        recipe.check_decisions(ground.family.base > 0, rows)
    sizes = Sizes(1.0, len(split.safety) / sum(map(len, tested_parts(rows, settings, dataset.roster))))
    return Selection(propose(ground, sizes)[0], settings)


def tested_parts(rows: Sample, settings: Settings, roster: Roster) -> list[np.ndarray]:
    """The positions of the rows of each table that gives safety rows."""
    if not roster.unlabelled:
        return [np.arange(len(rows))]
    return [np.flatnonzero(rows.is_labelled == (name == LABELLED)) for name in settings.tested_tables(roster)]


def fit_ground(rows: Sample, claim: Claim, settings: Settings) -> Ground:
    variant, seed = settings.chosen_variant, int(settings.seed)
    return settings.recipe.ground(rows, claim, variant, settings.use_sensitive, seed)


def judge(dataset: Sample, split: Split, selection: Selection) -> tuple[Verdict, Tally, Model]:
    """The verdict, its evidence, and the model that it is about, certified or not."""
    candidate, use_sensitive = selection.candidate, bool(selection.settings.use_sensitive)
    rows = dataset.take(split.safety)
    base, tilt = candidate.scorer.scores(rows.inputs(use_sensitive))
    path, clip = candidate.path, None if rows.y_range is None else candidate.claim.ranges[2:]
    multipliers, offsets = path.multipliers.tolist(), path.offsets.tolist()
    outputs = ByModel(
        lambda at: outputs_of(tilted(base, tilt, multipliers[at], offsets[at]), clip),
        range(len(offsets)),
    )
    tally = rows.tally(outputs, candidate.claim)
    verdict = safety_test(candidate.claim, candidate.procedure, tally)
    model = Model(
        candidate.scorer,
        float(path.multipliers[verdict.model]),
        dataset.classes,
        tuple(column.name for column in dataset.features.columns),
        isinstance(dataset.features.given, pd.DataFrame),
        dataset.strata.columns,
        tuple(tuple(sorted(set(values))) for values in zip(*dataset.strata.values, strict=True)),
        use_sensitive,
        FORMAT_VERSION,
        offset=float(path.offsets[verdict.model]),
        clip=clip,
    )
    if verdict.passed and not model.scorer.is_row_by_row:
        require_fixed_outputs(model, rows, outputs[verdict.model])
    return verdict, tally, model


def run_safety_test(dataset: Sample, split: Split, selection: Selection) -> Outcome:
    verdict, tally, model = judge(dataset, split, selection)
    digest = None
    if verdict.passed:
        tested = dataset.take(split.safety[:_SEALING_ROWS]).inputs(model.use_sensitive)
        reference = reference_of(model, dataset.take(split.candidate[-_SEALING_ROWS:]))
        if not model.scorer.is_row_by_row:
            require_lone_scores(model, tested)
        path = selection.candidate.path
        choices = choices_digest(path.multipliers, path.offsets, verdict.certified)
        scorer, narrow = model.scorer.sealed(tested), narrow_columns(dataset.features)
        model = replace(model, scorer=scorer, reference=reference, choices=choices, narrow=narrow)
        if model.use_sensitive and model.missing_groups == KEEP:
            model = replace(model, unknown_groups=unknown_wordings(selection.settings.unknown_groups))
        digest = model_digest(model)
    certificate = issue_training_certificate(
        dataset, split, selection.settings, selection.candidate, tally, verdict, digest
    )
    return Outcome(certificate, model if verdict.passed else None)
