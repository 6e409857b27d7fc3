"""`indicator-bert align`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from ...data.alignment import DEFAULT_NEGATIVE_RATIO, FactAligner
from ...data.facts import read_facts
from ...data.output_files import check_outputs, open_output, to_json
from ...data.reader import DocumentReader
from ...data.report import ReadReport
from ...data.source import FORMATS, ReadOptions
from ...model.documents import Document
from ...model.example import InputError
from ..reading_options import add_symmetric_labels_argument, get_column_names, get_invalid_file, print_report

_FACT_ROLES = ("head", "label", "tail", "head_type", "tail_type")
_CORPUS_ROLES = ("text", "id")
# Plain text is read in chunks of this many characters, so that memory does not depend on the size of a file.
_CHUNK_LENGTH = 1_000_000


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("facts", metavar="FACTS", help="a table with head, relation and tail columns")
    parser.add_argument(
        "corpus", metavar="CORPUS", nargs="+", help="a text, a directory, or a table of texts; - reads standard input"
    )
    parser.add_argument("--output_file", type=Path, metavar="FILE", help="JSON Lines (default: standard output)")
    parser.add_argument(
        "--negative_ratio",
        type=float,
        default=DEFAULT_NEGATIVE_RATIO,
        metavar="R",
        help="the maximum number of negative rows per positive row (default: %(default)g)",
    )
    parser.add_argument("--negative_label", metavar="LABEL", help="default: no_relation")
    add_symmetric_labels_argument(parser)
    parser.add_argument("--case_sensitive", action="store_true", help="match names in their letter case only")
    parser.add_argument("--seed", type=int, default=0, help="for sampling the negatives (default: 0)")
    parser.add_argument("--encoding", default="utf-8", help="default: utf-8")
    parser.add_argument("--skip_invalid", action="store_true", help="write invalid rows to a file, and continue")
    parser.add_argument("--invalid_file", type=Path, metavar="FILE", help="default: FACTS.invalid.jsonl")
    facts_group = parser.add_argument_group("reading FACTS")
    facts_group.add_argument("--facts_sheet", metavar="NAME", help="the Excel sheet")
    facts_group.add_argument("--ignore_types", action="store_true", help="leave entity types out")
    corpus_group = parser.add_argument_group("reading CORPUS")
    corpus_group.add_argument("--format", choices=FORMATS, help="by default it is detected")
    corpus_group.add_argument("--sheet", metavar="NAME", help="the Excel sheet")
    for group, roles in ((facts_group, _FACT_ROLES), (corpus_group, _CORPUS_ROLES)):
        for role in roles:
            group.add_argument(f"--{role}_column", metavar="NAME")


def run_command(args: Namespace) -> None:
    """Print the weakly labelled rows, and a summary on standard error."""
    inputs = [args.facts, *args.corpus]
    if inputs.count("-") > 1:
        args.usage_error("only one of FACTS and CORPUS can be standard input")
    if args.output_file and args.output_file.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xls", ".parquet"):
        raise InputError(f"align writes JSON Lines, but --output_file is {args.output_file}. End its name in .jsonl.")
    facts_report = ReadReport("stdin" if args.facts == "-" else args.facts)
    invalid_file = get_invalid_file(args, args.facts)
    check_outputs(args.output_file, invalid_file if args.skip_invalid else None, inputs)
    for path in args.corpus:
        if path != "-" and not Path(path).exists():
            raise InputError(f"{path} does not exist.")

    facts_options = ReadOptions(
        encoding=args.encoding,
        sheet=args.facts_sheet,
        columns=get_column_names(args, _FACT_ROLES),
        skip_invalid=args.skip_invalid,
        ignore_types=args.ignore_types,
    )
    aligner = FactAligner(
        read_facts(args.facts, facts_options, facts_report),
        args.negative_label,
        args.negative_ratio,
        args.symmetric_labels,
        args.case_sensitive,
        args.seed,
    )
    reports = [facts_report]
    with open_output(args.output_file) as output:
        examples = aligner.align(_read_corpus(args, reports))
        output.writelines(to_json(example.to_dict()) + "\n" for example in examples)
    skipped = ReadReport("input")
    for report in reports:
        for line in report.format_warnings():
            print(line, file=sys.stderr)
        skipped.invalid += [row._replace(location=f"{report.source}, {row.location}") for row in report.invalid]
    print_report(skipped, invalid_file)
    print("\n".join(aligner.format_summary()), file=sys.stderr)


def _read_corpus(args: Namespace, reports: list[ReadReport]) -> Iterator[Document]:
    """Yield the documents of all corpus paths, and append each path's report to `reports`."""
    options = ReadOptions(
        format=args.format,
        encoding=args.encoding,
        sheet=args.sheet,
        columns=get_column_names(args, _CORPUS_ROLES),
        skip_invalid=args.skip_invalid,
        ignore_relations=True,
        chunk_length=_CHUNK_LENGTH,
    )
    for path in args.corpus:
        reader = DocumentReader(path, options)
        yield from reader
        reports.append(reader.report)
