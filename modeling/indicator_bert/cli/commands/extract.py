"""`indicator-bert extract`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...data.facts import Fact, read_facts
from ...data.output_files import check_not_an_input, check_outputs, is_standard_stream
from ...data.reader import DocumentReader
from ...data.report import ReadReport
from ...data.source import FORMATS, ReadOptions
from ...data.spool import Spool
from ...data.table_writer import RECORD_FORMATS, get_output_format
from ...model.base_config import BaseConfig
from ...model.documents import Document
from ...model.extractions import Extraction
from ..extraction_options import add_extraction_arguments, create_extractor, load_extraction_pipeline
from ..model_options import add_device_arguments, add_model_arguments
from ..reading_options import get_column_names, get_invalid_file

ANNOTATION_FORMATS = ("brat", "label-studio")
_PAIR_ROWS_NOTE = (
    "each row marks one pair, which is read as the row's entities, and offsets count without the tags. "
    "For one label per row, use `indicator-bert predict`."
)


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `extract`."""
    add_model_arguments(parser)
    add_device_arguments(parser)
    parser.add_argument(
        "files", metavar="FILE", nargs="+", help="a text, a directory, or a table of texts; - reads standard input"
    )
    output = parser.add_argument_group("output")
    destination = output.add_mutually_exclusive_group()
    destination.add_argument(
        "--output_file", type=Path, metavar="FILE", help="a .jsonl, .csv, .tsv or .xlsx; written whole or not at all"
    )
    destination.add_argument("--output_dir", type=Path, metavar="DIR", help="a new directory, for the brat format")
    output.add_argument(
        "--output_format", choices=(*RECORD_FORMATS, *ANNOTATION_FORMATS), help="default: the suffix of --output_file"
    )
    output.add_argument("--merge", action="store_true", help="write one row per fact, with its evidence")
    output.add_argument(
        "--known_facts", type=Path, metavar="FACTS", help="a table of facts; --merge marks the new ones"
    )
    reading = parser.add_argument_group("reading")
    reading.add_argument("--format", choices=FORMATS, help="by default it is inferred from the file name")
    reading.add_argument("--encoding", default="utf-8", help="default: utf-8")
    reading.add_argument("--sheet", metavar="NAME", help="the Excel sheet")
    reading.add_argument("--offsets", metavar="CONVENTION", help="of given entities; by default it is detected")
    reading.add_argument("--text_column", metavar="NAME")
    reading.add_argument("--id_column", metavar="NAME")
    reading.add_argument("--skip_invalid", action="store_true", help="skip invalid rows and overlong sentences")
    reading.add_argument("--invalid_file", type=Path, metavar="FILE", help="where --skip_invalid writes them")
    add_extraction_arguments(parser)


def run_command(args: Namespace) -> None:
    """Read and validate all input, extract its relations, and print a summary to standard error."""
    from ...inference.loading import load_config

    invalid_file = get_invalid_file(args, args.files[0])
    _check_output_options(args, invalid_file)
    known_facts = list(read_facts(args.known_facts)) if args.known_facts else None
    report = ReadReport(args.files[0] if len(args.files) == 1 else "input")
    documents = _read_documents(args, load_config(args.model), report)
    extractor = create_extractor(load_extraction_pipeline(args), args, args.skip_invalid)
    parts = _show_progress(extractor.extract_documents(documents), documents.character_count)
    _write_output(parts, args, extractor.config, known_facts)
    report.invalid += extractor.summary.skipped
    print(extractor.summary, *report.close(invalid_file), sep="\n", file=sys.stderr)


class _DocumentSpool(Spool[Document]):
    character_count = 0

    def append(self, item: Document) -> None:
        super().append(item)
        self.character_count += len(item.text)


