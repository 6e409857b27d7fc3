"""What the page gets for the text in its box: results, or an error in the page's own terms."""

import json
import re
from contextlib import suppress

from ..model.base_config import BaseConfig
from ..model.documents import Document
from ..model.example import Example, InputError, Span
from ..model.extractions import ExtractedRelation, merge_extractions
from ..model.markup import TAG_SYNTAX_EXAMPLE, has_entity_tags, has_tags, parse_markup
from ..model.sentences import split_sentences
from .rendering import ResultRow, render_results
from .service import MAX_CHARACTERS, Service, get_top_label_count

_REPEATED_TAG_REPAIR = "entity tagged more than once"
# The library's messages name a document, and options and commands that the page does not have.
_MESSAGE_REPLACEMENTS = {
    r"^(Document )?1(, character \d+)?: ": "",
    r" For plain text, use `[^`]*`\.": " Enter plain text separately.",
    r" Name its encoding with --encoding\.": " Remove them.",
    r", or lower --max_path": "",
    r"Send less text": "Enter less text",
}


async def analyze_body(service: Service, body: bytes) -> str:
    """Return the JSON response to the page's request, whose body is the text in UTF-8."""
    try:
        return await service.scheduler.run_job(lambda: json.dumps(_analyze_text(service, body.decode())))
    except (InputError, UnicodeDecodeError) as error:
        message = str(error)
        for pattern, replacement in _MESSAGE_REPLACEMENTS.items():
            message = re.sub(pattern, replacement, message)
        raise InputError(message) from None


def _analyze_text(service: Service, text: str) -> dict[str, str]:
    if not text.strip():
        raise InputError("The box is empty. Enter some text, or choose an example.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Shorten it.")
    if service.config.task == "extraction" and has_entity_tags(text):
        raise InputError("This model finds the entities itself. Remove the e1 and e2 tags.")
    if service.config.task == "classification" and has_tags(text):
        examples = _parse_lines(text, service.config)
        return render_results(_classify_examples(service, examples), service.scheduler.yield_if_due, len(examples))
    if service.plain_text_error:
        raise InputError(
            f"This server does not read plain text. Tag two entities, as in: {_get_tag_example(service.config)}\n"
            f"For whoever runs the server: {service.plain_text_error}"
        )
    [extraction] = merge_extractions(service.extract([Document("1", text)], {}, require_known_types=False))
    rows = [ResultRow(extraction.document, relation) for relation in extraction.relations]
    # A classifier's untyped nouns are only candidates, so they are not shown as entities.
    has_entities = service.config.task == "extraction" or any(entity.type for entity in extraction.entities)
    return render_results(rows, service.scheduler.yield_if_due, extraction=extraction if has_entities else None)


def _classify_examples(service: Service, examples: list[Example]) -> list[ResultRow]:
    """Return a row per example or, for a multi-label model, per label that holds."""
    predictions = service.predict(examples)
    label_lists = service.pipeline.postprocess(predictions, top_k=get_top_label_count(service.config))
    rows = []
    for example, prediction, labels in zip(examples, predictions, label_lists, strict=True):
        document, sentence = Document(example.id, example.text), Span(0, len(example.text))
        row_count = len(labels) if service.config.is_multi_label else 1
        for result in labels[:row_count]:
            relation = ExtractedRelation(
                example.head, example.tail, result["label"], result["score"], prediction.indicator_spans, sentence
            )
            rows.append(ResultRow(document, relation, labels[row_count:]))
    return rows


def _parse_lines(text: str, config: BaseConfig) -> list[Example]:
    """Return an example per tagged sentence, with its line number for an id."""
    examples = []
    lines = text.splitlines()
    for number, line in enumerate(lines, start=1):
        try:
            examples += _parse_line(line, str(number), config) if line.strip() else []
        except InputError as error:
            if not examples:
                # One sentence may be wrapped between its entities.
                with suppress(InputError):
                    if _REPEATED_TAG_REPAIR not in parse_markup(text).repairs:
                        return [_parse_sentence(text.strip(), str(number), config)]
            raise InputError(f"Line {number}: {error}" if len(lines) > 1 else str(error)) from None
    return examples


def _parse_line(line: str, example_id: str, config: BaseConfig) -> list[Example]:
    if _REPEATED_TAG_REPAIR in parse_markup(line).repairs:
        # Either each sentence has its own pair, or the tags mark several mentions of one pair.
        with suppress(InputError):
            return [_parse_sentence(line[start:end], example_id, config) for start, end, _ in split_sentences(line)]
    return [_parse_sentence(line, example_id, config)]


def _parse_sentence(sentence: str, example_id: str, config: BaseConfig) -> Example:
    text, head, tail, _ = parse_markup(sentence)
    if config.type_pairs and not (head.type and tail.type):
        raise InputError(f"This model needs a type in each tag, as in: {_get_tag_example(config)}")
    return Example(example_id, text, head, tail)


def _get_tag_example(config: BaseConfig) -> str:
    if not config.type_pairs:
        return TAG_SYNTAX_EXAMPLE
    head_type, tail_type = config.type_pairs[0]
    return f'<e1 type="{head_type}">…</e1> … <e2 type="{tail_type}">…</e2>'
