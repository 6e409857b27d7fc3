"""The syntactic indicator of an entity pair: the words between them, filtered by the paper's three rules."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

from .example import Example, Span
from .syntax import NOUNS, WORD_PATTERN, Word

_NOUNS = set(NOUNS)
_PRINCIPAL = _NOUNS | {"VERB", "AUX", "ADP", "SCONJ", "PART", "PRON"}
_NOUN_PHRASE = _NOUNS | {"ADJ", "ADV", "NUM", "DET", "CCONJ", "PUNCT", "X"}
_LINKS = {"VERB", "AUX", "ADP", "SCONJ"}
_PREDICATE_PARTS = {"compound", "cop", "aux", "auxpass", "xcomp", "prt"}
_RELATIVE_AND_POSSESSIVE = {"that", "which", "who", "whom", "whose", "what", "'s", "’s", "'", "’"}


def find_indicator(example: Example, words: Sequence[Word], dependency_path: bool = False) -> list[Word]:
    """Return the indicator, which may be empty: `shock and anger caused by the attack` gives `caused by`."""
    first, second = example.in_text_order()
    between = [word for word in words if first.end <= word.start and word.end <= second.start]
    indicator = drop_unrelated_entities(keep_principal_words(disambiguate_entities(between), example.text))
    if dependency_path:
        indicator = sorted([*indicator, *find_path_words(words, first, second)])
    # The words of a contraction may share one span.
    return list({(word.start, word.end): word for word in indicator}.values())


def find_path_words(words: Sequence[Word], first: Span, second: Span) -> list[Word]:
    """Return the words that link the entities in the dependency tree, in any position.

    They are the path's verbs and prepositions, its nouns' case markers, and the whole predicate at its top.
    """
    entity_indices = [
        [index for index, word in enumerate(words) if word.start < span.end and span.start < word.end]
        for span in (first, second)
    ]
    first_path, second_path = (
        min((_get_ancestor_indices(words, index) for index in indices), key=len, default=[])
        for indices in entity_indices
    )
    top = next((index for index in first_path if index in second_path), None)
    if top is None:
        return []
    path = {*first_path[: first_path.index(top)], *second_path[: second_path.index(top)], top}
    predicate = {index for index, word in enumerate(words) if word.head == top and word.relation in _PREDICATE_PARTS}
    # Before a copula, as in `is the cause of`, the predicate is a noun or an adjective.
    predicate |= {top} if predicate else set()
    markers = {index for index, word in enumerate(words) if word.head in path - {top} and word.relation == "case"}
    links = {index for index in path if words[index].pos in _LINKS}
    return [words[index] for index in sorted((links | markers | predicate) - {*entity_indices[0], *entity_indices[1]})]


def find_words_at(text: str, token_ends: Sequence[int], extent: Span, head: Span, tail: Span) -> list[tuple[int, int]]:
    """Return the words of `extent`, outside the two entities, in which one of the sorted `token_ends` falls."""
    ranges = (
        (extent.start, min(head.start, tail.start)),
        (min(head.end, tail.end), max(head.start, tail.start)),
        (max(head.end, tail.end), extent.end),
    )

    def has_token(start: int, end: int) -> bool:
        return bisect_right(token_ends, start) < bisect_right(token_ends, end)

    return [
        word.span()
        for start, end in ranges
        if has_token(start, end)
        for word in WORD_PATTERN.finditer(text, start, end)
        if has_token(*word.span())
    ]


def disambiguate_entities(words: list[Word]) -> list[Word]:
    """Rule 1: drop the conjuncts and compound nouns that share a phrase with either entity."""
    links = [index for index, word in enumerate(words) if word.pos not in _NOUN_PHRASE]
    return words[links[0] : links[-1] + 1] if links else []


def keep_principal_words(words: list[Word], text: str) -> list[Word]:
    """Rule 2: drop adjectives, adverbs, determiners and other modifiers, such as the participle in `a rusted gate`."""
    modifiers = {word for before, word in pairwise(words) if _modifies_noun(before, word, text)}
    return [
        word
        for word in words
        if word.pos in _PRINCIPAL
        and word not in modifiers
        and text[word.start : word.end].lower() not in _RELATIVE_AND_POSSESSIVE
    ]


def drop_unrelated_entities(words: list[Word]) -> list[Word]:
    """Rule 3: drop every other entity, with the verbs and prepositions that lead to it."""
    # A noun with nothing after it, as in `in the girl's <e2>bag</e2>`, belongs to the second entity.
    while words and words[-1].pos in _NOUNS:
        words = words[:-1]
    last_entity = max((index for index, word in enumerate(words) if word.pos in _NOUNS), default=-1)
    return words[last_entity + 1 :]


def _get_ancestor_indices(words: Sequence[Word], index: int) -> list[int]:
    ancestors: dict[int, None] = {}
    while index >= 0 and index not in ancestors:
        ancestors[index] = None
        index = words[index].head
    return list(ancestors)


def _modifies_noun(before: Word, word: Word, text: str) -> bool:
    after_article = text[before.start : before.end].lower() in {"a", "an", "the"}
    return word.pos == "VERB" and (after_article or before.pos == "CCONJ")
