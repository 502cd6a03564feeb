"""Composes with Hydra and calls its applications from Python, with its errors in plain words."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import hydra
import yaml
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf.errors import OmegaConfBaseException

from fair_seldonian.errors import InputError

from ..runtime.environment import exported
from .schema import unknown_setting


class _ConfigDir(SearchPathPlugin):
    """`--config-dir` for `hydra.compose`, which has no such option."""

    folders: Sequence[Path] = ()

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in self.folders:
            search_path.append("command-line", f"file://{folder}")


@contextmanager
def composing(command: str, folders: Sequence[Path]) -> Iterator[None]:
    """Inside, `hydra.compose` finds the files that the application would."""
    Plugins.instance().register(_ConfigDir)
    _ConfigDir.folders = folders
    try:
        with _by_itself(), hydra.initialize_config_module("fair_seldonian.conf", command, version_base="1.3"):
            yield
    finally:
        _ConfigDir.folders = ()


def call_application(main: Callable[[], object], arguments: Sequence[str]) -> None:
    """`@hydra.main` reads `sys.argv`, and unless told otherwise prints an error and exits."""
    argv, sys.argv = sys.argv, [*(sys.argv[:1] or [""]), *arguments]
    try:
        with _by_itself(), exported({"HYDRA_FULL_ERROR": "1"}):
            main()
    finally:
        sys.argv = argv


@contextmanager
def _by_itself() -> Iterator[None]:
    """Hydra cannot start inside another Hydra application, which a caller may be."""
    outer, config = GlobalHydra.instance().hydra, HydraConfig.instance().cfg
    GlobalHydra.instance().clear()
    try:
        with _plain_errors():
            yield
    finally:
        GlobalHydra.instance().hydra, HydraConfig.instance().cfg = outer, config


@contextmanager
def _plain_errors() -> Iterator[None]:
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
            raise InputError(unknown_setting(unknown[1])) from error
        cause = f"\n{error.__cause__}" if error.__cause__ else ""
        raise InputError(f"{error}{cause}") from error
