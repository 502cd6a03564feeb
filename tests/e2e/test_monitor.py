"""`monitor`, and `schedule` over a folder, on real servers."""

import json
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from servers import wait_until

import fair_seldonian as fs

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
LOG = ("data.prediction=decision", "data.positive=yes", "data.sensitive=sex", "constraint=demographic_parity")


def arrive(name, seed, gap=0.0, rows=1500):
    random = np.random.default_rng(seed)
    batch = pd.DataFrame(
        {"sex": random.choice(["Female", "Male"], rows), "income": random.normal(50, 9, rows).round(2)}
    )
    batch["decision"] = np.where(random.random(rows) < 0.3 + gap * (batch.sex == "Male"), "yes", "no")
    Path(name).parent.mkdir(exist_ok=True)
    batch.to_csv(name, index=False)
    return batch


def names(folder):
    return fs.load_monitor(folder).history.name.tolist()


def alarms(ui, folder):
    """Once the server has recorded any."""
    wanted = {"event": {"name": ["fair-seldonian.monitor.alarm"]}}
    report = str(Path(folder).absolute() / "report.html")
    deadline = time.monotonic() + 240  # a bound on a hang
    while True:
        events = ui.prefect("events/filter", filter=wanted)["events"]
        if own := [each for each in events if each["payload"]["report"] == report]:
            return own
        assert time.monotonic() < deadline, "gave up waiting for the event"
        time.sleep(0.2)


def test_batches_arrive_until_the_alarm(run, ui, tracked):
    first = arrive("inbox/week1.csv", 1)
    said = run("monitor", "data.path=inbox/week1.csv", *LOG, "out=w").out
    assert (
        "No alarm after 1 batch" in said and "started a new monitor" in said and "certif" not in said.lower()
    )

    second = arrive("inbox/week2.csv", 2)
    second.sample(frac=1, random_state=0).to_parquet("inbox/week2 resent.parquet")
    shutil.copy("inbox/week1.csv", "inbox/week3.csv")
    Path("inbox/week4.csv").write_text("sex,income\nMale,1\n")
    odd = arrive("inbox/week10.csv", 10).rename(columns=str.upper)
    odd.assign(INCOME=odd.INCOME.mask(odd.index == 5, np.inf)).to_csv(
        "inbox/week10.csv", index=False, sep=";"
    )
    arrive("inbox/week9.csv", 9).query("decision == 'no'")[:30].to_csv("inbox/week9.csv", index=False)
    Path("inbox/notes.md").write_text("not a table")
    finished = run("monitor", "data.path=inbox", *LOG, "out=w", status=2)
    assert "week4.csv: there is no column 'decision'" in finished.err and "notes.md" in finished.err
    assert (
        "week3.csv was already counted, as batch 1" in finished.out
        and "already counted, in batch 2" in finished.out
    )
    assert names("w") == ["week1.csv", "week2 resent.parquet", "week9.csv", "week10.csv"]

    assert "<li>week4.csv</li>" in Path("w/report.html").read_text()

    arrive("inbox/week4.csv", 4, gap=0.3)
    assert "batch 5 (week4.csv). It was found" in " ".join(
        run("monitor", "data.path=inbox", *LOG, "out=w", status=3).out.split()
    )
    run("monitor", "data.path=inbox/week4.csv", *LOG, "out=w", status=3)
    (event,) = alarms(ui, "w")
    assert (
        event["payload"]["comparison"] == "abs(PR(sex=Female) - PR(sex=Male)) <= 0.1"
        and event["payload"]["since"] <= event["payload"]["batch"] == 5
    )
    assert "Alarm, raised at batch 5" in Path("w/report.html").read_text()

    (logged,) = tracked("w")
    history = pd.read_csv("w/history.csv")
    assert history["PR(sex=Male)"][0] == pytest.approx(
        (first.decision == "yes")[first.sex == "Male"].mean(), abs=1e-4
    )
    metrics = {
        "PR/sex_Male": "PR(sex=Male)",
        "feature_drift/income": "feature_drift:income",
        "share/sex_Male": "share:sex=Male",
    }
    for metric, column in (metrics | {"log10_evidence": "log10_evidence"}).items():
        points = tracked.client.get_metric_history(logged.info.run_id, metric)
        assert sorted((each.step, each.value) for each in points) == list(
            zip(history.batch, history[column], strict=True)
        )
    assert (logged.info.status, logged.data.tags["alert"]) == ("FINISHED", "true")
    assert {each.path for each in tracked.client.list_artifacts(logged.info.run_id)} == {
        "report.html",
        "history.csv",
    }

    # With no new batch, MLflow's page is still the present one.
    Path("inbox/week11.csv").write_text("sex,income\nMale,1\n")
    run("monitor", "data.path=inbox", *LOG, "out=w", status=3)
    page = tracked.client.download_artifacts(logged.info.run_id, "report.html")
    assert "<li>week11.csv</li>" in Path(page).read_text()
    assert "NOT COUNTED: week11.csv" in tracked("w")[0].data.tags["mlflow.note.content"]

    before = Path("w/monitor.json").read_bytes()
    assert (
        "other settings: the constraint"
        in run("monitor", "data.path=inbox", *LOG, "constraint.epsilon=0.5", "out=w", status=2).err
    )
    assert "results of `monitor`" in run("audit", "data.path=inbox/week1.csv", *LOG, "out=w", status=2).err
    other_column = run("monitor", "data.path=inbox", *LOG, "data.prediction=income", "out=w", status=2)
    assert "other settings: data.prediction" in other_column.err
    assert Path("w/monitor.json").read_bytes() == before


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["constraint.expression=PR(Male) * PR(Female) <= 0.2"], "cannot watch"),
        (["constraint=equal_opportunity"], "need labels for TPR"),
        (["delta=0.01"], "alpha"),
        (["data.prediction=null", "data.score=income"], "threshold that is really used"),
        (["data.path=null"], "Set data.path"),
        (["data.path=absent.csv"], "absent.csv"),
        (["data.path=.", "out=."], "folder where the batches arrive"),
    ],
)
def test_a_refused_command_starts_nothing(tmp_path, monkeypatch, capsys, settings, cause):
    from fair_seldonian.flows.cli import main

    monkeypatch.chdir(tmp_path)
    arrive("week.csv", 0)
    assert main(["monitor", "data.path=week.csv", *LOG, *settings]) == 2
    assert cause in capsys.readouterr().err and [each.name for each in tmp_path.iterdir()] == ["week.csv"]


