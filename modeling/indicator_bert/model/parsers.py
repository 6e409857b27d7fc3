"""The taggers and parsers, each of which gives words with offsets into the text as it was typed."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .example import DIRECTION_MARKS, PERSIAN_LETTERS, InputError
from .parser_hazm import load_hazm
from .parser_spacy import load_spacy
from .parser_stanza import STANZA_TORCH, load_stanza
from .parser_textblob import load_textblob
from .syntax import Parser, Word

_DIRECTION_MARK = re.compile(f"[{DIRECTION_MARKS}]")


class ParserAdapter(NamedTuple):
    """A parser's loading function, and the pip requirements for it."""

    load: Callable[[str, str | None], Parser]
    requirements: list[str]


PARSERS = {
    "textblob": ParserAdapter(load_textblob, ["textblob"]),
    "stanza": ParserAdapter(load_stanza, ["stanza", STANZA_TORCH]),
    "hazm": ParserAdapter(load_hazm, ["hazm>=0.12", "spacy"]),
    "spacy": ParserAdapter(load_spacy, ["spacy"]),
}


@cache
def load_parser(name: str, language: str, model: str | None = None) -> Parser:
    """Load the parser `name`. `model` is a directory or a model name. Text is normalized as for the encoder."""
    if model and (Path(model).is_absolute() or model.startswith(".")) and not Path(model).is_dir():
        raise InputError(
            f"The {name} model {model} does not exist. Give its directory with --parser_model (parser_model=)."
        )
    parser = PARSERS[name].load(language, model)
    letters = str.maketrans(PERSIAN_LETTERS)

    def parse(texts: Sequence[str]) -> list[list[Word]]:
        normalized_texts = [
            _DIRECTION_MARK.sub("", text.translate(letters) if language == "fa" else text) for text in texts
        ]
        return [
            words if len(text) == len(normalized) else _restore_offsets(words, text)
            for text, normalized, words in zip(texts, normalized_texts, parser(normalized_texts), strict=True)
        ]

    return parse


def _restore_offsets(words: list[Word], text: str) -> list[Word]:
    offsets = [offset for offset, character in enumerate(text) if character not in DIRECTION_MARKS]
    return [word._replace(start=offsets[word.start], end=offsets[word.end - 1] + 1) for word in words]