def _check_output_options(args: Namespace, invalid_file: Path) -> None:
    from ...extraction.annotation_writers import check_brat_directory

    if args.known_facts and not args.merge:
        args.usage_error("--known_facts needs --merge")
    if args.invalid_file and not args.skip_invalid:
        args.usage_error("--invalid_file needs --skip_invalid")
    if args.merge and args.output_format in ANNOTATION_FORMATS:
        args.usage_error(f"--merge writes a table of facts, not --output_format {args.output_format}")
    if args.output_dir and args.output_format != "brat":
        args.usage_error("--output_dir needs --output_format brat; other formats take --output_file")
    args.output_file = args.output_dir or args.output_file
    if args.output_format == "brat" and is_standard_stream(args.output_file):
        args.usage_error("--output_format brat needs --output_dir")
    get_output_format(args.output_file, args.output_format)
    inputs = [*args.files, args.known_facts, args.model, args.parser_model, args.ner_model, args.spacy_model]
    if args.output_format == "brat":
        check_brat_directory(args.output_file)
        check_not_an_input(invalid_file if args.skip_invalid else None, *inputs, option="--invalid_file")
    else:
        check_outputs(args.output_file, invalid_file if args.skip_invalid else None, inputs)


def _read_documents(args: Namespace, config: BaseConfig, report: ReadReport) -> _DocumentSpool:
    """Read every file before the model loads, and add the skipped records to `report`."""
    from ...extraction.segmentation import check_document

    columns = get_column_names(args, ("text", "id"))
    values = {name: getattr(args, name) for name in ("format", "encoding", "sheet", "offsets", "skip_invalid")}
    options = ReadOptions(**values, columns=columns, ignore_relations=True)
    documents = _DocumentSpool()
    for file in args.files:
        reader = DocumentReader(file, options)
        for document in reader:
            if config.task == "extraction" and document.entities == []:
                # Annotation tools store a new document with an empty list of entities, such as an empty `.ann` file.
                document.entities = None
            if not args.skip_invalid:
                check_document(document, limit_sentences=config.task == "classification")
            documents.append(document)
        for line in reader.report.format_warnings():
            print(line, file=sys.stderr)
        if reader.has_pair_rows:
            print(f"{reader.report.source}: {_PAIR_ROWS_NOTE}", file=sys.stderr)
        prefix = "" if len(args.files) == 1 else f"{reader.report.source}, "
        report.invalid += [row._replace(location=prefix + row.location) for row in reader.report.invalid]
    return documents


def _show_progress(parts: Iterable[Extraction], character_count: int) -> Iterator[Extraction]:
    from tqdm.auto import tqdm

    with tqdm(desc="Extracting", total=character_count, unit=" characters", unit_scale=True) as progress:
        document, document_start = Document("", ""), 0
        for part in parts:
            if part.document is not document:
                document, document_start = part.document, document_start + len(document.text)
            position = document_start + max((entity.end for entity in part.entities), default=0)
            progress.update(max(position - progress.n, 0))
            yield part
        progress.update(character_count - progress.n)


def _write_output(
    parts: Iterable[Extraction], args: Namespace, config: BaseConfig, known_facts: list[Fact] | None
) -> None:
    from ...extraction.annotation_writers import write_brat, write_label_studio
    from ...extraction.extractor import to_relation_records
    from ...extraction.merging import merge_relations
    from ...extraction.writers import write_facts, write_relations

    if args.output_format == "brat":
        write_brat(parts, args.output_file, config.symmetric_labels)
    elif args.output_format == "label-studio":
        interface = write_label_studio(parts, args.output_file)
        print(f"Labeling interface for Label Studio: {interface}", file=sys.stderr)
    elif args.merge:
        facts = list(merge_relations(to_relation_records(parts), config, known_facts))
        write_facts(facts, args.output_file, args.output_format, has_new_column=known_facts is not None)
        new_count = "" if known_facts is None else f", new: {sum(fact['new'] for fact in facts):,}"
        print(f"facts: {len(facts):,}{new_count}", file=sys.stderr)
    else:
        write_relations(to_relation_records(parts), args.output_file, args.output_format)
