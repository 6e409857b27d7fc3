"""Detecting how a file counts character offsets, and converting them to Python's convention."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from ..model.example import InputError, Span
from ..model.mentions import ASTRAL_CHARACTER, RawEntity, locate_span, splits_word

# Correct files split a word in under 0.5% of their entities.
MAX_MISFIT_SHARE = 0.1
# Without mentions, fewer entities are too little evidence for extending each by a character.
MIN_ENTITIES_FOR_INCLUSIVE = 20
# A document with this many entities that split a word, and more than half of them, is invalid by itself.
MIN_SPLITS_PER_DOCUMENT = 4

_REMEDY = "Correct the offsets, add each entity's text, or name the convention with --offsets"


class OffsetConvention(NamedTuple):
    """The ways in which offsets differ from code points counted from 0 with an exclusive end."""

    utf16: bool = False
    crlf: bool = False
    inclusive: bool = False

    def describe(self) -> str:
        """Return the convention in words."""
        descriptions = ("UTF-16 code units", "CRLF as one character", "inclusive ends")
        return " and ".join(text for text, applies in zip(descriptions, self, strict=True) if applies) or "characters"


DEFAULT_CONVENTION = OffsetConvention()
_INCLUSIVE_CONVENTION = OffsetConvention(inclusive=True)
_CONVENTIONS = sorted((OffsetConvention(*flags) for flags in product((False, True), repeat=3)), key=sum)
_UNIT_PATTERNS = {
    (True, False): ASTRAL_CHARACTER,
    (False, True): re.compile("\r\n"),
    (True, True): re.compile(f"\r\n|{ASTRAL_CHARACTER.pattern}"),
}


def parse_convention(value: str) -> OffsetConvention:
    """Parse the value of `--offsets`."""
    names = {name.strip() for name in value.lower().split(",")}
    if names <= {"characters", "exclusive", *OffsetConvention._fields} and not names >= {"inclusive", "exclusive"}:
        return OffsetConvention(*(name in names for name in OffsetConvention._fields))
    raise InputError(
        f"--offsets is {value!r}. Give characters, utf16, crlf, inclusive or exclusive, or several joined by commas."
    )


def convert_entities(text: str, entities: Sequence[RawEntity], convention: OffsetConvention) -> list[RawEntity]:
    """Return `entities` with Python's offsets. An offset inside a surrogate pair becomes -1."""
    if convention == DEFAULT_CONVENTION:
        return list(entities)
    # The position after each character that the convention counts differently, in its units and in code points.
    unit_offsets, character_offsets = [0], [0]
    if pattern := _UNIT_PATTERNS.get((convention.utf16, convention.crlf)):
        for match in pattern.finditer(text):
            unit_count = 1 if match[0] == "\r\n" else 2
            unit_offsets.append(unit_offsets[-1] + match.start() - character_offsets[-1] + unit_count)
            character_offsets.append(match.end())

    def convert_offset(offset: int | None, increment: int = 0) -> int | None:
        if offset is None or offset < 0:
            return offset
        index = bisect_right(unit_offsets, offset + increment)
        converted = character_offsets[index - 1] + offset + increment - unit_offsets[index - 1]
        return -1 if index < len(unit_offsets) and converted >= character_offsets[index] else converted

    return [
        RawEntity(convert_offset(start), convert_offset(end, int(convention.inclusive)), entity_type, mention)
        for start, end, entity_type, mention in entities
    ]


def are_offsets_confirmed(text: str, entities: Sequence[RawEntity]) -> bool:
    """Return whether the mentions prove that the offsets are right as given."""
    with_mentions = [entity for entity in entities if entity.mention is not None]
    if _get_last_end(with_mentions) < _get_last_end(entities):
        return False
    return not _count_misfits(text, with_mentions, DEFAULT_CONVENTION).total


