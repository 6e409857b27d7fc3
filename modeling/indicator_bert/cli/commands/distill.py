"""`indicator-bert distill`."""

from argparse import ArgumentParser, Namespace

from ...training.run_arguments import DistillationArguments
from ..reading_options import parse_count
from ..training_options import add_training_arguments, run_training


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's options to `parser`."""
    parser.usage = "%(prog)s --teacher MODEL --train_file FILE --output_dir DIRECTORY [options]"
    group = parser.add_argument_group("distillation")
    group.add_argument(
        "--teacher", nargs="+", action="extend", required=True, metavar="MODEL", help="checkpoints or exports"
    )
    group.add_argument("--unlabeled_file", metavar="FILE", help="more sentences: plain text, or any supported file")
    group.add_argument(
        "--pairs_per_sentence",
        type=parse_count,
        metavar="N",
        help=f"further pairs to sample from each sentence (default: {DistillationArguments.pairs_per_sentence})",
    )
    add_training_arguments(parser, default_recipe="student")


def run_command(args: Namespace) -> None:
    """Distil the teachers into a student and print its scores."""
    run_training(args)
