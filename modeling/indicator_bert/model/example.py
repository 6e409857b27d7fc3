"""`Span`, `Example` (one entity pair in a text), and their validation."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

MAX_TEXT_LENGTH = 20_000
DIRECTION_MARKS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
INVISIBLE_CHARACTERS = DIRECTION_MARKS + "\u200b\u200c\u200d\u2060\ufeff"
# Arabic keyboards produce different code points for the same Persian letters.
PERSIAN_LETTERS = {"ي": "ی", "ى": "ی", "ك": "ک"}
_SURROGATE = re.compile("[\ud800-\udfff]")


class InputError(ValueError):
    """Invalid user input. The message names the cause and the remedy."""


class Span(NamedTuple):
    """An entity mention: `text[start:end]`.

    Args:
        start: The offset of the first character.
        end: The offset after the last character.
        type: The entity type, if there is one.
    """

    start: int
    end: int
    type: str | None = None

    @property
    def offsets(self) -> tuple[int, int]:
        """The start and the end, without the type."""
        return self.start, self.end

    def get_sort_key(self) -> tuple[int, int, str]:
        """Return the key that orders spans by start, then end, then type."""
        return self.start, self.end, self.type or ""

    def overlaps(self, other: "Span") -> bool:
        """Return whether the two spans share a character."""
        return self.start < other.end and other.start < self.end

    def shift(self, offset: int) -> "Span":
        """Return the span moved by `offset` characters."""
        return Span(self.start + offset, self.end + offset, self.type)

    def trim(self, text: str) -> "Span":
        """Return the span without leading and trailing whitespace and invisible characters. It may be empty."""
        start, end = self.start, self.end
        while start < end and (text[start].isspace() or text[start] in INVISIBLE_CHARACTERS):
            start += 1
        while start < end and (text[end - 1].isspace() or text[end - 1] in INVISIBLE_CHARACTERS):
            end -= 1
        return self if end - start == self.end - self.start else Span(start, end, self.type)

    def to_dict(self, text: str) -> dict[str, Any]:
        """Return the JSON record, with the mention taken from `text`."""
        mention = {"text": text[self.start : self.end], "start": self.start, "end": self.end}
        return mention if self.type is None else {**mention, "type": self.type}


@dataclass(slots=True)
class Example:
    """A text and an ordered pair of entities in it. The spans are validated and trimmed.

    Args:
        id: The row's identifier.
        text: The text, without tags.
        head: The span of e1.
        tail: The span of e2.
        label: The relation label, or None if the pair is unlabelled.
        document_id: The id of the document that the pair comes from, if any.
        bag: The key that distantly supervised rows of one entity pair share, if any.
        labels: All the labels, if the row gives a list. `label` is then the first.

    Raises:
        InputError: If the text is too long, a span is empty or out of range, or the spans are equal.
    """

    id: str
    text: str
    head: Span
    tail: Span
    label: str | None = None
    document_id: str | None = field(default=None, compare=False)
    bag: str | None = None
    labels: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        """Validate the text and the spans."""
        if self.labels and self.label is None:
            self.label = self.labels[0]
        check_length(self.text)
        check_characters(self.text)
        self.head = validate_span(self.head, self.text, "e1")
        self.tail = validate_span(self.tail, self.text, "e2")
        if self.head.start == self.tail.start and self.head.end == self.tail.end:
            raise InputError("e1 and e2 are the same span. Mark two different mentions.")

    def get_labels(self) -> tuple[str, ...]:
        """Return `labels`, or else `label` as a tuple."""
        return self.labels or (() if self.label is None else (self.label,))

    def in_text_order(self) -> tuple[Span, Span]:
        """Return the entity that starts first, then the other. Of nested entities, the outer one is first."""
        is_head_first = (self.head.start, -self.head.end) < (self.tail.start, -self.tail.end)
        return (self.head, self.tail) if is_head_first else (self.tail, self.head)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON record that `convert` prints."""
        text = self.text
        record = {"id": self.id, "text": text, "head": self.head.to_dict(text), "tail": self.tail.to_dict(text)}
        if self.labels is not None:
            record["label"] = list(self.labels)
        elif self.label is not None:
            record["label"] = self.label
        if self.bag is not None:
            record["bag"] = self.bag
        return record


def check_length(text: str) -> None:
    """Raise `InputError` if `text` is longer than `MAX_TEXT_LENGTH`."""
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(
            f"The text has {len(text):,} characters, and the limit is {MAX_TEXT_LENGTH:,}. Split it into sentences."
        )


def check_characters(text: str) -> None:
    """Raise `InputError` if `text` cannot be encoded as UTF-8."""
    if not text.isascii() and _SURROGATE.search(text):
        raise InputError("The text contains half of a character (a lone surrogate). Remove it, or export it again.")


def find_type_pairs(examples: Iterable[Example]) -> list[list[str]]:
    """Return the sorted (head, tail) entity types of `examples`, which must be all typed or all untyped."""
    examples_by_pair = {(example.head.type or "", example.tail.type or ""): example for example in examples}
    untyped = [example for pair, example in examples_by_pair.items() if not all(pair)]
    if untyped and set(examples_by_pair) != {("", "")}:
        raise InputError(
            f"Some entities have a type, but one of the example {untyped[0].id} has none. "
            "Give every entity a type, or pass --ignore_types."
        )
    return [] if untyped else sorted(map(list, examples_by_pair))


def require_types(example: Example, type_pairs: Iterable[Sequence[str]]) -> None:
    """Raise `InputError`, listing the types in `type_pairs`, if an entity of `example` has no type."""
    if not (example.head.type and example.tail.type):
        types = sorted({name for pair in type_pairs for name in pair})
        raise InputError(
            f"The model needs the types of both entities, and the example {example.id} lacks one. Give them as "
            f'head_type and tail_type, or in the tags, as in <e1 type="{types[0]}">. It knows: {", ".join(types)}.'
        )


def validate_span(span: Span, text: str, name: str) -> Span:
    """Return the trimmed `span`. Raise `InputError`, calling it `name`, if it is empty or outside `text`."""
    if not 0 <= span.start <= span.end <= len(text):
        raise InputError(
            f"{name} spans {span.start} to {span.end}, which does not fit a text of {len(text)} characters. "
            "Give character offsets, counted from 0, with the end excluded."
        )
    span = span.trim(text)
    if span.start == span.end:
        raise InputError(f"{name} is empty. Mark the words of the entity.")
    return span
