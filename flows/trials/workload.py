"""What each worker is sent once, local or on Dask: the population, and the code that it must be running."""

from collections.abc import Callable
from typing import Any

from threadpoolctl import threadpool_limits

from fair_seldonian.data.sample import Sample
from fair_seldonian.study import population
from fair_seldonian.study.population import Population

from ..config.cache_keys import code_digest
from ..config.own_code import OwnCode
from ..runtime.failures import RunFailed
from .chunk_work import Packed

SAME_INSTALL = (
    "Install the same fair-seldonian-pipeline, Python, NumPy, SciPy, pandas and scikit-learn on the "
    "workers as here, and restart them."
)


_populations: dict[tuple[object, ...], Population] = {}


def population_of(dataset: Sample) -> Population:
    """Kept from one job of a sweep to the next, since it fits a model to the whole table."""
    key = dataset.digest, dataset.label_name, dataset.target
    if key not in _populations:
        _populations.clear()
        with threadpool_limits(1):  # as in the workers, so that no result depends on the cores
            _populations[key] = population.population_of(dataset)
    return _populations[key]


class Workload:
    def __init__(self, population: Population, own_code: OwnCode) -> None:
        self.identity = (population.sample.digest, population.sample.label_name, own_code.key)
        self._packed, self._own_code, self._library = Packed(population), own_code, code_digest()
        self._opened: Population | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": None}

    def compute(self, stage: Callable[..., Packed], *arguments: Any) -> Packed:
        if self._opened is None:
            if code_digest() != self._library:
                raise RunFailed(f"A worker runs other code than the command. On a cluster: {SAME_INSTALL}")
            self._opened = self._packed.open()
        self._own_code.bring_to_worker()  # each time, since a cluster may serve other studies too
        # Not undone afterwards: that would lift the limit under the worker's other threads.
        threadpool_limits(1)
        return stage(self._opened, *arguments)
