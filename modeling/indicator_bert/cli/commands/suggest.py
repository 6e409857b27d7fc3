"""`indicator-bert suggest`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...data.reader import DocumentReader, ExampleReader
from ...data.source import ReadOptions
from ...extraction import suggestion
from ...inference.loading import load_config
from ..extraction_options import add_extraction_arguments, get_extractor_options, load_extraction_pipeline
from ..model_options import add_device_arguments, add_model_arguments
from ..reading_options import (
    add_input_arguments,
    choose_invalid_file,
    create_read_options,
    get_model_requirements,
    open_source,
    parse_count,
    print_report,
)


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `suggest`."""
    add_model_arguments(parser)
    add_device_arguments(parser)
    parser.add_argument(
        "--count",
        type=parse_count,
        default=suggestion.DEFAULT_COUNT,
        metavar="N",
        help="the number of rows (default: %(default)s)",
    )
    parser.add_argument("--output_file", type=Path, metavar="FILE", help="a new .xlsx, .csv, .tsv or .jsonl")
    parser.add_argument(
        "--exclude", nargs="+", action="extend", default=[], metavar="FILE", help="pairs that already have labels"
    )
    add_input_arguments(parser)
    add_extraction_arguments(parser)


def run_command(args: Namespace) -> None:
    """Write the pairs that are most worth labelling, with the model's labels."""
    if not args.count:
        args.usage_error("--count must be at least 1")
    suggestion.check_output_file(args.output_file, args.file)
    config = load_config(args.model)
    suggestion.check_classifier(config)
    source, name = open_source(args)
    reader = DocumentReader(source, create_read_options(args, ignore_relations=True), name)
    invalid_file = choose_invalid_file(args, reader.report, args.file, *args.exclude)
    options = ReadOptions(encoding=args.encoding, ignore_types=True, **get_model_requirements(config, args))
    labelled = [example for file in args.exclude for example in ExampleReader(file, options)]
    pipeline = load_extraction_pipeline(args)
    examples = suggestion.find_pairs(
        reader, pipeline, get_extractor_options(args) | {"skip_invalid": args.skip_invalid}
    )
    predictions = suggestion.select_predictions(pipeline, examples, args.count, labelled)
    suggestion.write_suggestions(predictions, args.output_file, config)
    print_report(reader.report, invalid_file)
    print(f"Rows: {len(predictions):,}. Correct each label, then add the file to --train_file.", file=sys.stderr)
