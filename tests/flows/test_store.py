"""The MLflow store in `home`, on real SQLite databases."""

import shutil
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from fair_seldonian.errors import InputError
from fair_seldonian.flows.tracking import schema_upgrade
from fair_seldonian.flows.tracking.store import (
    FLOW_RUN_TAG,
    OWNER_TAG,
    OpenRunLock,
    prepare_store,
    print_links,
)

OLD_DATABASE = Path(__file__).with_name("mlflow-3.1.4.sql").read_text()


def execute(database, script):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)


def dump(database):
    with closing(sqlite3.connect(database)) as connection:
        return list(connection.iterdump())


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def runs_in(store):
    return {run.info.run_name: run for run in store.client.search_runs([store.experiment_id])}


def log_run(store, name, **tags):
    run = store.client.create_run(store.experiment_id, run_name=name, tags=tags).info
    # Not through the client, which would remember the run's folder for the rest of this process.
    get_artifact_repository(run.artifact_uri).log_artifact(__file__)
    return run.run_id


@pytest.fixture(autouse=True)
def no_store_of_the_users(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME", raising=False)


@pytest.fixture(scope="module")
def new_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        return prepare_store(tmp_path_factory.mktemp("new")).home


@pytest.fixture
def store(new_home, tmp_path):
    return prepare_store(shutil.copytree(new_home, tmp_path / "a hôme"))


@pytest.mark.parametrize("uri", [None, "sqlite:///copy/mlflow.db"])
def test_a_copy_is_whole_and_leaves_the_original_alone(store, tmp_path, monkeypatch, uri):
    marker = OpenRunLock(store.home)
    owned = {OWNER_TAG: marker.path.name, FLOW_RUN_TAG: "its flow run"}
    old = log_run(store, "old", folder=str(store.home / "runs" / "1"), **owned)
    model = store.client.create_logged_model(store.experiment_id, source_run_id=old)
    get_artifact_repository(model.artifact_location).log_artifact(__file__)
    store.client.create_registered_model("loans")
    store.client.create_model_version("loans", model.artifact_location)
    store.client.rename_experiment(store.experiment_id, "renamed")
    home, before = shutil.copytree(store.home, tmp_path / "copy"), files_in(store.home)

    monkeypatch.chdir(tmp_path)
    if uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    copy = prepare_store(home)
    new = log_run(copy, "new")
    copy.client.log_text(old, "more", "more.txt")
    assert files_in(store.home) == before
    marker.lock.release()
    shutil.rmtree(store.home)

    assert [len(copy.client.list_artifacts(each)) for each in (old, new)] == [2, 1]
    assert copy.client.list_logged_model_artifacts(model.model_id)
    assert copy.client.get_model_version_download_uri("loans", "1").startswith(home.as_uri())
    assert copy.client.get_run(old).data.tags["folder"] == str(home / "runs" / "1")


def test_a_run_that_was_open_at_the_copy_is_closed_in_the_copy_only(store, tmp_path, monkeypatch):
    marker = OpenRunLock(store.home)
    log_run(store, "open", **{OWNER_TAG: marker.path.name, FLOW_RUN_TAG: "its flow run"})
    home = shutil.copytree(store.home, tmp_path / "copy")

    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", store.uri)  # as if both logged to a team's store
        assert not prepare_store(home).close_abandoned_runs()
    copy = prepare_store(home)
    assert copy.close_abandoned_runs() == {"its flow run"} and not store.close_abandoned_runs()
    assert [runs_in(each)["open"].info.status for each in (store, copy)] == ["RUNNING", "KILLED"]
    marker.lock.release()


def test_artifacts_that_were_not_copied_are_found_where_they_are(store, tmp_path):
    old = log_run(store, "old")
    copy = prepare_store(shutil.copytree(store.home, tmp_path / "copy", ignore=lambda *_: ["artifacts"]))
    assert copy.client.list_artifacts(old)
    assert (copy.home / "artifacts" / log_run(copy, "new")).is_dir()


def test_deleted_runs_stay_deleted(store, capsys):
    for name in ("fair-seldonian-2", "fair-seldonian-3"):
        deleted = log_run(store, "deleted")
        store.client.delete_experiment(store.experiment_id)
        store = prepare_store(store.home)
        log_run(prepare_store(store.home), "new")

        assert store.client.get_run(deleted).info.lifecycle_stage == "deleted"
        assert store.client.get_experiment(store.experiment_id).name == name
        assert list(runs_in(store)) == ["new"]
        assert capsys.readouterr().err.count(name) == 1


def test_a_named_experiment_is_used_and_follows_a_copy_even_while_empty(store, tmp_path, monkeypatch):
    store.client.rename_experiment(store.experiment_id, "earlier")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "loans")
    named = prepare_store(store.home)
    assert named.client.get_experiment(named.experiment_id).name == "loans"
    assert f"/experiments/{named.experiment_id}/" in named.link("runs", "")

    copy = prepare_store(shutil.copytree(store.home, tmp_path / "copy"))
    assert copy.experiment_id == named.experiment_id != store.experiment_id
    assert (copy.home / "artifacts" / log_run(copy, "new")).is_dir()


def test_an_experiment_that_the_user_made_keeps_its_own_place_for_files(store, tmp_path, monkeypatch):
    theirs = tmp_path / "team" / "artifacts"
    store.client.create_experiment("fair-seldonian-team", theirs.as_uri())
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "fair-seldonian-team")
    for name in ("first", "second"):
        assert (theirs / log_run(prepare_store(store.home), name, **{OWNER_TAG: "a command"})).is_dir()


