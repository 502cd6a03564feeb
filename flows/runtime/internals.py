"""All that we use of Prefect, MLflow and Hydra beyond their public interfaces. Check this file after an upgrade.

Each library is imported inside its function, so that no caller pays for the others.
"""

import asyncio
import json
import os
import sqlite3
from contextlib import closing
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from .home import creating

# With no scheduler, as Prefect's own embedded server has none. That one has no password, and outlives a killed parent.
TEMPORARY_PREFECT = {"PREFECT__SERVER_EPHEMERAL": "1"}


def prefect_app(folder: Path) -> Any:
    from prefect import __version__
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface

    async def migrate() -> None:
        database = provide_database_interface()
        await database.create_db()
        await (await database.engine()).dispose()

    migrated_to = folder / "schema-version"
    with FileLock(folder / "prefect.db.lock"), creating(folder / "prefect.db") as is_new:
        if is_new or not migrated_to.exists() or migrated_to.read_text() != __version__:
            asyncio.run(migrate())
            migrated_to.write_text(__version__)
    return create_app(final=True)


def send_pending_records() -> None:
    """Prefect sends task records and logs from threads, and loses them if the server stops first."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all(timeout=10)
    APILogWorker.drain_all(timeout=10)


def cron_dates(cron: str, timezone: str, count: int, start: datetime | None = None) -> list[datetime]:
    """Cron lines have dialects, so the dates come from Prefect's own scheduler."""
    from prefect.server.schemas.schedules import CronSchedule

    return list(asyncio.run(CronSchedule(cron=cron, timezone=timezone).get_dates(count, start)))


def hydra_callbacks(config: Any) -> Any:
    from hydra._internal.callbacks import Callbacks

    return Callbacks(config)


def mlflow_app(store: str, artifacts: str) -> Any:
    """With what `mlflow server` gives its workers. Running that would leave them behind on a kill."""
    os.environ.update(_MLFLOW_SERVER_FILE_STORE=store, _MLFLOW_SERVER_REGISTRY_STORE=store)
    os.environ.update(_MLFLOW_SERVER_ARTIFACT_ROOT=artifacts)
    from mlflow.server.fastapi_app import app

    return app


def mlflow_front_page(first_page: str) -> str:
    """MLflow's own opens on its view for language models, which is empty for us, beside a chat panel.

    A link's `#` part is not sent to the server, so only a script can tell the bare address from a link.
    """
    return f"""<!doctype html><title>MLflow</title><script>
        localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
        localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true";
        location.replace("?ui" + (location.hash.length > 2 ? location.hash : {json.dumps(first_page)}));
    </script>"""


@cache
def mlflow_revisions() -> list[str]:
    """Of its database's schema, the newest first."""
    from alembic.script import ScriptDirectory
    from mlflow.store import db_migrations

    return [each.revision for each in ScriptDirectory(db_migrations.__path__[0]).walk_revisions()]


def upgrade_mlflow(uri: str) -> None:
    """`mlflow db upgrade`, in this process."""
    from mlflow.db import commands

    commands.main(["upgrade", uri], standalone_mode=False)


def saved_view(search: str, order: str, is_ascending: bool, columns: list[str]) -> dict[str, Any]:
    """As MLflow's UI stores a shared table of runs. It puts those that lack the metric `order` last."""
    widths = {"attributes.`Run Name`": 240} | {column: 10 + 7 * len(column) for column in columns}
    view: dict[str, Any] = {
        "searchFilter": search,
        "orderByKey": f"metrics.`{order}`",
        "orderByAsc": is_ascending,
    }
    view |= {"selectedColumns": columns, "columnOrder": list(widths), "columnWidths": widths}
    return view | {"runsHiddenMode": "FIRST_20_RUNS"}


def saved_charts(title: str, charts: list[list[str]], scale: str) -> dict[str, Any]:
    """The same view's charts, each of some metrics against the step."""
    line: dict[str, Any] = {
        "type": "LINE",
        "metricSectionId": "ours",
        "xAxisKey": "step",
        "xAxisScaleType": scale,
    }
    line |= {"displayPoints": True, "lineSmoothness": 0}
    return {
        "isAccordionReordered": True,  # or sections that MLflow makes up would come first
        "compareRunSections": [{"uuid": "ours", "name": title, "display": True, "columns": 2}],
        "compareRunCharts": [
            line | {"uuid": each[0], "metricKey": each[0], "selectedMetricKeys": each} for each in charts
        ],
    }


def save_view(store: Any, key: str, view: dict[str, Any]) -> str:
    """Returns its page."""
    store.client.set_experiment_tag(store.experiment_id, f"mlflow.sharedViewState.{key}", json.dumps(view))
    return f"runs?viewStateShareKey={key}"


_OUR_LOCATIONS = """
    select distinct artifact_location from experiments
    where artifact_location like 'file:%/artifacts' and artifact_location != :here and (
        name = :name or name glob :name || '-[0-9]*'
        or experiment_id in (select experiment_id from experiment_tags where key = :tag)
        or experiment_id in (
            select experiment_id from runs join tags using (run_uuid) where key = :tag and is_here(run_uuid)
        )
    )
"""
# Table, column, and the rows in which it is a place.
_PLACES = (
    ("runs", "artifact_uri", "true"),
    ("logged_models", "artifact_location", "true"),
    ("model_versions", "source", "true"),
    ("model_versions", "storage_location", "true"),
    ("trace_tags", "value", "key = 'mlflow.artifactLocation'"),
    ("tags", "value", "key = 'folder'"),
)


def relocate(home: Path, experiment: str, owner_tag: str) -> None:
    """Points the MLflow database of a copied or moved `home` at that home's own files, in one transaction.

    MLflow records absolute paths, and has no call that changes them. The experiments that we made say where the home was.

    They are known by their name, their tag, or a run of ours whose files came along. One of the user's that we
    merely log to keeps its files where the user chose.
    """
    ours = {"here": (home / "artifacts").as_uri(), "name": experiment, "tag": owner_tag}
    with closing(sqlite3.connect(home / "mlflow.db", timeout=60)) as connection, connection:
        connection.create_function("is_here", 1, lambda run_id: (home / "artifacts" / run_id).is_dir())
        connection.create_function("moved", 3, _moved)
        connection.create_function("followed", 3, _followed)
        for (location,) in connection.execute(_OUR_LOCATIONS, ours).fetchall():
            homes = (str(local_path(location).parent), str(home))
            connection.execute(
                "update experiments set artifact_location = moved(artifact_location, ?, ?)", homes
            )
            for table, column, rows in _PLACES:
                connection.execute(
                    f"update {table} set {column} = followed({column}, ?, ?) where {rows}", homes
                )


def _moved(place: str | None, old_home: str, home: str) -> str | None:
    if place is None or not local_path(place).is_relative_to(old_home):
        return place
    inside = local_path(place).relative_to(old_home)
    if inside.parts[:1] not in (("artifacts",), ("runs",)):  # with home=., the old home holds much else
        return place
    return (home / inside).as_uri() if place.startswith("file:") else str(home / inside)


def _followed(place: str | None, old_home: str, home: str) -> str | None:
    """Files that did not come along are still found where they are."""
    moved = _moved(place, old_home, home)
    stayed = place and moved and os.path.exists(local_path(place)) and not local_path(moved).exists()
    return place if stayed else moved


def local_path(place: str) -> Path:
    return Path(url2pathname(urlsplit(place).path) if place.startswith("file:") else place)
