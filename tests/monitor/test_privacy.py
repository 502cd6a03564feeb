"""What a monitor stores of groups and outcomes, and batches whose columns have slipped."""

import json

import numpy as np
import pandas as pd
import pytest

import fair_seldonian as fs
from fair_seldonian import GuaranteeWarning, InputError, Monitor, load_monitor
from fair_seldonian.data import sample
from fair_seldonian.monitor import hashes

PARITY = fs.demographic_parity(0.05)


def all_that_is_kept(monitor, folder):
    monitor.save(folder / "m.json")
    return (folder / "m.json").read_text() + monitor.to_html() + monitor.explain() + monitor.history.to_csv()


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    ("form", "slipped", "rows"),
    [
        ("p{}@x.org", 60, 60),
        ("p{}@x.org", 1, 500),
        ("Pat {}", 60, 2000),
        ("Pat {}", 8, 8),
        ("0770{}", 12, 24),
    ],
)
def test_slipped_columns_are_refused(week, updated, is_first, form, slipped, rows):
    monitor, batch = updated(Monitor(PARITY), *[week(0)][is_first:]), week(1, rows=rows)
    batch.loc[: slipped - 1, "sex"] = [form.format(number) for number in range(slipped)]
    with pytest.raises(InputError, match=r"'sex' .* columns have slipped") as refusal:
        updated(monitor, batch)
    assert form.format(0) not in str(refusal.value) and len(monitor.history) == (not is_first)


def test_a_batch_with_no_known_group_is_refused(week, updated):
    with pytest.raises(InputError, match="none of the groups"):
        updated(Monitor(PARITY), week(0), week(1).assign(sex=np.resize(["Leeds", "York"], 2000)))


def test_a_rare_new_group_is_counted_and_not_named(week, updated, tmp_path):
    monitor, batch = updated(Monitor(PARITY), week(0)), week(1, rows=24)
    batch.loc[:2, "sex"] = ["Rare", "Rare", "RARE"]
    with pytest.warns(GuaranteeWarning) as warned:
        updated(monitor, batch)
    assert "New, and so in no comparison: sex=unnamed 1" in str(warned[0].message)
    assert monitor.history.rows.tolist() == [2000, 24] and monitor.history["share:sex=unnamed 1"][1] == 0.125
    assert "rare" not in all_that_is_kept(monitor, tmp_path).lower()


def test_a_group_that_is_rare_at_first_is_watched_and_named_from_its_fifth_person(week, updated, tmp_path):
    first, later = week(0, rows=40), week(1)
    first.loc[:2, "sex"] = "Rare"
    later.loc[:499, ["sex", "approved"]] = "rare", 1
    assert "Rare" not in all_that_is_kept(updated(Monitor(PARITY), first), tmp_path)
    monitor = updated(load_monitor(tmp_path / "m.json"), later)
    assert monitor.alarm and "PR(sex=rare) = 1.0" in " ".join(monitor.explain().split())
    assert monitor.history["share:sex=rare"].tolist() == [0.075, 0.25]


def test_no_rate_is_of_fewer_than_five_people_even_by_subtraction(week):
    batch = week(0).assign(race=np.resize(["a", "b"], 2000))
    batch.loc[:11, "race"], batch.loc[:9, "sex"], batch.loc[10:11, "sex"] = "c", "Female", "Male"
    monitor = Monitor(fs.demographic_parity(0.05, intersect="both"))
    last = monitor.update(None, batch.approved, sensitive_features=batch[["race", "sex"]]).history.iloc[0]
    shown = [name for name in last.dropna().index if name.startswith("PR(")]
    assert np.isnan(last.g) and {"PR(race=c)", "PR(sex=Male)", "PR(race=a, sex=Male)"} <= set(shown)
    assert (
        "PR(race=b, sex=Male)" in " ".join(monitor.explain().split()).partition("a few people away")[2][:200]
    )
    members = [
        np.all(
            [batch[column] == value for column, value in (p.split("=") for p in name[3:-1].split(", "))], 0
        )
        for name in shown
    ]
    the_two = (batch.race == "c") & (batch.sex == "Male")
    assert np.linalg.matrix_rank(np.c_[np.transpose(members), the_two]) > np.linalg.matrix_rank(members)


@pytest.mark.parametrize("constraint", [PARITY, fs.equal_opportunity(0.05)], ids=["decisions", "labels"])
def test_nothing_that_could_be_solved_for_depends_on_a_lone_persons_decision(
    week, constraint, monkeypatch, tmp_path
):
    # Her decision also seeds the shuffle, which only someone who has every other row can repeat.
    monkeypatch.setattr(sample, "digest_of", lambda *_: 0)
    first = week(0, gap=0.3, rows=600).assign(
        race=np.resize(["a", "b", "c"], 600), good=np.resize([1, 0], 600)
    )
    second = week(1, gap=0.3, rows=201).assign(race=["c", *["a", "b"] * 100], good=np.resize([1, 1, 0], 201))
    kept = []
    for hers in (0, 1):
        second.loc[0, "approved"], monitor = hers, Monitor(constraint)
        for batch in (first, second):
            monitor.update(batch.good, batch.approved, sensitive_features=batch.race)
        monitor.save(tmp_path / f"{hers}.json")
        state = json.loads((tmp_path / f"{hers}.json").read_text())["state"]
        last = state["batches"][-1]
        kept.append([state["log_wealth"], state["runs"], last["rates"], last["excess"]])
    assert kept[0] == kept[1] and any(rate is not None for rate in last["rates"])


