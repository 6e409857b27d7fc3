"""`indicator-bert score`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...evaluation.label_files import score_files
from ...evaluation.results import format_scores
from ..model_options import print_json
from ..reading_options import add_symmetric_labels_argument


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("predictions", metavar="ANSWERS", type=Path, help="lines of id TAB label")
    parser.add_argument(
        "references", metavar="KEY", type=Path, help="the same, or any labelled file that convert reads"
    )
    parser.add_argument("--negative_label", metavar="LABEL", help='the label for "no relation"; "" for none')
    add_symmetric_labels_argument(parser)
    parser.add_argument("--encoding", default="utf-8", help="default: utf-8")
    parser.add_argument("--json", action="store_true", help="print fractions as JSON, instead of a table")


def run_command(args: Namespace) -> None:
    """Print the scores of a file of predicted labels."""
    scores = score_files(args.predictions, args.references, args.negative_label, args.encoding, args.symmetric_labels)
    if args.json:
        print_json(scores.to_dict())
    else:
        print(format_scores(scores))
