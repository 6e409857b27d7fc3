"""Synthetic training rows that put a label's name between two entities, so that few rows can use its meaning."""

import random
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from ..model.example import Example, Span
from ..model.labels import split_label

# The id of every synthetic row.
LABEL_NAME_ROW_ID = "<label name>"
MAX_MENTION_LENGTH = 100
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
# Letters, combining marks, numbers, and format characters such as the Persian half-space.
_WORD_CATEGORIES = ("L", "M", "N", "Cf")


def get_label_phrases(rows: Sequence[Example], negative_label: str | None) -> dict[str, str]:
    """Return the words of each relation's name. A code has no meaning, and words cannot show `(e2,e1)`."""
    labels = sorted({row.label or "" for row in rows} - {negative_label})
    phrases = {label: _convert_to_phrase(label) for label in labels if not split_label(label)[1]}
    return {label: phrase for label, phrase in phrases.items() if len(phrase) > 1 and not re.search(r"\d", phrase)}


def create_label_name_rows(
    rows: Sequence[Example], phrases: dict[str, str], rows_per_label: int, seed: int
) -> list[Example]:
    """Return rows such as `<e1>valve</e1> part of <e2>pump</e2>` for each label of `phrases`.

    The entities come from rows of any label, so that only the phrase determines the label.
    """
    if not rows_per_label:
        return []
    rows_by_label, rows_by_types = defaultdict(list), defaultdict(list)
    for row in rows:
        rows_by_label[row.label].append(row)
        rows_by_types[row.head.type, row.tail.type].append(row)
    generator, name_rows = random.Random(seed), []
    for label, phrase in phrases.items():
        for typed_row in generator.choices(rows_by_label[label], k=rows_per_label):
            row = generator.choice(rows_by_types[typed_row.head.type, typed_row.tail.type])
            head, tail = (row.text[span.start : span.end][:MAX_MENTION_LENGTH] for span in (row.head, row.tail))
            text = f"{head} {phrase} {tail}"
            spans = Span(0, len(head), row.head.type), Span(len(text) - len(tail), len(text), row.tail.type)
            name_rows.append(Example(LABEL_NAME_ROW_ID, text, *spans, label))
    return name_rows


def _convert_to_phrase(label: str) -> str:
    characters = (item if unicodedata.category(item).startswith(_WORD_CATEGORIES) else " " for item in label)
    return " ".join(_CAMEL_CASE_BOUNDARY.sub(" ", "".join(characters)).lower().split())
