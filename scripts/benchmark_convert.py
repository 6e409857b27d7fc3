"""Time `indicator-bert convert`, start-up included, on a file repeated to several sizes."""

import csv
import json
from argparse import ArgumentParser
from collections.abc import Iterator
from importlib.resources import files
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from indicator_bert import Example, read_examples
from indicator_bert.model.markup import write_markup
from processes import COMMAND, print_header, print_row, run_timed

LAYOUTS = ("semeval", "csv", "jsonl", "offsets")


def write_rows(path: Path, layout: str, rows: Iterator[tuple[int, Example]]) -> None:
    """Write the numbered examples in `layout`. `offsets` is a CSV without mentions, whose convention is detected."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        if layout == "csv":
            writer.writerow(["id", "sentence", "label"])
            writer.writerows([number, write_markup(row), row.label] for number, row in rows)
        elif layout == "offsets":
            writer.writerow(["id", "text", "head_start", "head_end", "tail_start", "tail_end", "label"])
            writer.writerows(
                [number, row.text, *row.head.offsets, *row.tail.offsets, row.label] for number, row in rows
            )
        elif layout == "jsonl":
            file.writelines(json.dumps(row.to_dict() | {"id": number}) + "\n" for number, row in rows)
        else:
            file.writelines(f'{number}\t"{write_markup(row)}"\n{row.label}\nComment:\n\n' for number, row in rows)


def main() -> None:
    """Print a table of throughput and peak memory."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--source", default=str(files("indicator_bert.data") / "sample" / "train.tsv"))
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    args = parser.parse_args()
    examples = read_examples(args.source)
    print_header("Layout", "Rows", "Seconds", "Rows a second", "Peak MB")
    with TemporaryDirectory() as directory:
        path = Path(directory, "rows")
        for layout in LAYOUTS:
            for row_count in args.rows:
                write_rows(path, layout, enumerate(islice(cycle(examples), row_count), start=1))
                seconds, megabytes, _ = run_timed(*COMMAND, "convert", path)
                print_row(layout, f"{row_count:,}", f"{seconds:.1f}", f"{row_count / seconds:,.0f}", f"{megabytes:.0f}")


if __name__ == "__main__":
    main()
