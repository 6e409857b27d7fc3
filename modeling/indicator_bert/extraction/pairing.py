"""Selection of the entity pairs of a sentence that a classifier scores."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from math import comb
from typing import NamedTuple

from ..model.base_config import BaseConfig
from ..model.example import InputError, Span
from ..model.syntax import WORD_PATTERN, Word
from .entity_detection import Mentions
from .filters import PairFilter

MAX_PAIRS = 10_000
# No word links the parts of a compound noun, which adds a step to their path.
_COMPOUND_PATH_LENGTH = 2
_SUBJECTS = {"i", "we", "you", "he", "she", "it", "they", "there"}
_CONJUNCTIONS = {"although", "because", "but", "if", "since", "so", "though", "until", "when", "where", "while"}
_CLAUSE_STARTS = {*";:!?", *_SUBJECTS, *_CONJUNCTIONS}


class Pair(NamedTuple):
    """Two entities of a sentence, and the number of steps between them."""

    head: Span
    tail: Span
    path_length: int


class PairSelector:
    """Selects the pairs that are within the distance limits and, for a typed model, have types that it saw."""

    def __init__(self, config: BaseConfig, pair_filter: PairFilter) -> None:
        self._filter = pair_filter
        self._type_pairs = {(head_type, tail_type) for head_type, tail_type in config.type_pairs}
        # A label with a direction covers both orders of its pair.
        self._order_count = 2 if config.mirror_ids is None else 1

    def select_pairs(self, text: str, mentions: Mentions, filtered_pairs: Counter[str]) -> list[Pair]:
        """Return the ordered pairs to score, and count the unordered pairs that are left out in `filtered_pairs`.

        Raises:
            InputError: The sentence has more than `MAX_PAIRS` pairs.
        """
        # Without types, two entities with the same offsets are the same input.
        distinct_entities = {span if self._type_pairs else span.offsets: span for span in mentions.entities}
        entities = sorted(distinct_entities.values(), key=Span.get_sort_key)
        compounds = mentions.compounds if self._filter.max_path >= _COMPOUND_PATH_LENGTH else ()
        candidates = chain(
            self._find_near_pairs(text, entities, mentions.words),
            (Pair(modifier, head, _COMPOUND_PATH_LENGTH) for modifier, head in compounds),
        )
        pairs: list[Pair] = []
        candidate_count = unseen_count = 0
        for first, second, path_length in candidates:
            candidate_count += 1
            if candidate_count * self._order_count > MAX_PAIRS:
                raise InputError(
                    f"The sentence has {len(entities):,} entities, which make more than the limit of {MAX_PAIRS:,} "
                    "pairs. Split it, or lower --max_path."
                )
            orders = [
                Pair(head, tail, path_length)
                for head, tail in ((first, second), (second, first))
                if not self._type_pairs or (head.type, tail.type) in self._type_pairs
            ]
            unseen_count += not orders
            pairs += orders[: self._order_count]
        same_span_count = sum(comb(count, 2) for count in Counter(span.offsets for span in entities).values())
        total_count = comb(len(entities), 2) - same_span_count + len(mentions.compounds)
        filtered_pairs["beyond max_distance or max_path"] += total_count - candidate_count
        filtered_pairs["of a type combination that the model did not see"] += unseen_count
        return pairs

    def _find_near_pairs(self, text: str, entities: Sequence[Span], words: Sequence[Word]) -> Iterator[Pair]:
        """Yield the pairs in text order. Without English `words`, a path counts only the entities on it."""
        max_distance, max_path = self._filter.max_distance, self._filter.max_path
        word_starts = [match.start() for match in WORD_PATTERN.finditer(text)]
        tagged_starts = [word.start for word in words]
        for index, first in enumerate(entities):
            for step_count in range(1, int(min(len(entities) - index, max_path + 1))):
                second = entities[index + step_count]
                if bisect_left(word_starts, second.start) - bisect_left(word_starts, first.end) > max_distance:
                    break
                between = words[bisect_left(tagged_starts, first.end) : bisect_left(tagged_starts, second.start)]
                path_length = step_count + 1 if words and _lacks_link(between, text, step_count) else step_count
                if first.offsets != second.offsets and path_length <= max_path:
                    yield Pair(first, second, path_length)


def _lacks_link(between: Sequence[Word], text: str, step_count: int) -> bool:
    """A verb links entities, as does a preposition between adjacent ones. A list or a new clause does not."""
    forms, tags = {text[word.start : word.end].lower() for word in between}, [word.pos for word in between]
    if forms & _CLAUSE_STARTS:
        return True
    if verb_indices := [index for index, tag in enumerate(tags) if tag in ("VERB", "AUX")]:
        ends_phrase = tags[0] == "PUNCT" and forms.isdisjoint(("which", "who"))
        return step_count == 1 and (ends_phrase or "CCONJ" in tags[: verb_indices[0]])
    return step_count > 1 or "CCONJ" in tags or not forms.isdisjoint(",()")
