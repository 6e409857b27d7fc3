"""The JSON exports of doccano, Prodigy and Label Studio."""

import re
from collections.abc import Callable
from typing import Any

from ...model.columns import find_columns
from ...model.documents import RawDocument, get_document_id
from ...model.example import InputError
from ...model.mentions import RawEntity
from ...model.records import create_raw_entity, parse_name
from ..source import ReadOptions, UnsupportedLayoutError

type Record = dict[str, Any]
type Warn = Callable[[str], None]

NO_RELATIONS_MESSAGE = (
    "This export has entities, but no relations. Annotate them, or export them too. "
    "In Label Studio, export as JSON and not as JSON-MIN. "
    'In doccano, enable "Use relation labeling" for the project and export as JSONL(relation).'
)
# An annotation tool may give each annotation of a text its own id, so the text alone identifies the document.
MERGE_BY_TEXT = ""
_FILE_ADDRESS = re.compile(r"(?:(?:https?|s3|gs|azure-blob)://|/data/(?:upload|local-files))\S*")


def read_doccano(record: Record, default_id: str, options: ReadOptions, warn: Warn) -> RawDocument:
    """Parse one line of doccano's JSONL(relation) export."""
    indices = {entity["id"]: index for index, entity in enumerate(record["entities"])}
    entities = [
        create_raw_entity(entity["start_offset"], entity["end_offset"], entity["label"])
        for entity in record["entities"]
    ]
    relations = [
        (indices[relation["from_id"]], indices[relation["to_id"]], parse_name(relation["type"], "label"))
        for relation in record.get("relations") or ()
    ]
    text = get_text(record, options)
    return RawDocument(
        get_document_id(record.get("id"), default_id), text, entities, relations, merge_key=MERGE_BY_TEXT
    )


def read_prodigy(record: Record, default_id: str, options: ReadOptions, warn: Warn) -> RawDocument | None:
    """Parse one Prodigy task, or return None if it was not accepted."""
    if record.get("answer", "accept") != "accept":
        warn("tasks that were not accepted, left out")
        return None
    spans = list(record.get("spans") or ())
    relations = []
    for relation in record.get("relations") or ():
        # A relation may link a token that is not among the spans.
        relations.append((len(spans), len(spans) + 1, parse_name(relation["label"], "label")))
        spans += [relation["head_span"], relation["child_span"]]
    entities = [create_raw_entity(span["start"], span["end"], span.get("label"), span.get("text")) for span in spans]
    text = get_text(record, options)
    return RawDocument(
        get_document_id(record.get("id"), default_id), text, entities, relations, merge_key=MERGE_BY_TEXT
    )


def read_label_studio(record: Record, default_id: str, options: ReadOptions, warn: Warn) -> RawDocument | None:
    """Parse one task of Label Studio's JSON export, or return None if it has no annotation."""
    annotations = [annotation for annotation in record["annotations"] if not annotation.get("was_cancelled")]
    if not annotations:
        warn("tasks without an annotation, left out")
        return None
    if len(annotations) > 1:
        warn("tasks with several annotations, of which the ground truth or the last was read")
    results = next((entry for entry in annotations if entry.get("ground_truth")), annotations[-1])["result"]
    regions = [result for result in results if "labels" in result.get("value", {})]
    text = _get_labelled_text(record["data"], regions, options)
    indices = {region["id"]: index for index, region in enumerate(regions)}
    relations = []
    for relation in (result for result in results if result["type"] == "relation"):
        if not relation.get("labels"):
            raise InputError("A relation has no label. Give it one in Label Studio, and export again.")
        pair = indices[relation["from_id"]], indices[relation["to_id"]]
        orders = {"right": [pair], "left": [pair[::-1]], "bi": [pair, pair[::-1]]}[relation.get("direction", "right")]
        relations += [(head, tail, parse_name(label, "label")) for head, tail in orders for label in relation["labels"]]
    entities = [_read_region(region["value"], text) for region in regions]
    # Label Studio renumbers imported tasks, so `extract` stores the original id with the data.
    document_id = get_document_id(record["data"].get("document_id", record.get("id")), default_id)
    return RawDocument(document_id, text, entities, relations, merge_key=MERGE_BY_TEXT)


def read_label_studio_min(record: Record, default_id: str, options: ReadOptions, warn: Warn) -> RawDocument:
    """Refuse a task of Label Studio's JSON-MIN export, which omits relations, unless only its text is needed."""
    if not options.ignore_relations:
        raise UnsupportedLayoutError(NO_RELATIONS_MESSAGE)
    return RawDocument(get_document_id(record.get("id"), default_id), get_text(record, options))


def get_text(record: Record, options: ReadOptions) -> str:
    """Return the value of the record's text field."""
    keys = find_columns(tuple(record), options.column_names).get("text")
    if not keys or not isinstance(record[keys[0]], str):
        raise InputError(f"There is no text among {', '.join(record):.200}. Name its field with --text_column.")
    return record[keys[0]]


def _get_labelled_text(data: Record, regions: list[Record], options: ReadOptions) -> str:
    """Return the field of `data` that the regions refer to. `to_name` names a tag, which usually names its field."""
    names = sorted({region["to_name"] for region in regions if region.get("to_name")})
    if len(names) > 1:
        raise InputError(f"The task has entities in several fields ({', '.join(names)}). Annotate one text per task.")
    if names and "text" not in options.columns and isinstance(data.get(names[0]), str):
        text = data[names[0]]
    elif not regions and "text" not in find_columns(tuple(data), options.column_names):
        text = max((value for value in data.values() if isinstance(value, str)), key=len)
    else:
        text = get_text(data, options)
    if _FILE_ADDRESS.fullmatch(text):
        raise InputError(
            f"The task holds the address of a file ({text:.100}), not its text. Replace the address with the file's "
            'content, or import the texts with valueType="text".'
        )
    return text


def _read_region(value: Record, text: str) -> RawEntity:
    mention = value.get("text")
    if isinstance(mention, str) and "\\" in mention and mention not in text:
        # Label Studio writes a line break in a mention as a backslash and `n`.
        mention = mention.replace("\\n", "\n").replace("\\r", "\r")
    return create_raw_entity(value["start"], value["end"], (value["labels"] or [None])[0], mention)
