"""Every breach is shown, with a range for its start, and a late batch stands in its place."""

import base64
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from monitor import STARTS, life, parity
from scipy.stats import binomtest

import fair_seldonian as fs
from fair_seldonian.monitor.state import _digest
from fair_seldonian.monitor.summary import MonitorSummary
from fair_seldonian.report import monitor_page, plots

LATE = [0, 1, 3, 4, 2]  # weeks, as they arrive


def words(monitor):
    return " ".join(monitor.explain().split())


def spans(monitor):
    return [(each.since, each.until) for each in monitor._state.breaches]


@pytest.fixture
def plotted(monkeypatch):
    """The axes of a monitor's wide plot."""

    def axes(monitor):
        figures = []

        def draw(*arguments):
            figures.append(plots.monitor_figure(*arguments))
            return figures[-1]

        monkeypatch.setattr(monitor_page, "monitor_figure", draw)
        monitor.to_html()
        return figures[0].axes

    return axes


def shaded(axes):
    boxes = [each.get_bbox() for each in axes.patches if hasattr(each, "get_bbox")]
    return [(each.x0 + 0.5, each.x1 - 0.5) for each in boxes]


@pytest.mark.parametrize("again", [0.3, -0.15], ids=["the same way", "the other way"])
def test_a_comparison_that_breaks_again_is_shown_again(week, updated, plotted, again):
    gaps = [0, 0, 0.3, 0.3, 0, 0, 0, 0, again, again, 0]
    monitor = updated(parity(), *(week(seed, gap, 4000) for seed, gap in enumerate(gaps)))
    assert spans(monitor) == [(3, 4), (9, 10)]
    assert re.search(r"later batches, up to batch 4 \([^)]*\)\. Found again at batch 9 ", words(monitor))
    assert "Found again at batch 9 " in monitor.to_html()
    assert all(shaded(axes) == [(3, 4), (9, 10)] for axes in plotted(monitor))


def test_a_wide_breach_does_not_hide_a_later_one(plotted):
    random, monitor, groups = np.random.default_rng(0), parity(), np.repeat(list("abcdefghijkl"), 1500)
    for rates in ({"a": 0.1}, {}, {"k": 0.56, "l": 0.44}, {"k": 0.56, "l": 0.44}):
        chances = pd.Series(groups).map(rates).fillna(0.5)
        monitor.update(None, random.random(len(groups)) < chances, sensitive_features=groups)
    assert (
        words(monitor).count("Broken: ") == len({each.comparison for each in monitor._state.breaches}) >= 12
    )
    for text in (words(monitor), monitor.to_html()):
        assert "abs(PR(group=k) - PR(group=l))" in text
    assert {" group=k", " group=l"} <= set(plotted(monitor)[2].get_legend_handles_labels()[1])


@pytest.mark.parametrize("case", [pytest.param(each, marks=pytest.mark.slow) for each in STARTS])
def test_the_range_holds_the_start(case):
    draw, start = STARTS[case]
    ranges = [life(parity, draw, seed, 150) for seed in range(1000, 1012)]
    misses = [not since <= start <= alarm for alarm, since in ranges if alarm]
    assert binomtest(sum(misses), len(misses), 0.05, "greater").pvalue > 0.001


def test_a_small_gap_from_the_first_batch_is_not_dated_by_the_run_that_found_it(week, updated):
    monitor = parity()
    for number in range(1, 41):
        approved = [150, 205 if number <= 25 else 220]
        decisions = np.r_[np.arange(1000) < approved[0], np.arange(1000) < approved[1]]
        batch = pd.DataFrame({"sex": np.repeat(["Female", "Male"], 1000), "approved": decisions})
        updated(monitor, batch.sample(frac=1, random_state=number, ignore_index=True))
    assert monitor._state.breaches[0].batch > 25 and "began between batch 1 (" in words(monitor)


@pytest.mark.parametrize(
    "monitor",
    [
        lambda: fs.Monitor(fs.disparate_impact(0.8)),
        lambda: fs.Monitor(fs.equal_opportunity(0.1)),
        lambda: fs.Monitor(fs.mean_error_parity(0.1), y_range=(0, 1)),
    ],
    ids=["a ratio", "a rate that reads labels", "a regressor"],
)
def test_a_jump_is_dated_in_any_measure(monitor):
    random, watch = np.random.default_rng(0), monitor()
    for number in range(1, 9):
        groups, labels, draws = (
            random.integers(2, size=4000),
            random.integers(2, size=4000),
            random.random(4000),
        )
        watch.update(labels, 1 * (draws < 0.4 + 0.4 * groups * (number > 6)), sensitive_features=groups)
    assert spans(watch) == [(7, 8)]


def test_a_breach_of_format_2_opens_without_its_guess_and_goes_on(tmp_path):
    fixture = Path(__file__).parents[1] / "fixtures" / "monitor-2"
    stored, rows = json.loads((fixture / "monitor.json").read_text()), pd.read_csv(fixture / "rows.csv")
    stored["state"]["breaches"] = [{"comparison": 0, "batch": 2, "since": 2}]
    (tmp_path / "monitor.json").write_text(json.dumps(stored | {"digest": _digest(stored["state"])}))
    monitor, rows = fs.load_monitor(tmp_path), rows[rows.week > 2]
    assert spans(monitor) == [(1, 2)] and "Alarm, raised at batch 2" in monitor.to_html()
    monitor.update(None, rows.decision, sensitive_features=rows[["race", "sex"]]).save(tmp_path)
    assert fs.load_monitor(tmp_path).explain() == monitor.explain()


def days(number, within=7, start="2025-01-06"):
    return pd.Series(pd.Timestamp(start) + pd.to_timedelta(7 * number + np.arange(2000) % within, "D"))


