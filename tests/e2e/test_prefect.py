"""What Prefect's UI is given to show, and the study on a work pool."""

import json
import shutil
from pathlib import Path

import httpx
import pandas as pd
import pytest

STAGES = ("split-data", "select-candidate", "safety-test")


@pytest.fixture
def loans(make_loans, tmp_path, request):
    pd.concat(make_loans(2000, seed=len(request.node.name)), axis=1).to_csv(
        tmp_path / "loans.csv", index=False
    )
    return ("data.path=loans.csv", "data.label=repaid", "data.sensitive=sex", "constraint=error_rate")


@pytest.fixture
def shown(ui, tracked):
    """A folder's latest flow run: its record, its artifacts by key, and each task's inputs by name."""

    def flow_run(folder, tasks):
        logged = tracked(folder)[-1]
        ui.task_states(logged, tasks)
        flow_runs = {"id": {"any_": [logged.data.tags["prefect_flow_run"]]}}
        (record,) = ui.prefect("flow_runs/filter", flow_runs=flow_runs)
        artifacts = {each["key"]: each for each in ui.prefect("artifacts/filter", flow_runs=flow_runs)}
        runs = ui.prefect("task_runs/filter", flow_runs=flow_runs)
        name = {each["id"]: each["name"].rpartition("-")[0] for each in runs}
        inputs = {
            name[each["id"]]: {
                name[source["id"]]
                for key, sources in each["task_inputs"].items()
                if key != "__parents__"
                for source in sources
            }
            for each in runs
            if name[each["id"]] in STAGES and name[each["id"]] in each["tags"]
        }
        assert f"{ui.mlflow_link.split('?')[0]}/{logged.info.run_id}?" in artifacts["mlflow-run"]["data"]
        return record, artifacts, inputs

    return flow_run


ARROWS = {STAGES[0]: set(), STAGES[1]: {STAGES[0]}, STAGES[2]: set(STAGES[:2])}


def test_training_shows_three_joined_stages_and_the_verdict_cached_or_not(run, shown, loans):
    for ending in ("", " | cached"):
        run("train", *loans, "out=r1", status=3)
        record, artifacts, inputs = shown("r1", tasks=3)
        assert record["name"] == f"tight | error rate 0.1 | loans.csv{ending}"
        assert inputs == ARROWS
        assert set(record["tags"]) == {"tight", "loans.csv"} and "adult" not in str(record["parameters"])
        assert "No Solution Found" in artifacts["verdict"]["data"]


def test_a_study_shows_its_stages_and_even_when_fully_cached_its_summary(run, shown, loans, ui, tracked):
    study = (*loans, "study.sizes=[500]", "study.trials=2", "study.chunk_size=2", "out=s1")
    run("study", *study)
    assert shown("s1", tasks=5)[2] == ARROWS
    run("study", *study)
    record, artifacts, _ = shown("s1", tasks=4)
    summary, cached = artifacts["summary"], {(f"{name}, 2 cached trials", "Cached"): 1 for name in STAGES}
    assert record["name"].endswith("| cached")
    assert ui.task_states(tracked("s1")[-1], 4) == cached | {("summarize", "Completed"): 1}
    assert (
        "0 trials computed, 2 from the cache" in summary["description"] and '"NSF": "100%"' in summary["data"]
    )


def test_an_audit_is_a_flow_and_is_tracked_like_any_run(run, shown, loans, tracked):
    printed = run("audit", *loans, "data.prediction=income", "threshold=50000", "out=a", status=3).out
    record, artifacts, _ = shown("a", tasks=1)
    assert record["state_name"] == "Completed" and "Not certified" in artifacts["verdict"]["data"]

    (logged,) = tracked("a")
    params, tags, run_id = logged.data.params, logged.data.tags, logged.info.run_id
    assert (tags["command"], tags["verdict"], params["threshold"]) == ("audit", "not certified", "50000.0")
    assert "candidate_ratio" not in params and tags["mlflow.note.content"].startswith("## Not certified")
    assert (
        logged.data.metrics["actual_bound"]
        == json.loads(Path("a/certificate.json").read_text())["actual_bound"]
    )
    assert 0 < logged.data.metrics["ERR/sex_Female"] < 1 and "predicted_bound" not in logged.data.metrics
    assert {"report.html", "groups.csv"} <= {each.path for each in tracked.client.list_artifacts(run_id)}
    assert f"runs/{run_id}/artifacts/report.html" in printed


def test_the_address_in_a_prefect_profile_is_used(start, ui, tracked, tmp_path, loans):
    (tmp_path / ".prefect").mkdir()
    profile = f'PREFECT_API_URL = "{ui.api}"\nPREFECT_API_AUTH_STRING = "{ui.password}"'
    (tmp_path / ".prefect/profiles.toml").write_text(f'active = "team"\n[profiles.team]\n{profile}\n')
    command = start("train", *loans, "out=r", HOME=str(tmp_path), MLFLOW_TRACKING_URI=ui.store)
    assert command.finish() == 3, command.output
    assert sum(ui.task_states(tracked(tmp_path / "r")[0], 3).values()) == 3
    assert not (tmp_path / "outputs/prefect/prefect.db").exists()


def test_the_study_runs_from_prefect_yaml_on_a_process_work_pool(start, ui, tracked, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "prefect.yaml", tmp_path)
    variables = {
        "PREFECT_API_URL": ui.api,
        "PREFECT_HOME": str(tmp_path / "prefect"),
        "MLFLOW_TRACKING_URI": ui.store,
    }
    ui.prefect("work_pools/", name="fair-seldonian", type="process")
    worker = start("worker", "start", "--pool=fair-seldonian", name="prefect", **variables)
    worker.wait_for_output("started!")
    deploy = start("--no-prompt", "deploy", "--all", name="prefect", **variables)
    assert deploy.finish() == 0, deploy.output

    deployment = httpx.get(
        f"{ui.api}/deployments/name/deployed-study/variants", auth=ui.auth, timeout=60
    ).json()
    overrides = [*deployment["parameters"]["overrides"], "study.sizes=[1000]", "study.trials=2", "out=pooled"]
    fired = ui.prefect(f"deployments/{deployment['id']}/create_flow_run", parameters={"overrides": overrides})

    def final_state():
        state = httpx.get(f"{ui.api}/flow_runs/{fired['id']}", auth=ui.auth, timeout=60).json()["state"]
        return state["type"] in ("COMPLETED", "FAILED", "CRASHED") and state["type"]

    assert worker.wait_for(final_state, "the flow run's end") == "COMPLETED", worker.output
    assert pd.read_csv(tmp_path / "pooled/summary.csv")["algorithm"].tolist() == ["base", "tight"]
    assert [each.info.status for each in tracked(tmp_path / "pooled")] == ["FINISHED"] * 2
