"""`fair-seldonian monitor`."""

from ..batch_files import check_monitor
from ..jobs import Request
from ..runtime.failures import revealing
from ..services import services
from .usage import BAD_INPUT, FAILED, NOT_CERTIFIED


def run(request: Request) -> int:
    request.jobs[0].own_code.refresh()  # of a user's measure
    check_monitor(request.config)
    with services(request.jobs) as api:
        from ..monitor import monitor  # slow to import, which a refused command should not wait for

        found = revealing(monitor, request.config, runs_automations=api.server is None)
    if found.state.breaches:
        return NOT_CERTIFIED
    if found.refused:
        return BAD_INPUT
    return FAILED if found.undelivered else 0
