"""Finding many names in text as whole words."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache
from itertools import accumulate

from ahocorasick_rs import AhoCorasick, Implementation

from ..model.example import INVISIBLE_CHARACTERS, Span
from ..model.mentions import UNSPACED_CHARACTER
from .facts import normalize_name


class NameMatcher:
    """Matches names token by token, so that spaces, underscores and line breaks between words are equivalent."""

    def __init__(self, keys: Iterable[str], case_sensitive: bool = False) -> None:
        """Build the automaton for `keys`, which come from `get_name_key` and are not empty."""
        self._case_sensitive = case_sensitive
        # With a space on both sides of a key, only whole tokens match. A DFA would be too large for millions of names.
        self._automaton = AhoCorasick(
            (f" {key} " for key in keys), implementation=Implementation.ContiguousNFA, store_patterns=False
        )

    def find_names(self, text: str, min_count: int = 1) -> list[tuple[int, Span]]:
        """Return the key index and the span of each name in `text`, in text order. Of overlapping names, the longest.

        If there are fewer than `min_count` matches, the result is empty, which saves computing the spans.
        """
        key = get_name_key(text, self._case_sensitive)
        matches = self._automaton.find_matches_as_indexes(f" {key} ", overlapping=True)
        if len(matches) < min_count:
            return []
        token_spans = [match.span() for match in _get_token_pattern().finditer(text)]
        space_offsets = list(accumulate((len(token) + 1 for token in key.split(" ")), initial=0))
        used_tokens: set[int] = set()
        names = []
        for key_index, start, end in sorted(matches, key=lambda match: (match[1] - match[2], match[1])):
            tokens = range(bisect_left(space_offsets, start), bisect_left(space_offsets, end - 1))
            if used_tokens.isdisjoint(tokens):
                used_tokens.update(tokens)
                names.append((key_index, Span(token_spans[tokens[0]][0], token_spans[tokens[-1]][1])))
        return sorted(names, key=lambda name: name[1].start)


def get_name_key(text: str, case_sensitive: bool = False) -> str:
    """Return the normalized tokens of `text`, joined by spaces."""
    tokens = (_ASCII_TOKEN if text.isascii() else _get_token_pattern()).findall(text)
    return unicodedata.normalize("NFC", " ".join(tokens)) if case_sensitive else normalize_name(" ".join(tokens))


_ASCII_TOKEN = re.compile(r"[A-Za-z0-9]+|[^\s_]")


@cache
def _get_token_pattern() -> re.Pattern[str]:
    """Return the pattern of a word, a punctuation mark, or one character of a script that joins words."""
    # `\w` does not match combining marks, such as the vowel signs of Indic scripts.
    marks = "".join(chr(code) for code in range(0x300, 0x10000) if unicodedata.category(chr(code))[0] == "M")
    # Korean attaches particles to a name.
    single_characters = UNSPACED_CHARACTER.pattern[1:-1] + "가-힣"
    letter = rf"[^\W_{single_characters}]"
    return re.compile(rf"{letter}++(?:[{marks}]++{letter}*+)*+|[^\s_{INVISIBLE_CHARACTERS}][{marks}]*+")
