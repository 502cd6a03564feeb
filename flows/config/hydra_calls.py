"""Calls a Hydra application from Python, with Hydra's errors in plain words."""

import difflib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from fair_seldonian.errors import InputError

from ..runtime.environment import exported
from .schema import Config

CONF = "pkg://fair_seldonian.conf"
EMPTY_APPLICATION = __name__.rpartition(".")[2]  # Hydra names an application after its module
_LEAVE_NO_TRACE = (
    "hydra.run.dir=.",
    "hydra.output_subdir=null",
    "hydra/job_logging=none",
    "hydra/hydra_logging=none",
)

Result = TypeVar("Result")


def call_application(main: Callable[[], object], arguments: Sequence[str]) -> None:
    """`@hydra.main` reads `sys.argv`, and cannot start inside another application, which a caller may be."""
    argv, outer = sys.argv, GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    sys.argv = [*(argv[:1] or [""]), *arguments]
    try:
        with exported({"HYDRA_FULL_ERROR": "1"}), plain_errors():  # or Hydra prints the error and exits
            main()
    finally:
        sys.argv = argv
        if outer is not None:
            GlobalHydra.instance().initialize(outer)


def with_search_path(flags: Sequence[str], work: Callable[[], Result]) -> Result:
    """Run `work` where `hydra.compose` finds the files that an application given these flags would."""
    results, errors = [], []

    @hydra.main(version_base="1.3", config_path=CONF, config_name=None)
    def empty_application(_: object) -> None:
        try:
            results.append(work())
        except Exception as error:  # raised here, it would be announced as a job's failure
            errors.append(error)

    call_application(empty_application, [*flags, *_LEAVE_NO_TRACE])
    with plain_errors():
        if errors:
            raise errors[0]
    return results[0]


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except OverrideParseException as error:
        raise InputError(f"Cannot read {error.override!r}: {error.message.splitlines()[0]}") from error
    except MissingConfigException as error:
        group, _, option = (error.missing_cfg_file or "").rpartition("/")
        if not error.options:
            raise InputError(f"There is no config file {error.missing_cfg_file}.") from error
        raise InputError(f"There is no {group}={option}. Choose from: {', '.join(error.options)}.") from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        unknown = re.match(r"Could not override '([^']+)'", str(error))
        if unknown:
            raise InputError(_unknown_key(unknown[1])) from error
        cause = f"\n{error.__cause__}" if error.__cause__ else ""
        raise InputError(f"{error}{cause}") from error


def _unknown_key(key: str) -> str:
    known = ["experiment"]
    for name, value in Config().model_dump().items():
        known += [name, *(f"{name}.{inner}" for inner in (value if isinstance(value, dict) else ()))]
    close = [each for each in known if each.endswith(f".{key}")] or difflib.get_close_matches(key, known, n=1)
    return f"Unknown setting {key}." + (f" Did you mean {close[0]}?" if close else "")
