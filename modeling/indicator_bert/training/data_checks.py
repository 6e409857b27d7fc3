"""Refusing training data from which a run would produce a wrong model without an error."""

import re
import statistics
from collections import Counter
from collections.abc import Collection, Sequence

from ..model.example import Example, InputError
from ..model.labels import find_negative_label, split_label

# Below this count, labels that each occur once may be a one-shot data set.
MIN_FREE_TEXT_LABELS = 30
MIN_FREE_TEXT_WORDS = 8
MULTI_LABEL_REMEDY = "To learn several labels per pair, pass --problem_type multi_label_classification."
MAX_PERSIAN_SHARE = 0.01
_ARABIC_SCRIPT_LETTER = re.compile("[\u0620-\u064a\u066e-\u06d3\ufb50-\ufdff\ufe70-\ufefc]")
_LATIN_LETTER = re.compile("[A-Za-z]")


def check_label_column(examples: Sequence[Example], source: str) -> None:
    """Refuse a column of free text or ids as labels, whose values the config and the card would publish."""
    counts = Counter(example.label or "" for example in examples)
    has_mostly_unique_labels = sum(count == 1 for count in counts.values()) > len(examples) / 2
    word_count = statistics.median(len(label.split()) for label in counts)
    if len(counts) >= MIN_FREE_TEXT_LABELS:
        is_free_text = has_mostly_unique_labels or word_count >= MIN_FREE_TEXT_WORDS
    else:
        is_free_text = has_mostly_unique_labels and word_count >= MIN_FREE_TEXT_WORDS
    if is_free_text:
        raise InputError(
            f"{source} has {len(counts):,} different labels in {len(examples):,} rows, so its label column looks like "
            "free text. Name the column of relation labels with --label_column. Labels are short names that repeat."
        )


def check_label_lists(examples: Sequence[Example], is_multi_label: bool, source: str) -> None:
    """Refuse several labels in a row for a single-label model, and a list whose separator is a comma."""
    names = {label.casefold() for example in examples for label in example.get_labels()} if is_multi_label else ()
    lists = {name for name in names if "," in name and all(part.strip() in names for part in name.split(","))}
    for example in examples:
        labels = example.get_labels()
        if len(labels) > 1 and not is_multi_label:
            raise InputError(f"{source}: the row with id {example.id} has {len(labels)} labels. {MULTI_LABEL_REMEDY}")
        if lists and (label := next((label for label in labels if label.casefold() in lists), None)):
            raise InputError(
                f"{source}: the row with id {example.id} has the label {label!r}. Separate labels with semicolons."
            )


def check_label_directions(
    examples: Sequence[Example], negative_label: str | None, symmetric_labels: Collection[str], source: str
) -> None:
    """Refuse a label without a direction where most have one, since it would disable direction handling."""
    usual_negative_label = find_negative_label({example.label or "" for example in examples})
    exempt_labels = {negative_label, usual_negative_label, *symmetric_labels}
    relations = [example for example in examples if example.label not in exempt_labels]
    undirected = [example for example in relations if not split_label(example.label or "")[1]]
    if 0 < len(undirected) < len(relations) / 2:
        raise InputError(
            f"{source}: the row with id {undirected[0].id} has the label {undirected[0].label!r}, which has no "
            f"direction, while {len(relations) - len(undirected):,} rows have one. Add (e1,e2) or (e2,e1), or name "
            "the label with --symmetric_labels if it holds in both orders, or with --negative_label if it means "
            "no relation."
        )


def check_language(texts: Sequence[str], languages: Sequence[str], source: str) -> None:
    """Refuse to train an English model on Persian text, which its tokenizer and tagger cannot read."""
    if list(languages) != ["en"]:
        return
    persian_count = sum(
        not text.isascii() and len(_ARABIC_SCRIPT_LETTER.findall(text)) > len(_LATIN_LETTER.findall(text))
        for text in texts
    )
    if persian_count > MAX_PERSIAN_SHARE * len(texts):
        raise InputError(
            f"{source}: {persian_count:,} of {len(texts):,} texts are in Persian script, and the model's language is "
            "en. Pass --language fa, or --language en,fa for both, or the code of the texts' language."
        )
