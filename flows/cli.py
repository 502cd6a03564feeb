"""`fair-seldonian COMMAND [Hydra overrides]`."""

import argparse
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from fair_seldonian.errors import InputError

from .environment import apply_defaults
from .failures import PrefectLost, RunFailed
from .usage import COMMANDS

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A terminal without δ must not lose the result, and a log file should not lag.
            stream.reconfigure(errors="replace", line_buffering=True)
    if not arguments:
        _command_parser().print_help(sys.stderr)
        return BAD_INPUT
    name = _command_parser().parse_args(arguments[:1]).command
    options = _option_parser(name).parse_intermixed_args(arguments[1:])
    apply_defaults()
    if argv is None:
        gc.set_threshold(50_000)  # the imports make a million objects, and collecting as usual slows them
    # Being told to stop cleans up as Ctrl-C does.
    earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _run(name, options)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return BAD_INPUT
    except (RunFailed, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        if isinstance(error, PrefectLost) and argv is None:
            sys.stdout.flush()
            os._exit(FAILED)  # at a normal exit, Prefect retries each unsent record for seconds
        return FAILED
    except KeyboardInterrupt:
        resumes = " The same command continues from the finished trials." if name == "study" else ""
        print(f"Interrupted.{resumes}", file=sys.stderr)
        return INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)


def _run(name: str, options: argparse.Namespace) -> int:
    import yaml

    from .composing import compose

    request = compose(
        options.overrides,
        multirun=options.multirun,
        config_dir=options.config_dir,
        config_name=options.config_name,
    )
    if request.is_sweep and not COMMANDS[name].sweeps:
        raise InputError(f"{name} takes one configuration. Only train, study and schedule sweep.")
    if options.cfg:
        print(yaml.safe_dump_all((each.model_dump(mode="json") for each in request.configs), sort_keys=False))
        return 0
    # Imported late, so that a command pays only for the libraries that it uses.
    module = importlib.import_module(f".commands.{name.replace('-', '_')}", __package__)
    return module.run(request if COMMANDS[name].sweeps else request.configs[0])


def _command_parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<13}{command.summary}" for name, command in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="fair-seldonian",
        usage="%(prog)s COMMAND [key=value ...]",
        description="Classifiers that meet a fairness constraint with a stated confidence, "
        f"or No Solution Found.\n\ncommands:\n{listing}",
        epilog="`fair-seldonian COMMAND --help` lists a command's settings.\n"
        "exit status: 0 done, 1 failed, 2 bad input, 3 not certified",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument(
        "--version", action="version", version=f"%(prog)s {version('fair-seldonian-pipeline')}"
    )
    return parser


def _option_parser(name: str) -> argparse.ArgumentParser:
    command = COMMANDS[name]
    parser = argparse.ArgumentParser(
        prog=f"fair-seldonian {name}",
        usage="%(prog)s [options] [key=value ...]",
        description=f"{command.summary.capitalize()[0]}{command.summary[1:]}.\n\nsettings:\n{command.details}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("overrides", nargs="*", help=argparse.SUPPRESS)
    sweep_help = "sweep: run every combination of key=a,b,c" if command.sweeps else argparse.SUPPRESS
    parser.add_argument("-m", "--multirun", action="store_true", help=sweep_help)
    parser.add_argument(
        "--config-dir", "-cd", type=Path, metavar="DIR", help="a folder of your own config files"
    )
    parser.add_argument(
        "--config-name", "-cn", default="config", metavar="NAME", help="start from NAME.yaml in that folder"
    )
    parser.add_argument("--cfg", choices=["job"], help="print the settings and run nothing")
    return parser