def test_a_model_trained_with_small_and_unknown_groups_is_watched(run, make_loans):
    def export(name, seed, raise_for_men=0):
        X, y, sex = make_loans(3000, seed)
        X = X.assign(income=X.income + raise_for_men * (sex == "Male"), repaid=y, sex=sex)
        X.loc[:9, "sex"], X.loc[10:99, "sex"] = "Other", None
        X.to_csv(name, index=False)
        return X

    export("past.csv", 0)
    roles = (
        "data.label=repaid",
        "data.sensitive=sex",
        "missing_groups=keep",
        "constraint=demographic_parity",
    )
    trained = run("train", "data.path=past.csv", *roles, "constraint.min_share=0.02", "out=r").out
    assert (
        "Not everyone is covered" in trained
        and "<strong>past.csv</strong>" in Path("r/report.html").read_text()
    )
    new = export("new.csv", 1)
    said = run("monitor", "model=r/model", "data.path=new.csv").out
    folder = Path(said.split("Monitor:")[1].splitlines()[0].strip()).parent
    expected = fs.load_model("r/model").predict(new)[new.sex == "Male"].mean()
    assert fs.load_monitor(folder).history["PR(sex=Male)"][0] == pytest.approx(expected, abs=1e-4)
    assert "or of some: sex=Other" in said
    export("new.csv", 2, 15_000)
    assert "Alarm, raised at batch 2" in run("monitor", "model=r/model", "data.path=new.csv", status=3).out


def test_a_regressions_log_is_watched(run):
    table = fs.make_synthetic(task="regression", rows=2000)
    table.assign(guess=(table.label + 0.6 * table.group).clip(0, 4)).to_csv("grades.csv", index=False)
    roles = (
        "task=regression",
        "data.range=[0,4]",
        "data.label=label",
        "data.prediction=guess",
        "data.sensitive=group",
    )
    said = run(
        "monitor",
        "data.path=grades.csv",
        *roles,
        "constraint=mean_error_parity",
        "constraint.epsilon=0.2",
        status=3,
    )
    assert "abs(ME(group=0) - ME(group=1)) <= 0.2" in " ".join(said.out.split())


