"""Rows that come again, and the monitor's file."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fair_seldonian as fs
from fair_seldonian import InputError, Monitor, load_monitor
from fair_seldonian.data import sample

PARITY = fs.demographic_parity(0.05)
FIXTURE = Path(__file__).parents[1] / "fixtures" / "monitor-2"


@pytest.mark.parametrize(
    "again",
    [
        lambda batch: batch,
        lambda batch: batch.assign(sex=batch.sex.str.lower(), approved=batch.approved == 1),
        lambda batch: batch.sample(frac=1, random_state=0),
        lambda batch: batch[:1200],
        lambda batch: batch[700:],
        lambda batch: batch.assign(approved=batch.approved.mask(batch.index == 1000, 1 - batch.approved)),
    ],
    ids=["as it was", "respelled", "shuffled", "its start", "its end", "one row corrected"],
)
def test_a_batch_is_not_counted_again(week, updated, tmp_path, again):
    updated(Monitor(PARITY), week(0), week(1), week(2)).save(tmp_path / "m.json")
    monitor = load_monitor(tmp_path / "m.json")
    with pytest.raises(InputError, match="already counted, in batch 2"):
        updated(monitor, again(week(1)))
    assert len(monitor.history) == 3


def test_other_columns_show_a_shuffled_batch_and_tell_small_ones_apart(week, updated):
    batch, monitor = week(0), Monitor(PARITY)
    shuffled = batch.sample(frac=1, random_state=0, ignore_index=True)
    updated(monitor, batch, X=batch[["income"]])
    with pytest.raises(InputError, match="already counted"):
        updated(monitor, shuffled, X=shuffled[["income"]])
    assert "It has the counts of batch 1" in updated(monitor, shuffled).explain()
    for number in (1, 2):
        updated(monitor, batch[:8], X=pd.DataFrame({"id": 8 * number + np.arange(8)}))
    assert len(monitor.history) == 4


@pytest.mark.parametrize(
    ("spans", "counted"),
    [
        ([(0, 1000), (0, 2000), (0, 3500)], [1000, 1000, 1500]),
        ([(0, 2000), (1000, 3000), (2500, 4000)], [2000, 1000, 1000]),
        ([(3000, 4000), (1500, 4000), (0, 2000)], [1000, 1500, 1500]),
        ([(0, 150), (0, 300), (0, 500)], [150, 150, 200]),
    ],
    ids=["growing", "sliding", "the latest first", "from a few rows"],
)
def test_a_log_that_holds_earlier_rows_is_counted_from_its_new_ones(week, updated, spans, counted):
    log = week(0, rows=4000)
    monitor = updated(Monitor(PARITY), *(log[start:stop] for start, stop in spans))
    assert monitor.history.rows.tolist() == counted and "are not counted again" in monitor.explain()


@pytest.mark.parametrize(
    ("rate", "order", "has_ids"),
    [(0.02, [], False), (0.04, ["sex"], False), (0.004, [], True), (0.3, ["sex", "approved"], True)],
)
def test_a_growing_log_of_rare_or_sorted_decisions_is_counted_once(updated, rate, order, has_ids):
    random, monitor, log = np.random.default_rng(0), Monitor(PARITY), pd.DataFrame()
    for number in range(8):
        rows = {
            "sex": random.choice(["F", "M"], 1500, p=[0.1, 0.9]),
            "approved": 1 * (random.random(1500) < rate),
        }
        new = pd.DataFrame(rows).assign(id=1500 * number + np.arange(1500))
        log = pd.concat([log, new.sort_values(order, kind="stable")], ignore_index=True)
        updated(monitor, log, X=log[["id"]] if has_ids else None)
    assert monitor.history.rows.tolist() == [1500] * 8


def test_a_log_whose_new_rows_lie_among_the_old_is_refused(week, updated):
    log = week(0, rows=4000)
    monitor = updated(Monitor(PARITY), log[:2000].sort_values("sex", kind="stable"))
    with pytest.raises(InputError, match="those of batch 1 mixed with others"):
        updated(monitor, log.sort_values("sex", kind="stable"))


@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_fresh_batches_of_paired_rows_are_all_counted(rate):
    random, monitor = np.random.default_rng(0), Monitor(PARITY)
    for _ in range(52):
        monitor.update(None, random.random(1000) < rate, sensitive_features=["F", "M"] * 500)
    assert monitor.history.rows.tolist() == [1000] * 52


def test_a_tiny_batch_leaves_no_digest_and_adds_no_evidence(week, updated, stored_state):
    monitors = [updated(Monitor(PARITY), week(0)) for _ in range(2)]
    for monitor, decisions in zip(monitors, ([1, 0], [0, 0]), strict=True):
        monitor.update(None, decisions, sensitive_features=["Male", "Female"])
    first, second = (stored_state(each)["batches"][-1] for each in monitors)
    assert (first["marks"], first["log_evidence"]) == (second["marks"], second["log_evidence"])


def test_a_tiny_batch_has_no_drift_that_could_show_its_values(week, updated):
    first, later = week(0), week(1)
    monitor = updated(Monitor(PARITY), first, X=first[["income"]])
    for batch in (later[:1], later[10:30]):
        updated(monitor, batch, X=batch[["income"]])
    assert monitor.history["feature_drift:income"].isna().tolist() == [False, True, False]


def test_odd_features_and_indexes_do_not_stop_a_batch(week, tmp_path):
    batch = week(0).set_axis(pd.Index([(1, 2), *range(1999)], dtype=object))
    X = pd.DataFrame({"huge": np.resize([1e308, -1e308], 2000), "tiny": np.resize([5e-324, 0], 2000)})
    Monitor(PARITY).update(None, batch.approved, sensitive_features=batch.sex, X=X.to_numpy()).save(
        tmp_path / "m.json"
    )
    assert load_monitor(tmp_path / "m.json").history.rows.tolist() == [2000]


def test_batches_with_a_regular_pattern_are_not_taken_for_each_other():
    monitor = Monitor(PARITY)
    for rows in (400, 800, 1200):
        monitor.update(None, np.resize([1, 0, 0, 1], rows), sensitive_features=np.resize(["a", "b"], rows))
    assert monitor.history.rows.tolist() == [400, 800, 1200]


@pytest.mark.parametrize(
    "constraints",
    [
        fs.disparate_impact(0.9, ["Female"], reference={"sex": "Male"}, min_share=0.1, intersect="both"),
        "PR(Female) / PR(Male) >= 0.9; PR <= 0.5",
    ],
)
def test_a_saved_monitor_goes_on_as_if_it_never_stopped(week, updated, stored_state, tmp_path, constraints):
    batches, path = [week(seed, 0.08) for seed in range(5)], tmp_path / "new folder" / "m.json"
    Monitor(constraints, random_state=3).save(path)
    for batch in batches:
        updated(load_monitor(path), batch).save(path)
    whole, resumed = updated(Monitor(constraints, random_state=3), *batches), load_monitor(path)
    pd.testing.assert_frame_equal(resumed.history.drop(columns="time"), whole.history.drop(columns="time"))
    assert resumed.alarm and stored_state(resumed)["breaches"] == stored_state(whole)["breaches"]


def test_saving_never_loses_another_monitors_batches_or_a_users_file(week, updated, tmp_path):
    path = tmp_path / "m.json"
    updated(Monitor(PARITY), week(0)).save(path)
    first, second = updated(load_monitor(path), week(1)), updated(load_monitor(path), week(2))
    first.save(path)
    for other in (second, Monitor(PARITY)):
        with pytest.raises(InputError, match="would be lost"):
            other.save(path)
    assert load_monitor(path).explain() == first.explain()
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a monitor's file"):
        first.save(tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: text.replace('"alpha":0.05', '"alpha":0.5'), "was edited"),
        (lambda text: text.replace('"format_version":3', '"format_version":4'), "Upgrade"),
        (lambda text: "[]", "not a monitor's file"),
    ],
)
def test_a_damaged_file_is_refused(week, updated, tmp_path, damage, cause):
    updated(Monitor(PARITY), week(0)).save(path := tmp_path / "m.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=cause):
        load_monitor(path)
    with pytest.raises(InputError, match="cannot be read"):
        load_monitor(tmp_path / "absent.json")


def test_the_state_is_small_and_holds_nobodys_values(week, tmp_path):
    monitor, cells = Monitor(fs.mean_prediction_parity(5000), y_range=(0, 2e5)), set()
    for seed in range(20):
        batch = week(seed, rows=5000)
        X = pd.DataFrame(
            {"debt": (batch.income * 1.37).round(2), "town": np.where(batch.index < 9, "Rareton", "Leeds")}
        )
        batch.loc[:2, "sex"] = "Other"
        monitor.update(None, batch.income.round(2), sensitive_features=batch.sex, X=X)
        cells |= {*X.debt, *batch.income.round(2)}
    monitor.save(tmp_path / "m.json")
    text = (tmp_path / "m.json").read_text()
    assert len(text) < 20 * 1000 and "rareton" not in text.lower() and "leeds" in text
    assert not {float(each) for each in re.findall(r"\d{4,6}\.\d\d(?=[,\]])", text)} & cells
    assert monitor.history["MEAN(sex=Other)"].isna().tolist() == [True] * 20


def test_a_stored_monitor_of_format_2_goes_on(monkeypatch):
    """Every later release must open this fixture: never regenerate it."""
    monkeypatch.setattr(sample, "digest_of", lambda *_: 0)  # the shuffle under which its history was written
    monitor, rows = load_monitor(FIXTURE), pd.read_csv(FIXTURE / "rows.csv")
    assert json.loads((FIXTURE / "monitor.json").read_text())["format_version"] == 2
    assert not monitor.alarm and monitor.history.name.tolist() == ["week 1", "week 2"]

    def update(batch):
        monitor.update(None, batch.decision, sensitive_features=batch[["race", "sex"]], X=batch[["income"]])

    with pytest.raises(InputError, match="already counted, in batch 2"):
        update(rows[rows.week == 2])
    update(rows[rows.week >= 2])
    expected = pd.read_csv(FIXTURE / "history.csv").drop(columns=["name", "time"])
    pd.testing.assert_frame_equal(monitor.history[expected.columns], expected, check_dtype=False, atol=1e-3)
    assert monitor.alarm
