"""Brings a job's trials onto the disk, computing only those that are missing."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

from fair_seldonian.study.population import Population
from fair_seldonian.study.rows_needed import search_sizes

from ..config.cache_keys import stage_keys
from ..config.jobs import Job
from ..runtime.home import trial_cache
from ..runtime.terminal import trial_progress, waiting
from .chunks import CHUNKS_PER_WORKER
from .executors import run_trials
from .store import TrialStore


class JobTrials:
    def __init__(self, job: Job, population: Population) -> None:
        self._job, self._population, self._keys = job, population, stage_keys("study", job)
        self.store = TrialStore(trial_cache(job.config.home), self._keys.safety)
        if job.config.own_packages:
            self.store.forget_errors()  # their cause may have been outside the code, and be mended by now

    def sizes(self) -> list[int]:
        config = self._job.config
        if not isinstance(config.study.sizes, str):
            return config.study.sizes
        with waiting(f"{self._job.label}: searching for the sizes") as show:
            return search_sizes(partial(self._useful_rate, show), config.study.trials, config.largest_size)

    def complete(self, sizes: Sequence[int]) -> int:
        """Returns how many were there already."""
        trials = self._job.config.study.trial_numbers
        missing = {n: self.store.missing(n, trials) for n in sizes}
        total = len(sizes) * len(trials)
        reused = total - sum(len(gap) for gaps in missing.values() for gap in gaps)
        if reused < total:
            with trial_progress(self._job.label, total, reused) as progress:
                self._compute(missing, total, progress.update)
        return reused

    def _useful_rate(self, show: Callable[[str], None], n: int, scouts: range) -> float:
        show(f"{len(scouts)} trials at n = {n:,}")
        if gaps := self.store.missing(n, scouts):
            # One chunk for each worker: the search makes many such calls, and each chunk has its bookkeeping.
            self._compute({n: gaps}, len(scouts) * CHUNKS_PER_WORKER, lambda _: None)
        return sum(self.store.read(n, scouts)["useful"].to_pylist()) / len(scouts)

    def _compute(self, missing: dict[int, list[range]], total: int, advance: Callable[[int], object]) -> None:
        with closing(run_trials(self._job, self._population, self._keys, missing, total)) as chunks:
            for chunk, rows in chunks:
                self.store.add(chunk.n, chunk.trials, rows)
                advance(len(rows))
