"""Selects the subcommand and maps errors to exit statuses."""

import io
import logging
import os
import re
import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from .. import __version__
from ..inference.runtime import configure_process
from ..model.example import InputError

# Each name is a module in `commands` that defines `add_arguments(parser)` and `run_command(args)`.
COMMANDS = {
    "train": "train a model",
    "distill": "train a small model on the predictions of larger ones",
    "predict": "classify each row, in input order",
    "extract": "find the relations in documents",
    "suggest": "choose the rows that are most worth labelling next",
    "align": "label the sentences of a corpus with a table of known facts",
    "evaluate": "score a model on labelled data",
    "score": "score a file of predicted labels against reference labels",
    "convert": "print what is read from a file, as JSON Lines",
    "export": "write an int8 ONNX model, which predicts faster and without torch",
    "serve": "run a web page and a JSON API",
    "push": "publish a model to the Hub, in one commit",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv` (default: `sys.argv[1:]`) and return its exit status."""
    argv = [_normalize_option(argument) for argument in (sys.argv[1:] if argv is None else argv)]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    configure_process()
    try:
        with _log_to_stderr():
            _run_subcommand(argv)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _run_subcommand(argv: list[str]) -> None:
    parser = ArgumentParser(
        prog="indicator-bert", description="Find relations between entities in text.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {
        name: subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for name, summary in COMMANDS.items()
    }
    name = parser.parse_args(argv[:1]).command
    # Only the selected command is imported, so that commands without a model start without torch.
    command = import_module(f"{__package__}.commands.{name}")
    command.add_arguments(parsers[name])
    parsers[name].set_defaults(usage_error=parsers[name].error)
    command.run_command(parsers[name].parse_intermixed_args(argv[1:]))


def _normalize_option(argument: str) -> str:
    """Convert `--output-dir=a-b` to `--output_dir=a-b`."""
    return re.sub(r"^--([a-z][\w-]*)(?==|$)", lambda match: "--" + match[1].replace("-", "_"), argument)


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("indicator_bert"), logging.StreamHandler(sys.stderr)
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
