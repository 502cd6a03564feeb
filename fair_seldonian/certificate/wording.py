"""A certificate's verdict, promise, assumptions and disclosure in words."""

from collections.abc import Iterator
from typing import NamedTuple, cast

from ..guarantee.groups import LABEL_MISSING, LABELLED, UNLABELLED
from ..guarantee.reweighting import MOST_CAPPED
from ..spelling import listing, quote
from .record import CertificateRecord, DecisionOutcomes, LabelledOutcomes, PopulationRecord, SeveralLabels

DIAGNOSTIC = "diagnostic"
_OF_LITTLE_USE = (
    "little_gain",
    "nearly_constant",
    "no_more_accurate",
    "costs_no_less",
    "no_better_than_constant",
)


class Vocabulary(NamedTuple):
    """The words that differ between decisions and predictions."""

    outputs: str
    promised: str
    given: str  # the user's own model
    what_is_fixed: str
    adjustment_does: str


_OF_DECISIONS = Vocabulary(
    "decisions",
    "0/1 decisions",
    "given rule",
    "The given model or score, and its cut-off, were",
    "moves each row's cut-off by the columns that it reads",
)
_OF_CLASSES = _OF_DECISIONS._replace(
    promised="classes that are decided",
    what_is_fixed="The given model was",
    adjustment_does="moves each row's odds between the classes by the columns that it reads",
)
_OF_PREDICTIONS = Vocabulary(
    "predictions",
    "unrounded predictions",
    "given model",
    "The given model or score was",
    "shifts each prediction by the columns that it reads",
)


def vocabulary_of(record: CertificateRecord) -> Vocabulary:
    if isinstance(record.labels, SeveralLabels):
        return _OF_CLASSES
    return _OF_DECISIONS if record.range is None else _OF_PREDICTIONS


def is_given(record: CertificateRecord) -> bool:
    """Whether the unconstrained model is the user's own."""
    return record.evidence.path is not None and record.evidence.path.is_given


def labelled_outcomes(record: CertificateRecord) -> LabelledOutcomes | None:
    return getattr(record.outcomes, "labelled", None)


def range_text(ends: list[float]) -> str:
    return " to ".join(f"{end:,.15g}" for end in ends)


def chance_text(record: CertificateRecord) -> str:
    """Of error: delta."""
    return f"{'about ' if record.approximate else ''}{_percent(record.delta)}"


def headline(record: CertificateRecord) -> str:
    if not record.passed:
        failure = "Not certified" if record.is_audit else "No Solution Found"
        return f"{failure}, by an approximate test" if record.approximate else failure
    if record.own_inequality:
        return f"Certified only if {record.inequality} is valid"
    certified = "Certified only approximately" if record.approximate else "Certified"
    return f"{certified}, but of little use" if is_of_little_use(record) else certified


def is_of_little_use(record: CertificateRecord) -> bool:
    """Of a trained model."""
    return not record.is_audit and any(each.code in _OF_LITTLE_USE for each in record.warnings)


def verdict_text(record: CertificateRecord) -> str:
    """The headline, within a sentence or a table."""
    text = headline(record).replace("Solution Found", "solution found")
    return text[0].lower() + text[1:]


def bound_kind(record: CertificateRecord) -> str:
    """What the actual bound is. It is only a diagnostic under `tight`, or if worked out without some rows."""
    evidence = record.evidence
    if (
        evidence.sequences
        or evidence.windows
        or (evidence.counts is not None and any(evidence.withheld or ()))
    ):
        return DIAGNOSTIC
    if record.own_inequality:
        return "unchecked confidence bound"
    return "approximate confidence bound" if record.approximate else "confidence bound"


def bound_meaning(record: CertificateRecord) -> str:
    kind = bound_kind(record)
    if kind == DIAGNOSTIC:
        return (
            "The actual bound is a diagnostic, with no guarantee: about the least limit on g that these rows "
            "would have passed. Only g ≤ 0 was tested."
        )
    return f"The actual bound is a one-sided {_percent(1 - record.delta)} {kind} on g."


def promise(record: CertificateRecord) -> str:
    """What follows the headline."""
    outputs = vocabulary_of(record).outputs
    if not record.passed and record.is_audit:
        return f"These rows do not show that the {outputs} meet the constraints."
    if not record.passed:
        return "These rows do not show that any model tried meets the constraints."
    said = [
        f"The {outputs} passed the safety test. An unlucky sample can mislead this procedure, but the chance of "
        f"drawing one on which it certifies {outputs} that break a constraint is at most {chance_text(record)}."
    ]
    tables = set() if record.is_audit else set(record.tested_on or ())
    if tables >= {LABELLED, UNLABELLED}:
        said.append(
            "Each constraint is about the population of the rows that it was tested on, labelled or unlabelled."
        )
    elif UNLABELLED in tables:
        said.append("It is about the population of the unlabelled rows.")
    if record.people:
        said.append("It is about a random row of a random person.")
    if record.attempts > 1:
        said.append(
            f"That is for one attempt. These rows have had {record.attempts}: the chance is at most "
            f"{_percent(min(1.0, record.attempts * record.delta))} if all were fixed in advance, and otherwise there "
            "is no guarantee."
        )
    return " ".join(said)


