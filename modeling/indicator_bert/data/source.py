"""The options of the format readers, and the items that they yield."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..model.columns import DEFAULT_COLUMN_NAMES, ColumnNames
from ..model.example import InputError
from .offsets import parse_convention

FORMATS = ("text", "id-text", "label-text", "csv", "tsv", "excel", "parquet", "json", "jsonl", "brat")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a source. The defaults suit a UTF-8 file with conventional column names.

    Args:
        format: One of `FORMATS`. By default it is detected from the content.
        encoding: The encoding of text files.
        sheet: The Excel sheet, if several have a header row.
        columns: The column for a role, such as `{"text": "phrase"}`.
        skip_invalid: Whether to report invalid rows and documents and continue, instead of raising.
        ignore_types: Whether to remove entity types.
        needs_labels: Whether an unlabelled row, or a source without relations, is an error.
        negative_label: The label for the pairs of an annotated document that have no relation.
        type_pairs: A model's entity types. Rows must then have types, and documents give the pairs of these types.
        symmetric_labels: The labels that hold in both orders, so that the reverse pair is not a negative.
        ignore_relations: Whether to read only the texts and entities of documents. Duplicates are then not merged,
            and a `.txt` file is plain text even if there is an `.ann` file beside it.
        offsets: The offset convention, such as `utf16` or `crlf,inclusive`. By default it is detected.
        multi_label: Whether a label cell may list several labels, and an empty list means the negative label.
        chunk_length: If given, a longer plain text is read as several documents with the same id, each of about this
            many characters and ending with a sentence. Offsets then count from the start of each.

    Raises:
        InputError: If `format`, `offsets` or a role in `columns` is unknown.
    """

    format: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    skip_invalid: bool = False
    ignore_types: bool = False
    needs_labels: bool = False
    negative_label: str | None = None
    type_pairs: Sequence[Sequence[str]] = ()
    symmetric_labels: Sequence[str] = ()
    ignore_relations: bool = False
    offsets: str | None = None
    chunk_length: int | None = None
    multi_label: bool = False

    def __post_init__(self) -> None:
        """Validate the options."""
        if self.format not in (None, *FORMATS):
            raise InputError(f"There is no format {self.format!r}. Use one of: {', '.join(FORMATS)}.")
        if unknown := [role for role in self.columns if role not in DEFAULT_COLUMN_NAMES]:
            raise InputError(
                f"columns has the unknown role {unknown[0]!r}. Map a role to a column, as in {{'text': 'Phrase'}}. "
                f"The roles are: {', '.join(DEFAULT_COLUMN_NAMES)}."
            )
        if isinstance(self.symmetric_labels, str):
            raise InputError(f"symmetric_labels is the string {self.symmetric_labels!r}. Give a list of labels.")
        if self.offsets is not None:
            parse_convention(self.offsets)

    @property
    def column_names(self) -> ColumnNames:
        """`columns` in hashable form."""
        return tuple(self.columns.items())


class UnsupportedLayoutError(InputError):
    """A record shows that its whole file cannot be read, so it is reported once and never skipped."""


class SourceRecord(NamedTuple):
    """A record and its location, such as `line 7`. With a `problem`, the record is what could not be parsed.

    `unit` is what is lost if the record is skipped: a `row`, a `document` or a `sentence`.
    """

    location: str
    record: Any
    problem: str | None = None
    unit: str = "row"


class ReadWarning(NamedTuple):
    """One occurrence of a repair or an omission. The report counts the occurrences of each `kind`."""

    kind: str
    location: str


class SymmetricLabel(NamedTuple):
    """A source's declaration that `label` holds in both orders."""

    label: str


type SourceItem = SourceRecord | ReadWarning | SymmetricLabel
