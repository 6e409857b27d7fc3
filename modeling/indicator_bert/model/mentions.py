"""Resolving mentions, character offsets and token indices to spans. An ambiguous span is an error."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from .example import InputError, Span

MAX_MENTIONS = 20

# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han put no spaces between words.
UNSPACED_CHARACTER = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
)
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
# A character that UTF-16 stores as two code units.
ASTRAL_CHARACTER = re.compile("[\U00010000-\U0010ffff]")


class RawEntity(NamedTuple):
    """An entity as a file states it: offsets, a mention or both, not yet checked against the text."""

    start: int | None
    end: int | None
    type: str | None = None
    mention: str | None = None


class Tokens:
    """A pre-tokenized text. `text` is the tokens joined by spaces."""

    def __init__(self, tokens: Any) -> None:
        """Raise `InputError` unless `tokens` is a list of strings."""
        if not isinstance(tokens, list | tuple) or not all(isinstance(token, str) for token in tokens):
            raise InputError("The tokens are not a list of strings.")
        words = [str(_BRACKETS.get(token, token)) for token in tokens]
        self.text = " ".join(words)
        self.starts = [0, *accumulate(len(word) + 1 for word in words)]

    def get_span(self, start: Any, end: Any, mention: str | None = None) -> Span:
        """Return the character span of the tokens from `start` to `end` (exclusive), checked against `mention`."""
        start, end, token_count = parse_offset(start), parse_offset(end), len(self.starts) - 1
        advice = "With a list of tokens, give token indices, not character offsets."
        if not 0 <= start < end <= token_count:
            raise InputError(f"An entity is at tokens {start} to {end}, but there are {token_count} tokens. {advice}")
        span = Span(self.starts[start], self.starts[end] - 1)
        actual = self.text[span.start : span.end]
        if mention is not None and not matches_mention(actual, mention):
            raise InputError(f"Tokens {start} to {end} are {actual[:60]!r}, not {mention[:60]!r}. {advice}")
        return span


class TokenEndDetector:
    """Infers whether the end indices of a file in TACRED's layout are inclusive, as in TACRED, or exclusive."""

    # The weight of an entity that only one convention can explain, relative to a hint from its tokens.
    _PROOF_WEIGHT = 10

    def __init__(self) -> None:
        """Start without evidence."""
        self._inclusive_score = self._exclusive_score = 0

    def add_entity(self, tokens: Sequence[str], entity: RawEntity) -> None:
        """Count the evidence of `entity`, whose offsets index `tokens`."""
        start, end = entity.start, entity.end
        if start is None or end is None or not 0 <= start <= end <= len(tokens):
            return
        if end == len(tokens) or (entity.mention and matches_mention(" ".join(tokens[start:end]), entity.mention)):
            self._exclusive_score += self._PROOF_WEIGHT
        elif start == end or entity.mention:
            self._inclusive_score += self._PROOF_WEIGHT
        elif tokens[end] in {",", ".", ";", ":", "!", "?"}:
            self._exclusive_score += 1
        elif tokens[end - 1][:1].isupper() and tokens[end][:1].isupper():
            self._inclusive_score += 1
        elif end > 1 and tokens[end - 1][:1].isupper():
            self._exclusive_score += 1

    def is_inclusive(self) -> bool | None:
        """Return whether the ends are inclusive, or None if the evidence is missing or contradictory."""
        if self._inclusive_score > 3 * self._exclusive_score:
            return True
        return False if self._exclusive_score > max(3 * self._inclusive_score, 1) else None


def locate_span(text: str, mention: str | None, start: Any = None, end: Any = None) -> Span:
    """Return the span at the character offsets, checked against `mention`, or else the mention's only occurrence."""
    if start is None and mention is not None:
        occurrences = find_occurrences(text, mention)
        if len(occurrences) > 1:
            count = len(occurrences)
            raise InputError(f"{mention[:60]!r} occurs {count} times in the text. Give its offset, or tag it.")
        return occurrences[0]
    if start is None or (end is None and mention is None):
        raise InputError("An entity has neither a mention nor both offsets. Give its text, or its start and end.")
    start = parse_offset(start)
    end = _find_mention_end(text, mention or "", start) if end is None else parse_offset(end)
    if mention is not None and not matches_mention(text[start:end], mention):
        raise InputError(
            f"Characters {start} to {end} are {text[start:end][:60]!r}, not {mention[:60]!r}. "
            "Give character offsets, counted from 0, with the end excluded."
        )
    return Span(start, end)


