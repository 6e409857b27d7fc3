"""Noun phrases as candidate entities, for text that has no annotated ones."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ..model.base_config import BaseConfig
from ..model.example import Span
from ..model.parsers import load_parser
from ..model.syntax import NOUNS, Word
from .pos_corrections import correct_pos_tags
from .text_normalization import COMBINING_MARKS

_TIME_EXPRESSION = re.compile(
    r"(?i)(time|year|month|week|day|hour|minute|decade|night|morning|\d+)s?|century|today|yesterday"
)
_QUANTIFIER = re.compile(
    r"(?i)(number|lot|amount|couple|kind|type|sort|form|dozen|hundred|thousand|million|total|cause)s?"
    r"|result|variety|plenty|percent"
)
_COMBINING_MARK = re.compile(f"(?<=[\\w{COMBINING_MARKS}])[{COMBINING_MARKS}]")


class Tagger(NamedTuple):
    """A part-of-speech tagger, given by the arguments of `load_parser`. The default is textblob's for English."""

    parser: str = "textblob"
    language: str = "en"
    parser_model: str | None = None

    def tag_words(self, texts: Sequence[str]) -> list[list[Word]]:
        """Return the tagged words of each text."""
        parse = load_parser(self.parser, self.language, self.parser_model)
        if self.parser != "textblob":
            return parse(texts)
        # The textblob adapter splits a word at a combining mark. A letter in its position keeps the offsets.
        texts = [_COMBINING_MARK.sub("x", text) for text in texts]
        return [correct_pos_tags(words, text) for text, words in zip(texts, parse(texts), strict=True)]


def get_model_tagger(config: BaseConfig) -> Tagger | None:
    """Return the model's parser, or textblob for an English model that needs no parser, or else None."""
    if len(config.languages) != 1:
        return None
    if config.parser and config.parser != "textblob" and (config.needs_parser or config.language != "en"):
        return Tagger(config.parser, config.language, config.parser_model)
    return Tagger() if config.language == "en" else None


def find_noun_runs(words: Sequence[Word]) -> list[list[Span]]:
    """Return the word spans of each maximal sequence of nouns, such as `surprise attack`."""
    runs = groupby(words, lambda word: word.pos in NOUNS)
    return [[Span(word.start, word.end) for word in run] for is_noun, run in runs if is_noun]


def find_noun_phrases(words: Sequence[Word], text: str) -> list[Span]:
    """Return the noun sequences, except time expressions and quantifiers such as `a number of`."""
    next_words = {word.end: text[next_word.start : next_word.end] for word, next_word in pairwise(words)}
    spans = (Span(run[0].start, run[-1].end) for run in find_noun_runs(words))
    return [
        span
        for span in spans
        if not _TIME_EXPRESSION.fullmatch(text, span.start, span.end)
        and not (_QUANTIFIER.fullmatch(text, span.start, span.end) and next_words.get(span.end) == "of")
    ]


def find_compounds(words: Sequence[Word]) -> list[tuple[Span, Span]]:
    """Return the modifier and the head of each compound of common nouns, such as `table leg`."""
    common_noun_starts = {word.start for word in words if word.pos == "NOUN"}
    runs = (run for run in find_noun_runs(words) if len(run) > 1 and run[-1].start in common_noun_starts)
    return [(Span(run[0].start, run[-2].end), run[-1]) for run in runs]
