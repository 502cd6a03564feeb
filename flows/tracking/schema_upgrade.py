"""An MLflow database of another MLflow's schema: ours is migrated, and the rest are refused."""

import sqlite3
from contextlib import closing
from pathlib import Path

import mlflow
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from fair_seldonian.errors import InputError

from ..runtime.home import remove_database
from ..runtime.internals import mlflow_revisions, upgrade_mlflow
from ..runtime.terminal import note


def check_schema(uri: str, ours: Path | None) -> None:
    """Call before MLflow opens the database: finding a table missing, it migrates in place, unasked."""
    found, known = _revision_of(uri), mlflow_revisions()
    if found is None or found == known[0]:
        return
    if found not in known:
        raise InputError(
            f"The MLflow database {uri} is from a newer MLflow than this one ({mlflow.__version__}), and was "
            "left as it is. Upgrade MLflow, or log elsewhere with another home= or MLFLOW_TRACKING_URI."
        )
    if ours is None:
        raise InputError(
            f"The MLflow database {uri} has an older schema than MLflow {mlflow.__version__} needs, and was "
            "left as it is. Back it up and run `mlflow db upgrade` on it, or unset MLFLOW_TRACKING_URI to log in home."
        )
    _migrate(ours, ours.with_name(f"{ours.name}.backup-{found}"))


def _revision_of(uri: str) -> str | None:
    engine = create_engine(uri)
    try:
        if engine.name == "sqlite" and not Path(engine.url.database or "").is_file():
            return None
        with engine.connect() as connection:
            return MigrationContext.configure(connection).get_current_revision()
    finally:
        engine.dispose()


def _migrate(database: Path, backup: Path) -> None:
    """MLflow's steps are not one transaction, so they work on a draft. The caller holds the home's lock."""
    draft = database.with_name(f"{database.name}.migrating")
    try:
        remove_database(draft)  # a killed command's
        _copy(database, draft)
        draft.replace(backup)
        _copy(backup, draft)
        upgrade_mlflow(f"sqlite:///{draft}")
        _copy(draft, database)
    finally:
        remove_database(draft)
    note(
        f"Migrated {database} to MLflow {mlflow.__version__}. The earlier database is kept as {backup.name}."
    )


def _copy(source: Path, target: Path) -> None:
    """In one transaction, and safely for whoever has either file open."""
    with closing(sqlite3.connect(source)) as reading, closing(sqlite3.connect(target)) as writing:
        reading.backup(writing)
