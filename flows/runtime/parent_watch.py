"""Ends a helper process when the command that started it is gone, as after `kill -9`."""

import os
import threading
import time
from functools import cache

import psutil


@cache
def exit_with(pid: int) -> None:
    threading.Thread(target=_watch, args=(pid,), daemon=True).start()


def _watch(pid: int) -> None:
    try:
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    except psutil.NoSuchProcess:
        pass
    os._exit(1)
