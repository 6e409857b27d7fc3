"""Parsing, repairing and writing text with tagged entities."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from .example import Example, InputError, Span, check_length
from .mentions import find_closest_pair

TAG_SYNTAX_EXAMPLE = "The <e1>fire</e1> was caused by <e2>fuel</e2>."

_CLEAN = re.compile(r"([^<]*+)<e1>(?! )([^<]++)(?<! )</e1>([^<]*+)<e2>(?! )([^<]++)(?<! )</e2>([^<]*+)")
_TYPE = r"""(?:\s++type\s*+=\s*+["'“]?+([^<>"'”]++)["'”]?+)?"""
_ANGLE = re.compile(rf"<\s*+(/?)\s*+e\s*+([12]){_TYPE}\s*+>", re.IGNORECASE)
_SQUARE = re.compile(r"\[\s*+(/?)\s*+e\s*+([12])()\s*+\]", re.IGNORECASE)
# Chemical names contain double brackets of their own, so markers padded with a space are tried first.
_DOUBLED = (re.compile(r"<< | >>|\[\[ | \]\]"), re.compile(r"<<|>>(?!>)|\[\[|\]\](?!\])"))
_DOUBLED_TAGS = {"<<": ("e1", False), ">>": ("e1", True), "[[": ("e2", False), "]]": ("e2", True)}
# GAD and EU-ADR replace each entity by its type.
_PLACEHOLDER = re.compile(r"@[A-Z][A-Za-z_-]*+\$")


@dataclass(slots=True)
class _Tag:
    start: int
    end: int
    entity: str
    closes: bool
    type: str | None = None


class Markup(NamedTuple):
    """The text without its tags, the spans that they marked, and the names of the repairs that were applied."""

    text: str
    head: Span
    tail: Span
    repairs: set[str]


def has_tags(text: str) -> bool:
    """Return whether `text` marks entities, with tags or with `@TYPE$` placeholders."""
    return has_entity_tags(text) or ("$" in text and len(_PLACEHOLDER.findall(text)) > 1)


def has_entity_tags(text: str) -> bool:
    """Return whether `text` has an e1 or e2 tag in any supported syntax."""
    if "<" not in text and "[" not in text:
        return False
    return bool(_ANGLE.search(text) or _SQUARE.search(text) or _find_doubled_tags(text))


def parse_markup(tagged: str) -> Markup:
    """Remove the tags from `tagged`, and repair malformed ones if the repair is unambiguous."""
    check_length(tagged)
    # Fast path for well-formed tags in text order.
    if clean := _CLEAN.fullmatch(tagged):
        ends = list(accumulate(map(len, clean.groups())))
        return Markup("".join(clean.groups()), Span(ends[0], ends[1]), Span(ends[2], ends[3]), set())
    tags = _find_named_tags(_ANGLE, tagged) or _find_doubled_tags(tagged) or _find_named_tags(_SQUARE, tagged)
    if not tags:
        return _parse_placeholders(tagged)
    repairs: set[str] = set()
    text = _remove_tags(tagged, tags)
    mentions: dict[str, list[Span]] = {"e1": [], "e2": []}
    for entity, span in _pair_tags(tags, repairs):
        mentions[entity].append(span.trim(text))
    heads, tails = (_select_mentions(entity, spans, repairs) for entity, spans in mentions.items())
    head, tail = (heads[0], tails[0]) if len(heads) == len(tails) == 1 else find_closest_pair(heads, tails)
    return Markup(text, head, tail, repairs)


def write_markup(example: Example) -> str:
    """Return the text of `example` with `<e1>` and `<e2>` tags."""
    parts, position = [], 0
    for offset, span, closes in get_boundaries(example):
        name = "e1" if span is example.head else "e2"
        opening = f'<{name} type="{html.escape(span.type)}">' if span.type else f"<{name}>"
        parts += [example.text[position:offset], f"</{name}>" if closes else opening]
        position = offset
    return "".join([*parts, example.text[position:]])


def get_boundaries(example: Example) -> list[tuple[int, Span, bool]]:
    """Return the four span boundaries in text order, each as (offset, span, whether it closes the span)."""
    first, second = example.in_text_order()
    open_first, close_first = (first.start, first, False), (first.end, first, True)
    open_second, close_second = (second.start, second, False), (second.end, second, True)
    if first.end <= second.start:
        return [open_first, close_first, open_second, close_second]
    if first.end < second.end:
        return [open_first, open_second, close_first, close_second]
    return [open_first, open_second, close_second, close_first]


def _parse_placeholders(text: str) -> Markup:
    spans = [Span(*match.span()) for match in _PLACEHOLDER.finditer(text)]
    if not spans:
        raise InputError(
            f"No entities are tagged. Tag two, as in: {TAG_SYNTAX_EXAMPLE} "
            "For plain text, use `indicator-bert extract`."
        )
    if len(spans) != 2:
        raise InputError(
            f"Expected 2 placeholders such as @GENE$, and found {len(spans)}. Tag the pair, as in: {TAG_SYNTAX_EXAMPLE}"
        )
    return Markup(text, spans[0], spans[1], set())


def _find_named_tags(pattern: re.Pattern[str], tagged: str) -> list[_Tag]:
    return [
        _Tag(
            match.start(),
            match.end(),
            "e" + match[2],
            bool(match[1]),
            (match[3] and html.unescape(match[3].strip())) or None,
        )
        for match in pattern.finditer(tagged)
    ]


def _find_doubled_tags(tagged: str) -> list[_Tag]:
    if "<<" not in tagged or "[[" not in tagged:
        return []
    for pattern in _DOUBLED:
        tags = []
        opened: set[str] = set()
        for match in pattern.finditer(tagged):
            entity, closes = _DOUBLED_TAGS[match[0].strip()]
            # With no entity open, `>>` means "much more than".
            if entity in opened or not closes:
                tags.append(_Tag(match.start(), match.end(), entity, closes))
                opened ^= {entity}
        if len(tags) >= len(_DOUBLED_TAGS):
            break
    return tags


def _remove_tags(tagged: str, tags: list[_Tag]) -> str:
    """Return the text without `tags`, and update each tag's `start`. Spaces on both sides of a tag become one."""
    text, position = "", 0
    for tag in tags:
        text += tagged[position : tag.start]
        position, tag.start = tag.end, len(text)
        if text[-1:] in " " and tagged.startswith(" ", position):
            position += 1
    return text + tagged[position:]