def find_occurrences(text: str, mention: str) -> list[Span]:
    """Return the whole-word occurrences of `mention`, ignoring letter case if there is no exact one.

    Raises:
        InputError: If there is none.
    """
    mention = mention.strip()
    pattern = "|".join(map(re.escape, _get_unicode_forms(mention)))
    for flags in (re.NOFLAG, re.IGNORECASE):
        spans = [Span(*match.span(1)) for match in re.finditer(f"(?=({pattern}))", text, flags)]
        if spans := [span for span in spans if is_word_boundary(text, span.start) and is_word_boundary(text, span.end)]:
            return spans
    raise InputError(f"{mention[:60]!r} is not in the text as a whole word. Check it, give its offset, or tag it.")


def find_closest_pair(heads: Sequence[Span], tails: Sequence[Span]) -> tuple[Span, Span]:
    """Return the two different mentions, one of `heads` and one of `tails`, that are nearest to each other."""
    if max(len(heads), len(tails)) > MAX_MENTIONS:
        raise InputError(f"An entity is marked more than {MAX_MENTIONS} times, which is the limit. Mark it once.")

    def get_distance(pair: tuple[Span, Span]) -> tuple[bool, int]:
        head, tail = pair
        return head.offsets == tail.offsets, max(head.start, tail.start) - min(head.end, tail.end)

    return min(((head, tail) for head in heads for tail in tails), key=get_distance)


def parse_offset(value: Any) -> int:
    """Convert a cell to an integer offset."""
    if type(value) is int:
        return value
    cell = str(value).strip()
    if cell.isdecimal() and len(cell) < 10:
        return int(cell)
    # Spreadsheets write 4 as 4.0, 4,0 or 4E+00. Three digits after the separator could be thousands.
    if re.fullmatch(r"-?\d{1,9}([.,]\d\d?)?([eE]\+?0?\d)?", cell):
        number = float(cell.replace(",", "."))
        if number.is_integer():
            return int(number)
    raise InputError(f"The offset {value!r:.60} is not a whole number.")


def is_word_boundary(text: str, offset: int) -> bool:
    """Return whether `offset` is outside a word. In a script without spaces, every offset between letters is."""
    if not 0 < offset < len(text):
        return True
    neighbors = text[offset - 1 : offset + 1]
    if neighbors.isascii():
        return not neighbors.isalnum()
    is_inside_word = all(unicodedata.category(character)[0] in "LMN" for character in neighbors)
    return not is_inside_word or bool(UNSPACED_CHARACTER.search(neighbors))


def splits_word(text: str, start: int, end: int) -> bool:
    """Return whether the span starts or ends inside a word. A Korean particle after it is a separate word."""
    return not is_word_boundary(text, start) or not (is_word_boundary(text, end) or "가" <= text[end] <= "힣")


def matches_mention(actual: str, mention: str) -> bool:
    """Return whether the two strings are equal apart from whitespace, letter case and Unicode form."""
    return actual == mention or normalize_mention(actual) == normalize_mention(mention)


def normalize_mention(mention: str) -> str:
    """Return `mention` in NFC and case-folded, without whitespace or Penn Treebank bracket escapes."""
    joined = "".join(_BRACKETS.get(word.upper(), word) for word in mention.split())
    return unicodedata.normalize("NFC", joined).casefold()


def _get_unicode_forms(mention: str) -> list[str]:
    return list(dict.fromkeys([mention, unicodedata.normalize("NFC", mention), unicodedata.normalize("NFD", mention)]))


def _find_mention_end(text: str, mention: str, start: int) -> int:
    return start + len(next((form for form in _get_unicode_forms(mention) if text.startswith(form, start)), mention))
