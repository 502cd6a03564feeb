"""The certificate as one self-contained page, for an auditor to read and print."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ..certificate import wording
from ..certificate.alternatives import alternatives, has_alternatives
from ..certificate.record import Certificate
from ..study.summary import CONFIDENCE, rate_with_interval
from .drawing import plot_style, rendered
from .fonts import Fonts, fonts_for
from .pages import data_uri, write_page
from .path_figure import path_figure, shift_figure
from .rates_figure import GroupRate, rates_figures

_ALTERNATIVES_SHOWN, _MOST_GROUP_COLUMNS = 8, 5

# Each measure's name, the rows that it is taken over, and the event that it counts.
MEASURES = {
    "TP": ("True positives", "rows", "positive and decided positive"),
    "FP": ("False positives", "rows", "negative but decided positive"),
    "TN": ("True negatives", "rows", "negative and decided negative"),
    "FN": ("False negatives", "rows", "positive but decided negative"),
    "PR": ("Positive rate", "rows", "decided positive"),
    "NR": ("Negative rate", "rows", "decided negative"),
    "TPR": ("True positive rate", "rows with the positive label", "decided positive"),
    "FNR": ("False negative rate", "rows with the positive label", "decided negative"),
    "FPR": ("False positive rate", "rows with the negative label", "decided positive"),
    "TNR": ("True negative rate", "rows with the negative label", "decided negative"),
    "ACC": ("Accuracy", "rows", "decided rightly"),
    "ERR": ("Error rate", "rows", "decided wrongly"),
    "PPV": ("Positive predictive value", "rows decided positive", "with the positive label"),
    "NPV": ("Negative predictive value", "rows decided negative", "with the negative label"),
}
# The others' names, and what they are the mean of.
MEANS = {
    "COST": ("Cost for a row", "cost of the decision"),
    "MEAN": ("Mean prediction", "prediction"),
    "ME": ("Mean error", "prediction minus the label"),
    "MAE": ("Mean absolute error", "distance of the prediction from the label"),
    "MSE": ("Mean squared error", "squared distance of the prediction from the label"),
}


@dataclass(frozen=True)
class _MeasureSection:
    heading: str
    meaning: str
    rates: list[GroupRate]
    plots: list[str]


def write_certificate_page(certificate: Certificate, path: Path) -> str:
    """Returns the plots' characters that no installed font has. They stay text, for the reader's browser to set."""
    record = certificate.to_dict()
    fonts = fonts_for(each["group"] for each in (*record["measures"], *record.get("changes", ())))
    symbols = dict.fromkeys(measure["kind"] for measure in record["measures"])
    is_regression = wording.is_regression(record)
    given = "the given model" if is_regression else "the given rule"
    start = given if wording.is_given(record) else "the model with no constraint"
    write_page(
        Path(path),
        "certificate.html",
        record=record,
        promise=certificate.promise(),
        assumptions=certificate.assumptions(),
        warnings=certificate.all_warnings(),
        # The record cannot tell an infinite bound from an absent one.
        predicted_bound=certificate.predicted_bound,
        actual_bound=certificate.actual_bound,
        sections=[_section(symbol, record["measures"], fonts) for symbol in symbols],
        comparisons=_comparisons(record),
        constraints=wording.constraint_lines(record),
        start=start,
        outputs=wording.outputs_name(record),
        ranges={name: wording.range_text(ends) for name, ends in record.get("range", {}).items()},
        costs=wording.objective_text(record),
        alternatives=_path(certificate, start, fonts) if has_alternatives(certificate) else None,
        confidence=f"{CONFIDENCE:.0%}",
    )
    return fonts.lacking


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


def _section(symbol: str, measures: list[dict[str, Any]], fonts: Fonts) -> _MeasureSection:
    if symbol in MEASURES:
        name, rows, event = MEASURES[symbol]
        meaning = f"Of a group's {rows}, the share {event}."
    else:
        name, value = MEANS[symbol]
        meaning = f"Over a group's rows, the mean {value}."
    rates = [
        GroupRate(
            each["group"] + (f" ({each['table']})" if "table" in each else ""),
            each["events"],
            each["rows"],
            *_with_interval(each),
        )
        for each in measures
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
