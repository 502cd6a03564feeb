"""`fair-seldonian monitor`."""

from ..config.composing import Request
from ..driver.services import services
from ..driver.watching import check_monitor
from ..runtime.withholding import revealing
from .usage import ALARM, BAD_INPUT, FAILED


def run(request: Request) -> int:
    config = request.configs[0]
    check_monitor(config)
    with services(config.home):
        from ..monitor import monitor  # slow to import, which a refused command should not wait for

        found = revealing(monitor, config)
    return (
        ALARM if found.state.breaches else BAD_INPUT if found.refused else FAILED if found.undelivered else 0
    )
