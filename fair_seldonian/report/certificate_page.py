"""The certificate as one self-contained page, for an auditor to read and print."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ..certificate import Certificate, wording
from ..certificate.alternatives import alternatives
from ..certificate.next_steps import further_advice, next_steps
from ..certificate.plain_words import by_grouping, capitalised
from ..certificate.record import CertificateRecord, MeasureFigures, Tested
from ..certificate.verification import as_shown
from ..certificate.view import CertificateView
from ..files import write_text
from ..guarantee.measures import BaseMeasure
from ..study.summary import CONFIDENCE, rate_with_interval
from .plots import GroupRate, Plot, page_plots, path_figure, rates_figures, shift_figure
from .style import Fonts, fonts_for
from .text import page

_ALTERNATIVES_SHOWN, _MOST_GROUP_COLUMNS = 8, 5


@dataclass(frozen=True)
class _MeasureSection:
    heading: str
    meaning: str
    rates: list[GroupRate]
    plots: list[Plot]


def write_certificate_page(certificate: Certificate, path: Path) -> str:
    """Returns the plots' characters that no installed font has. They stay text, for the reader's browser to set."""
    text, lacking = certificate_page(certificate)
    write_text(Path(path), text)
    return lacking


def certificate_page(certificate: Certificate) -> tuple[str, str]:
    record = as_shown(certificate.record)
    overview, vocabulary = CertificateView(record), wording.vocabulary_of(record)
    fonts = fonts_for(
        [*(each.name for each in record.measures), *(each.group for each in record.changes or ())]
    )
    measures = {each.name: each.measure for each in overview.evidence.claim.estimands}
    start = "the model with no constraint"
    if wording.is_given(record):
        start = f"the {vocabulary.given}"
    has_path = record.evidence.path is not None and getattr(record.outcomes, "changed", 0) is not None
    text = page(
        "certificate.html",
        record=record,
        overview=overview,
        verdict=wording.headline(record),
        steps=next_steps(overview),
        advice=further_advice(overview),
        groupings=_groupings(overview),
        audit_delta=overview.evidence.claim.delta,
        assumptions=list(wording.assumptions(record)),
        warnings=certificate.warnings,
        # The record cannot tell an infinite bound from an absent one.
        predicted_bound=certificate.predicted_bound,
        actual_bound=certificate.actual_bound,
        bound_kind=wording.bound_kind(record),
        bound_meaning=wording.bound_meaning(record),
        sections=[_section(each, record, fonts) for each in measures.values()],
        comparisons=_comparisons(record),
        constraints=wording.constraint_lines(record),
        start=start,
        outputs=vocabulary.outputs,
        disclosure=wording.disclosure(record),
        labelled=wording.labelled_outcomes(record),
        ranges={name: wording.range_text(ends) for name, ends in record.range or ()},
        costs=wording.costs_text(record),
        candidates_text=wording.candidates_text,
        alternatives=_path(certificate, start, fonts) if has_path else None,
        confidence=f"{CONFIDENCE:.0%}",
    )
    return text, fonts.lacking


def _groupings(overview: CertificateView) -> list[dict[str, Any]]:
    """Each set of rows whose impact ratios are to one rate."""
    return [
        {"heading": by_grouping(grouping), "within": within, "decision": decision, "rows": list(own)}
        for grouping, rows in overview.table.items()
        for (decision, within), own in groupby(rows, lambda row: (row.decision, row.within))
    ]


def _path(certificate: Certificate, start: str, fonts: Fonts) -> dict[str, Any]:
    """The plot, and a few rows: evenly spread, with each end of a certified range and the returned model."""
    table = alternatives(certificate.record)
    groups = {f"PR({each.group})": each.group for each in (certificate.record.changes or [])[1:]}
    draw = partial(path_figure, table, groups) if "selection_rate" in table else partial(shift_figure, table)
    changed = table["shift" if "shift" in table else "changed"]
    plots = page_plots(lambda narrow: [draw(start, narrow)], fonts)
    certified = table["certified"]
    steps = np.linspace(0, changed.max(), _ALTERNATIVES_SHOWN)
    if certified.any():  # half of them where there is a choice
        among = np.linspace(changed[certified].min(), changed[certified].max(), _ALTERNATIVES_SHOWN // 2 + 1)
        steps = np.r_[steps[::2], among]
    is_end = certified & ~(certified.shift(1, fill_value=False) & certified.shift(-1, fill_value=False))
    shown = is_end | table["returned"] | table.index.isin([(changed - each).abs().idxmin() for each in steps])
    return {
        "plot": plots[0],
        "rows": table[shown].reset_index().to_dict("records"),
        "groups": groups if len(groups) <= _MOST_GROUP_COLUMNS else {},
        "models": len(table),
        "certified": int(certified.sum()),
    }


def _comparisons(record: CertificateRecord) -> list[Tested]:
    if not record.evidence.sequences and len(record.constraints) > 1:
        # The one comparison is every constraint under a `max`, which can run to pages.
        return [comparison.model_copy(update={"text": "g"}) for comparison in record.comparisons]
    return sorted(record.comparisons, key=_worst_first)


def _worst_first(comparison: Tested) -> tuple[bool, float]:
    estimate = comparison.estimate
    return comparison.passed, -math.inf if estimate is None else -estimate


def _section(measure: BaseMeasure, record: CertificateRecord, fonts: Fonts) -> _MeasureSection:
    symbol, name, meaning = measure.name, capitalised(measure.title), f"{capitalised(measure.meaning)}."
    rates = [
        GroupRate(
            each.group + (f" ({each.table})" if each.table and not record.is_audit else ""),
            each.events,
            each.rows,
            *_with_interval(each),
        )
        for each in record.measures
        if each.kind == symbol
    ]
    heading = f"{name} ({symbol})"
    return _MeasureSection(heading, meaning, rates, page_plots(partial(rates_figures, rates, heading), fonts))


def _with_interval(measure: MeasureFigures) -> tuple[float, float, float]:
    if measure.events is not None:
        return rate_with_interval(measure.events, measure.rows)
    if (value := measure.rate) is None or measure.deviation is None or measure.range is None:
        return math.nan, math.nan, math.nan
    reach = stdtrit(measure.rows - 1, (1 + CONFIDENCE) / 2) * measure.deviation / math.sqrt(measure.rows)
    return value, max(measure.range[0], value - reach), min(measure.range[1], value + reach)
