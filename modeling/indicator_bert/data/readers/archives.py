"""Zip archives, including the size check for Excel workbooks."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import BadZipFile, ZipFile

from ...model.example import InputError
from .text_files import list_files

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_MEMBERS = 100_000

_OFFICE_MEMBERS = {"[Content_Types].xml", "mimetype"}
_DOCUMENTATION = re.compile(r"(readme|licen[cs]e)\b|\.", re.IGNORECASE)
_SPLIT_NAME = re.compile(r"(?<![a-z])(train|dev|valid|test)(?:ing|ation)?(?![a-z])")


def is_archive(file: IO[bytes]) -> bool:
    """Return whether the zip `file` is an archive and not an Office document. Raise `InputError` if it is too large."""
    try:
        with ZipFile(file) as archive:
            members = archive.infolist()
    except BadZipFile as error:
        raise InputError(f"This is not an Excel workbook or a whole zip archive ({error}). Save it again.") from None
    finally:
        file.seek(0)
    # zipfile never returns more than the declared size of a member.
    size = sum(member.file_size for member in members)
    if size > MAX_UNPACKED_BYTES or len(members) > MAX_MEMBERS:
        raise InputError(
            f"This unpacks to {size:,} bytes in {len(members):,} files, and the limit is {MAX_UNPACKED_BYTES:,} bytes "
            f"in {MAX_MEMBERS:,} files. Unpack an archive yourself, or save a workbook as CSV."
        )
    return _OFFICE_MEMBERS.isdisjoint(member.filename for member in members)


@contextmanager
def unpack_archive(file: IO[bytes]) -> Iterator[Path]:
    """Unpack a zip that `is_archive` accepted into a temporary directory."""
    with TemporaryDirectory() as directory:
        try:
            with ZipFile(file) as archive:
                # This drops `..` and absolute prefixes from names, and creates no links.
                archive.extractall(directory)
        except (BadZipFile, RuntimeError, EOFError, zlib.error) as error:
            raise InputError(f"The archive cannot be unpacked ({error}). Unpack it yourself.") from None
        _check_single_split(Path(directory))
        yield Path(directory)


def list_data_files(directory: Path) -> list[Path]:
    """Return the files of an unpacked archive, except hidden files, its README and its licence."""
    return [file for file in list_files(directory) if not _DOCUMENTATION.match(file.name)]


def _check_single_split(directory: Path) -> None:
    names = (file.relative_to(directory).as_posix().lower() for file in list_data_files(directory))
    splits = {matches[-1] for name in names if (matches := _SPLIT_NAME.findall(name))}
    if "train" in splits and len(splits) > 1:
        raise InputError(
            f"The archive holds several splits ({', '.join(sorted(splits))}). Unpack it, and give each one separately."
        )