def population_text(record: CertificateRecord) -> str:
    population = cast(PopulationRecord, record.population)
    if population.shares:
        shares = ", ".join(f"{_percent(share)} {quote(group)}" for group, share in population.shares.items())
        whose = f"a population in which {quote(population.column)} is {shares}"
    else:
        whose = (
            f"the population that the weights {quote(population.column)} describe, capped at {population.cap:.1f} "
            f"times their mean, which removes at most {MOST_CAPPED:.0%} of the weight behind any measure in these rows"
        )
        if population.max_weight is None:
            whose += (
                ". The cap comes from these rows, so rare people who weigh more count for less than their weight, "
                "and may be unseen. To cover them, give the design's largest weight as max_weight"
            )
    return (
        f"It is about {whose}. Of {population.rows:,} rows, {record.rows.safety:,} were effectively tested: they were "
        "thinned at random to a plain sample of it."
    )


def assumptions(record: CertificateRecord) -> Iterator[str]:
    terms = vocabulary_of(record)
    if record.own_inequality:
        yield f"The inequality {record.inequality} is valid at every number of rows."
    once = ""
    if record.population:
        once = ", but for the groups' shares" if record.population.shares else ", once they are weighted"
    yield (
        f"The {'people' if record.people else 'rows'} are independent draws from the population that the "
        f"{terms.outputs} will be made on{once}, and their labels and groups are right."
    )
    if record.range is not None:
        yield (
            f"Every {'label and prediction' if record.is_audit else 'label'} in that population lies from "
            f"{range_text(record.range.labels)}, as was known before these rows were seen."
        )
    if record.is_audit:
        yield f"Whatever made the {terms.outputs} was fixed without seeing these rows, and decides each row by itself."
    elif is_given(record):
        yield f"{terms.what_is_fixed} not trained or tuned on these rows or people, and it scores each row by itself."
    else:
        yield "Nothing that shaped the features or the estimator beforehand learned from these rows."
    has_label_gaps = any(values[-1:] == [LABEL_MISSING] for values in record.evidence.strata)
    has_tables = record.tested_on is not None and not record.is_audit and not has_label_gaps
    if has_tables and (record.range or labelled_outcomes(record)):
        yield "No person has both a labelled and an unlabelled row."
    yield "The constraints, the settings and the seed were chosen before any safety result on these rows was seen."
    yield f"The promise is about the {terms.promised}, and covers only the groups, merged spellings and rows listed here."
    if record.evidence.sequences or record.evidence.windows:
        yield "Only the claim g ≤ 0 carries the guarantee. The numeric bounds are diagnostics."


def disclosure(record: CertificateRecord) -> list[str]:
    """What the adjustment of a certified model does. None if its path is not on record."""
    path, model, terms = record.evidence.path, record.returned_model, vocabulary_of(record)
    if path is None or model is None:
        return []
    columns = record.evidence.sensitive
    whose = terms.given if path.is_given else "unconstrained model"
    learned = f"{terms.adjustment_does}."
    if columns:
        learned = (
            f"is learned from the groups ({listing(columns)}). It {terms.adjustment_does}, and so may act through "
            "proxies for the groups."
        )
    if isinstance(record.outcomes, DecisionOutcomes):
        moved = f"It changed {record.outcomes.changed or 0:.1%} of the decisions of the {whose}."
        for every in (record.changes or [])[:1]:
            moved = f"It changed {every.to_positive + every.to_negative:,} of {every.rows:,} decisions of the {whose}."
        unmoved = f"No decision is changed: they are those of the {whose}."
    else:
        moved = f"It moved the predictions of the {whose} by {(path.shifts or path.offsets)[model]:.3g} on average."
        unmoved = f"The predictions are those of the {whose}, clipped to the range."
    said = [unmoved, f"In its alternatives, the adjustment {learned}"]
    if path.multipliers[model]:
        said = [f"The adjustment {learned}", moved]
    if record.adjustment and record.adjustment[0].code != "adjustment_reads":  # so it has no proxies
        said = [moved if path.multipliers[model] else unmoved]
    # That it reads a protected column is a next step.
    said += (str(each) for each in record.adjustment if each.code != "reads_protected")
    if path.reads_groups:
        said.append(
            "The model reads a person's group when it decides. Some laws forbid that, even to make decisions fairer."
        )
    return said


def candidates_text(record: CertificateRecord) -> str:
    """Where accuracy comes from, when no safety row has a label."""
    labelled, path = labelled_outcomes(record), record.evidence.path
    assert labelled is not None and path is not None
    rows = f"{labelled.count:,} labelled"
    if path.is_given:
        return f"on the {rows} candidate rows, which the given rule was not trained on"
    if path.learned_from_candidates:
        return f"on the {rows} rows that it learned from"
    return f"by cross-validation on the {rows} candidate rows"


def constraint_lines(record: CertificateRecord) -> list[str]:
    tables = record.tested_on or []
    if len(set(filter(None, tables))) < 2:
        return list(record.constraints)
    return [
        f"{text}  ({table} rows)" if table else text
        for text, table in zip(record.constraints, tables, strict=True)
    ]


def costs_text(record: CertificateRecord) -> str | None:
    """None where the loss is not a cost, or is the error rate."""
    costs = record.evidence.path and record.evidence.path.costs
    if record.costs is not None:
        return (
            f"a false positive costs {record.costs['FP']:.4g} and a false negative {record.costs['FN']:.4g}"
        )
    if not costs or costs.fp == costs.fn:
        return None
    implied = "" if record.operating_point and record.operating_point.costs else ", as the cut-off implies"
    return f"a false positive costs {costs.fp:.4g} and a false negative {costs.fn:.4g}{implied}"


def _percent(share: float) -> str:
    return f"{100 * share:.6g}%"
