"""Converting a record to an `Example`. A record has tagged text, text with mentions or offsets, or tokens."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from .columns import ColumnNames, find_columns
from .example import INVISIBLE_CHARACTERS, Example, InputError, Span, check_length
from .markup import Markup, has_entity_tags, parse_markup
from .mentions import (
    RawEntity,
    TokenEndDetector,
    Tokens,
    find_closest_pair,
    locate_span,
    matches_mention,
    parse_offset,
)

# A record's non-empty values by role. `inclusive_end` is present for TACRED's layout.
Fields = dict[str, Any]
ENTITY_ROLES = ("head", "tail")


def as_examples(rows: Iterable[Any]) -> Iterator[Example]:
    """Convert rows to examples.

    Args:
        rows: An iterable, `Dataset` or `DataFrame` of tagged sentences, records or examples.

    Yields:
        One `Example` per row. The default id is the 1-based index.

    Raises:
        InputError: If a row does not identify two entities.
    """
    for number, row in enumerate(_normalize_token_ends(as_records(rows)), start=1):
        try:
            # Remote code has its own Example class, so `isinstance` would miss the package's.
            yield row if type(row).__name__ == Example.__name__ else read_record(row, str(number))[0]
        except InputError as error:
            raise InputError(f"Row {number}: {error}") from None


def is_collection(inputs: Any) -> bool:
    """Return whether `inputs` holds several inputs: an iterable or a map-style data set, but no text or record."""
    return not isinstance(inputs, str | bytes | Mapping) and (isinstance(inputs, Iterable) or _is_map_style(inputs))


def as_records(rows: Any, features: Any = None) -> Iterator[Any]:
    """Yield the rows of an iterable, `DataFrame` or data set, with `ClassLabel` indices replaced by their names."""
    if not is_collection(rows):
        raise InputError(f"Expected a list of rows, and got one {type(rows).__name__}. Read a file with read_examples.")
    if hasattr(rows, "iterrows"):
        rows = rows.to_dict("records")
    features = features or getattr(rows, "features", None)
    columns = features.items() if isinstance(features, Mapping) else ()
    # A list's feature has the feature of its items.
    item_features: dict[str, Any] = {key: getattr(feature, "feature", feature) for key, feature in columns}
    class_names = {key: feature.names for key, feature in item_features.items() if hasattr(feature, "names")}
    for row in map(rows.__getitem__, range(len(rows))) if _is_map_style(rows) else rows:
        if class_names and isinstance(row, dict):
            row = row | {key: _get_class_names(row[key], names) for key, names in class_names.items()}
        yield row


def read_record(record: Any, default_id: str) -> tuple[Example, set[str]]:
    """Return the example of a tagged sentence or a record, and the names of the repairs that it needed."""
    if isinstance(record, str) and record.strip():
        # A tagged sentence has no columns to resolve.
        text, head, tail, repairs = parse_markup(record)
        return Example(default_id, text, head, tail), repairs
    return create_example(read_fields(record), default_id)


def read_fields(record: Any, column_names: ColumnNames = ()) -> Fields:
    """Return the fields of a tagged sentence or a record, which has either a text or tokens."""
    record = {"text": record} if isinstance(record, str) else record
    if not isinstance(record, Mapping):
        raise InputError(f"Expected a tagged sentence or a record, and got {record!r:.60}.")
    fields = get_values_by_role(record, column_names)
    for entity in ENTITY_ROLES:
        if isinstance(fields.get(entity), dict | list):
            fields |= _flatten_entity(entity, fields.pop(entity))
    if "tokens" in fields and "text" in fields and "head_pos" not in fields and "head_indices" not in fields:
        if "head_start" in fields and "head" not in fields:
            raise InputError("The row has both text and tokens, so its offsets are ambiguous. Remove one of them.")
        del fields["tokens"]
    if "tokens" in fields:
        if "subj_end" in record:
            fields["inclusive_end"] = True
    elif not isinstance(fields.get("text"), str):
        if "text" in find_columns(tuple(map(str, record)), column_names):
            raise InputError("The text is empty, or is not text. Fill it in, or remove the row.")
        keys = ", ".join(map(str, record))
        raise InputError(f"There is no text among {keys:.200}. Fill it in, or name it with --text_column.")
    return fields


def get_values_by_role(record: Mapping[Any, Any], column_names: ColumnNames = ()) -> Fields:
    """Return the non-empty values of `record` by role."""
    fields: Fields = {}
    for role, keys in find_columns(tuple(map(str, record)), column_names).items():
        for key in keys:
            value = record[key]
            if isinstance(value, str):
                if not value or value.isspace():
                    continue
            elif (value := to_python(value)) is None or (value == [] and role != "label"):
                continue
            if fields.setdefault(role, value) != value and role != "id":
                raise InputError(f"{keys[0]!r} and {key!r} could each be the {role}. Name one with --{role}_column.")
    return fields


def create_example(fields: Fields, default_id: str) -> tuple[Example, set[str]]:
    """Return the example that `fields` describe, and the names of the repairs that it needed."""
    repairs: set[str] = set()
    if "tokens" in fields:
        tokens = Tokens(fields["tokens"])
        text = tokens.text
        head, tail = find_closest_pair(*(_find_token_spans(tokens, fields, entity) for entity in ENTITY_ROLES))
    elif markup := find_markup(fields):
        text, head, tail, repairs = markup
    else:
        text = fields["text"]
        head, tail = _find_text_span(fields, "head"), _find_text_span(fields, "tail")
    if "head_type" in fields:
        head = Span(head.start, head.end, parse_name(fields["head_type"], "type"))
    if "tail_type" in fields:
        tail = Span(tail.start, tail.end, parse_name(fields["tail_type"], "type"))
    label, labels = fields.get("label"), None
    if isinstance(label, list | tuple):
        names = (parse_name(name, "label") for name in label if name is not None)
        label, labels = None, tuple(dict.fromkeys(filter(None, names)))
    elif label is not None:
        label = parse_name(label, "label")
    bag = parse_name(fields["bag"], "bag") if "bag" in fields else None
    return Example(parse_name(fields.get("id", default_id), "id"), text, head, tail, label, None, bag, labels), repairs


def find_markup(fields: Fields) -> Markup | None:
    """Return the parsed tags of the text, or None if mentions or offsets locate the entities instead."""
    text = fields["text"]
    check_length(text)
    has_offsets = "head_start" in fields or "head_pos" in fields
    if not has_offsets and not ("head" in fields and "tail" in fields):
        return parse_markup(text)
    if not has_entity_tags(text):
        return None
    try:
        markup = parse_markup(text)
        for entity, span in zip(ENTITY_ROLES, (markup.head, markup.tail), strict=True):
            tagged, mention = markup.text[span.start : span.end], _get_mention(fields, entity)
            if mention and not matches_mention(tagged, mention):
                raise InputError(
                    f"The {entity} is {mention[:60]!r}, but the tags mark {tagged[:60]!r}. "
                    "Correct the column or the tag."
                )
    except InputError:
        # What looks like a tag may be part of the text, in which case the offsets apply.
        if has_offsets:
            return None
        raise
    return markup


def get_raw_entity(fields: Fields, entity: str) -> RawEntity:
    """Return the offsets and the mention of `entity` (`head` or `tail`) as `fields` state them."""
    match fields.get(f"{entity}_pos"):
        case None:
            start, end = fields.get(f"{entity}_start"), fields.get(f"{entity}_end")
        case [start, end]:
            pass
        case other:
            raise InputError(f"The {entity}'s pos is {other!r:.60}. Give a start and an end.")
    return create_raw_entity(start, end, None, _get_mention(fields, entity))


def create_raw_entity(start: Any, end: Any, entity_type: Any = None, mention: Any = None) -> RawEntity:
    """Create a `RawEntity` from cell or JSON values, any of which may be None."""
    return RawEntity(
        None if start is None else parse_offset(start),
        None if end is None else parse_offset(end),
        None if entity_type is None else parse_name(entity_type, "type") or None,
        None if mention is None else str(mention),
    )


def add_token_ends(detector: TokenEndDetector, fields: Fields) -> None:
    """Give both entities of a row in TACRED's layout to `detector`."""
    tokens = fields["tokens"]
    if isinstance(tokens, list | tuple) and all(isinstance(token, str) for token in tokens):
        for entity in ENTITY_ROLES:
            detector.add_entity(tokens, get_raw_entity(fields, entity))


