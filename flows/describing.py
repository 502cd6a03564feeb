"""What a job is known by: its cache keys, its MLflow parameters, and its configuration in a study's results."""

import math
from importlib.metadata import version
from typing import NamedTuple

from fair_seldonian.constraints.resolution import constraint_names
from fair_seldonian.declarations import OPTIONS
from fair_seldonian.findings import sentences
from fair_seldonian.study.configuration import HELD_OUT, UNDRAWN, Configuration
from fair_seldonian.study.selectors import selector_of

from .config.code import code_digest, digest
from .config.origin import without_secrets
from .config.settings import settings_in
from .jobs import Job

_STUDY_KEYS = ("sizes", "trials", "first_trial")
_OF_TRAINING = ("candidate_ratio", "inflation", "use_sensitive", "estimator")


class StageKeys(NamedTuple):
    """None where a stage's result is not kept."""

    split: str | None
    selection: str | None
    safety: str | None

    def narrowed(self, *part: object) -> "StageKeys":
        """The keys for one part of the work, such as a chunk of trials."""
        return StageKeys(*(key and _key(key.split("-")[0], key, part) for key in self))


def stage_keys(job: Job) -> StageKeys:
    """Each names everything that its stage's result depends on, so none can go stale."""
    config, options, dataset = job.config, job.options(), job.dataset
    split = _key(
        "split",
        (job.command, code_digest(), dataset.digest, dataset.shuffle_digests),
        (options.describe_split(), options.tested_tables(dataset.sampling_frame), options.unlabeled_rows),
        job.command == "study" and config.study.replace,
    )
    test = job.test_table and job.test_table.digest
    selection = _key(
        "selection",
        split,
        options.describe() | options.describe_measures(dataset),
        options.describe_rows(),  # in case one changes a part of the sample that its digest leaves out
        config.model_dump(include={"constraint", "estimator", "measures"}),
        [part for part in config.algorithm.model_dump().values() if isinstance(part, dict)],
        selector_of(options) is not None
        and test,  # only its outputs are kept, so it is asked about that table too
        job.own_code.key,
        version("fairlearn") if config.is_baseline and config.algorithm.name == "fairlearn" else None,
        (dataset.label_name, sentences(dataset.notes)),  # outside the digest, but on the certificate
        dataset.written,  # and in the model
    )
    if job.command == "train" and not all(str(each).startswith("sklearn.") for each in config.targets):
        # Other code can read or load anything, so no key could prove that a cached certificate still describes it.
        return StageKeys(split, None, None)
    return StageKeys(split, selection, _key("safety", selection, test))


def _key(stage: str, *parts: object) -> str:
    return f"{stage}-{digest(*parts)}"


def configuration_of(job: Job) -> Configuration:
    population, test = job.population, job.config.test_data
    constraints = constraint_names(job.options().constraints)
    return Configuration(
        label=job.label,
        algorithm=job.algorithm,
        settings=parameters(job),
        data=job.config.data_name,
        constraint=job.config.constraint_title,
        majority_accuracy=None if math.isnan(population.majority_accuracy) else population.majority_accuracy,
        swept=job.swept,
        code=code_digest(),
        own_code=digest(job.own_code.key) if job.own_code.key else "",
        reference_model=population.reference_model(job.options()).describe(),
        scored_on=_scored_on(job),
        set_aside_from=population.holdout.set_aside_from if population.replaces else None,
        constraints=constraints if len(constraints) > 1 else [],
        test=test.short_name if test else "",
        test_digest=population.test.sample.digest if population.test else "",
    )


def _scored_on(job: Job) -> str:
    return HELD_OUT if job.config.study.replace else UNDRAWN


def parameters(job: Job) -> dict[str, str]:
    """Flat, and named alike for every command, so that any two runs compare."""
    config, options = job.config, job.options()
    constraint = config.constraint.model_dump(mode="json", exclude_defaults=True)
    if config.constraint.expression is not None:
        constraint = {"expression": config.constraint.expression}
    values = {
        "algorithm": job.algorithm,
        **options.describe(),
        **options.describe_measures(job.dataset),
        **({} if options.has_safety_test else {"inequality": "none"}),
        "inflation": options.inflation,
        **_section("algorithm.inequality", config.algorithm.inequality),
        **_section("algorithm.selector", config.algorithm.selector),
        **_section("algorithm.safety_test", config.algorithm.safety_test),
        **_section("constraint", constraint),
        **_section("estimator", config.estimator),
        **_section("data", config.data.model_dump(mode="json", exclude_defaults=True, exclude={"source"})),
        **{f"data.source.{key}": value for key, value in (config.data.source or {}).items()},
        "data_rows": len(job.dataset),
        "data_digest": job.dataset.digest,
    }
    # `describe` leaves out how rows are read, and how an audit cuts its scores.
    for option in OPTIONS.values():
        key, is_left_out = option.command_line_key, option.is_about_rows or job.command == "audit"
        if is_left_out and key in settings_in("") and getattr(config, key) != option.default:
            values.setdefault(key, getattr(config, key))
    if job.command == "study":
        values |= {f"study.{key}": getattr(config.study, key) for key in _STUDY_KEYS}
        values |= _section(
            "study", config.study.model_dump(include={"replace", "test"}, exclude_defaults=True)
        )
        values["study.scored_on"] = _scored_on(job)
    unread = _OF_TRAINING if job.command == "audit" else ()
    return {key: without_secrets(str(value)) for key, value in values.items() if not key.startswith(unread)}


def _section(prefix: str, part: object) -> dict[str, object]:
    given = dict(part) if isinstance(part, dict) else {}
    # A class of scikit-learn's is named elsewhere, but two of the user's functions may return the same class.
    if str(given.get("_target_") or "sklearn.").startswith("sklearn."):
        given.pop("_target_", None)
    return {f"{prefix}.{key}": value for key, value in given.items()}
