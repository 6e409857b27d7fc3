"""`indicator-bert push`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...model.example import InputError
from ..card_options import add_card_arguments


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("model", metavar="MODEL", type=Path, help="a checkpoint directory")
    parser.add_argument("repo_id", metavar="REPO_ID", help="such as user/model")
    parser.add_argument("--public", action="store_true", help="create a public repository, or push to one")
    parser.add_argument("--revision", metavar="BRANCH", help="default: main")
    add_card_arguments(parser)


def run_command(args: Namespace) -> None:
    """Upload a checkpoint, and print the repository's URL."""
    from ...hub_card.card import update_card
    from ...hub_card.push import Destination, check_destination, push_model
    from ...hub_card.widget import ADVICE
    from ...inference.loading import is_export, load_config

    destination = Destination(args.repo_id, args.public, args.revision)
    if not args.model.is_dir():
        raise InputError(f"{args.model} is not a directory. Give the --output_dir of a finished run.")
    if is_export(args.model):
        raise InputError(f"{args.model} is an export. Push the checkpoint that it came from.")
    check_destination(destination)
    card = update_card(args.model, args.widget_examples, args.license)
    if not card.data.get("widget") and load_config(args.model).task == "classification":
        print(ADVICE, file=sys.stderr)
    print(push_model(args.model, destination))
