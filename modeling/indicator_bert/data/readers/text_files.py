"""Decoding text files, and reading plain ones as documents."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ...model.documents import RawDocument
from ...model.example import MAX_TEXT_LENGTH, InputError
from ...model.sentences import find_sentence_starts
from ..source import SourceRecord

ENCODING_ADVICE = "Save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16."


def read_text(path: Path, encoding: str) -> str:
    """Return the text of a file, or of standard input (`-`), with its line ends unchanged and without a BOM."""
    data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    with translate_decode_errors(encoding, f"{path}: "):
        return data.decode(encoding).removeprefix("\ufeff")


def read_plain_document(path: Path, document_id: str, location: str, encoding: str) -> SourceRecord:
    """Return the record of one text file of a directory. A file that cannot be decoded is an invalid record."""
    try:
        with translate_decode_errors(encoding):
            text = path.read_bytes().decode(encoding).removeprefix("\ufeff")
    except InputError as error:
        return SourceRecord(location, None, str(error), "document")
    return SourceRecord(location, RawDocument(document_id, text), unit="document")


def read_chunks(prefix: str, file: IO[str], chunk_length: int | None) -> Iterator[str]:
    """Yield `prefix` and the rest of `file` as one text, or in chunks that end with a sentence where possible."""
    if chunk_length is None:
        yield prefix + file.read()
        return
    text = prefix + file.read(chunk_length)
    while following_text := file.read(chunk_length):
        tail_start = max(len(text) - MAX_TEXT_LENGTH, 0)
        # The last boundary may be an artifact of the truncated line.
        starts = find_sentence_starts(text[tail_start:])[1:-1]
        end = tail_start + starts[-1] if starts else tail_start
        yield text[:end]
        text = text[end:] + following_text
    yield text


def list_files(directory: Path, suffix: str = "") -> list[Path]:
    """Return the sorted files under `directory` with `suffix` in any letter case, except macOS metadata files."""
    paths = (path for path in directory.rglob("*") if path.name.lower().endswith(suffix))
    return sorted(path for path in paths if path.is_file() and not path.name.startswith(("._", ".DS_Store")))


@contextmanager
def translate_decode_errors(encoding: str, prefix: str = "") -> Iterator[None]:
    """Convert an unknown `encoding` or a `UnicodeError` to an `InputError`, whose message starts with `prefix`."""
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. {ENCODING_ADVICE}") from None
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"{prefix}This is not {encoding} text ({error}). {ENCODING_ADVICE}") from None
