"""Labelled and unlabelled rows are two samples, perhaps of two populations.

Where there are unlabelled rows, the strata get one more column that says which table a row is from, and
every measure is confined to one table. An unlabelled row is given the lowest label, which no measure
that is allowed to read it can tell from any other.

One table with gaps in its labels is one sample. Having a label is then a trait of a row, as its group is: a measure
that reads labels is about the rows that have one, and any other is about them all.
"""

from dataclasses import replace

import numpy as np

from .expression import Expression, Measure, leaves, with_measures
from .means import Group
from .measures import reads_labels
from .rows import Strata

SOURCE = "(table)"
LABELLED, UNLABELLED = "labelled", "unlabelled"
LABEL_MISSING = "label missing"


def on_its_table(constraint: Expression) -> Expression:
    """On the labelled rows if any of its measures reads a label, and otherwise on the unlabelled ones."""
    condition = (
        SOURCE,
        LABELLED if any(reads_labels(each.name) for each in leaves(constraint)) else UNLABELLED,
    )
    return with_measures(
        constraint, lambda each: replace(each, group=tuple(sorted((*each.group, condition))))
    )


def on_known_labels(constraint: Expression) -> Expression:
    """For one table with gaps in its labels."""

    def confined(measure: Measure) -> Measure:
        if not reads_labels(measure.name):
            return measure
        return replace(measure, group=tuple(sorted((*measure.group, (SOURCE, LABELLED)))))

    return with_measures(constraint, confined)


def check_sources(expression: Expression, strata: Strata) -> None:
    if SOURCE not in strata.columns:
        return
    is_one_table = not strata.members(((SOURCE, UNLABELLED),)).any()
    anywhere = (LABELLED, UNLABELLED, None) if is_one_table else (LABELLED, UNLABELLED)
    for measure in leaves(expression):
        if source_of(measure.group) not in ((LABELLED,) if reads_labels(measure.name) else anywhere):
            raise ValueError(
                f"{measure.name} must keep to one table, and to the labelled one if it reads labels"
            )


def source_of(group: Group) -> str | None:
    return dict(group).get(SOURCE)


def without_source(group: Group) -> Group:
    return tuple(condition for condition in group if condition[0] != SOURCE)


def sensitive_strata(strata: Strata) -> Strata:
    if SOURCE not in strata.columns:
        return strata
    return Strata(strata.columns[:-1], tuple(dict.fromkeys(values[:-1] for values in strata.values)))


def labelled_strata(strata: Strata) -> np.ndarray:
    return strata.members(((SOURCE, LABELLED),) if SOURCE in strata.columns else ())


def applicant_strata(strata: Strata) -> np.ndarray:
    """Those whose decisions are reported: the unlabelled ones, if there are any."""
    unlabelled = strata.members(((SOURCE, UNLABELLED),) if SOURCE in strata.columns else ())
    return unlabelled if unlabelled.any() else ~unlabelled