def test_one_measure_less_another_shows_no_lone_person():
    sex, good = np.repeat(["F", "M"], [20, 40]), np.r_[0, [1] * 39, [0] * 20]
    monitor = Monitor([PARITY, fs.equal_opportunity(0.05)])
    last = monitor.update(good, np.resize([1, 0, 0], 60), sensitive_features=sex).history.iloc[0]
    assert last[["PR(group=F)", "TPR(group=F)"]].isna().sum() == 1
    assert last[["PR(group=M)", "TPR(group=M)"]].notna().all()


def test_a_quiet_batchs_totals_leave_out_a_lone_person(stored_state):
    totals, groups = set(), ["c", *"ab" * 12]
    for hers in (0, 1):
        monitor = Monitor(PARITY).update(None, [hers, 1, *[0] * 23], sensitive_features=groups)
        totals.add(str(stored_state(monitor)["batches"][0]["marks"]))
    assert len(totals) == 1 and "totals" in totals.pop()


def test_a_group_that_small_batches_leave_unwatched_is_named(week, updated):
    monitor = updated(Monitor(PARITY), week(0, rows=400))
    assert "no evidence" not in monitor.explain()
    for day in range(1, 4):
        updated(monitor, week(day, rows=52).assign(sex=["Female"] * 2 + ["Male"] * 50))
    said = " ".join(monitor.explain().split())
    assert "no evidence about it: PR(sex=Female) in 3 of 4 batches" in said and "larger batches" in said


def test_a_few_rows_with_no_race_hide_no_breach_by_sex(week):
    monitor = Monitor(PARITY, missing_groups="keep")
    for day in range(30):
        batch = week(day, gap=0.25, rows=60).assign(race=[None] * 4 + ["a", "b"] * 28)
        monitor.update(None, batch.approved, sensitive_features=batch[["race", "sex"]])
    assert monitor.alarm and "Broken: sex=Female and sex=Male" in monitor.explain()


def test_the_marks_of_a_growing_log_do_not_give_its_new_rows(week, updated, stored_state):
    """Linear hashes of two windows that overlap differ by the few rows that only one of them has."""
    log = week(0, gap=0.3, rows=506)
    marks = [
        each["marks"]["ends"][1] for each in stored_state(updated(Monitor(PARITY), log[:500], log))["batches"]
    ]
    keys = hashes.Keys(np.random.default_rng(0).integers(2**63, size=100, dtype=np.uint64))
    linear = keys._hashes(64)
    assert all(len(text) == 12 for _, text in marks)
    assert not np.isin(
        keys.sealed(64), [hashes.shortened(each) for each in (linear, hashes.mixed(linear))]
    ).any()


ODD_CELLS = ["unknown", np.inf, -np.inf, [1, 2], {"a": 1}, 1j, 10**400, pd.NA, pd.Timestamp("2020-01-01")]


@pytest.mark.parametrize("cell", ODD_CELLS, ids=lambda cell: str(cell)[:10])
@pytest.mark.parametrize("odd_batch", [0, 1])
def test_one_odd_cell_neither_moves_drift_nor_holds_up_an_alarm(week, updated, cell, odd_batch):
    monitor = Monitor(PARITY)
    for number, batch in enumerate([week(0), week(1, gap=0.3)]):
        X = pd.DataFrame({"income": batch.income, "as text": batch.income.map(str), "up": batch.income})
        X["up"] += 9000 * number
        if number == odd_batch:
            X = X.apply(lambda column: pd.Series([cell, *column[1:]]))
        updated(monitor, batch, X=X)
    drift = monitor.history.filter(like="feature_drift").iloc[1]
    assert monitor.alarm and drift.tolist() == pytest.approx([0.03, 0.03, 0.383], abs=0.04)


def test_codes_stay_categories_in_a_batch_that_has_only_numbers(week, updated):
    monitor = updated(
        Monitor(PARITY), week(0), X=pd.DataFrame({"grade": np.resize(["1", "A", "B", "C"], 2000)})
    )
    updated(monitor, week(1), X=pd.DataFrame({"grade": np.ones(2000)}))
    assert monitor.history["feature_drift:grade"].tolist() == [0, 0.75]


@pytest.mark.parametrize(
    ("constraints", "fewest"),
    [([PARITY, fs.equal_opportunity(0.05)], 10), (fs.equalized_odds(0.05), 5)],
    ids=["overlapping", "disjoint"],
)
def test_rows_are_held_out_of_the_evidence_just_where_measures_share_them(constraints, fewest):
    sex, good = np.repeat(["F", "M"], [8, 40]), np.resize([1, 0], 48)
    monitor = Monitor(constraints).update(good, np.resize([1, 0, 0], 48), sensitive_features=sex)
    assert f"under {fewest} rows for a measure" in " ".join(monitor.explain().split())