def _pair_tags(tags: list[_Tag], repairs: set[str]) -> Iterator[tuple[str, Span]]:
    opened: dict[str, _Tag] = {}
    for tag in tags:
        if not tag.closes:
            if tag.entity in opened:
                break
            opened[tag.entity] = tag
            continue
        if not opened:
            raise InputError(f"</{tag.entity}> has no opening tag. Add <{tag.entity}> before the entity.")
        latest = next(reversed(opened.values()))
        if tag.entity not in opened:
            repairs.add("closing tags exchanged")
        elif latest.entity != tag.entity and latest.start == tag.start:
            repairs.add("crossed tags")
        opening = opened.pop(tag.entity if tag.entity in opened else latest.entity)
        yield opening.entity, Span(opening.start, tag.start, opening.type)
    if opened:
        entity = tag.entity if tag.entity in opened else next(iter(opened))
        raise InputError(f"<{entity}> is never closed. Add the missing </{entity}> after the entity.")


def _select_mentions(entity: str, spans: list[Span], repairs: set[str]) -> list[Span]:
    if not spans:
        raise InputError(f"<{entity}> is missing. Tag two entities, as in: {TAG_SYNTAX_EXAMPLE}")
    if len(spans) == 1:
        return spans
    repairs.add("entity tagged more than once")
    return [span for span in spans if span.start < span.end] or spans