def test_a_kill_and_two_commands_at_once_count_every_batch_once(start, ui, tracked, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(30):
        arrive(f"inbox/{number}.csv", number)
    arrive("late.csv", 99)
    killed = start("monitor", "data.path=inbox", *LOG, "out=w", f"home={ui.home}")
    (opened,) = killed.wait_for(lambda: tracked("w"), "its run")
    killed.send(signal.SIGKILL)
    assert killed.finish() != 0 and 0 < len(names("w")) < 30

    def is_closed():  # by the running `ui`
        (flow_run,) = ui.prefect(
            "flow_runs/filter", flow_runs={"id": {"any_": [opened.data.tags["prefect_flow_run"]]}}
        )
        return (tracked("w")[0].info.status, flow_run["state_name"]) == ("KILLED", "Crashed")

    wait_until(is_closed, "its runs to be closed")
    both = [
        start("monitor", f"data.path={path}", *LOG, "out=w", f"home={ui.home}")
        for path in ("inbox", "late.csv")
    ]
    assert [each.finish() for each in both] == [0, 0], [each.output for each in both]
    assert sorted(names("w")) == sorted([*(f"{number}.csv" for number in range(30)), "late.csv"])
    (logged,) = tracked("w")
    assert sorted(
        each.step for each in tracked.client.get_metric_history(logged.info.run_id, "rows")
    ) == list(range(1, 32))
    assert len(pd.read_csv("w/history.csv")) == 31 and not list(Path("w").glob(".draft*"))


def test_a_second_breach_is_told_as_the_first_was(run, ui, tracked):
    limits = "constraint.expression=PR(Male) <= 0.45; PR(Female) <= 0.45"
    command = ("monitor", "data.path=inbox", *LOG[:3], limits, "out=w")
    arrive("inbox/1.csv", 1, gap=0.4)
    run(*command, status=3)
    arrive("inbox/2.csv", 2, gap=0.4).replace({"Male": "Female", "Female": "Male"}).to_csv(
        "inbox/2.csv", index=False
    )
    run(*command, status=3)
    wait_until(lambda: len(alarms(ui, "w")) == 2, "both events")
    told = {each["payload"]["batch"]: each["payload"]["reason"] for each in alarms(ui, "w")}
    assert "Male" in told[1] and "Female" in told[2] and "Male" not in told[2]
    assert all(each in tracked("w")[0].data.tags["alert_reason"] for each in ("Male", "Female"))


def test_an_alarm_that_no_automation_can_act_on_says_so_and_is_sent_later(run, ui, monkeypatch):
    arrive("week.csv", 3, gap=0.3)
    trigger = {
        "type": "event",
        "posture": "Reactive",
        "expect": ["fair-seldonian.monitor.alarm"],
        "threshold": 1,
    }
    ui.prefect("automations/", name="on-alarm", trigger=trigger, actions=[{"type": "do-nothing"}])
    # A home that has the automation, and no server.
    Path("alone/prefect").mkdir(parents=True)
    shutil.copy(ui.home / "prefect/schema-version", "alone/prefect")
    with closing(sqlite3.connect(ui.home / "prefect/prefect.db")) as database:
        database.execute("vacuum into 'alone/prefect/prefect.db'")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", ui.store)
    command = ("monitor", "data.path=week.csv", *LOG, "out=w")
    assert "automations cannot act on this alarm" in run(*command, "home=alone", status=3).err

    assert "Error" not in run(*command, status=3).err
    acted = {"event": {"name": ["prefect.automation.action.executed"]}}
    wait_until(lambda: "on-alarm" in str(ui.prefect("events/filter", filter=acted)), "the automation")
    assert len(alarms(ui, "w")) == 1


def test_a_schedule_watches_a_folder(start, ui, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arrive("inbox/week1.csv", 1)
    servers = {"PREFECT_API_URL": ui.api, "MLFLOW_TRACKING_URI": ui.store}
    served = start("schedule", "schedule.interval=5", "data.path=inbox", *LOG, "out=w", **servers)
    served.wait_for_output("No alarm after 1 batch")
    arrive("inbox/week2.csv", 2, gap=0.3)
    served.wait_for_output("Alarm, raised at batch 2")
    (event,) = alarms(ui, "w")
    assert {each["prefect.resource.role"] for each in event["related"]} >= {"flow-run"}
    served.press_ctrl_c()
    assert served.finish() == 0 and "Traceback" not in served.output
    assert json.loads(Path("w/monitor.json").read_text())["format_version"] == 3
