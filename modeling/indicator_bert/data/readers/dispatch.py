"""Detecting the format of a path from its content, and calling that format's reader."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

from ...model.documents import RawDocument
from ...model.example import InputError
from ..source import ReadOptions, ReadWarning, SourceItem, SourceRecord, SymmetricLabel
from .archives import is_archive, list_data_files, unpack_archive
from .brat import read_brat
from .document_layouts import has_tagged_pair
from .json_records import is_json_object, read_json, read_json_lines
from .tables import DELIMITERS, TableSchema, find_delimiter, read_delimited, read_excel, read_parquet
from .tagged_text import check_no_headerless_table, read_tagged_text
from .text_files import ENCODING_ADVICE, list_files, read_chunks, translate_decode_errors

SAMPLE_LINES = 200
SAMPLE_LENGTH = 1_000_000
_SIGNATURES = {b"PK\x03\x04": "excel", b"PK\x05\x06": "excel", b"\xd0\xcf\x11\xe0": "xls", b"PAR1": "parquet"}
_RECORD_SUFFIXES = (".ann", ".csv", ".json", ".jsonl", ".ndjson", ".parquet", ".tsv", ".xls", ".xlsx")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_UNSUPPORTED_LAYOUTS = {
    "PubTator": re.compile(r"\w+\|t\|"),
    "WebAnno TSV": re.compile(r"#FORMAT=WebAnno"),
    "XML or HTML": re.compile(r"<\?xml|<!DOCTYPE|<(?!\s*e\s*[12])[A-Za-z][\w:-]*(\s[^<>]*)?>\s*(<(?!\s*e\s*[12])|$)"),
    "CoNLL-U": re.compile(r"# (sent_id|newdoc|global\.columns)\b"),
}


class _ReadContext(NamedTuple):
    options: ReadOptions
    allows_plain_text: bool
    schema: TableSchema
    is_in_archive: bool = False


def read_path(
    path: Path, options: ReadOptions, allows_plain_text: bool = False, header_roles: tuple[str, ...] = ("text",)
) -> Iterator[SourceItem]:
    """Yield the records of a file, a directory, a zip archive or standard input (`-`).

    Args:
        path: What to read.
        options: How to read it.
        allows_plain_text: Whether an untagged text file is one document, as opposed to a row per line.
        header_roles: The roles that a table's header row must name.
    """
    context = _ReadContext(options, allows_plain_text, TableSchema(options.column_names, header_roles))
    with translate_decode_errors(options.encoding):
        if _is_brat(path, context):
            yield from read_brat(path, options.encoding)
        elif path.is_dir():
            yield from _read_text_directory(path, context)
        else:
            with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as stream:
                yield from _read_file(stream, path, context)


def _is_brat(path: Path, context: _ReadContext) -> bool:
    options = context.options
    if options.format == "brat":
        return path.suffix.lower() != ".zip"
    if path.is_dir():
        return not context.allows_plain_text or (options.format != "text" and bool(list_files(path, ".ann")))
    suffixes = (".ann",) if options.ignore_relations else (".ann", ".txt")
    return options.format is None and path.suffix in suffixes and path.with_suffix(".ann").is_file()


def _read_text_directory(directory: Path, context: _ReadContext) -> Iterator[SourceItem]:
    if not (files := list_files(directory, ".txt")):
        raise InputError("The directory has no .txt or .ann files.")
    for file in files:
        try:
            yield from _read_member(file, file, context)
        except InputError as error:
            yield SourceRecord(str(file), None, str(error).removeprefix(f"{file}: "), "document")


def _read_file(stream: IO[bytes], path: Path, context: _ReadContext) -> Iterator[SourceItem]:
    signature = stream.peek(4)[:4]  # type: ignore[attr-defined]
    if signature.startswith(b"\x1f\x8b"):
        raise InputError("This is a gzip file. Unpack it, or pipe it in: gunzip -c FILE | indicator-bert ... -")
    binary_format = _SIGNATURES.get(signature, context.options.format)
    if binary_format == "xls":
        raise InputError("This is an .xls or a password-protected workbook. Save it as .xlsx or CSV.")
    if binary_format not in ("excel", "parquet"):
        return _read_text_file(stream, path, context)
    stream = stream if stream.seekable() else io.BytesIO(stream.read())
    if binary_format == "parquet":
        return read_parquet(stream)
    if is_archive(stream):
        return _read_archive(stream, context)
    return read_excel(stream, context.options.sheet, context.schema)


def _read_archive(stream: IO[bytes], context: _ReadContext) -> Iterator[SourceItem]:
    if context.is_in_archive:
        raise InputError("This is an archive inside an archive. Unpack it yourself.")
    with unpack_archive(stream) as directory:
        if list_files(directory, ".ann"):
            yield from read_brat(directory, context.options.encoding)
            return
        if not (files := list_data_files(directory)):
            raise InputError("The archive has no data files.")
        for file in files:
            yield from _read_member(file, file.relative_to(directory), context._replace(is_in_archive=True))


def _read_member(file: Path, name: Path, context: _ReadContext) -> Iterator[SourceItem]:
    """Yield the records of one file of an archive or a directory, with `name` in their locations."""
    try:
        with file.open("rb") as stream, translate_decode_errors(context.options.encoding):
            for item in _read_file(stream, name, context):
                yield _prefix_location(item, str(name))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _prefix_location(item: SourceItem, name: str) -> SourceItem:
    if isinstance(item, SymmetricLabel) or item.location == name:
        return item
    return item._replace(location=f"{name}, {item.location}")


def _read_text_file(stream: IO[bytes], path: Path, context: _ReadContext) -> Iterator[SourceRecord | ReadWarning]:
    options, suffix = context.options, path.suffix.lower()
    file = io.TextIOWrapper(stream, options.encoding, newline="")
    raw_sample = _read_sample(file)
    # Concatenated files have a byte order mark at the start of each part.
    sample = [line.removeprefix("\ufeff") for line in raw_sample]
    if any("\0" in line for line in sample):
        raise InputError(f"This has NUL characters, so it is not {options.encoding} text. {ENCODING_ADVICE}")
    if context.allows_plain_text and _is_plain_text(sample, suffix, context):
        texts = read_chunks("".join(raw_sample).removeprefix("\ufeff"), file, options.chunk_length)
        return (SourceRecord(str(path), RawDocument(str(path), text), unit="document") for text in texts)
    if sample and not sample[-1].endswith(("\n", "\r")):
        sample[-1] += file.readline()
    lines = chain(sample, (line.removeprefix("\ufeff") for line in file))
    format_name = options.format or _detect_text_format(sample, suffix, context)
    if format_name == "jsonl":
        return read_json_lines(lines)
    if format_name == "json":
        return read_json(lines)
    if format_name in ("csv", "tsv"):
        delimiters = "\t" if format_name == "tsv" else DELIMITERS
        fallback = "\t" if suffix != ".csv" or format_name == "tsv" else ","
        return read_delimited(lines, find_delimiter(sample, context.schema, delimiters) or fallback, context.schema)
    return read_tagged_text(lines, sample, format_name)


def _read_sample(file: IO[str]) -> list[str]:
    """Return the first lines of `file`. The last is incomplete if they exceed `SAMPLE_LENGTH` characters."""
    lines: list[str] = []
    remaining_length = SAMPLE_LENGTH
    while len(lines) < SAMPLE_LINES and remaining_length and (line := file.readline(remaining_length)):
        lines.append(line)
        remaining_length -= len(line)
    return lines


def _is_plain_text(sample: list[str], suffix: str, context: _ReadContext) -> bool:
    options = context.options
    if options.format != "text" and (options.format or suffix in _RECORD_SUFFIXES):
        return False
    if _is_tagged_text(sample):
        return False
    first_lines = [line for line in sample if line.strip()][:3]
    if options.format == "text":
        return True
    if not options.ignore_relations:
        _check_supported_layout(first_lines)
        delimiter = find_delimiter(first_lines[:1], context.schema)
        if delimiter and delimiter in first_lines[0]:
            return False
    return not _JSON_START.match("".join(line[:1000] for line in first_lines))


def _is_tagged_text(sample: list[str]) -> bool:
    # In SemEval's layout, every third non-empty line is a sentence.
    is_tagged = [has_tagged_pair(line) for line in sample if line.strip()]
    return any(is_tagged[:3]) or 5 * sum(is_tagged) > len(is_tagged)


def _detect_text_format(sample: list[str], suffix: str, context: _ReadContext) -> str:
    lines = [line for line in sample if line.strip()]
    _check_supported_layout(lines)
    if re.match(r'\s*(\[\s*([{"]|\]\s*$)|\{\s*\n)', "".join(line[:100] for line in lines[:2])):
        return "json"
    if any(map(is_json_object, lines[:3])):
        return "jsonl"
    if lines and re.match(r'\s*\{\s*"', lines[0]):
        return "json"
    if find_delimiter(sample, context.schema) or suffix == ".csv" or context.options.columns:
        return "csv"
    if context.schema.header_roles != ("text",):
        return "csv"
    check_no_headerless_table(lines)
    return "text"


def _check_supported_layout(lines: list[str]) -> None:
    if re.match(r"\s*(\[\s*)?\{\s*'", "".join(line[:100] for line in lines[:3])):
        raise InputError(
            "These are Python literals, not JSON: the keys are in single quotes. "
            "Read each with ast.literal_eval, and write it with json.dumps."
        )
    for name, pattern in _UNSUPPORTED_LAYOUTS.items():
        if lines and pattern.match(lines[0][:1000].strip()) and not has_tagged_pair(lines[0]):
            raise InputError(f"This is {name}, which is not supported. Convert it to brat, JSON Lines or a table.")
