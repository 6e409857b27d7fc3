"""Extraction results as brat files or Label Studio pre-annotations, for correction in those tools.

Both tools draw a relation as an arrow, so a label's direction, such as `(e2,e1)`, becomes the arrow's direction.
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from ..data.atomic_writes import write_atomically
from ..data.output_files import open_output, to_json
from ..model.example import InputError, Span
from ..model.extractions import Extraction, merge_extractions
from ..model.labels import resolve_direction

# Both tools require a type for each entity.
DEFAULT_ENTITY_TYPE = "Entity"
MAX_FILE_NAME_BYTES = 150
_LINE = re.compile("[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_WINDOWS_DEVICE_NAME = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")

logger = logging.getLogger(__name__)


def check_brat_directory(directory: Path) -> None:
    """Raise `InputError` unless `directory` is missing or empty, since it may hold corrected annotations."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} is not empty, and its content would be lost. Name a new directory.")


def write_brat(parts: Iterable[Extraction], directory: Path, symmetric_labels: Collection[str] = ()) -> None:
    """Write a `.txt` and an `.ann` file per document, and `annotation.conf`, whole or not at all.

    Args:
        parts: The result of `Extractor.extract_documents`.
        directory: The output directory, which must be missing or empty.
        symmetric_labels: The labels to declare as symmetric.

    Raises:
        InputError: `directory` is not empty.
    """
    check_brat_directory(directory)
    entity_types: set[str] = set()
    labels: set[str] = set()
    name_counts: Counter[str] = Counter()
    with write_atomically(directory) as staged_directory:
        staged_directory.mkdir()
        for extraction in merge_extractions(parts):
            name = _create_file_name(extraction.document.id, name_counts)
            (staged_directory / f"{name}.txt").write_bytes(extraction.document.text.encode())
            (staged_directory / f"{name}.ann").write_bytes("".join(_format_brat_lines(extraction)).encode())
            _collect_names(extraction, entity_types, labels)
        configuration = _format_brat_configuration(entity_types, labels, symmetric_labels)
        (staged_directory / "annotation.conf").write_bytes(configuration.encode())
    if renamed := sorted(name for name in entity_types | labels if _to_brat_name(name) != name):
        logger.warning("brat allows no spaces or colons in a name, so these have underscores: %s", ", ".join(renamed))


def write_label_studio(parts: Iterable[Extraction], path: Path | None) -> str:
    """Write a JSON array of Label Studio tasks, each with the result for one document as its prediction.

    Args:
        parts: The result of `Extractor.extract_documents`.
        path: The output file, which is written whole or not at all, or None for standard output.

    Returns:
        The XML of a labeling interface that shows the predictions.
    """
    entity_types: set[str] = set()
    labels: set[str] = set()
    with open_output(path) as file:
        file.write("[")
        for index, extraction in enumerate(merge_extractions(parts)):
            file.write((",\n" if index else "\n") + to_json(_create_task(extraction)))
            _collect_names(extraction, entity_types, labels)
        file.write("\n]\n")
    relation_tags = "".join(f"<Relation value={quoteattr(label)}/>" for label in sorted(labels))
    label_tags = "".join(f"<Label value={quoteattr(name)}/>" for name in sorted(entity_types))
    return (
        f'<View><Relations>{relation_tags}</Relations><Labels name="label" toName="text">{label_tags}</Labels>'
        '<Text name="text" value="$text"/></View>'
    )


def _get_arrows(extraction: Extraction) -> list[tuple[Span, Span, str]]:
    return [resolve_direction(relation.head, relation.tail, relation.label) for relation in extraction.relations]


def _collect_names(extraction: Extraction, entity_types: set[str], labels: set[str]) -> None:
    entity_types.update(entity.type or DEFAULT_ENTITY_TYPE for entity in extraction.entities)
    labels.update(label for _, _, label in _get_arrows(extraction))


def _create_file_name(document_id: str, name_counts: Counter[str]) -> str:
    """Return a file name without a suffix that is portable, and unique on a case-insensitive file system."""
    name = re.sub(r"[^\w.-]+", "_", re.sub(r"(?i)\.txt$", "", document_id))
    name = name.encode()[-MAX_FILE_NAME_BYTES:].decode(errors="ignore").lstrip("._-").rstrip(".") or "document"
    if _WINDOWS_DEVICE_NAME.match(name):
        name = f"document_{name}"
    name_counts[name.casefold()] += 1
    count = name_counts[name.casefold()]
    # No sanitized name contains `~`, so a numbered name cannot collide with one.
    return name if count == 1 else f"{name}~{count}"


def _to_brat_name(name: str) -> str:
    return re.sub(r"[\s:]", "_", name)


def _format_brat_lines(extraction: Extraction) -> Iterator[str]:
    identifiers = {entity: f"T{number}" for number, entity in enumerate(extraction.entities, start=1)}
    for entity, identifier in identifiers.items():
        # A fragment cannot contain a line break.
        fragments = list(_LINE.finditer(extraction.document.text, entity.start, entity.end))
        offsets = ";".join(f"{fragment.start()} {fragment.end()}" for fragment in fragments)
        mention = " ".join(fragment[0] for fragment in fragments)
        yield f"{identifier}\t{_to_brat_name(entity.type or DEFAULT_ENTITY_TYPE)} {offsets}\t{mention}\n"
    for number, (head, tail, label) in enumerate(_get_arrows(extraction), start=1):
        yield f"R{number}\t{_to_brat_name(label)} Arg1:{identifiers[head]} Arg2:{identifiers[tail]}\n"


def _format_brat_configuration(entity_types: set[str], labels: set[str], symmetric_labels: Collection[str]) -> str:
    lines = ["[entities]", *sorted(map(_to_brat_name, entity_types)), "", "[relations]"]
    lines.append("<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>")
    for label in sorted(labels):
        symmetry = ", <REL-TYPE>:symmetric" if label in symmetric_labels else ""
        lines.append(f"{_to_brat_name(label)}\tArg1:<ENTITY>, Arg2:<ENTITY>{symmetry}")
    return "\n".join([*lines, "", "[events]", "", "[attributes]", ""])


def _create_task(extraction: Extraction) -> dict[str, Any]:
    document = extraction.document
    identifiers = {entity: f"T{number}" for number, entity in enumerate(extraction.entities, start=1)}
    results: list[dict[str, Any]] = [
        {
            "id": identifier,
            "type": "labels",
            "from_name": "label",
            "to_name": "text",
            "value": Span(*entity.offsets).to_dict(document.text) | {"labels": [entity.type or DEFAULT_ENTITY_TYPE]},
        }
        for entity, identifier in identifiers.items()
    ]
    # Label Studio keeps one relation per ordered pair, with a list of labels.
    pair_labels = defaultdict(list)
    for head, tail, label in _get_arrows(extraction):
        pair_labels[identifiers[head], identifiers[tail]].append(label)
    results += [
        {"type": "relation", "from_id": head_id, "to_id": tail_id, "direction": "right", "labels": labels}
        for (head_id, tail_id), labels in pair_labels.items()
    ]
    return {
        "data": {"text": document.text, "document_id": document.id},
        "predictions": [{"model_version": "indicator-bert", "result": results}],
    }
