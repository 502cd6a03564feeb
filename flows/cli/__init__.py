"""`fair-seldonian COMMAND [Hydra overrides]`."""

import argparse
import gc
import importlib
import io
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

from fair_seldonian.errors import InputError

from ..config import APPLICATIONS
from .usage import BAD_INPUT, COMMANDS, EXIT_STATUSES, FAILED, INTERRUPTED, help_page


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if not arguments:
        _command_parser().print_help(sys.stderr)
        return BAD_INPUT
    name = _command_parser().parse_args(arguments[:1]).command
    options = _option_parser(name).parse_intermixed_args(arguments[1:])
    return _exit_status(name, lambda: _run(name, options, quote=True), owns_process=argv is None)


def application(name: str) -> int:
    """`python -m fair_seldonian.flows.NAME`: the same work, with Hydra's own options and quoting."""
    parser = _add_running_options(argparse.ArgumentParser(add_help=False, allow_abbrev=False), name)
    parser.add_argument("--run", "-r", action="store_true")
    options, for_hydra = parser.parse_known_intermixed_args(namespace=argparse.Namespace(cfg=None, info=None))
    work = partial(_ask_hydra, name, sys.argv[1:]) if for_hydra else partial(_run, name, options, quote=False)
    return _exit_status(name, work, owns_process=True)


def _exit_status(name: str, work: Callable[[], int], *, owns_process: bool) -> int:
    from ..runtime.failures import DiskFull, PrefectLost, RunFailed  # which `--help` should not wait for
    from ..runtime.terminal import escaping_output, hide_lost_logs, note

    def say_why(headline: str, error: BaseException) -> None:
        note("\n".join([headline, *getattr(error, "__notes__", ())]))

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A terminal without δ must not lose the result, and a log file should not lag.
            stream.reconfigure(errors="replace", line_buffering=True)
    if owns_process:
        hide_lost_logs()
        gc.set_threshold(50_000)  # the imports make a million objects, and collecting as usual slows them
    # Being told to stop cleans up as Ctrl-C does.
    earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with escaping_output():
            return work()
    except InputError as error:
        say_why(f"Error: {error}", error)
        return BAD_INPUT
    except (RunFailed, OSError) as error:
        say_why(f"Error: {error}", error)
        if isinstance(error, PrefectLost | DiskFull) and owns_process:
            sys.stdout.flush()
            os._exit(FAILED)  # at a normal exit, Prefect retries each unsent record for seconds
        return FAILED
    except Exception:
        if not owns_process:
            raise
        note(traceback.format_exc().rstrip())  # Python would print its text unescaped
        return FAILED
    except KeyboardInterrupt as error:
        resumes = " The same command continues from the finished trials." if name == "study" else ""
        say_why(f"Interrupted.{resumes}", error)
        return INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)


def _run(name: str, options: argparse.Namespace, *, quote: bool) -> int:
    import yaml

    from ..config.composition import unresolved
    from ..jobs import compose

    folder, config_name = options.config_dir, options.config_name
    request = compose(
        options.overrides,
        name,
        multirun=options.multirun,
        config_dir=folder,
        config_name=config_name,
        quote=quote,
    )
    if request.sweep and not COMMANDS[name].sweeps:
        sweeping = ", ".join(each for each, command in COMMANDS.items() if command.sweeps)
        raise InputError(f"{name} takes one configuration. These can sweep: {sweeping}.")
    if options.cfg == "job":
        print(
            yaml.safe_dump_all((job.config.model_dump(mode="json") for job in request.jobs), sort_keys=False)
        )
        return 0
    if options.cfg or options.info:
        flags = [
            f"--cfg={options.cfg}" if options.cfg else f"--info={options.info}",
            f"--config-name={config_name}",
        ]
        first_job = [
            *unresolved(request.composition.whole.hydra.overrides.hydra),
            *request.composition.grid[0],
        ]
        return _ask_hydra(name, [*first_job, *flags, *[f"--config-dir={folder}"] * bool(folder)])
    # Imported late, so that a command pays only for the libraries that it uses.
    module = importlib.import_module(f".{name.replace('-', '_')}", __package__)
    with request.inputs():
        return module.run(request)


def _ask_hydra(name: str, arguments: list[str]) -> int:
    from ..config.composition import show_hydras_own

    show_hydras_own(name, arguments)
    return 0


def _command_parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<13}{command.summary}" for name, command in COMMANDS.items())
    statuses = "\n".join(f"  {status:<5}{meaning}" for status, meaning in EXIT_STATUSES.items())
    parser = argparse.ArgumentParser(
        prog="fair-seldonian",
        usage="%(prog)s COMMAND [key=value ...]",
        description="Trains, audits and monitors models under a fairness constraint, with a stated confidence."
        f"\n\ncommands:\n{listing}",
        epilog=f"`fair-seldonian COMMAND --help` lists a command's settings.\n\nexit status:\n{statuses}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument(
        "--version", action="version", version=f"%(prog)s {version('fair-seldonian-pipeline')}"
    )
    return parser


def _option_parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"fair-seldonian {name}",
        usage="%(prog)s [options] [key=value ...]",
        description=help_page(name),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    _add_running_options(parser, name).set_defaults(info=None)
    shown = ["job", "hydra", "all"] if name in APPLICATIONS else ["job"]
    parser.add_argument("--cfg", choices=shown, help="print the settings and run nothing")
    if name in APPLICATIONS:
        topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
        parser.add_argument("--info", nargs="?", const="all", choices=topics, help="print what Hydra finds")
    return parser


def _add_running_options(parser: argparse.ArgumentParser, name: str) -> argparse.ArgumentParser:
    parser.add_argument("overrides", nargs="*", help=argparse.SUPPRESS)
    sweep_help = "sweep: run every combination of key=a,b,c" if COMMANDS[name].sweeps else argparse.SUPPRESS
    parser.add_argument("-m", "--multirun", action="store_true", help=sweep_help)
    parser.add_argument(
        "--config-dir", "-cd", type=Path, metavar="DIR", help="a folder of your own config files"
    )
    parser.add_argument(
        "--config-name", "-cn", default="config", metavar="NAME", help="start from NAME.yaml in that folder"
    )
    return parser
