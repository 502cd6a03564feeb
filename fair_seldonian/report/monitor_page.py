"""A monitor as one self-contained page."""

import math
from collections.abc import Sequence

import pandas as pd

from ..certificate.glossary import MEASURES, name_of
from ..certificate.readings import RATIO, by_rule
from ..constraints.text import group_name, infix
from ..guarantee.expression import leaves
from ..monitor.account import FEATURE_DRIFT, GROUP_DRIFT, Account, evidence_text, share_column
from ..monitor.state import State
from .drawing import plot_style, rendered
from .fonts import fonts_for
from .monitor_figure import Panel, monitor_figure
from .pages import data_uri, page

_MOST_COLUMNS = 4


def monitor_page(state: State, refused: Sequence[str] = ()) -> tuple[str, str]:
    """The page, and its plot's characters that no installed font has. `refused` names files that were not counted."""
    account = Account(state)
    history, plot = account.history(), None
    history, limits = _with_worst_pairs(state, history) if state.batches else (history, [])
    panels = _panels(state, history) if state.batches else []
    fonts = fonts_for(name for panel in panels for name in panel.lines.values())
    if state.batches:
        alarm = next(((each.since, each.batch) for each in state.breaches), None)
        with plot_style(fonts):
            plot = data_uri(
                rendered(monitor_figure(history, [*limits, *panels], state.terms.alpha, alarm), "svg"),
                "image/svg+xml",
            )
    rows = [
        row | {"evidence": evidence_text(batch.log_evidence), "notes": batch.notes}
        for row, batch in zip(history.to_dict("records"), state.batches, strict=True)
    ]
    return page(
        "monitor.html",
        account=account,
        state=state,
        plot=plot,
        batches=rows[::-1],
        refused=refused,
        # More would not fit, and some alone would mislead.
        panel=panels[0] if panels and len(panels[0].lines) <= _MOST_COLUMNS else None,
    ), fonts.lacking


def _with_worst_pairs(state: State, history: pd.DataFrame) -> tuple[pd.DataFrame, list[Panel]]:
    """For each rule on pairs, the lowest ratio or the largest gap of each batch, against its limit."""
    assert state.scope is not None
    panels, columns = list[Panel](), {}
    for readings in [each for each in by_rule(state.scope.comparisons) if each[0].form.orders][
        :_MOST_COLUMNS
    ]:
        first, second = (history[[infix(each.measures[at]) for each in readings]].to_numpy() for at in (0, 1))
        name, is_ratio, key = readings[0].measures[0].name, readings[0].form is RATIO, f"worst {len(panels)}"
        figures = (
            pd.DataFrame(first) / pd.DataFrame(second) if is_ratio else pd.DataFrame(abs(first - second))
        )
        columns[key] = (figures.min(axis=1) if is_ratio else figures.max(axis=1)).replace(math.inf, math.nan)
        what = "lowest ratio" if is_ratio else "largest gap"
        title = f"{what.capitalize()} in {name_of(name)} between two groups"
        panels.append(Panel(title, {key: what}, is_ratio or name in MEASURES, readings[0].limit))
    return history.assign(**columns), panels


def _panels(state: State, history: pd.DataFrame) -> list[Panel]:
    """What an alarm names comes first, and then the largest groups."""
    assert state.scope is not None
    rows = {group: history[share_column(group)].sum() for group in state.groups}
    named = [
        measure for each in state.breaches for measure in leaves(state.scope.comparisons[each.comparison])
    ]
    measures = dict.fromkeys(
        [*named, *sorted(state.scope.measures, key=lambda each: -rows.get(each.group, 1e9))]
    )
    panels = [
        Panel(
            f"{name_of(name).capitalize()} in each batch",
            {infix(each): group_name(each.group) for each in measures if each.name == name},
            name in MEASURES,
        )
        for name in dict.fromkeys(each.name for each in measures)
    ]
    groups = dict.fromkeys(group for group in (*(each.group for each in measures), *rows) if len(group) == 1)
    drifting = (
        history.filter(regex=f"^({GROUP_DRIFT}|{FEATURE_DRIFT}):").iloc[-1].sort_values(ascending=False)
    )
    descriptive = [
        Panel("Share of the batch's rows", {share_column(each): group_name(each) for each in groups}, True),
        Panel("Drift from the first batch", {each: each.partition(":")[2] for each in drifting.index}, True),
    ]
    return panels + [panel for panel in descriptive if panel.lines]
