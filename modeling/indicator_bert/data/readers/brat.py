"""brat's standoff files: `name.txt`, `name.ann` and `annotation.conf`."""

import re
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

from ...model.documents import RawDocument
from ...model.example import InputError
from ...model.mentions import RawEntity, matches_mention, parse_offset
from ..source import ReadWarning, SourceItem, SourceRecord, SymmetricLabel
from .annotation_tools import MERGE_BY_TEXT
from .text_files import list_files, read_plain_document, translate_decode_errors

_SYMMETRIC_RELATION = re.compile(r"^[ \t]*([^\s#!<]\S*)[ \t][^\n]*<REL-TYPE>:\S*\bsymmetric", re.MULTILINE)


def read_brat(path: Path, encoding: str) -> Iterator[SourceItem]:
    """Yield one document, or all under a directory. An event's arguments are relations from its trigger."""
    root = path if path.is_dir() else path.parent
    annotation_files = list_files(path, ".ann") if path.is_dir() else [path.with_suffix(".ann")]
    if not annotation_files:
        raise InputError(
            "The directory has no .ann files. Give a brat directory or one file; --dataset_name takes a data set."
        )
    for file in list_files(root, "annotation.conf") if path.is_dir() else root.glob("annotation.conf"):
        yield from map(SymmetricLabel, _SYMMETRIC_RELATION.findall(file.read_text(encoding)))
    for file in annotation_files:
        yield _read_document(file, file.relative_to(root), encoding)
    annotated = {file.with_suffix("") for file in annotation_files}
    for file in list_files(path, ".txt") if path.is_dir() else ():
        if file.with_suffix("") not in annotated:
            name = file.relative_to(root)
            yield ReadWarning("text files without an .ann file, so not annotated", str(name))
            yield read_plain_document(file, name.with_suffix("").as_posix(), str(name), encoding)


def _read_document(file: Path, name: Path, encoding: str) -> SourceRecord:
    try:
        with translate_decode_errors(encoding):
            lines = file.read_text(encoding).removeprefix("\ufeff").split("\n")
            text = file.with_suffix(".txt").read_bytes().decode(encoding)
    except (InputError, FileNotFoundError) as error:
        return SourceRecord(str(name), None, str(error), "document")
    entities: list[RawEntity] = []
    document = RawDocument(name.with_suffix("").as_posix(), text, entities, merge_key=MERGE_BY_TEXT)
    indices: dict[str, int] = {}
    # Entities first, then the events that stand for their triggers, then the relations between either.
    for prefixes in ("T", "E", "ER*"):
        for number, line in enumerate(lines, start=1):
            if not line or line[0] not in prefixes:
                continue
            try:
                annotation_id, body, *mention = line.split("\t", 2)
                if prefixes == "T":
                    indices[annotation_id] = len(entities)
                    entities.append(_read_entity(body, "".join(mention)))
                elif prefixes == "E":
                    indices[annotation_id] = indices[body.split()[0].rpartition(":")[2]]
                else:
                    document.relations += _read_relations(annotation_id, body, indices)
            except (LookupError, ValueError) as error:
                # The whole document is invalid: without all its relations, it would give false negatives.
                problem = f"The line is malformed, or names an unknown entity ({error}). Correct it in brat."
                return SourceRecord(f"{name}, line {number}", line, problem, "document")
    if text.startswith("\ufeff") and not _counts_byte_order_mark(text, entities):
        document.text = text[1:]
    return SourceRecord(str(name), document, unit="document")


def _counts_byte_order_mark(text: str, entities: list[RawEntity]) -> bool:
    """Return whether the offsets count the BOM of `text`. An editor may have added it after the annotation."""
    mentioned = [entity for entity in entities if entity.mention]
    return bool(mentioned) and all(
        matches_mention(text[entity.start : entity.end], entity.mention or "") for entity in mentioned
    )


def _read_entity(body: str, mention: str) -> RawEntity:
    entity_type, offsets = body.split(" ", 1)
    starts, ends = zip(*(map(parse_offset, fragment.split()) for fragment in offsets.split(";")), strict=True)
    # An entity in several fragments extends from its first character to its last.
    return RawEntity(min(starts), max(ends), entity_type, mention if mention and len(starts) == 1 else None)


def _read_relations(annotation_id: str, body: str, indices: dict[str, int]) -> list[tuple[int, int, str]]:
    label, *arguments = body.split()
    roles = [(role, indices[name]) for role, _, name in (argument.rpartition(":") for argument in arguments)]
    if annotation_id.startswith("E"):
        # brat numbers a repeated role: Theme, Theme2.
        return [(indices[annotation_id], index, role.rstrip("0123456789")) for role, index in roles]
    if annotation_id.startswith("*"):
        return [(head, tail, label) for (_, head), (_, tail) in permutations(roles, 2)]
    (_, head), (_, tail) = reversed(roles) if roles[0][0].lower() == "arg2" else roles
    return [(head, tail, label)]