def test_an_abandoned_run_is_closed_whichever_experiment_is_named_next(store, monkeypatch):
    marker = OpenRunLock(store.home)
    log_run(store, "a sweep's own", **{OWNER_TAG: marker.path.name})
    marker.lock.release()
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "loans")
    prepare_store(store.home).close_abandoned_runs()
    assert runs_in(store)["a sweep's own"].info.status == "KILLED"


def test_a_link_leads_to_a_port_that_is_free_and_says_how_to_serve_it(store, monkeypatch, capsys):
    config = SimpleNamespace(home=store.home, ui=SimpleNamespace(mlflow_port=None))
    with socket.create_server(("127.0.0.1", 0)) as another_program:
        taken = another_program.getsockname()[1]
        monkeypatch.setattr("fair_seldonian.flows.tracking.store.USUAL_MLFLOW_PORT", taken)
        print_links(config, {"runs": "runs"})
    advice, link = capsys.readouterr().out.strip().splitlines()
    port = link.partition("127.0.0.1:")[2].partition("/")[0]
    assert int(port) != taken and f"fair-seldonian ui 'home={store.home}' ui.mlflow_port={port}`" in advice


@pytest.mark.parametrize("password", ["secret", "se@cret"])
def test_a_link_to_the_users_server_has_no_password(store, password):
    served = replace(store, uri=f"https://me:{password}@127.0.0.1/mlflow/")
    assert served.link("runs?a=b", "").startswith("https://127.0.0.1/mlflow/#/experiments/1/runs?a=b&")


def test_our_older_database_is_backed_up_and_migrated_once(tmp_path, monkeypatch, capsys):
    database = tmp_path / "mlflow.db"
    execute(database, OLD_DATABASE)
    before = dump(database)

    def stop_halfway(*_, **__):
        execute(tmp_path / "mlflow.db.migrating", "drop table metrics")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(schema_upgrade, "upgrade_mlflow", stop_halfway)
        prepare_store(tmp_path)
    assert dump(database) == before
    (tmp_path / "mlflow.db.migrating").write_text("what a kill leaves")

    with ThreadPoolExecutor(2) as pool:
        store, _ = pool.map(prepare_store, [tmp_path] * 2)
    (backup,) = tmp_path.glob("mlflow.db.*")
    assert dump(backup) == before and capsys.readouterr().err.count(backup.name) == 1
    old = runs_in(store)["old"]
    assert old.data.metrics == {"nsf_rate": 0.5} and old.info.artifact_uri.startswith(tmp_path.as_uri())


@pytest.mark.parametrize(
    ("is_the_users", "is_newer", "message"),
    [
        (True, False, "older schema.*mlflow db upgrade"),
        (True, True, "newer MLflow"),
        (False, True, "newer MLflow"),
    ],
)
def test_any_other_schema_is_named_and_left_alone(tmp_path, monkeypatch, is_the_users, is_newer, message):
    database = tmp_path / ("theirs.db" if is_the_users else "mlflow.db")
    execute(database, OLD_DATABASE + "update alembic_version set version_num = 'f00d';" * is_newer)
    before = database.read_bytes()
    if is_the_users:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{database}")
    with pytest.raises(InputError, match=message):
        prepare_store(tmp_path)
    assert database.read_bytes() == before


def test_a_database_that_does_not_exist_yet_is_left_to_mlflow(tmp_path):
    schema_upgrade.check_schema(f"sqlite:///{tmp_path / 'not yet' / 'theirs.db'}", None)
    assert not list(tmp_path.iterdir())


def test_a_shared_database_keeps_its_files_beside_it_and_in_nobodys_home(new_home, tmp_path, monkeypatch):
    (tmp_path / "team").mkdir()
    shutil.copy(new_home / "mlflow.db", tmp_path / "team" / "runs.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'team' / 'runs.db'}")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "loans")
    stores = [prepare_store(tmp_path / name) for name in ("first", "second")]
    assert stores[0].experiment_id == stores[1].experiment_id
    assert all((tmp_path / "team" / "artifacts" / log_run(each, "run")).is_dir() for each in stores)


def test_an_experiment_with_its_files_in_another_home_is_left_to_that_home(
    store, tmp_path, monkeypatch, capsys
):
    shutil.copy(store.home / "mlflow.db", tmp_path / "team.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'team.db'}")
    assert prepare_store(store.home).experiment_id == store.experiment_id
    other = prepare_store(tmp_path / "other")
    assert (tmp_path / "artifacts" / log_run(other, "run")).is_dir()
    assert "another home, so new runs go to fair-seldonian-2" in capsys.readouterr().err


def test_an_abandoned_run_is_found_past_the_first_page_of_experiments(store, monkeypatch):
    marker = OpenRunLock(store.home)
    log_run(store, "old", **{OWNER_TAG: marker.path.name})
    marker.lock.release()
    experiments = ", ".join(f"({n}, 'e{n}', 'active', {2**42}, {2**42})" for n in range(10, 1100))
    columns = "experiment_id, name, lifecycle_stage, creation_time, last_update_time"
    execute(store.home / "mlflow.db", f"insert into experiments ({columns}) values {experiments}")
    assert store.experiment_id not in [each.experiment_id for each in store.client.search_experiments()]
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "loans")
    prepare_store(store.home).close_abandoned_runs()
    assert runs_in(store)["old"].info.status == "KILLED"
