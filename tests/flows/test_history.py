import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from fair_seldonian.errors import InputError
from fair_seldonian.flows.results import schedules as history_store
from fair_seldonian.flows.results.folder import publishing
from fair_seldonian.flows.results.schedules import (
    FIRST_SCHEDULED_TRIAL,
    HISTORY_RECORD,
    add_run,
    history_folder,
    locked,
    read_record,
    reserve_trials,
    write_history,
)
from fair_seldonian.flows.results.studies import read_study
from fair_seldonian.report.settings import ReportSettings
from fair_seldonian.study.history import history_table
from fair_seldonian.study.results import StudyResults

FIXTURE = Path(__file__).parents[1] / "fixtures" / "schedule-2"
TABLE = {"data.path": "/a/loans.csv", "data_digest": "monday", "data_rows": "3000"}


@pytest.fixture
def count_run(make_job, tmp_path):
    """Count a run of ten trials a job. Returns it, and the pooled series."""

    def count(*jobs, versions=None, **only):
        with locked(tmp_path) as record:
            first, made = 10 * len(record.runs), []
            for job in jobs or [only]:
                given = {"useful": {1000: 10}, "code": "old"} | job
                given["settings"] = TABLE | {"study.first_trial": str(first)} | job.get("settings", {})
                given["columns"] = {"trial": range(first, first + 10)} | job.get("columns", {})
                made.append(make_job(trials=10, **given))
            pooled = add_run(
                tmp_path,
                record,
                StudyResults.of(made).series,
                versions or {"numpy": "2.3"},
                time="2026-01-01T02:00:00+00:00",
                name=f"study-{first}",
                first_trial=first,
            )
        return record.runs[-1], pooled

    return count


def test_equal_runs_pool_and_their_intervals_narrow(count_run):
    summaries = [count_run(useful={1000: 5})[1][0].summary.iloc[0] for _ in range(3)]
    assert [each["trials"] for each in summaries] == [10, 20, 30]
    assert summaries[0]["nsf_rate_high"] > summaries[1]["nsf_rate_high"] > summaries[2]["nsf_rate_high"]


@pytest.mark.parametrize(
    ("change", "told", "is_compared"),
    [
        ({"settings": {"data_digest": "tuesday"}}, "the data changed", True),
        (
            {"settings": {"data_digest": "tuesday", "data_rows": "3100", "data.path": "/moved/loans.csv"}},
            "the data (rows from 3000 to 3100) changed",
            True,
        ),
        ({"code": "new"}, "the installed code changed", True),
        ({"versions": {"numpy": "2.4"}}, "the installed code (numpy from 2.3 to 2.4) changed", True),
        ({"own_code": "edited"}, "your own code changed", True),
        ({"settings": {"delta": "0.01"}}, "the settings (delta from none to 0.01) changed", False),
        ({"constraint": "odds"}, "the settings (constraint from parity to odds) changed", False),
    ],
)
def test_a_change_starts_a_period_and_only_equal_settings_are_compared(count_run, change, told, is_compared):
    count_run()
    run, (pooled,) = count_run(useful={1000: 0}, **change)
    assert (run.period, run.change, len(pooled.trials)) == (2, told, 10)
    assert bool(run.alerts) == is_compared
    run, (pooled,) = count_run(useful={1000: 0}, **change)
    assert (run.period, run.change, len(pooled.trials), run.alerts) == (2, "", 20, [])


def test_a_sweeps_files_are_watched_apart(count_run):
    good, bad = (
        {"swept": {"data.path": path}, "settings": {"data.path": path, "data_digest": path}}
        for path in ("a/loans.csv", "b/loans.csv")
    )
    for _ in range(3):
        run, pooled = count_run(good, bad | {"useful": {1000: 0}})
        assert not run.alerts
    assert [each.summary["nsf_rate"].item() for each in pooled] == [0, 1]


def test_a_baselines_violations_alert_once_and_raised_trials_count_as_errors(count_run, tmp_path):
    for _ in range(2):
        count_run(
            {"algorithm": "unconstrained", "columns": {"violation": True}}, {"columns": {"error": "Oops"}}
        )
    table = history_table(read_record(tmp_path).runs)
    assert table["alert"].tolist() == [True, False, False, False]
    assert table["reason"][0].endswith("above δ = 0.05, though a baseline promises nothing")
    assert table["errors"].tolist() == [0, 10] * 2 and table["nsf_rate"].isna().tolist() == [False, True] * 2


def test_a_run_that_dies_before_the_record_is_saved_is_not_counted(count_run, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    count_run()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(history_store, "save", die)
        count_run(useful={1000: 0})
    run, (pooled,) = count_run()
    assert (run.number, run.period, len(pooled.trials)) == (2, 1, 20)
    assert pooled.trials["useful"].all()


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"PAR1")])
def test_lost_trials_start_a_period_and_the_alerts_go_on(count_run, tmp_path, harm):
    count_run()
    harm(*tmp_path.glob(".schedule-trials-*"))
    run, (pooled,) = count_run(useful={1000: 0})
    assert (run.period, len(pooled.trials)) == (2, 10)
    assert "missing or damaged" in run.change and run.alerts


