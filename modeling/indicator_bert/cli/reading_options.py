"""The options that say how to read a file, which the commands share."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data.output_files import check_outputs, is_standard_stream
from ..data.reader import DocumentReader, ExampleReader, Source
from ..data.readers.hub_datasets import choose_split, load_splits
from ..data.report import ReadReport
from ..data.source import FORMATS, ReadOptions
from ..model.columns import DEFAULT_COLUMN_NAMES
from ..model.documents import Document
from ..model.example import Example
from ..model.labels import find_symmetric_labels

if TYPE_CHECKING:
    from ..model.base_config import BaseConfig

_OPTION_NAMES = (
    "format",
    "encoding",
    "sheet",
    "negative_label",
    "symmetric_labels",
    "offsets",
    "ignore_types",
    "skip_invalid",
)


def add_reading_arguments(parser: ArgumentParser) -> None:
    """Add the options from which `create_read_options` builds `ReadOptions`, and those that name a Hub data set."""
    group = parser.add_argument_group("reading")
    group.add_argument("--dataset_name", metavar="NAME", help="a Hub data set, instead of files")
    group.add_argument("--dataset_config_name", metavar="NAME", help="its configuration")
    group.add_argument("--format", choices=FORMATS, help="by default it is detected from the content")
    group.add_argument("--encoding", default="utf-8", help="default: utf-8")
    group.add_argument("--sheet", metavar="NAME", help="the Excel sheet, if several have a header row")
    group.add_argument(
        "--offsets",
        metavar="CONVENTION",
        help="characters, utf16, crlf, inclusive or exclusive; by default it is detected",
    )
    group.add_argument("--negative_label", metavar="LABEL", help='the label for "no relation"; "" for none')
    add_symmetric_labels_argument(group)
    group.add_argument("--ignore_types", action="store_true", help="leave entity types out")
    group.add_argument("--skip_invalid", action="store_true", help="write invalid rows to a file, and continue")
    for role in DEFAULT_COLUMN_NAMES:
        group.add_argument(f"--{role}_column", metavar="NAME")


def add_symmetric_labels_argument(parser: ArgumentParser | _ArgumentGroup) -> None:
    """Add `--symmetric_labels`, which takes one or more labels and may be repeated."""
    parser.add_argument(
        "--symmetric_labels",
        nargs="+",
        action="extend",
        default=[],
        metavar="LABEL",
        help="the labels that hold in both orders of a pair",
    )


def add_input_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of a command that reads one file or one split of a data set."""
    parser.add_argument("file", metavar="FILE", nargs="?", help="a file or brat directory; - reads standard input")
    parser.add_argument("--split", default="test", help="the split of --dataset_name (default: test)")
    parser.add_argument("--invalid_file", type=Path, metavar="FILE", help="where --skip_invalid writes")
    add_reading_arguments(parser)


def parse_count(text: str) -> int:
    """Parse an argument that must be a non-negative integer."""
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text} is not a whole number from 0")
    return int(text)


def get_column_names(args: Namespace, roles: Iterable[str]) -> dict[str, str]:
    """Return the columns that `--ROLE_column` options name for `roles`."""
    return {role: name for role in roles if (name := getattr(args, f"{role}_column"))}


def create_read_options(args: Namespace, **overrides: Any) -> ReadOptions:
    """Create `ReadOptions` from the parsed arguments, with `overrides` taking precedence."""
    columns = get_column_names(args, DEFAULT_COLUMN_NAMES)
    return ReadOptions(**{name: getattr(args, name) for name in _OPTION_NAMES} | overrides, columns=columns)


def get_model_requirements(config: "BaseConfig", args: Namespace) -> dict[str, Any]:
    """Return the `ReadOptions` fields that make a source's examples match the model's training data."""
    return {
        "type_pairs": config.type_pairs,
        "multi_label": config.is_multi_label,
        "negative_label": config.negative_label if args.negative_label is None else args.negative_label,
        "symmetric_labels": [*config.symmetric_labels, *args.symmetric_labels],
    }


def read_input(args: Namespace, **overrides: Any) -> Iterator[Example]:
    """Yield the examples of the input that `add_input_arguments` defines, then print the report."""
    return _read_items(ExampleReader, args, overrides)


def read_input_documents(args: Namespace, **overrides: Any) -> Iterator[Document]:
    """Yield the documents of the input that `add_input_arguments` defines, then print the report."""
    return _read_items(DocumentReader, args, overrides)


def get_invalid_file(args: Namespace, source: str) -> Path:
    """Return `--invalid_file`, or else a file in the working directory that is named after `source`."""
    name = "stdin" if is_standard_stream(source) else Path(source).resolve().name
    return args.invalid_file or Path(f"{name}.invalid.jsonl")


def choose_invalid_file(args: Namespace, report: ReadReport, *inputs: str | None) -> Path:
    """Return the file for the skipped rows of `report`. Raise `InputError` if it is one of `inputs`."""
    invalid_file = get_invalid_file(args, report.source)
    if args.skip_invalid:
        check_outputs(getattr(args, "output_file", None), invalid_file, inputs)
    return invalid_file


def print_report(report: ReadReport, invalid_file: Path) -> None:
    """Write the skipped rows of `report` to `invalid_file`, and print its lines to standard error."""
    for line in report.close(invalid_file):
        print(line, file=sys.stderr)


def open_source(args: Namespace) -> tuple[Source, str]:
    """Return the source that `add_input_arguments` defines, and its name."""
    if (args.file is None) == (args.dataset_name is None):
        args.usage_error("give either FILE or --dataset_name")
    if args.file is not None:
        return args.file, args.file
    return choose_split(load_splits(args.dataset_name, args.dataset_config_name), args.split), args.dataset_name


def _read_items(
    reader_class: type[ExampleReader | DocumentReader], args: Namespace, overrides: dict[str, Any]
) -> Iterator[Any]:
    source, name = open_source(args)
    reader = reader_class(source, create_read_options(args, **overrides), name)
    invalid_file = choose_invalid_file(args, reader.report, args.file, getattr(args, "model", None))
    yield from reader
    _check_symmetric_labels(reader.labels, args, overrides)
    print_report(reader.report, invalid_file)


def _check_symmetric_labels(labels: set[str], args: Namespace, overrides: dict[str, Any]) -> None:
    # With a model, the file need not have each of the model's labels.
    if labels and "symmetric_labels" not in overrides:
        find_symmetric_labels(labels, args.symmetric_labels)
