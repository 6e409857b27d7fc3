"""Distant supervision: labelling the sentences of a corpus with a table of facts."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from ..model.documents import Document
from ..model.example import MAX_TEXT_LENGTH, Example, InputError, Span
from ..model.labels import LabelNormalizer, find_symmetric_labels, split_label
from ..model.mentions import MAX_MENTIONS, find_closest_pair
from ..model.sentences import split_document
from .documents import MAX_ENTITIES_PER_SENTENCE, TypePair, find_annotated_negative_label
from .facts import Fact
from .name_matching import NameMatcher, get_name_key
from .reader import NO_RELATION
from .spool import Spool

DEFAULT_NEGATIVE_RATIO = 4.0

# The indices of a head's name and a tail's name.
type NamePair = tuple[int, int]


class _TypedLabel(NamedTuple):
    label: str
    head_type: str | None
    tail_type: str | None


class _Sentence(NamedTuple):
    """A sentence with at least two known names. `mentions` maps a name's index to its offsets."""

    document_id: str
    text: str
    mentions: dict[int, list[tuple[int, int]]]


class FactAligner:
    """Labels each sentence that has both names of a fact, and samples negatives from the other pairs of known names.

    Args:
        facts: The known facts. Those with the negative label only make their names known.
        negative_label: The label of the negatives, or `""` for no negatives. By default it is the facts' own negative
            label, or else `no_relation`.
        negative_ratio: The maximum number of negative rows per positive row.
        symmetric_labels: The labels whose reverse pair is not a negative.
        case_sensitive: Whether a name must match in letter case.
        seed: The seed for sampling negatives.

    Raises:
        InputError: If `negative_ratio` is negative, or a symmetric label is not among the facts.
    """

    def __init__(
        self,
        facts: Iterable[Fact],
        negative_label: str | None = None,
        negative_ratio: float = DEFAULT_NEGATIVE_RATIO,
        symmetric_labels: Sequence[str] = (),
        case_sensitive: bool = False,
        seed: int = 0,
    ) -> None:
        """Index `facts`."""
        if not negative_ratio >= 0:
            raise InputError(f"--negative_ratio is {negative_ratio}. Give a number from 0.")
        self._negative_ratio = 0 if negative_label == "" else negative_ratio
        self._seed = seed
        self._names: list[str] = []
        self._name_types: list[str | None] = []
        self._labels_by_pair: dict[NamePair, tuple[_TypedLabel, ...]] = {}
        self._fact_counts: Counter[str] = Counter()
        self._matcher = NameMatcher(self._index_facts(facts, case_sensitive), case_sensitive)
        labels = set(self._fact_counts)
        requested_label = LabelNormalizer(labels)(negative_label) if negative_label else None
        self._negative_label = requested_label or find_annotated_negative_label(labels) or NO_RELATION
        self._symmetric_labels = set(find_symmetric_labels(labels, symmetric_labels))
        del self._fact_counts[self._negative_label]
        self._type_pairs: set[TypePair] = {
            (head_type, tail_type)
            for pair in self._labels_by_pair
            for _, head_type, tail_type in self._get_labels(pair)
        }
        self._found_pairs: set[NamePair] = set()
        self._row_counts: Counter[str] = Counter()
        self._sentence_count = self._oversized_count = self._candidate_count = 0

    def align(self, documents: Iterable[Document]) -> Iterator[Example]:
        """Yield the rows of `documents` in order, after reading them all. Raise `InputError` if no fact is found."""
        sentences: Spool[_Sentence] = Spool()
        for sentence in self._find_sentences(documents):
            positive_pairs, negative_pairs = self._classify_pairs(sentence)
            self._found_pairs.update(positive_pairs)
            self._row_counts.update(entry.label for pair in positive_pairs for entry in self._get_labels(pair))
            self._candidate_count += len(negative_pairs)
            if positive_pairs or (negative_pairs and self._negative_ratio):
                sentences.append(sentence)
        if not self._found_pairs:
            raise InputError(
                f"None of the {self._sentence_count:,} sentences has both names of one of the "
                f"{self._fact_counts.total():,} facts. The head and tail columns must hold names as the text has them."
            )
        yield from self._create_examples(sentences)

    def format_summary(self) -> list[str]:
        """Return lines on the facts that `align` found and the rows that it gave, per relation."""
        found = Counter(entry.label for pair in self._found_pairs for entry in self._get_labels(pair))
        lines = [
            f"Found {found.total():,} of {self._fact_counts.total():,} facts in {self._sentence_count:,} sentences.",
            f"{'Facts':>11} {'Found':>11} {'Rows':>11}  Relation",
        ]
        for label, count in self._fact_counts.most_common():
            lines.append(f"{count:>11,} {found[label]:>11,} {self._row_counts[label]:>11,}  {label}")
        lines.append(
            f"Negative rows: {self._row_counts[self._negative_label]:,} ({self._negative_label}), "
            f"of {self._candidate_count:,} pairs of known names without a fact."
        )
        if self._oversized_count:
            lines.append(
                f"Sentences left out, with more than {MAX_TEXT_LENGTH:,} characters or "
                f"{MAX_ENTITIES_PER_SENTENCE} names: {self._oversized_count:,}"
            )
        return lines

    def _index_facts(self, facts: Iterable[Fact], case_sensitive: bool) -> list[str]:
        """Fill the tables of names and pairs, and return the key of each name."""
        indices: dict[str, int] = {}
        # Equal entries share one tuple, which matters with a million facts.
        shared_entries: dict[tuple[_TypedLabel, ...], tuple[_TypedLabel, ...]] = {}

        def add_name(name: str, entity_type: str | None) -> int:
            index = indices.setdefault(get_name_key(name, case_sensitive) or name, len(indices))
            if index == len(self._names):
                self._names.append(name)
                self._name_types.append(entity_type)
            return index

        for head, label, tail, head_type, tail_type in facts:
            pair = add_name(head, head_type), add_name(tail, tail_type)
            entries = self._labels_by_pair.get(pair, ())
            if all(entry.label != label for entry in entries):
                entries += (_TypedLabel(label, head_type, tail_type),)
                self._labels_by_pair[pair] = shared_entries.setdefault(entries, entries)
                self._fact_counts[label] += 1
        return list(indices)

    def _get_labels(self, pair: NamePair) -> list[_TypedLabel]:
        return [entry for entry in self._labels_by_pair.get(pair, ()) if entry.label != self._negative_label]

    def _find_sentences(self, documents: Iterable[Document]) -> Iterator[_Sentence]:
        for document in documents:
            for start, end, _ in split_document(document):
                self._sentence_count += 1
                if end - start > MAX_TEXT_LENGTH:
                    self._oversized_count += 1
                    continue
                text = document.text[start:end]
                mentions = defaultdict(list)
                for name_index, span in self._matcher.find_names(text, min_count=2):
                    mentions[name_index].append(span.offsets)
                if len(mentions) > MAX_ENTITIES_PER_SENTENCE:
                    self._oversized_count += 1
                elif len(mentions) > 1:
                    yield _Sentence(document.id, text, dict(mentions))

    def _classify_pairs(self, sentence: _Sentence) -> tuple[list[NamePair], list[NamePair]]:
        """Return the sentence's pairs of names that have a fact, and those that can be negatives."""
        pairs = list(permutations(sentence.mentions, 2))
        positive_pairs = [pair for pair in pairs if pair in self._labels_by_pair and self._get_labels(pair)]
        related = set(positive_pairs)
        for head, tail in positive_pairs:
            # A symmetric label, or one with a direction, covers both orders of its pair.
            labels = (entry.label for entry in self._get_labels((head, tail)))
            if any(label in self._symmetric_labels or split_label(label)[1] for label in labels):
                related.add((tail, head))
        types = self._name_types
        return positive_pairs, [
            pair for pair in pairs if (types[pair[0]], types[pair[1]]) in self._type_pairs and pair not in related
        ]

    def _create_examples(self, sentences: Iterable[_Sentence]) -> Iterator[Example]:
        remaining_candidates = self._candidate_count
        remaining_negatives = int(min(self._negative_ratio * self._row_counts.total(), remaining_candidates))
        self._row_counts[self._negative_label] = remaining_negatives
        generator, row_count = random.Random(self._seed), 0
        for sentence in sentences:
            positive_pairs, negative_pairs = self._classify_pairs(sentence)
            rows = [(pair, entry) for pair in positive_pairs for entry in self._get_labels(pair)]
            for head, tail in negative_pairs:
                # Selection sampling: each subset of the requested size is equally likely.
                if generator.random() * remaining_candidates < remaining_negatives:
                    remaining_negatives -= 1
                    entry = _TypedLabel(self._negative_label, self._name_types[head], self._name_types[tail])
                    rows.append(((head, tail), entry))
                remaining_candidates -= 1
            for pair, entry in rows:
                row_count += 1
                yield self._create_example(f"{sentence.document_id}:{row_count}", sentence, pair, entry)

    def _create_example(self, example_id: str, sentence: _Sentence, pair: NamePair, entry: _TypedLabel) -> Example:
        heads = [Span(*offsets, entry.head_type) for offsets in sentence.mentions[pair[0]][:MAX_MENTIONS]]
        tails = [Span(*offsets, entry.tail_type) for offsets in sentence.mentions[pair[1]][:MAX_MENTIONS]]
        head, tail = find_closest_pair(heads, tails)
        bag = f"{self._names[pair[0]]} | {self._names[pair[1]]}"
        return Example(example_id, sentence.text, head, tail, entry.label, sentence.document_id, bag)
