"""Undoing line wrapping, hyphenation and Unicode decomposition, with a mapping to the original offsets."""

import re
import unicodedata
from bisect import bisect_right

from ..model.example import Span
from ..model.syntax import import_optional

COMBINING_MARKS = "\u0300-\u036f"
_LINE_BREAK = r"[^\S\r\n]*+[\r\n]\s*+"
_EDIT_PATTERN = re.compile(
    rf"(?<=[\w{COMBINING_MARKS}])(?P<hyphen>[-\u2010\u00ad]){_LINE_BREAK}(?=\w)"
    rf"|(?P<soft_hyphen>\u00ad)|(?<!\s)(?P<line_break>{_LINE_BREAK})|[^\W\d_][{COMBINING_MARKS}]++"
)
_LEADING_LETTERS = re.compile(r"[^\W\d_]*")
_MAX_WORD_LENGTH = 40


class NormalizedText:
    """A text on one line, with hyphenated words joined and accents composed. Any other text is unchanged.

    Args:
        original: The text as given.
        language: For `en`, a lexicon decides whether a hyphen at the end of a line belongs to a compound.
    """

    def __init__(self, original: str, language: str | None = None) -> None:
        # The replaced ranges, in both texts. The first is a sentinel.
        self._original_spans, self._normalized_spans = [Span(0, 0)], [Span(0, 0)]
        chunks = []
        is_plain_line = original.isascii() and original.isprintable()
        for match in () if is_plain_line else _EDIT_PATTERN.finditer(original):
            unchanged, replacement = original[self._original_spans[-1].end : match.start()], _replace(match, language)
            start = self._normalized_spans[-1].end + len(unchanged)
            chunks += [unchanged, replacement]
            self._original_spans.append(Span(*match.span()))
            self._normalized_spans.append(Span(start, start + len(replacement)))
        self.text = "".join(chunks) + original[self._original_spans[-1].end :]

    def to_original(self, span: Span) -> Span:
        """Convert a span of `text` to a span of the original text."""
        return _map_span(span, self._normalized_spans, self._original_spans)

    def to_normalized(self, span: Span) -> Span:
        """Convert a span of the original text to a span of `text`."""
        return _map_span(span, self._original_spans, self._normalized_spans)


def _map_span(span: Span, source_spans: list[Span], target_spans: list[Span]) -> Span:
    if len(source_spans) == 1 or span.start >= span.end:
        return span

    def map_character(offset: int) -> Span:
        index = bisect_right(source_spans, offset, key=lambda source: source.start) - 1
        source, target = source_spans[index], target_spans[index]
        return target if offset < source.end else Span(offset, offset + 1).shift(target.end - source.end)

    return Span(map_character(span.start).start, map_character(span.end - 1).end, span.type)


def _replace(match: re.Match[str], language: str | None) -> str:
    if match["hyphen"]:
        return "-" if match["hyphen"] != "\u00ad" and _is_compound(match, language) else ""
    if match["soft_hyphen"]:
        return ""
    return " " if match["line_break"] else unicodedata.normalize("NFC", match[0])


def _is_compound(match: re.Match[str], language: str | None) -> bool:
    """Return whether the hyphen at a line's end stays, as in `COVID-19`, `anti-Semitic` and `drug-resistant`."""
    before = match.string[max(match.start() - _MAX_WORD_LENGTH, 0) : match.start()]
    after = match.string[match.end() : match.end() + _MAX_WORD_LENGTH]
    if before[-1].isdigit() or after[0].isdigit() or after[0].isupper() != before[-1].isupper():
        return True
    if language != "en":
        return False
    prefix, suffix = _get_leading_letters(before[::-1])[::-1], _get_leading_letters(after)
    return not _is_english_word(prefix + suffix) and _is_english_word(prefix) and _is_english_word(suffix)


def _get_leading_letters(text: str) -> str:
    match = _LEADING_LETTERS.match(text)
    return match[0] if match else ""


def _is_english_word(word: str) -> bool:
    lexicon = import_optional("textblob.en", "textblob").lexicon
    return word in lexicon or word.lower() in lexicon
