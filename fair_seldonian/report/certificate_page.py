"""The certificate as one self-contained page, for an auditor to read and print."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ..certificate import wording
from ..certificate.alternatives import alternatives, has_alternatives
from ..certificate.coverage import by_family
from ..certificate.glossary import MEANS, MEASURES, meaning_of
from ..certificate.overview import Overview
from ..certificate.record import Certificate
from ..files import write_text
from ..study.summary import CONFIDENCE, rate_with_interval
from .drawing import plot_style, rendered
from .fonts import Fonts, fonts_for
from .pages import data_uri, page
from .path_figure import path_figure, shift_figure
from .rates_figure import GroupRate, rates_figures

_ALTERNATIVES_SHOWN, _MOST_GROUP_COLUMNS = 8, 5


@dataclass(frozen=True)
class _MeasureSection:
    heading: str
    meaning: str
    rates: list[GroupRate]
    plots: list[str]


def write_certificate_page(certificate: Certificate, path: Path) -> str:
    """Returns the plots' characters that no installed font has. They stay text, for the reader's browser to set."""
    text, lacking = certificate_page(certificate)
    write_text(Path(path), text)
    return lacking


def certificate_page(certificate: Certificate) -> tuple[str, str]:
    record = certificate.to_dict()
    overview = Overview(record)
    fonts = fonts_for(each["group"] for each in (*record["measures"], *record.get("changes", ())))
    symbols = dict.fromkeys(measure["kind"] for measure in record["measures"])
    is_regression = wording.is_regression(record)
    given = "the given model" if is_regression else "the given rule"
    start = given if wording.is_given(record) else "the model with no constraint"
    has_path = has_alternatives(certificate) and record["outcomes"].get("changed", 0) is not None
    text = page(
        "certificate.html",
        record=record,
        overview=overview,
        verdict=wording.headline(record),
        families=_families(overview),
        audit_delta=overview.evidence.claim.delta,
        assumptions=certificate.assumptions(),
        warnings=certificate.all_warnings(),
        # The record cannot tell an infinite bound from an absent one.
        predicted_bound=certificate.predicted_bound,
        actual_bound=certificate.actual_bound,
        bound_kind=wording.bound_kind(record),
        bound_meaning=wording.bound_meaning(record),
        sections=[_section(symbol, record, fonts) for symbol in symbols],
        comparisons=_comparisons(record),
        constraints=wording.constraint_lines(record),
        start=start,
        outputs=wording.outputs_name(record),
        ranges={name: wording.range_text(ends) for name, ends in record.get("range", {}).items()},
        costs=wording.objective_text(record),
        candidates_text=wording.candidates_text,
        alternatives=_path(certificate, start, fonts) if has_path else None,
        confidence=f"{CONFIDENCE:.0%}",
    )
    return text, fonts.lacking


def _families(overview: Overview) -> list[dict[str, Any]]:
    return [{"heading": by_family(family), "rows": rows} for family, rows in overview.table.items()]


def _path(certificate: Certificate, start: str, fonts: Fonts) -> dict[str, Any]:
    """The plot, and a few rows: evenly spread, with each end of a certified stretch and the returned model."""
    table = alternatives(certificate)
    groups = {f"PR({each['group']})": each["group"] for each in certificate.to_dict().get("changes", [])[1:]}
    with plot_style(fonts):
        plot = rendered(
            shift_figure(table, start) if "shift" in table else path_figure(table, groups, start), "svg"
        )
    certified, changed = table["certified"], table["shift" if "shift" in table else "changed"]
    steps = np.linspace(0, changed.max(), _ALTERNATIVES_SHOWN)
    if certified.any():  # half of them where there is a choice
        among = np.linspace(changed[certified].min(), changed[certified].max(), _ALTERNATIVES_SHOWN // 2 + 1)
        steps = np.r_[steps[::2], among]
    is_end = certified & ~(certified.shift(1, fill_value=False) & certified.shift(-1, fill_value=False))
    shown = is_end | table["returned"] | table.index.isin([(changed - each).abs().idxmin() for each in steps])
    return {
        "plot": data_uri(plot, "image/svg+xml"),
        "rows": table[shown].reset_index().to_dict("records"),
        "groups": groups if len(groups) <= _MOST_GROUP_COLUMNS else {},
        "models": len(table),
        "certified": int(certified.sum()),
    }


def _comparisons(record: dict[str, Any]) -> list[dict[str, Any]]:
    if not record["evidence"]["chains"] and len(record["constraints"]) > 1:
        # The one comparison is every constraint under a `max`, which can run to pages.
        return [comparison | {"text": "g"} for comparison in record["comparisons"]]
    return sorted(record["comparisons"], key=_worst_first)


def _worst_first(comparison: dict[str, Any]) -> tuple[bool, float]:
    estimate = comparison["estimate"]
    return comparison["passed"], -math.inf if estimate is None else -estimate


def _section(symbol: str, record: dict[str, Any], fonts: Fonts) -> _MeasureSection:
    name, meaning = (MEASURES | MEANS)[symbol][0], f"{meaning_of(symbol).capitalize()}."
    rates = [
        GroupRate(
            each["group"] + (f" ({each['table']})" if "table" in each and record["kind"] != "audit" else ""),
            each["events"],
            each["rows"],
            *_with_interval(each),
        )
        for each in record["measures"]
        if each["kind"] == symbol
    ]
    heading = f"{name} ({symbol})"
    with plot_style(fonts):
        plots = [rendered(figure, "svg") for figure in rates_figures(rates, heading)]
    return _MeasureSection(heading, meaning, rates, [data_uri(plot, "image/svg+xml") for plot in plots])


def _with_interval(measure: dict[str, Any]) -> tuple[float, float, float]:
    if measure["events"] is not None:
        return rate_with_interval(measure["events"], measure["rows"])
    if (value := measure["rate"]) is None:
        return math.nan, math.nan, math.nan
    reach = (
        stdtrit(measure["rows"] - 1, (1 + CONFIDENCE) / 2) * measure["deviation"] / math.sqrt(measure["rows"])
    )
    return value, max(measure["range"][0], value - reach), min(measure["range"][1], value + reach)
