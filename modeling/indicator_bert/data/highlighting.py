"""Splitting a text at the boundaries of highlighted spans, for reports and the web page."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise


def split_highlights(text: str, highlights: Iterable[tuple[int, int, str]]) -> list[tuple[str, str]]:
    """Return the chunks of `text`, each with the space-separated names of the `(start, end, name)` that cover it."""
    highlights = list(highlights)
    offsets = sorted({0, len(text), *(offset for start, end, _ in highlights for offset in (start, end))})
    return [
        (text[left:right], " ".join(name for start, end, name in highlights if start <= left < end))
        for left, right in pairwise(offsets)
    ]


def get_text_direction(text: str) -> str:
    """Return `rtl` if most letters of `text` belong to a right-to-left script, and `ltr` otherwise."""
    counts = Counter(map(unicodedata.bidirectional, text))
    return "rtl" if counts["R"] + counts["AL"] > counts["L"] else "ltr"
