"""Sentence segmentation of plain text, which may be hard-wrapped. Offsets refer to the text as given."""

import re
import unicodedata
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import chain, pairwise

from .documents import Document
from .example import Span
from .syntax import import_optional

# Above this length, a sentence is split again with fewer exceptions.
_LONG_SENTENCE = 1000
# The segmenter receives at most this many characters per call, which bounds its time and memory.
_CHUNK_LENGTH = 50_000
# The number of lines on each side of a line break from which the wrap width is estimated.
_CONTEXT_LINES = 3
_MAX_WRAP_WIDTH = 200
# Without a lower-case continuation line nearby, a shorter line is not taken for a wrapped one.
_MIN_WRAP_WIDTH = 55

_LINE = re.compile(r"[^\n]*+\n?")
_QUOTE = re.compile(r"""["'`“”„‘’‚«»‹›()\[\]{}「」『』（）]""")
_DECOMPOSED_LETTER = re.compile(r"\w[\u0300-\u036f]++")
_WIDE_CHARACTER = re.compile("[\u2e80-\ud7af\uff00-\uff60]")
_WORD = re.compile(r"\S{1,30}")
_BULLET = re.compile(r"[-*+•◦▪‣·–—]\s|#{1,6}\s|[•◦▪‣]")
_ITEM_NUMBER = re.compile(r"\(?(?:\d{1,2}|[a-z]|[ivx]{2,4})\)\s|\d{1,2}\.\s")
_TABLE_ROW = re.compile(r"\t|^\||\s\|\s|[^\s.!?] {3,}+(?:\S++ ?){1,8}+ {2,}+\S")
_FULL_STOP = re.compile(r"""[.!?؟۔।]["'”’»)\]]*+(?:\s|$)|[。！？]""")
_FINAL_STOP = re.compile(r"""[.!?؟۔।。！？]["'”’»)\]]*$""")
_FINAL_ABBREVIATION = re.compile(r"\b[A-Z][a-z]{0,3}\.$")
# English words that end no title, and that start a sentence if capitalized.
_FUNCTION_WORDS = frozenset(
    """a after an and are as at because been before between but by during for from had has have in into is its of on
    onto or our than that the their these this through to under via was we were when which while whose with within
    without""".split()  # noqa: SIM905
)


def split_sentences(text: str, entities: Iterable[Span] = ()) -> list[Span]:
    """Return the trimmed, non-empty sentence spans of `text`. No boundary falls inside one of `entities`."""
    return _create_spans(text, find_sentence_starts(text, entities))


def split_document(document: Document) -> list[Span]:
    """Return the sentence spans of `document`: those that its source defines, or else those of `split_sentences`."""
    if document.sentence_starts is None:
        return split_sentences(document.text, document.entities or ())
    return _create_spans(document.text, _remove_starts_inside(document.sentence_starts, document.entities or ()))


def find_sentence_starts(text: str, entities: Iterable[Span] = ()) -> list[int]:
    """Return the sorted offsets at which sentences start, from 0. None is inside one of `entities`."""
    text, starts = _unwrap_lines(text)
    # A text without capitals gives no evidence that a full stop belongs to an abbreviation.
    is_cased = not text.islower()
    starts.update(start for start in _segment_text(text) if not (is_cased and _follows_abbreviation(text, start)))
    # The segmenter keeps a quotation whole, so one unbalanced quote or bracket can join pages.
    for start, end in pairwise([*sorted(starts), len(text)]):
        if end - start > _LONG_SENTENCE:
            starts.update(start + offset for offset in _segment_text(_QUOTE.sub(" ", text[start:end])))
    return _remove_starts_inside(sorted(starts), entities)


def _create_spans(text: str, starts: list[int]) -> list[Span]:
    spans = (Span(start, end).trim(text) for start, end in pairwise([*starts, len(text)]))
    return [span for span in spans if span.start < span.end]


def _remove_starts_inside(starts: list[int], entities: Iterable[Span]) -> list[int]:
    inside = {
        start
        for entity in entities
        for start in starts[bisect_right(starts, entity.start) : bisect_right(starts, entity.end - 1)]
    }
    return [start for start in starts if start not in inside]


def _follows_abbreviation(text: str, start: int) -> bool:
    """Return whether a lower-case word at `start` follows a full stop that is attached to a word."""
    word = _WORD.match(text, start)
    if not word or not word[0][0].islower() or not word[0].islower():
        return False
    before = text[max(start - 20, 0) : start].rstrip(" )]")
    return before.endswith(".") and not before.endswith(" .")


def _segment_text(text: str) -> Iterator[int]:
    """Yield the sentence starts that punctuation implies."""
    position = 0
    while True:
        starts = _segment_chunk(text[position : position + _CHUNK_LENGTH])
        yield from (position + start for start in starts)
        if position + _CHUNK_LENGTH >= len(text):
            return
        # The last sentence may be incomplete, so the next chunk begins with it.
        position += starts[-1] if starts and starts[-1] > _CHUNK_LENGTH // 2 else _CHUNK_LENGTH - _LONG_SENTENCE