def parse_name(value: Any, role: str) -> str:
    """Convert a cell to an id, a label or a type: a single line of text."""
    if isinstance(value, str):
        return " ".join(value.strip(INVISIBLE_CHARACTERS + " ").split())
    if isinstance(value, list | dict):
        raise InputError(f"The {role} is {value!r:.60}. Give one name.")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def to_python(value: Any) -> Any:
    """Convert an array or a tensor to a list or a number, and a `DataFrame`'s NaN to None."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return None if isinstance(value, float) and value != value else value


def _get_class_names(value: Any, names: list[str]) -> Any:
    if isinstance(value := to_python(value), list):
        return [_get_class_names(item, names) for item in value]
    return None if value in (None, -1) else names[value]


def _is_map_style(rows: Any) -> bool:
    return hasattr(rows, "__getitem__") and hasattr(rows, "__len__") and not hasattr(rows, "__iter__")


def _normalize_token_ends(rows: Iterator[Any]) -> Iterator[Any]:
    """Yield `rows`, with inclusive ends if they have TACRED's layout and exclusive ends, as on the Hub."""
    for row in rows:
        if not (isinstance(row, dict) and "subj_end" in row):
            yield row
            continue
        remaining_rows, detector = list(chain([row], rows)), TokenEndDetector()
        try:
            all_fields = [read_fields(remaining_row) for remaining_row in remaining_rows]
            for fields in all_fields:
                if "inclusive_end" in fields:
                    add_token_ends(detector, fields)
            if detector.is_inclusive() is False:
                keys = ("subj_end", "obj_end")
                remaining_rows = [old | {key: parse_offset(old[key]) - 1 for key in keys} for old in remaining_rows]
        except (InputError, LookupError, TypeError) as error:
            raise InputError(f"The rows are not all valid records in TACRED's layout: {error}") from None
        yield from remaining_rows


