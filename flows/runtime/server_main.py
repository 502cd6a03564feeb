"""The program behind our Prefect and MLflow servers: `server_main.py NAME PORT`.

It prints its loopback port at once and serves until its standard input closes, which happens
however the parent ends, `kill -9` included. It is run by path and imports nothing of the package,
to start sooner.
"""

import asyncio
import base64
import gc
import hmac
import os
import re
import socket
import sys
import threading
import time
from pathlib import Path
from typing import Any

_GRACE_SECONDS = 8
_LOOPBACK = re.compile(rb"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # any port, for an SSH tunnel


def prefect_app(folder: Path) -> Any:
    from filelock import FileLock
    from prefect import __version__
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface

    async def migrate() -> None:
        database = provide_database_interface()
        await database.create_db()
        await (await database.engine()).dispose()

    migrated_to, unfinished = folder / "schema-version", folder / "prefect.db.unfinished"
    with FileLock(folder / "prefect.db.lock"):
        if unfinished.exists() or not (folder / "prefect.db").exists():
            # A database whose creation was cut short holds nothing, and cannot be migrated.
            unfinished.touch()
            for leftover in ("prefect.db", "prefect.db-wal", "prefect.db-shm", migrated_to.name):
                (folder / leftover).unlink(missing_ok=True)
        if not migrated_to.exists() or migrated_to.read_text() != __version__:
            asyncio.run(migrate())
            migrated_to.write_text(__version__)
        unfinished.unlink(missing_ok=True)
    return create_app(final=True)


def mlflow_app() -> Any:
    from mlflow.server.fastapi_app import app

    return app


def guarded(app: Any, password: str | None) -> Any:
    """Refuses other sites' requests and sockets. With `password`, also asks for it, as a browser understands."""
    from starlette.responses import PlainTextResponse

    async def guard(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        headers = dict(scope["headers"])
        host, answer = headers.get(b"host", b""), app
        if not _LOOPBACK.fullmatch(host) or headers.get(b"origin") not in (None, b"http://" + host):
            answer = PlainTextResponse("This server answers only its own pages, at 127.0.0.1.", 403)
        elif password and scope["path"] != "/health" and not _has_password(headers, password):
            challenge = {"WWW-Authenticate": 'Basic realm="fair-seldonian"'}
            answer = PlainTextResponse("Sign in as `fair-seldonian ui` said when it started.", 401, challenge)
        await answer(scope, receive, send)

    return guard


def _has_password(headers: dict[bytes, bytes], password: str) -> bool:
    """Only what follows the last colon counts, so any user name will do."""
    try:
        given = base64.b64decode(headers.get(b"authorization", b"").removeprefix(b"Basic "))
    except ValueError:
        return False
    return hmac.compare_digest(given.rpartition(b":")[2], password.encode().rpartition(b":")[2])


def stop_when_input_closes(servers: list[Any]) -> None:
    while os.read(0, 1024):
        pass
    if servers and servers[0].started:
        servers[0].should_exit = True
        time.sleep(_GRACE_SECONDS)
    os._exit(0)


def main(name: str, port: str) -> None:
    listener = socket.create_server(("127.0.0.1", int(port)), backlog=512)
    # Inherited by each connection. Without it, every reply waits 40 ms for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    os.dup2(2, 1)  # nobody reads the pipe from here on
    servers: list[Any] = []
    threading.Thread(target=stop_when_input_closes, args=(servers,), daemon=True).start()

    gc.disable()  # start-up makes millions of objects and frees few
    import uvicorn

    if name == "prefect":  # which asks for the password itself, on a page of its own
        app = guarded(prefect_app(Path(os.environ["PREFECT_HOME"])), None)
    else:
        app = guarded(mlflow_app(), os.environ.pop("FAIR_SELDONIAN_PASSWORD"))
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1, timeout_keep_alive=60)
    servers.append(uvicorn.Server(config))
    servers[0].run(sockets=[listener])
    os._exit(0)  # the databases are closed; unloading the modules would take seconds more


if __name__ == "__main__":
    main(*sys.argv[1:])
