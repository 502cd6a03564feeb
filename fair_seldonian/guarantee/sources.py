"""Labelled and unlabelled rows are two samples, perhaps of two populations.

Where there are unlabelled rows, the strata get one more column that says which table a row is from, and
every measure is confined to one table. An unlabelled row is given the lowest label, which no measure
that is allowed to read it can tell from any other.
"""

from dataclasses import replace

import numpy as np

from .expression import Expression, leaves, with_measures
from .means import Group
from .measures import reads_labels
from .rows import Strata

SOURCE = "(table)"
LABELLED, UNLABELLED = "labelled", "unlabelled"


def on_its_table(constraint: Expression) -> Expression:
    """On the labelled rows if any of its measures reads a label, and otherwise on the unlabelled ones."""
    condition = (
        SOURCE,
        LABELLED if any(reads_labels(each.name) for each in leaves(constraint)) else UNLABELLED,
    )
    return with_measures(
        constraint, lambda each: replace(each, group=tuple(sorted((*each.group, condition))))
    )


def check_sources(expression: Expression, strata: Strata) -> None:
    for measure in leaves(expression) if SOURCE in strata.columns else ():
        if source_of(measure.group) not in (
            (LABELLED,) if reads_labels(measure.name) else (LABELLED, UNLABELLED)
        ):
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
    labelled = labelled_strata(strata)
    return labelled if labelled.all() else ~labelled
