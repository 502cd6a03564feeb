"""A monitor as one self-contained page."""

import math
from collections.abc import Sequence
from functools import partial

import pandas as pd

from ..certificate.plain_words import RATIO, by_rule, capitalised
from ..constraints.formulas import group_name, infix
from ..guarantee.expression import leaves
from ..monitor.state import State
from ..monitor.summary import FEATURE_DRIFT, GROUP_DRIFT, MonitorSummary, evidence_text, share_column
from .plots import Panel, monitor_figure, page_plots
from .style import fonts_for
from .text import page

_MOST_COLUMNS = 4


def monitor_page(state: State, refused: Sequence[str] = ()) -> tuple[str, str]:
    """The page, and its plot's characters that no installed font has. `refused` names files that were not counted."""
    account = MonitorSummary(state)
    history = account.history()
    plot, first_panel, fonts = None, None, fonts_for(())
    if state.batches:
        history, limits = _with_worst_pairs(state, history)
        panels = _panels(state, history)
        line = account.timeline
        names = [name for panel in panels for name in panel.lines.values()]
        fonts = fonts_for([*names, line.source if line else ""])
        draw = partial(monitor_figure, history, [*limits, *panels], state.terms.alpha, state.breaches, line)
        [plot] = page_plots(lambda narrow: [draw(narrow)], fonts)
        # More would not fit in the table, and some alone would mislead.
        if panels and len(panels[0].lines) <= _MOST_COLUMNS:
            first_panel = panels[0]
    rows = [
        row | {"evidence": evidence_text(batch.log_evidence), "notes": batch.notes}
        for row, batch in zip(history.to_dict("records"), state.batches, strict=True)
    ]
    text = page(
        "monitor.html",
        account=account,
        state=state,
        plot=plot,
        batches=rows[::-1],
        refused=refused,
        panel=first_panel,
    )
    return text, fonts.lacking


def _with_worst_pairs(state: State, history: pd.DataFrame) -> tuple[pd.DataFrame, list[Panel]]:
    """For each rule on pairs, the lowest ratio or the largest gap of each batch, against its limit."""
    assert state.scope is not None
    panels, columns = list[Panel](), {}
    for alike in [each for each in by_rule(state.scope.comparisons) if each[0].form.orders][:_MOST_COLUMNS]:
        first, second = (history[[infix(each.estimands[at]) for each in alike]].to_numpy() for at in (0, 1))
        measure, is_ratio, key = alike[0].estimands[0].measure, alike[0].form is RATIO, f"worst {len(panels)}"
        if is_ratio:
            what, worst = "lowest ratio", (pd.DataFrame(first) / pd.DataFrame(second)).min(axis=1)
        else:
            what, worst = "largest gap", pd.DataFrame(abs(first - second)).max(axis=1)
        columns[key] = worst.replace(math.inf, math.nan)
        title = f"{what.capitalize()} in {measure.title} between two groups" + " of a stratum" * bool(
            state.scope.controls
        )
        panels.append(Panel(title, {key: what}, is_ratio or measure.is_rate, alike[0].limit))
    return history.assign(**columns), panels


def _panels(state: State, history: pd.DataFrame) -> list[Panel]:
    """What an alarm names comes first, and then the largest groups."""
    assert state.scope is not None
    rows = {group: history[share_column(group)].sum() for group in state.groups}
    # Each batch's first finding goes before the rest, or a wide first breach would leave a later one grey.
    firsts = {each.batch: each for each in state.breaches[::-1]}
    breaches = [*reversed(firsts.values()), *state.breaches]
    named = [measure for each in breaches for measure in leaves(state.scope.comparisons[each.comparison])]
    measures = dict.fromkeys(
        [*named, *sorted(state.scope.measures, key=lambda each: -rows.get(each.group, 1e9))]
    )
    panels = [
        Panel(
            f"{capitalised(measure.title)} in each batch",
            {infix(each): group_name(each.group) for each in measures if each.name == name},
            measure.is_rate,
        )
        for name, measure in list({each.name: each.measure for each in measures}.items())[: 2 * _MOST_COLUMNS]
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