def _flatten_entity(entity: str, value: dict[str, Any] | list[Any]) -> Fields:
    match value:
        case dict():
            parts = {str(key).lower(): part for key, part in value.items() if part is not None and part != ""}
        case [str(), _, list()]:  # FewRel
            parts = {"text": value[0], "indices": value[2]}
        case _:
            raise InputError(f'The {entity} is {value!r:.60}. Give it as {{"start": 4, "end": 8}}, or as its text.')
    if "indices" in parts:
        # The Hub's FewRel calls the entity's Wikidata id its type.
        parts.pop("type", None)
    if "start_idx" in parts and "end_idx" in parts:  # KLUE, whose end is inclusive
        parts |= {"start": parts["start_idx"], "end": parse_offset(parts["end_idx"]) + 1}
    return {entity if key in ("text", "name", "word") else f"{entity}_{key}": part for key, part in parts.items()}


def _find_text_span(fields: Fields, entity: str) -> Span:
    start, end, _, mention = get_raw_entity(fields, entity)
    return locate_span(fields["text"], mention, start, end)


def _find_token_spans(tokens: Tokens, fields: Fields, entity: str) -> list[Span]:
    if index_lists := fields.get(f"{entity}_indices"):
        if not isinstance(index_lists, list | tuple) or not all(isinstance(ids, list) and ids for ids in index_lists):
            raise InputError(f"The {entity}'s positions are not lists of token indices.")
        return [tokens.get_span(indices[0], parse_offset(indices[-1]) + 1) for indices in index_lists]
    start, end, _, mention = get_raw_entity(fields, entity)
    if start is None or end is None:
        return [locate_span(tokens.text, mention)]
    # OpenNRE's `pos` is exclusive. Outside the known layouts, only a mention can confirm the span.
    if "inclusive_end" not in fields and f"{entity}_pos" not in fields and mention is None:
        raise InputError(
            f"The {entity}'s end may or may not include its last token. Exclude it and add the mention's text, "
            "or include it and use the names subj_start, subj_end, obj_start and obj_end."
        )
    return [tokens.get_span(start, end + 1 if fields.get("inclusive_end") else end, mention)]


def _get_mention(fields: Fields, entity: str) -> str | None:
    mention = fields.get(entity)
    return mention if mention is None or isinstance(mention, str) else parse_name(mention, entity)
