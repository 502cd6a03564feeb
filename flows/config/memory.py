"""What a job will need in memory, estimated before it starts. The figures are measured peaks, rounded up."""

import numpy as np
import psutil
from joblib import cpu_count

from fair_seldonian.data.encoder import MAX_CATEGORIES
from fair_seldonian.data.features import Feature
from fair_seldonian.data.sample import Sample
from fair_seldonian.errors import InputError
from fair_seldonian.options import BASELINES, Options, candidate_share

from .schema import Config

_LEAST_ALLOWANCE = 12e9  # what a machine with 16 GB can spare
_PROCESS = 0.2e9
_COMMAND = 0.7e9  # with its Prefect server
_HELD_CELL, _HELD_TEXT, _HELD_CHARACTER = 40, 50, 20  # the last two are for each different text
_FITTED_ROW, _FITTED_CELL, _TESTED_ROW = 250, 70, 450
_DENSE_FITTED, _DENSE_TESTED = 36, 20  # a cell of the encoded matrix, which an estimator needs whole
_DRAWN_ROW = 30


def allowance() -> float:
    return max(_LEAST_ALLOWANCE, 0.75 * psutil.virtual_memory().total)


def check_pilot_memory(dataset: Sample, config: Config) -> None:
    _check(_COMMAND + _table(dataset) + _work(dataset, config, len(dataset), 0), "Use a smaller pilot.")


def check_training_memory(dataset: Sample, config: Config, settings: Options, side_by_side: int) -> None:
    share = candidate_share(settings.candidate_ratio, len(dataset))
    need = (
        _COMMAND + _table(dataset) + _work(dataset, config, len(dataset) * share, len(dataset) * (1 - share))
    )
    fewer_jobs = ", or fewer jobs at once" if side_by_side > 1 else ""
    _check(need * side_by_side, f"Use fewer rows, or leave out columns with data.drop{fewer_jobs}.")


def check_study_memory(dataset: Sample, config: Config, settings: Options, side_by_side: int) -> None:
    study, n = config.study, config.largest_size
    workers = config.executor.workers or max(1, cpu_count() // side_by_side)
    is_searched = isinstance(study.sizes, str)
    tasks = workers if is_searched else study.trials * len(study.sizes)
    workers = 1 if config.executor.name == "dask" else min(workers, tasks)
    n += settings.unlabeled_rows or (
        dataset.sampling_frame.unlabelled if dataset.sampling_frame.labelled else 0
    )
    fitted = n * candidate_share(settings.candidate_ratio, n) if settings.has_safety_test else n
    trial = max(
        _work(dataset, config, fitted, n - fitted),
        len(dataset) * _DENSE_TESTED * _dense_width(dataset, config),  # the truth is counted on every row
    )
    drawn = n * min(study.chunk_size or 1, study.trials) * _DRAWN_ROW
    reference = len(dataset) * (_FITTED_ROW + _FITTED_CELL * len(dataset.features.columns))
    sharing = _table(dataset) + workers * (_PROCESS + _table(dataset) + trial + drawn)
    _check(
        (_COMMAND + _table(dataset) + max(reference, sharing)) * side_by_side,
        f"It has {workers:,} worker(s), each with the table's {len(dataset):,} rows and a sample of {n:,}. "
        f"Lower study.{'max_size' if is_searched else 'sizes'} or executor.workers, or use a smaller table.",
    )


def _table(dataset: Sample) -> float:
    columns = dataset.features.columns
    texts = sum(_texts(each.levels) for each in columns if each.levels is not None)
    return len(dataset) * (len(columns) + 2) * _HELD_CELL + texts


def _texts(levels: np.ndarray) -> float:
    sample = levels[:: len(levels) // 1000 + 1]
    return (
        len(levels)
        * sum(_HELD_TEXT + _HELD_CHARACTER * len(str(each)) for each in sample)
        / max(1, len(sample))
    )


def _work(dataset: Sample, config: Config, fitted: float, tested: float) -> float:
    columns, width = len(dataset.features.columns), _dense_width(dataset, config)
    return max(
        fitted * (_FITTED_ROW + max(_FITTED_CELL * columns, _DENSE_FITTED * width)),
        tested * (_TESTED_ROW + 8 * columns + _DENSE_TESTED * width),
    )


def _dense_width(dataset: Sample, config: Config) -> int:
    """Our own logistic search keeps a wide matrix sparse; nothing else does."""
    has_estimator = any(value is not None for value in config.estimator.values())
    if not has_estimator and config.algorithm.name not in BASELINES:
        return 0
    return sum(map(_width, dataset.inputs(config.use_sensitive).columns))


def _width(feature: Feature) -> int:
    if feature.levels is None:
        return 1 + bool(np.isnan(feature.values).any())
    is_id = len(feature.levels) > len(feature.values) / 2  # which the encoder leaves out
    return 1 if is_id else min(len(feature.levels) + 1, MAX_CATEGORIES)


def _check(need: float, advice: str) -> None:
    if need > (allowed := allowance()):
        raise InputError(
            f"This needs about {need / 1e9:,.0f} GB of memory; the limit here is {allowed / 1e9:,.0f} GB. {advice}"
        )
