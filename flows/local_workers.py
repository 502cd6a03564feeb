"""Worker processes on this machine. They only compute: the Prefect tasks run in the driver's threads.

A Prefect task costs about 10 ms in a thread and over 100 ms in another process, and workers that
never import Prefect start sooner.
"""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from fair_seldonian.study.population import Population

from .cache_keys import code_digest
from .chunk_work import Result
from .failures import RunFailed
from .parent_watch import exit_with

_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "BLIS_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "LOKY_MAX_CPU_COUNT",
    ),
    "1",
)

_running: list["LocalWorkers"] = []  # in the driver: kept from one job of a sweep to the next
_population: list[Population] = []  # in a worker


class LocalWorkers:
    def __init__(self, population: Population, count: int) -> None:
        self.population, self.count = population, count
        self._submitting = threading.Lock()
        self._pool = ProcessPoolExecutor(
            count, initializer=_prepare_worker, initargs=(population, os.getpid()), env=_ONE_THREAD
        )

    def compute(self, stage: Callable[..., Result], *arguments: Any) -> Result:
        try:
            with self._submitting:
                future = self._pool.submit(_compute, code_digest(), stage, *arguments)
                # loky's own thread crashes if it is stopped with work that it has not yet picked up.
                while not (future.running() or future.done()):
                    time.sleep(0.001)
            return future.result()
        except BrokenProcessPool as error:
            raise RunFailed(
                "A worker process died, perhaps for lack of memory (executor.workers=1 uses the least). "
                "The same command continues from the finished trials."
            ) from error

    def stop(self) -> None:
        with self._submitting:
            self._pool.shutdown(kill_workers=True)


def local_workers(population: Population, count: int) -> LocalWorkers:
    if not (_running and _running[0].population is population and _running[0].count == count):
        stop_workers()
        _running.append(LocalWorkers(population, count))
    return _running[0]


def stop_workers() -> None:
    while _running:
        _running.pop().stop()


def _prepare_worker(population: Population, driver: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the driver, which then stops us
    warnings.simplefilter("ignore")
    exit_with(driver)
    _population.append(population)


def _compute(driver_code: str, stage: Callable[..., Result], *arguments: Any) -> Result:
    if code_digest() != driver_code:
        raise RunFailed("The library's source changed while the study was starting. Run the command again.")
    return stage(_population[0], *arguments)