@pytest.mark.parametrize(
    ("harm", "fault"),
    [
        (lambda text: text[:100], "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: '{"format_version": 2}', "is damaged"),
        (lambda text: text.replace("[10,0,10,0]", "[10,11,10,0]"), "is damaged"),
        (lambda text: json.dumps({"format_version": 4}), "is from a newer release"),
    ],
)
def test_a_record_that_cannot_be_read_is_refused_and_left_alone(count_run, tmp_path, harm, fault):
    count_run()
    path = tmp_path / HISTORY_RECORD
    path.write_text(harmed := harm(path.read_text()))
    with pytest.raises(InputError, match=fault):
        count_run()
    assert path.read_text() == harmed


def test_a_stored_history_is_carried_on(count_run, tmp_path):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    run, (pooled,) = count_run(useful={1000: 0}, settings={"data_digest": "tuesday"})
    assert (run.number, run.period, len(pooled.trials), run.alerts) == (3, 3, 10, [])
    assert run.change == "the rows that accuracy and usefulness are scored on (to held-out rows) changed"
    table = history_table(read_record(tmp_path).runs)
    assert table["alert"].tolist() == [False, True, False]
    assert table["scored_on"].tolist() == ["whole table", "whole table", "held-out rows"]
    assert count_run()[0].period == 4
    assert count_run(useful={1000: 0})[0].alerts


def test_the_record_keeps_its_stored_keys(count_run, tmp_path):
    reference = {"loss": "mse", "cost": 1.0, "blind_cost": 2.0, "is_given": False}
    count_run(reference_model=reference, columns={"mse": 1.1})
    record = json.loads((tmp_path / HISTORY_RECORD).read_text())
    assert record["firings"][0]["stretch"] == 1
    assert record["pooled_jobs"][0][0]["yardstick"] == reference

    run, pooled = count_run(reference_model=reference, columns={"mse": 1.1})
    write_history(tmp_path, read_record(tmp_path).runs, pooled, [], ReportSettings())
    assert run.period == 1
    assert json.loads((tmp_path / "study.json").read_text())["jobs"][0]["yardstick"] == reference
    assert read_study(tmp_path, [])[0].configuration.reference_model == reference


def test_only_the_useful_rate_forgets_runs_that_were_scored_on_the_whole_table(count_run):
    for _ in range(3):
        count_run(scored_on="whole table")
    assert set(count_run(useful={1000: 0})[0].counts[0].alerts) == {"nsf_rate"}


def test_the_pooled_files_are_a_study_and_show_the_history(count_run, tmp_path):
    jobs = [{"algorithm": "=<b>", "swept": {"seed": seed}} for seed in ("1", str(2**70))]
    count_run(*jobs)
    for _ in range(2):
        _, pooled = count_run(*(each | {"useful": {1000: 0}, "code": "new"} for each in jobs))
        write_history(tmp_path, read_record(tmp_path).runs, pooled, ["Skipped fairlearn"], ReportSettings())
        history = pd.read_csv(tmp_path / "history.csv")
        (tmp_path / "history.csv").write_text("saved;by;a;spreadsheet")
    assert history[["firing", "stretch", "trials", "alert"]].values.tolist() == [
        [1, 1, 20, False],
        [2, 2, 20, True],
        [3, 2, 20, False],
    ]
    assert set(history["algorithm"]) == {"'=<b>"}
    assert [len(job.trials) for job in read_study(tmp_path, [])] == [20, 20]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for text in (
        "scheduled runs 2 to 3",
        "the installed code changed",
        "NSF rose from 0%",
        "Skipped fairlearn",
    ):
        assert text in page
    assert "<b>" not in page and "first_trial" not in page


def test_the_history_keeps_clear_of_other_files(count_run, tmp_path):
    home, own = tmp_path / "home", tmp_path / "schedule-1234"
    assert history_folder(home, None, "study-1234") == home / "runs" / "schedule-1234"
    (tmp_path / "study-20250101-020000-abcd").mkdir()
    assert history_folder(home, tmp_path, "study-1234") == tmp_path

    (tmp_path / "report.html").write_text("mine")
    assert history_folder(home, tmp_path, "study-1234") == own
    _, pooled = count_run()  # as if the file had come after the first run
    with pytest.raises(InputError, match="will not be replaced"):
        write_history(tmp_path, read_record(tmp_path).runs, pooled, [], ReportSettings())
    assert (tmp_path / "report.html").read_text() == "mine"

    own.mkdir()
    (tmp_path / HISTORY_RECORD).rename(own / HISTORY_RECORD)
    (tmp_path / "report.html").unlink()
    assert history_folder(home, tmp_path, "study-1234") == own


def test_a_history_whose_record_was_moved_away_is_kept(tmp_path):
    for taken in (tmp_path, tmp_path / "schedule-1234"):
        with publishing(taken, "schedule") as draft:
            (draft / "history.csv").touch()
    assert history_folder(tmp_path, tmp_path, "study-1234") == tmp_path / "schedule-1234-2"


def test_trial_numbers_pass_both_the_homes_and_the_historys(tmp_path):
    assert reserve_trials(tmp_path, 10) == FIRST_SCHEDULED_TRIAL
    assert reserve_trials(tmp_path, 10, at_least=FIRST_SCHEDULED_TRIAL + 50) == FIRST_SCHEDULED_TRIAL + 50
    assert reserve_trials(tmp_path, 10) == FIRST_SCHEDULED_TRIAL + 60


@pytest.mark.parametrize(
    "stored", ['{"format_version": 1, "next_trial": -1}', '{"format_version": 2, "next_trial": 5}', "{}", "{"]
)
def test_trial_numbers_are_not_guessed_from_a_damaged_file(tmp_path, stored):
    path = tmp_path / "scheduled-trials.json"
    path.write_text(stored)
    with pytest.raises(InputError, match="damaged or from a newer release"):
        reserve_trials(tmp_path, 10)
    assert path.read_text() == stored


def test_files_of_one_name_in_two_folders_are_watched_apart(count_run):
    jobs = [
        {"useful": {1000: useful}, "swept": {"data": month}, "settings": {"data_digest": month}}
        for month, useful in (("jan", 10), ("feb", 0))
    ]
    assert [count_run(*jobs)[0].alerts for _ in range(3)] == [[], [], []]
