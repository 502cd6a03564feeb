"""A job as its results and its MLflow run describe it."""

import math
from operator import attrgetter

from fair_seldonian.options import OPTIONS
from fair_seldonian.study.configuration import HELD_OUT, Configuration
from fair_seldonian.study.population import Population

from .cache_keys import code_digest, digest
from .jobs import Job
from .origin import without_secrets
from .schema import Config

_STUDY_KEYS = ("sizes", "trials", "first_trial")


def configuration_of(job: Job, population: Population) -> Configuration:
    return Configuration(
        label=job.label,
        algorithm=job.algorithm,
        settings=parameters(job, "study"),
        data=job.config.data_name,
        constraint=job.config.constraint.title,
        majority_accuracy=None if math.isnan(population.majority_accuracy) else population.majority_accuracy,
        swept=job.swept,
        code=code_digest(),
        own_code=digest(job.own_code.key) if job.own_code.key else "",
        reference_model=population.reference_model(job.options()).describe(),
        set_aside_from=population.holdout.set_aside_from,
    )


def parameters(job: Job, command: str) -> dict[str, str]:
    """Flat, and the same for `train` and `study`, so that any two runs compare."""
    config, settings = job.config, job.options()
    data = config.data.model_dump(mode="json", exclude_defaults=True)
    constraint = config.constraint.model_dump(mode="json", exclude_defaults=True)
    if config.constraint.expression is not None:
        constraint = {"expression": config.constraint.expression}
    values = {
        "algorithm": job.algorithm,
        **settings.describe(),
        **({} if settings.has_safety_test else {"inequality": "none"}),
        "inflation": settings.inflation,
        **_part_parameters("algorithm.inequality", config.algorithm.inequality),
        **_part_parameters("algorithm.selector", config.algorithm.selector),
        **{f"constraint.{key}": value for key, value in constraint.items()},
        **_part_parameters("estimator", config.estimator),
        **{f"data.{key}": value for key, value in data.items()},
        **_reading_parameters(config),
        "data_rows": len(job.dataset),
        "data_digest": job.dataset.digest,
        **{f"study.{key}": getattr(config.study, key) for key in _STUDY_KEYS if command == "study"},
    }
    if command == "study":
        values["study.scored_on"] = HELD_OUT
    return {key: without_secrets(str(value)) for key, value in values.items()}


def _reading_parameters(config: Config) -> dict[str, object]:
    """`Options.describe` leaves out the options that say how rows are read, and some are no keys of `data`."""
    given = {}
    for option in OPTIONS.values():
        key = option.command_line_key
        if option.is_about_rows and not key.startswith("data.") and attrgetter(key)(config) != option.default:
            given[key] = attrgetter(key)(config)
    return given


def _part_parameters(prefix: str, part: object) -> dict[str, object]:
    given = dict(part) if isinstance(part, dict) else {}
    # A class of scikit-learn's is named elsewhere, but two of the user's functions may return the same class.
    if str(given.get("_target_") or "sklearn.").startswith("sklearn."):
        given.pop("_target_", None)
    return {f"{prefix}.{key}": value for key, value in given.items()}
