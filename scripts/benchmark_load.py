"""Measure how a command's time and memory grow: `predict` with its rows, and `extract` with one document's length."""

import json
from argparse import ArgumentParser
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from indicator_bert import read_documents, read_examples
from processes import COMMAND, print_header, print_row, run_timed

DEFAULT_SIZES = {"predict": [20_000, 200_000], "extract": [10**6, 10**7]}


def write_input(path: Path, command: str, source: str, size: int) -> None:
    """Repeat `source` to `size` rows for `predict`, or to one text of `size` characters for `extract`."""
    with path.open("w", encoding="utf-8") as file:
        if command == "predict":
            file.writelines(json.dumps(row.to_dict()) + "\n" for row in islice(cycle(read_examples(source)), size))
        else:
            text = "".join(f"{document.text}\n\n" for document in read_documents(source))
            file.write((text * (size // len(text) + 1))[:size])


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=DEFAULT_SIZES)
    parser.add_argument("model")
    parser.add_argument("file", help="rows or documents, which are repeated as needed")
    parser.add_argument("--sizes", type=int, nargs="+", help="rows or characters")
    args = parser.parse_args()
    print_header("Size", "Seconds", "Peak MB", label_count=0)
    with TemporaryDirectory() as directory:
        input_path = Path(directory, "input.txt")
        for input_size in args.sizes or DEFAULT_SIZES[args.command]:
            write_input(input_path, args.command, args.file, input_size)
            usage = run_timed(*COMMAND, args.command, args.model, input_path)
            print_row(f"{input_size:,}", f"{usage.seconds:.1f}", f"{usage.megabytes:.0f}")
