"""Labelled and unlabelled rows are two samples, perhaps of two populations.

Where there are unlabelled rows, the strata get one more column that says which table a row is from, and
every measure is confined to one table. An unlabelled row is counted under the label 0, which no measure
that is allowed to read it can tell from 1.
"""

import numpy as np

from .cells import by_decision, indicator
from .expression import Expression, Measure, Operation, leaves
from .measures import Group
from .tally import Strata

SOURCE = "(table)"
LABELLED, UNLABELLED = "labelled", "unlabelled"


def reads_labels(measure: Measure) -> bool:
    by_label = (by_decision(indicator(cells)[None]) for cells in (measure.rate.rows, measure.rate.event))
    return any((negative != positive).any() for negative, positive in by_label)


def on_its_table(constraint: Expression) -> Expression:
    """On the labelled rows if any of its measures reads a label, and otherwise on the unlabelled ones."""
    condition = (SOURCE, LABELLED if any(map(reads_labels, leaves(constraint))) else UNLABELLED)

    def confined(part: Expression) -> Expression:
        if isinstance(part, Operation):
            return Operation(part.operator, tuple(map(confined, part.operands)))
        return (
            Measure(part.name, tuple(sorted((*part.group, condition)))) if isinstance(part, Measure) else part
        )

    return confined(constraint)


def check_sources(expression: Expression, strata: Strata) -> None:
    for measure in leaves(expression) if SOURCE in strata.columns else ():
        if source_of(measure.group) not in ((LABELLED,) if reads_labels(measure) else (LABELLED, UNLABELLED)):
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
