"""The options for the model card, which `train`, `distill` and `push` share."""

from argparse import _ActionsContainer


def add_card_arguments(parser: _ActionsContainer) -> None:
    """Add `--widget_examples` and `--license`."""
    parser.add_argument("--widget_examples", metavar="FILE", help="tagged sentences to show on the model's page")
    parser.add_argument("--license", metavar="ID", help="such as apache-2.0 (default: the card states none)")
