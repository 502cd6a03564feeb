"""A job's trials with no cache and no server, on local cores: what a replay compares with the stored ones."""

from concurrent.futures import ThreadPoolExecutor, wait

import pyarrow as pa
from joblib import cpu_count

from fair_seldonian.study.population import Population

from ..config.jobs import Job
from ..runtime.terminal import trial_progress
from .chunk_work import Chunk, Packed, judge_chunk, select_chunk, split_chunk
from .chunks import cut_into_chunks
from .local_workers import local_workers, stop_workers
from .workload import Workload


def compute_trials(job: Job, population: Population) -> pa.Table:
    config, settings, sizes = job.config, Packed(job.options()), job.config.study.sizes
    assert not isinstance(sizes, str), "a replay takes the sizes that the search found"
    total = len(sizes) * config.study.trials
    count = min(config.executor.workers or cpu_count(), total)
    workers = local_workers(Workload(population, job.own_code), count)

    def compute(part: tuple[int, range]) -> pa.Table:
        chunk = Chunk(settings, *part)
        splits = workers.compute(split_chunk, chunk)
        selections = workers.compute(select_chunk, chunk, splits)
        return pa.Table.from_pylist(workers.compute(judge_chunk, chunk, splits, selections).open())

    parts = cut_into_chunks(config, {n: [config.study.trial_numbers] for n in sizes}, total, count)
    tables = []
    with ThreadPoolExecutor(count) as threads, trial_progress("Replaying", total, 0) as progress:
        try:
            for future in [threads.submit(compute, part) for part in parts]:
                while not future.done():
                    wait([future], timeout=1)  # wakes to notice Ctrl-C
                tables.append(future.result())
                progress.update(len(tables[-1]))
        finally:
            stop_workers()  # after an error, the threads would wait for the chunks under way
    return pa.concat_tables(tables).sort_by([("n", "ascending"), ("trial", "ascending")])
