"""`indicator-bert train`."""

from argparse import ArgumentParser, Namespace

from ..training_options import add_training_arguments, run_training


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's options to `parser`."""
    parser.usage = "%(prog)s --train_file FILE --output_dir DIRECTORY [options]"
    add_training_arguments(parser, default_recipe="default")


def run_command(args: Namespace) -> None:
    """Train a model and print its scores."""
    run_training(args)
