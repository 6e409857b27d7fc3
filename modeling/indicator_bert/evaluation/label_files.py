"""Scoring files of `id TAB label` lines, the format of SemEval's official scorer."""

import re
from collections.abc import Collection, Hashable, Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path

from ..data.reader import read_examples
from ..data.readers.text_files import read_text
from ..data.report import MAX_REPORTED
from ..model.example import InputError
from ..model.labels import check_directions, find_negative_label, split_label
from ..model.markup import has_tags
from .scorer import Scores, compute_scores, create_label_normalizer, get_group_key

SEMEVAL_RELATIONS = (
    "Cause-Effect",
    "Component-Whole",
    "Content-Container",
    "Entity-Destination",
    "Entity-Origin",
    "Instrument-Agency",
    "Member-Collection",
    "Message-Topic",
    "Product-Producer",
)
_SAMPLE_BYTES = 8192


def score_files(
    predictions_path: Path,
    references_path: Path,
    negative_label: str | None = None,
    encoding: str = "utf-8",
    symmetric_labels: Sequence[str] = (),
) -> Scores:
    """Score a file of predicted labels. Rows are matched by id, and an id without a prediction is a miss.

    Args:
        predictions_path: A file of `id TAB label` lines.
        references_path: A file of the same format, or any labelled data file.
        negative_label: The label for "no relation". By default a reference label with a usual name; `""` for none.
        encoding: The encoding of both files.
        symmetric_labels: The relations for which either direction is correct.

    Raises:
        InputError: If a line is malformed, an id is repeated or unknown, or a named label occurs in neither file.
    """
    references, groups = _read_references(references_path, encoding)
    predictions = _read_labels(predictions_path, encoding, references)
    normalize = create_label_normalizer(symmetric_labels)
    check_directions(map(normalize, references.values()), map(normalize, predictions.values()))
    labels = {*references.values(), *predictions.values()}
    if negative_label:
        negative_label = find_negative_label(labels, negative_label)
    relations = {split_label(normalize(label))[0] for label in labels}
    if unknown := [label for label in symmetric_labels if normalize(label) not in relations]:
        raise InputError(f"The symmetric label {unknown[0]!r} is not among: {', '.join(sorted(relations))}.")
    predicted_labels = [predictions.get(row_id) for row_id in references]
    return compute_scores(predicted_labels, references.values(), negative_label, symmetric_labels, groups)


def _read_references(path: Path, encoding: str) -> tuple[dict[str, str], list[Hashable] | None]:
    """Return the labels by id, and the resampling groups if the file has the sentences."""
    if _is_label_file(path, encoding):
        return _read_labels(path, encoding), None
    examples = read_examples(path, encoding=encoding, needs_labels=True)
    references = {example.id: example.label or "" for example in examples}
    if len(references) < len(examples):
        raise InputError(f"{path} gives the same id to several rows. Give each row a unique id.")
    return references, [get_group_key(example) for example in examples]


def _is_label_file(path: Path, encoding: str) -> bool:
    if path.is_dir():
        return False
    with path.open("rb") as file:
        try:
            sample = file.read(_SAMPLE_BYTES).decode(encoding, "replace")
        except LookupError:
            # The data reader reports the unknown encoding.
            return False
    return bool(re.match(r"(?:.*\n){0,3}[^\t\n\0]+\t[^\t\n]+\s*$", sample, re.MULTILINE)) and not has_tags(sample)


def _read_labels(path: Path, encoding: str, references: dict[str, str] | None = None) -> dict[str, str]:
    labels: dict[str, str] = {}
    errors = []
    relations = {split_label(label)[0] for label in (references or {}).values()}
    for line_number, cells in _read_cells(path, encoding):
        if error := _find_line_error(cells, labels, references, relations):
            errors.append(f"{path}, line {line_number}: {error}")
        if len(cells) == 2:
            labels[cells[0]] = cells[1]
    if len(errors) > MAX_REPORTED:
        errors[MAX_REPORTED:] = [f"{len(errors) - MAX_REPORTED:,} more lines are invalid."]
    if errors:
        raise InputError("\n".join(errors))
    if not labels:
        raise InputError(f"{path} has no lines of id TAB label.")
    return labels


def _read_cells(path: Path, encoding: str) -> Iterator[tuple[int, list[str]]]:
    for line_number, line in enumerate(re.split(r"\r\n?|\n", read_text(path, encoding)), start=1):
        cells = [cell.strip().strip('"') for cell in line.strip().split("\t")]
        is_header = cells[0].lower() == "id"
        if any(cells) and not is_header:
            yield line_number, cells


def _find_line_error(
    cells: list[str], seen_ids: Collection[str], reference_ids: Collection[str] | None, relations: set[str]
) -> str | None:
    if len(cells) != 2 or not all(cells):
        return "Expected an id, a tab and a label."
    row_id, relation = cells[0], split_label(cells[1])[0]
    if reference_ids is not None and relation not in relations and (intended := _correct_spelling(relation)):
        return f"{relation!r} is not a relation. Is it {intended!r}?"
    if row_id in seen_ids:
        return f"The id {row_id} is on an earlier line too. Keep one."
    if reference_ids is not None and row_id not in reference_ids:
        return f"The id {row_id} is not in the key. Check that the files belong together."
    return None


@lru_cache
def _correct_spelling(relation: str) -> str | None:
    """Return the SemEval relation of which `relation` is a misspelling, if any."""
    matches = get_close_matches(relation.title(), SEMEVAL_RELATIONS, n=1, cutoff=0.9)
    return matches[0] if matches and matches[0] != relation.title() else None
