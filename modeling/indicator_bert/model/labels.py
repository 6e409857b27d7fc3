"""Parsing label names: the relation, the direction, spelling variants and the negative label."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeVar

from .example import INVISIBLE_CHARACTERS, PERSIAN_LETTERS, InputError

Entity = TypeVar("Entity")

_DIRECTION = re.compile(r" ?\( ?(e1 ?, ?e2|e2 ?, ?e1) ?\)$", re.IGNORECASE)
_MIRRORED = {"(e1,e2)": "(e2,e1)", "(e2,e1)": "(e1,e2)", "": ""}
# In order of precedence: beside `no_relation`, a label `Other` is a real relation.
_NEGATIVE_NAMES = "norelation norel unrelated notrelated na none other false ddifalse negative o".split()  # noqa: SIM905
_CHARACTER_VARIANTS = str.maketrans(
    dict.fromkeys(INVISIBLE_CHARACTERS + "\u00ad\u0640")
    | dict.fromkeys("_\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | PERSIAN_LETTERS
)


@lru_cache(maxsize=4096)
def split_label(label: str) -> tuple[str, str]:
    """Split `Cause-Effect (e2, e1)` into `Cause-Effect` and `(e2,e1)`. The direction may be empty."""
    label = " ".join(label.split())
    match = _DIRECTION.search(label)
    return (label[: match.start()], f"({match[1].replace(' ', '').lower()})") if match else (label, "")


def mirror_label(label: str) -> str:
    """Return the label of the same pair with e1 and e2 exchanged."""
    relation, direction = split_label(label)
    return relation + _MIRRORED[direction]


def resolve_direction(head: Entity, tail: Entity, label: str) -> tuple[Entity, Entity, str]:
    """Return the source, the target and the label without a direction. `(e2,e1)` exchanges `head` and `tail`."""
    relation, direction = split_label(label)
    return (tail, head, relation) if direction == "(e2,e1)" else (head, tail, relation)


@lru_cache(maxsize=4096)
def get_relation_key(label: str) -> str:
    """Return a key that is equal for all spellings and directions of a relation."""
    return unicodedata.normalize("NFKC", split_label(label)[0]).translate(_CHARACTER_VARIANTS).casefold()


class LabelNormalizer:
    """Maps labels that differ only in case, spaces, Unicode form, dashes or letter variants to their first spelling."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        """Register the spellings of the `known` labels."""
        self._spellings: dict[str, str] = {}
        for label in known:
            self(label)

    def __call__(self, label: str) -> str:
        """Return the canonical spelling of `label`."""
        relation, direction = split_label(label)
        return self._spellings.setdefault(get_relation_key(label), relation) + direction


def find_negative_label(labels: Iterable[str], requested: str | None = None) -> str | None:
    """Return the label that means "no relation", or None if there is none.

    Args:
        labels: The labels of the data.
        requested: The label to use, or `""` for none. By default it is the one with a conventional name.

    Raises:
        InputError: If `requested` is not among `labels`.
    """
    labels = sorted(set(labels))
    if requested is None:
        if labels == ["0", "1"]:
            return "0"
        labels_by_name = {re.sub(r"[\W_]", "", label).casefold(): label for label in labels}
        return next((labels_by_name[name] for name in _NEGATIVE_NAMES if name in labels_by_name), None)
    if not requested:
        return None
    negative_label = LabelNormalizer(labels)(requested)
    if negative_label not in labels:
        raise InputError(f"The negative label {requested!r} is not among the labels: {', '.join(labels):.1000}.")
    return negative_label


def find_symmetric_labels(labels: Iterable[str], requested: Iterable[str]) -> list[str]:
    """Return the `requested` labels as `labels` spell them. Raise `InputError` if one is not among `labels`."""
    labels = sorted(set(labels))
    symmetric_labels = sorted(set(map(LabelNormalizer(labels), requested)))
    if unknown := [label for label in symmetric_labels if label not in labels]:
        raise InputError(f"The symmetric label {unknown[0]!r} is not among the labels: {', '.join(labels):.1000}.")
    return symmetric_labels


def are_all_directed(labels: Iterable[str], negative_label: str | None, symmetric_labels: Iterable[str] = ()) -> bool:
    """Return whether some label has a direction, and only the negative and the symmetric labels have none."""
    directions = [split_label(label)[1] for label in set(labels) - {negative_label, *symmetric_labels}]
    return bool(directions) and all(directions)


def check_directions(
    gold_labels: Iterable[str],
    predicted_labels: Iterable[str],
    names: tuple[str, str] = ("gold labels", "predictions"),
) -> None:
    """Raise `InputError` if a relation has a direction on one side only, so that no prediction of it could match."""
    gold, predicted = (
        {(relation.casefold(), bool(direction)) for relation, direction in map(split_label, set(labels))}
        for labels in (gold_labels, predicted_labels)
    )
    for relation, has_direction in sorted(gold - predicted):
        if (relation, not has_direction) in predicted and (relation, not has_direction) not in gold:
            directed, undirected = names if has_direction else names[::-1]
            raise InputError(
                f"The {directed} give {relation!r} a direction, such as (e1,e2), and the {undirected} do not. "
                "Use gold labels of the same kind; for SemEval that is TEST_FILE_FULL.TXT."
            )
