"""The page's results as HTML, as a spoken summary and as CSV. The templates escape all text."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from io import StringIO
from itertools import chain
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..data.highlighting import get_text_direction, split_highlights
from ..data.table_writer import flatten_record, write_delimited
from ..extraction.writers import RELATION_COLUMNS
from ..model.documents import Document
from ..model.example import Span
from ..model.extractions import ExtractedRelation, Extraction
from .graph import MAX_GRAPH_EDGES, MAX_TEXT_CHARACTERS, create_graph

MAX_TABLE_ROWS = 500
MAX_ANNOUNCED_ROWS = 3
# page.css defines this many colours for entity types.
TYPE_COLOR_COUNT = 8

_TEMPLATES = Environment(
    loader=PackageLoader(__package__), undefined=StrictUndefined, autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters["direction"] = get_text_direction


class ResultRow(NamedTuple):
    """A relation of `document`. A tagged sentence also has its next most probable `other_labels`."""

    document: Document
    relation: ExtractedRelation
    other_labels: Sequence[Mapping[str, Any]] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the relation's JSON record."""
        return self.relation.to_dict(self.document)

    def split_sentence(self) -> list[tuple[str, str]]:
        """Return the chunks of the sentence, each with its CSS classes. An entity's last chunk has `e1-end` too."""
        head, tail, sentence = self.relation.head, self.relation.tail, self.relation.sentence
        highlights = [(start, end, "indicator") for start, end in self.relation.indicator_spans]
        highlights += [(*head.offsets, "e1"), (*tail.offsets, "e2")]
        # A window may clip a long sentence.
        start, end = min(sentence.start, head.start, tail.start), max(sentence.end, head.end, tail.end)
        shifted = [(left - start, right - start, name) for left, right, name in highlights]
        chunks, offset = [], start
        for chunk, names in split_highlights(self.document.text[start:end], shifted):
            offset += len(chunk)
            endings = [f"{name}-end" for name, span in (("e1", head), ("e2", tail)) if span.end == offset]
            chunks.append((chunk, " ".join([*names.split(), *endings])))
        return chunks


class EntityChunk(NamedTuple):
    """A part of a document, the innermost `entity` that covers it, and the entities that end with it."""

    text: str
    entity: Span | None = None
    ending_entities: Sequence[Span] = ()


def render_template(name: str, **values: Any) -> str:
    """Return the HTML of the template `name`."""
    return _TEMPLATES.get_template(name).render(**values)


def render_results(
    rows: Sequence[ResultRow],
    yield_if_due: Callable[[], None],
    tagged_count: int = 0,
    extraction: Extraction | None = None,
) -> dict[str, str]:
    """Return the `html`, the visible `status`, the `announcement` for a screen reader, and the `csv` of all `rows`.

    Args:
        rows: The relations.
        yield_if_due: The function to call between steps, so that other requests can run.
        tagged_count: The number of tagged sentences that `rows` classify, or 0 for plain text.
        extraction: The result whose entities and graph are shown, if any.
    """

    def iterate[Item](items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            yield_if_due()
            yield item

    values: dict[str, Any] = {"extraction": extraction}
    if extraction:
        entity_types = sorted({entity.type or "" for entity in extraction.entities})
        values["colors"] = {name: index % TYPE_COLOR_COUNT for index, name in enumerate(entity_types)}
        values["entity_chunks"] = iterate(split_entities(extraction.document.text, extraction.entities))
        values["graph"] = create_graph(extraction)
    html = render_template(
        "results.html",
        rows=iterate(rows[:MAX_TABLE_ROWS]),
        row_count=len(rows),
        max_table_rows=MAX_TABLE_ROWS,
        max_graph_edges=MAX_GRAPH_EDGES,
        max_graph_characters=MAX_TEXT_CHARACTERS,
        **values,
    )
    records = (flatten_record(row.to_dict()) for row in iterate(rows))
    table = StringIO(newline="")
    write_delimited(
        chain([RELATION_COLUMNS], (list(map(record.get, RELATION_COLUMNS)) for record in records)), table, "csv"
    )
    return {
        "html": html,
        "status": _describe_counts(len(rows), tagged_count, extraction),
        "announcement": " ".join(_describe_row(row.to_dict()) for row in rows[:MAX_ANNOUNCED_ROWS]),
        "csv": table.getvalue(),
    }


def split_entities(text: str, entities: Sequence[Span]) -> Iterator[EntityChunk]:
    """Yield the chunks of `text`. Each group of overlapping entities is split separately, which takes linear time."""
    offset = 0
    for group in _group_overlapping(entities):
        start, end = group[0].start, max(entity.end for entity in group)
        yield EntityChunk(text[offset:start])
        offset = start
        highlights = [(*entity.shift(-start).offsets, str(index)) for index, entity in enumerate(group)]
        for chunk, indices in split_highlights(text[start:end], highlights):
            offset += len(chunk)
            covering = sorted((group[int(index)] for index in indices.split()), key=lambda span: span.end - span.start)
            yield EntityChunk(chunk, covering[0], [entity for entity in covering if entity.end == offset])
    yield EntityChunk(text[offset:])


def _group_overlapping(entities: Sequence[Span]) -> list[list[Span]]:
    groups: list[list[Span]] = []
    group_end = 0
    for entity in sorted(entities, key=Span.get_sort_key):
        if entity.start >= group_end:
            groups.append([])
        groups[-1].append(entity)
        group_end = max(group_end, entity.end)
    return groups


def _describe_counts(row_count: int, tagged_count: int, extraction: Extraction | None) -> str:
    if tagged_count:
        return f"Classified {_format_count(tagged_count, 'sentence', 'sentences')}."
    relations = _format_count(row_count, "relation", "relations")
    if extraction:
        return f"Found {_format_count(len(extraction.entities), 'entity', 'entities')} and {relations}."
    return f"Found {relations}." if row_count else "Found no relation. Tag two entities to see their likeliest labels."


def _format_count(count: int, singular: str, plural: str) -> str:
    return f"{count:,} {singular if count == 1 else plural}"


def _describe_row(record: Mapping[str, Any]) -> str:
    return f"e1 {record['head']['text']}, e2 {record['tail']['text']}: {record['label']}, {record['score']:.0%}."