class OffsetDetector:
    """Chooses one convention for a file. Add all its records, call `choose_convention`, then convert each record."""

    def __init__(self, requested: str | None = None) -> None:
        """Use the `requested` convention without any check, if it is given."""
        self.convention = parse_convention(requested) if requested else DEFAULT_CONVENTION
        self._is_requested = bool(requested)
        self.confirmed_count = 0
        self._entity_count = 0
        self._has_mentions = False
        self._first_split = ""
        # Keyed by the record's widest applicable convention, and by a convention within that.
        self._misfit_counts: Counter[tuple[OffsetConvention, OffsetConvention]] = Counter()
        self._split_counts: Counter[tuple[OffsetConvention, OffsetConvention]] = Counter()
        self._totals: dict[OffsetConvention, int] = {}

    def add_record(self, text: str, entities: Sequence[RawEntity], location: str) -> None:
        """Count how many of `entities` each convention fails to explain."""
        if self._is_requested:
            return
        self._entity_count += len(entities)
        widest = _get_widest_convention(text)
        if widest is DEFAULT_CONVENTION and all(_is_whole_words(text, entity) for entity in entities):
            # Fast path. Inclusive ends would hardly ever fall on word boundaries too.
            self._misfit_counts[widest, _INCLUSIVE_CONVENTION] += len(entities)
            return
        self._has_mentions = self._has_mentions or any(entity.mention for entity in entities)
        for convention in _APPLICABLE_CONVENTIONS[widest]:
            misfits = _count_misfits(text, entities, convention)
            self._misfit_counts[widest, convention] += misfits.total
            if misfits.split_words:
                self._split_counts[widest, convention] += len(misfits.split_words)
                if convention == DEFAULT_CONVENTION and not self._first_split:
                    self._first_split = f"{misfits.split_words[0]!r:.40} ({location})"

    def choose_convention(self) -> None:
        """Set `convention` to the one that fits best. Raise `InputError` if many entities split a word under it."""
        if self._is_requested:
            return
        self._totals = {convention: _sum_counts(self._misfit_counts, convention) for convention in _CONVENTIONS}
        entity_count = self._entity_count + self.confirmed_count
        exclusive = min((option for option in _CONVENTIONS if not option.inclusive), key=self._totals.__getitem__)
        inclusive = min((option for option in _CONVENTIONS if option.inclusive), key=self._totals.__getitem__)
        max_misfits = MAX_MISFIT_SHARE * entity_count
        fits_inclusive = self._totals[inclusive] + self.confirmed_count <= max_misfits < self._totals[exclusive]
        if fits_inclusive and (self._has_mentions or entity_count >= MIN_ENTITIES_FOR_INCLUSIVE):
            self.convention = inclusive
        elif self._totals[exclusive] <= max_misfits:
            self.convention = exclusive
        split_count = _sum_counts(self._split_counts, self.convention)
        if split_count > max(max_misfits, 1):
            cause = (
                "The ends are probably inclusive. Add 1 to each end, or pass --offsets inclusive"
                if fits_inclusive
                else "They may be token indices or byte offsets, count from 1, include their end, or refer to another "
                f"version of the text. {_REMEDY}"
            )
            raise InputError(
                f"{split_count:,} of {entity_count:,} entities split a word, such as {self._first_split}, so the "
                f"offsets are wrong. {cause}. If the spans are correct, pass --offsets characters."
            )

    def convert_record(self, text: str, entities: Sequence[RawEntity]) -> list[RawEntity]:
        """Return `entities` with Python's offsets. Raise `InputError` if this record contradicts the convention."""
        converted = convert_entities(text, entities, self.convention)
        widest = _get_widest_convention(text)
        is_convention_dependent = widest.utf16 or widest.crlf
        if self._is_requested or not (is_convention_dependent or len(entities) >= MIN_SPLITS_PER_DOCUMENT):
            return converted
        misfits = _count_misfits(text, entities, self.convention)
        for alternative in _CONVENTIONS if is_convention_dependent else ():
            if alternative.inclusive == self.convention.inclusive and self._is_plausible(
                text, entities, alternative, misfits.total
            ):
                raise InputError(
                    f"The offsets could count {self.convention.describe()} or {alternative.describe()}, which gives "
                    f"different entities. {_REMEDY}: characters, utf16 or crlf."
                )
        if len(misfits.split_words) >= max(MIN_SPLITS_PER_DOCUMENT, len(entities) // 2 + 1):
            raise InputError(
                f"{len(misfits.split_words)} of {len(entities)} entities split a word, such as "
                f"{misfits.split_words[0]!r:.40}. The text may have changed since it was annotated. {_REMEDY}."
            )
        return converted

    def _is_plausible(
        self, text: str, entities: Sequence[RawEntity], alternative: OffsetConvention, misfit_count: int
    ) -> bool:
        """Return whether `alternative` gives other spans, and the evidence does not rule it out."""
        alternative_count = _count_misfits(text, entities, alternative).total
        is_tied = self._totals[alternative] <= self._totals[self.convention]
        if alternative_count < misfit_count or (is_tied and not alternative_count):
            return _get_spans(text, entities, alternative) != _get_spans(text, entities, self.convention)
        return False


class _Misfits(NamedTuple):
    total: int
    split_words: list[str]


def _restrict_convention(convention: OffsetConvention, widest: OffsetConvention) -> OffsetConvention:
    return OffsetConvention(convention.utf16 and widest.utf16, convention.crlf and widest.crlf, convention.inclusive)


_APPLICABLE_CONVENTIONS = {
    widest: list(dict.fromkeys(_restrict_convention(convention, widest) for convention in _CONVENTIONS))
    for widest in _CONVENTIONS
}


def _get_widest_convention(text: str) -> OffsetConvention:
    """Return the convention with every unit that makes a difference in `text`."""
    has_astral, has_crlf = not text.isascii() and bool(ASTRAL_CHARACTER.search(text)), "\r\n" in text
    return OffsetConvention(has_astral, has_crlf) if has_astral or has_crlf else DEFAULT_CONVENTION


def _is_whole_words(text: str, entity: RawEntity) -> bool:
    start, end, _, mention = entity
    if mention is not None or start is None or end is None:
        return False
    return 0 <= start < end <= len(text) and not splits_word(text, start, end)


def _sum_counts(counts: Counter[tuple[OffsetConvention, OffsetConvention]], convention: OffsetConvention) -> int:
    return sum(counts[widest, _restrict_convention(convention, widest)] for widest in _CONVENTIONS)


def _get_last_end(entities: Sequence[RawEntity]) -> int:
    return max((entity.end or entity.start or 0 for entity in entities), default=-1)


def _find_span(text: str, entity: RawEntity) -> Span | None:
    """Return the trimmed span of `entity`, or None if it is out of range, empty or differs from its mention."""
    try:
        span = locate_span(text, entity.mention, entity.start, entity.end)
    except InputError:
        return None
    if not 0 <= span.start < span.end <= len(text):
        return None
    span = span.trim(text)
    return span if span.start < span.end else None


def _get_spans(text: str, entities: Sequence[RawEntity], convention: OffsetConvention) -> list[Span | None]:
    return [_find_span(text, entity) for entity in convert_entities(text, entities, convention)]


def _count_misfits(text: str, entities: Sequence[RawEntity], convention: OffsetConvention) -> _Misfits:
    total, split_words = 0, []
    for entity in convert_entities(text, entities, convention):
        if (span := _find_span(text, entity)) is None:
            total += 1
        elif entity.mention is None and splits_word(text, span.start, span.end):
            split_words.append(text[span.start : span.end])
        elif convention.inclusive:
            # Read as inclusive, an exclusive end or a shifted span takes in a space or a punctuation mark.
            has_punctuation = entity.mention is None and text[span.end - 1] in ".,;:!?。，、"
            total += has_punctuation or span.offsets != (entity.start, entity.end)
    return _Misfits(total + len(split_words), split_words)