@pytest.fixture
def watched(week, updated):
    """The gap opens in the last two weeks. `name` and each column are functions of the week."""

    def watch(name=lambda _: None, **columns):
        monitor = parity()
        for number in LATE:
            X = pd.DataFrame({key: column(number) for key, column in columns.items()}) if columns else None
            updated(monitor, week(number, 0.3 * (number > 2)), name=name(number), X=X)
        return monitor

    return watch


@pytest.mark.parametrize(
    "form",
    [
        "2025-0{}-28.csv",
        "log_20250{}01.csv",
        "2025_0{}",
        "2025-W{}",
        "2025 week{}",
        "202{}Q4",
    ],
)
def test_a_late_batch_is_placed_by_its_name(watched, form):
    line = MonitorSummary(watched(lambda number: form.format(number + 1))._state).timeline
    assert (line.source, list(line.days)) == ("its name", [1, 2, 5, 3, 4])


@pytest.mark.parametrize(
    "form",
    [
        *(None, "%Y-%m-%d", "%Y-%m-%dT09:30:00+01:00", "%d/%m/%Y", "%m/%d/%Y 09:30", "%d.%m.%Y"),
        *("%Y/%m/%d", "%d-%m-%Y", "%d %b %Y", "%d-%b-%Y 09:30", "%B %d, %Y"),
    ],
)
def test_or_by_its_rows_whenever_it_was_exported(watched, form):
    def decided(number):
        dates = (
            days(number).mask(np.arange(2000) < 20, pd.Timestamp("1900-01-01")).mask(np.arange(2000) > 1900)
        )
        return dates.dt.strftime(form) if form else dates

    monitor = watched(lambda number: f"export 2025-06-1{LATE.index(number)}", decided=decided)
    line = MonitorSummary(monitor._state).timeline
    assert (line.source, list(line.days)) == ("the column decided", [1, 2, 5, 3, 4])
    assert str(line.days[5]) == "2025-01-23" and "feature_drift:decided" not in monitor.history


def test_a_late_batch_shows_no_recovery_and_leaves_the_evidence_alone(watched, plotted):
    monitor, undated = watched(**{"<i>$day^$": days}), watched()
    evidence, gap, *_ = plotted(monitor)
    assert (gap.lines[0].get_ydata() > 0.2).tolist() == [False, False, False, True, True]
    assert (shaded(evidence), shaded(gap)) == ([(3, 4)], [(4, 5)])
    assert "Came late: batch 5 " in words(monitor) and "In batch 4 " in words(monitor)
    assert monitor.history.log10_evidence.equals(undated.history.log10_evidence)
    plot = base64.b64decode(monitor.to_html().split("base64,")[1].split('"')[0]).decode()
    assert "by the date in the column" in plot and "<i>" not in plot
    assert "order of arrival" in plotted(undated)[1].get_xlabel()


@pytest.mark.parametrize(
    "given",
    [
        {"name": lambda number: f"0{number + 1}-03-2025_1{number}.csv"},
        {"name": lambda number: f"2025-0{number}"},
        {"name": lambda number: f"branch-201{number}.csv"},
        {"d": lambda number: days(52 * number, 300, "2010-01-01")},
        {"opened": lambda number: days(number, 90)},
        {"day": lambda number: [f"0{number + 1}/03/2025"] * 2000},
        {"opened": days, "closed": lambda number: days(-number)},
    ],
    ids=["day first", "one has none", "a number", "cohorts", "overlapping", "day or month", "two orders"],
)
def test_where_it_cannot_tell_it_keeps_the_order_of_arrival(watched, given):
    assert MonitorSummary(watched(**given)._state).timeline is None


@pytest.mark.parametrize("column", ["decided", "newborn_seen", "dob"])
def test_a_columns_name_places_no_batch(watched, column):
    assert list(MonitorSummary(watched(**{column: days})._state).timeline.days) == [1, 2, 5, 3, 4]


def test_nobodys_date_is_stored(week, updated, stored_state):
    X = pd.DataFrame(
        {"d": days(0, 2000, "1970-01-01"), "dob": days(0, 365), "rare": days(0)[:4], "day": days(0)}
    )
    monitor = updated(updated(parity(), week(0), X=X), week(1, rows=4), X=X[:4])
    assert [list(each["dates"]) for each in stored_state(monitor)["batches"]] == [["day"], []]


def test_a_fair_batch_after_the_alarm_neither_lowers_the_stated_evidence_nor_alarms_twice():
    from fair_seldonian.flows.tracking.histories import alarms

    random, monitor = np.random.default_rng(0), fs.Monitor(fs.demographic_parity(0.05))
    for month, gap in (("04", 0.2), ("03", 0), ("02", 0), ("05", 0.2), ("06", 0.2)):
        men = random.random(4000) < 0.5
        approved = random.random(4000) < 0.3 + gap * men
        monitor.update(None, approved, sensitive_features=np.where(men, "M", "F"), name=f"2026-{month}")
        assert "Evidence: over a billion at its highest" in words(monitor)
    assert len(monitor._state.breaches) > 1 and list(alarms("id", monitor._state)) == ["id"]


def test_a_placeholder_for_a_date_holds_up_no_batch():
    random, monitor = np.random.default_rng(0), parity()
    for month in (4, 5, 3):
        applied = [f"2026-0{month}-{day:02}" for day in random.integers(1, 29, 399)]
        X = pd.DataFrame({"applied": [*applied, "0000-01-01"], "income": random.normal(size=400)})
        monitor.update(None, random.random(400) < 0.3, sensitive_features=random.choice(["F", "M"], 400), X=X)
    assert "Came late: batch 3" in words(monitor)
