"""`indicator-bert convert`."""

import shutil
import sys
from argparse import ArgumentParser, Namespace
from tempfile import TemporaryFile

from ...data.output_files import to_json
from ..reading_options import add_input_arguments, read_input, read_input_documents


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_input_arguments(parser)
    parser.add_argument("--documents", action="store_true", help="print one line per document, not per entity pair")


def run_command(args: Namespace) -> None:
    """Print the input as JSON Lines."""
    items = read_input_documents(args) if args.documents else read_input(args)
    # Buffered until the whole input is read, so that an error leaves no partial output.
    with TemporaryFile("w+", encoding="utf-8") as buffer:
        buffer.writelines(to_json(item.to_dict()) + "\n" for item in items)
        buffer.seek(0)
        shutil.copyfileobj(buffer, sys.stdout)