def _segment_chunk(chunk: str) -> list[int]:
    """Return the sentence starts after the first, with decomposed letters read as their composed forms."""
    composed_ends, removed_counts = [0], [0]

    def compose_letter(match: re.Match[str]) -> str:
        letter = unicodedata.normalize("NFC", match[0])
        removed_counts.append(removed_counts[-1] + len(match[0]) - len(letter))
        composed_ends.append(match.end() - removed_counts[-1])
        return letter

    composed = chunk if chunk.isascii() else _DECOMPOSED_LETTER.sub(compose_letter, chunk)
    # The English rules know the full stops of every script.
    boundaries = import_optional("sentencex", "sentencex").get_sentence_boundaries("en", composed)
    starts = (boundary["start_index"] for boundary in boundaries)
    return [start + removed_counts[bisect_right(composed_ends, start) - 1] for start in starts if start]


def _unwrap_lines(text: str) -> tuple[str, set[int]]:
    """Return `text` with spaces for its soft line breaks, and the offsets of the lines after the hard ones."""
    starts = {0}
    if "\n" not in text:
        return text, starts
    lines = chain((match[0] for match in _LINE.finditer(text)), [""] * _CONTEXT_LINES)
    # The line break under test follows the line at `_CONTEXT_LINES - 1`.
    raw_lines = deque([""] * 2 * _CONTEXT_LINES, maxlen=2 * _CONTEXT_LINES)
    context = raw_lines.copy()
    output, position = StringIO(newline=""), 0
    for incoming in lines:
        raw_lines.append(incoming)
        context.append(incoming.strip())
        line, next_line = raw_lines[_CONTEXT_LINES - 1], raw_lines[_CONTEXT_LINES]
        position += len(line)
        if context[_CONTEXT_LINES]:
            if context[_CONTEXT_LINES - 1] and _is_soft_break(list(context)):
                line = line.replace("\r", " ").replace("\n", " ")
            elif position:
                starts.add(position + len(next_line) - len(next_line.lstrip()))
        output.write(line)
    return output.getvalue(), starts


def _is_soft_break(context: Sequence[str]) -> bool:
    """Return whether the break in the middle of the stripped lines `context` is due to wrapping."""
    line, next_line = context[_CONTEXT_LINES - 1], context[_CONTEXT_LINES]
    if line.startswith("#") and _BULLET.match(line):
        return False
    if _TABLE_ROW.search(next_line) or _TABLE_ROW.search(line):
        return False
    last_word = line.rsplit(maxsplit=1)[-1]
    is_incomplete = last_word in _FUNCTION_WORDS or line.endswith((",", "،", "，", "(", "\u00ad"))
    if _BULLET.match(next_line) or (_ITEM_NUMBER.match(next_line) and _starts_list_item(context)):
        return False
    is_hyphenated = len(last_word) > 1 and line[-1] == "-" and line[-2].isalnum()
    if next_line[0].islower() or next_line[0] in ",;،)" or is_incomplete or is_hyphenated:
        return True
    return _is_wrapped_line(context)


def _starts_list_item(context: Sequence[str]) -> bool:
    """Return whether the number that starts the next line enumerates a list, and does not continue a sentence."""
    line = context[_CONTEXT_LINES - 1]
    item_count = sum(bool(_ITEM_NUMBER.match(other_line)) for other_line in context)
    return item_count > 1 or len(line) < _MIN_WRAP_WIDTH or line.endswith((":", ";", "."))


def _is_wrapped_line(context: Sequence[str]) -> bool:
    """Return whether the line before the break fills the wrap width, and is no title or list item."""
    previous_line, line, next_line = context[_CONTEXT_LINES - 2 : _CONTEXT_LINES + 1]
    first_word = next_line.split(maxsplit=1)[0]
    if max(map(len, context)) > _MAX_WRAP_WIDTH or (first_word.istitle() and first_word.lower() in _FUNCTION_WORDS):
        return False
    width = _get_display_width(line) + 1 + min(len(first_word), 30)
    # Lines that were set in a proportional font vary in length.
    if width < 0.85 * max(map(_get_display_width, context)):
        return False
    is_first_line = not previous_line or _FINAL_STOP.search(previous_line)
    if is_first_line and _is_title_case(line):
        return False
    if any(before and after[:1].islower() for before, after in pairwise(context)):
        return True
    if _FINAL_STOP.search(line):
        return width >= _MIN_WRAP_WIDTH and bool(_FINAL_ABBREVIATION.search(line))
    # List items and table rows of equal length have no full stop after them.
    return width >= _MIN_WRAP_WIDTH and any(map(_FULL_STOP.search, context[_CONTEXT_LINES:]))


def _is_title_case(line: str) -> bool:
    words = [word for word in line.split() if word[0].isalpha() and word not in _FUNCTION_WORDS]
    return bool(words) and all(word[0].isupper() for word in words) and not line.endswith(".")


def _get_display_width(line: str) -> int:
    return len(line) if line.isascii() else len(line) + len(_WIDE_CHARACTER.findall(line))
