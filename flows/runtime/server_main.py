"""The program behind our Prefect and MLflow servers. It prints its loopback port at once, and ends with its command."""

import base64
import gc
import hmac
import json
import os
import re
import socket
import sys
from pathlib import Path
from typing import Any

from .internals import mlflow_app, mlflow_front_page, prefect_app
from .servers import exit_with

_GRACE_SECONDS = 8

_LOOPBACK = re.compile(rb"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # any port, for an SSH tunnel


def guarded(app: Any, password: str | None = None, first_page: str | None = None) -> Any:
    """Refuses other sites' requests and sockets. With `password`, also asks for it, as a browser understands."""
    from starlette.responses import HTMLResponse, PlainTextResponse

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
        elif first_page and scope["path"] == "/" and not scope["query_string"]:
            answer = HTMLResponse(mlflow_front_page(first_page))
        await answer(scope, receive, send)

    return guard


def _has_password(headers: dict[bytes, bytes], password: str) -> bool:
    """Only what follows the last colon counts, so any user name will do."""
    try:
        given = base64.b64decode(headers.get(b"authorization", b"").removeprefix(b"Basic "))
    except ValueError:
        return False
    return hmac.compare_digest(given.rpartition(b":")[2], password.encode().rpartition(b":")[2])


def main(name: str, port: str, command: str) -> None:
    listener = socket.create_server(("127.0.0.1", int(port)), backlog=512)
    # Inherited by each connection. Without it, every reply waits 40 ms for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    os.dup2(2, 1)  # nobody reads the pipe from here on
    exit_with(int(command), _GRACE_SECONDS)

    gc.disable()  # start-up makes millions of objects and frees few
    import uvicorn

    if name == "Prefect":  # which asks for the password itself, on a page of its own
        app = guarded(prefect_app(Path(os.environ["PREFECT_HOME"])))
    else:
        given = json.loads(os.environ.pop("FAIR_SELDONIAN_MLFLOW"))
        app = guarded(mlflow_app(given["store"], given["artifacts"]), given["password"], given["first_page"])
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1, timeout_keep_alive=60)
    uvicorn.Server(config).run(sockets=[listener])
    os._exit(0)  # the databases are closed; unloading the modules would take seconds more


if __name__ == "__main__":
    main(*sys.argv[1:])
