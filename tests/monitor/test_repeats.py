"""Each row and each person counts once, and batches that are equal by chance all count."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import fair_seldonian as fs
from fair_seldonian import InputError, Monitor, load_monitor

PARITY = fs.demographic_parity(0.05)
PLANS = {
    "sorted": np.repeat(["F", "M"], 12),
    "alternating": np.resize(["F", "M"], 24),
    "a roster": np.random.default_rng(0).choice(["F", "M"], 24),
}


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("X", [None, pd.DataFrame({"id": np.arange(24), "shop": "A"})], ids=["", "numbered"])
def test_quiet_days_are_all_counted(plan, X):
    random, monitor = np.random.default_rng(0), Monitor(PARITY)
    for _ in range(30):
        monitor.update(None, random.random(24) < 0.03, sensitive_features=PLANS[plan], X=X, cluster=False)
    assert monitor.history.rows.tolist() == [24] * 30


def test_quiet_days_on_a_roster_of_many_groups_are_counted_once_it_shows():
    monitor, groups = Monitor(PARITY), np.random.default_rng(0).permutation(np.arange(24) // 4)
    for approved in (3, 9, -1, -1, 3):
        monitor.update(None, np.arange(24) == approved, sensitive_features=groups)
    assert monitor.history.rows.tolist() == [24] * 5


def test_large_sorted_batches_with_equal_counts_are_counted():
    monitor, groups = Monitor(PARITY), np.repeat(["a", "b", "c"], 500)
    for _ in range(3):
        monitor.update(None, np.resize(np.arange(500) < 60, 1500), sensitive_features=groups)
    assert monitor.history.rows.tolist() == [1500] * 3


def test_a_quiet_batch_is_known_again_by_its_name_or_its_features_but_not_its_groups(week, updated):
    day, long_day = week(0, rows=24).assign(approved=0), week(1, rows=200).assign(approved=0)
    for options in ({"name": "Monday"}, {"X": day[["income"]]}):
        monitor = updated(Monitor(PARITY), day, **options)
        with pytest.raises(InputError, match="already counted"):
            updated(monitor, day, **options)
    assert updated(Monitor(PARITY), long_day, long_day).history.rows.tolist() == [200, 200]  # as on a rota
    assert len(updated(updated(Monitor(PARITY), day, name="Monday"), day, name="Tuesday").history) == 2


@pytest.mark.parametrize(("overlap", "columns"), [(55, []), (63, []), (5, ["income"]), (20, ["income"])])
def test_a_short_overlap_is_counted_once(week, updated, overlap, columns):
    log = week(0, rows=3000)
    for spans in ([(0, 1000), (1000 - overlap, 3000)], [(2000, 3000), (0, 2000 + overlap)]):
        monitor = Monitor(PARITY)
        for start, stop in spans:
            updated(monitor, log[start:stop], X=log[columns][start:stop] if columns else None)
        assert monitor.history.rows.tolist() == [1000, 2000]


@pytest.mark.parametrize("span", [(700, 1300), (300, 450), (1, 1999)])
def test_a_part_from_the_middle_is_not_counted(week, updated, span):
    with pytest.raises(InputError, match="already counted"):
        updated(Monitor(PARITY), week(0), week(0)[slice(*span)])


@pytest.mark.parametrize("by", ["income", "approved", ["sex", "approved"]])
@pytest.mark.parametrize("rows", [2000, 3000])
def test_a_log_that_is_sorted_anew_is_not_counted_again(week, updated, by, rows):
    log = week(0, rows=3000)
    monitor = updated(Monitor(PARITY), log[:2000], X=log[["income"]][:2000])
    again = log[:rows].sort_values(by, ignore_index=True)
    with pytest.raises(InputError, match=r"already counted|mixed with others"):
        updated(monitor, again, X=again[["income"]])


def test_the_same_features_with_new_outcomes_and_draws_from_one_table_are_counted(week, updated):
    table, monitor = week(0, rows=30_000), Monitor(PARITY)
    for seed in range(1, 9):
        updated(monitor, week(seed), X=table[["income"]][:2000])
        updated(monitor, drawn := table.sample(2000, random_state=seed), X=drawn[["income"]])
    assert monitor.history.rows.tolist() == [2000] * 16


def test_each_person_counts_at_first_sight(week, updated, tmp_path):
    path, ids = tmp_path / "m.json", pd.Series([f"C-{number:05}" for number in range(3000)])
    updated(Monitor(PARITY), week(0), cluster=ids[:2000]).save(path)
    later = week(1).assign(approved=lambda batch: batch.approved.mask(batch.index < 1000, 1))
    monitor = updated(load_monitor(path), later, week(2, gap=0.8), cluster=ids[1000:].to_numpy())
    assert monitor.history.rows.tolist() == [2000, 1000, 0] and not monitor.alarm
    new_men = later.approved[1000:][later.sex == "Male"]
    assert monitor.history["PR(sex=Male)"][1] == pytest.approx(new_men.mean(), abs=1e-4)
    with pytest.raises(InputError, match="already counted"):
        updated(monitor, week(0), cluster=ids[:2000])
    monitor.save(path)
    state = json.loads(path.read_text())["state"]
    told = monitor.to_html() + monitor.explain() + monitor.history.to_csv()
    assert (
        "C-0" not in path.read_text() and state["salt"] not in told and state["people"][""][:16] not in told
    )
    assert "2,000 of its rows are of people who were counted before" in told


def test_the_salt_changes_the_digests_and_no_result(week, updated, stored_state):
    first, second = (Monitor(PARITY) for _ in range(2))
    for monitor in (first, second):
        for seed in range(3):
            updated(monitor, week(seed), cluster=500 * seed + np.arange(2000) // 2)
    pd.testing.assert_frame_equal(first.history.drop(columns="time"), second.history.drop(columns="time"))
    assert stored_state(first)["people"] != stored_state(second)["people"]


@pytest.mark.parametrize("rows", [12, 2000])
@pytest.mark.parametrize(("column", "form"), [("customer_id", int), ("contact", "p{}@x.org".format)])
def test_returning_people_with_no_cluster_are_refused(week, updated, rows, column, form):
    def people(first):
        return pd.DataFrame({column: map(form, range(first, first + rows))})

    monitor = updated(Monitor(PARITY), week(0, rows=rows), X=people(7000))
    updated(monitor, week(1, rows=rows), X=people(20_000))
    returning = people(7000 + rows // 2)
    with pytest.raises(InputError, match=f"'{column}' looks like a person's id.* cluster"):
        updated(monitor, week(2, rows=rows), X=returning)
    updated(monitor, week(2, rows=rows), X=returning, cluster=returning[column])
    updated(monitor, week(3, rows=rows), X=returning, cluster=False)
    assert monitor.history.rows.tolist() == [rows, rows, rows // 2, rows]


def test_a_log_that_grows_by_one_row_leaves_nothing_of_its_outcome(week, updated, tmp_path):
    log, stored = week(0), []
    for decision in (0, 1):
        log.loc[1999, "approved"] = decision
        updated(Monitor(PARITY), log[:1999], log).save(path := tmp_path / f"{decision}.json")
        stored.append(re.sub(r'"(time|salt|digest)":"[^"]*"', "", path.read_text()))
    assert stored[0] == stored[1]


@pytest.mark.parametrize("rows", [20, 400])
def test_days_with_equal_rates_and_other_decisions_all_count_under_one_name(rows):
    monitor, sex, good = Monitor(fs.equal_opportunity()), np.resize(["F", "M"], rows), np.arange(rows) % 4 < 2
    for day in range(4):
        approved = good | (np.random.default_rng(day).permutation(rows) < rows * day / 4)
        monitor.update(good, approved, sensitive_features=sex, name="today")
    assert monitor.history.rows.tolist() == [rows] * 4


@pytest.mark.parametrize("rows", [30, 1000])
def test_a_growing_log_whose_labels_were_corrected_counts_its_new_rows(week, rows):
    log, monitor = week(0, gap=0.3, rows=2 * rows), Monitor(fs.equal_opportunity())
    good = np.resize([1, 1, 0, 0, 1], 2 * rows)
    monitor.update(good[:rows], log.approved[:rows], sensitive_features=log.sex[:rows], name="log")
    good[:rows:30] = 0
    monitor.update(good, log.approved, sensitive_features=log.sex, name="log")
    assert monitor.history.rows.tolist() == [rows, rows]


def test_longer_days_of_predictions_on_a_rota_all_count_under_one_name():
    monitor, random = Monitor("abs(MEAN(F) - MEAN(M)) <= 0.1", y_range=(0, 1)), np.random.default_rng(0)
    for rows in (200, 210, 220):
        monitor.update(
            None, random.random(rows), sensitive_features=np.resize(["F", "M"], rows), name="today"
        )
    assert monitor.history.rows.tolist() == [200, 210, 220]
