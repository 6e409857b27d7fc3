"""textblob's English part-of-speech tags, from the lexicon in its wheel."""

import re
import sys
from functools import lru_cache
from importlib.util import find_spec, module_from_spec
from types import ModuleType

from .example import InputError
from .syntax import Parser, Word, import_optional

_WORD = re.compile(r"\w+(?:-\w+)*|[^\w\s]")
# This backtracks in every word, so it is used only for a text with an apostrophe.
_WORD_OR_CLITIC = re.compile(rf"\w+(?:-\w+)*(?=n['’]t\b)|n['’]t\b|['’](?:s|re|ve|ll|d|m)\b|{_WORD.pattern}")
_CACHED_WORDS = 2**15
# Longer words are not cached, which bounds the cache's memory.
_MAX_CACHED_LENGTH = 64
_ARTICLES = {"a", "an", "the"}
_PENN_TAGS = {
    "ADJ": "JJ JJR JJS",
    "ADP": "IN TO RP",
    "ADV": "RB RBR RBS WRB",
    "AUX": "MD",
    "CCONJ": "CC",
    "DET": "DT PDT WDT",
    "INTJ": "UH",
    "NOUN": "NN NNS",
    "NUM": "CD",
    "PART": "POS",
    "PRON": "PRP PRP$ WP WP$ EX",
    "PROPN": "NNP NNPS NNP-PERS NNP-LOC NNP-ORG",
    "VERB": "VB VBD VBG VBN VBP VBZ",
}
_UNIVERSAL = {penn: universal for universal, tags in _PENN_TAGS.items() for penn in tags.split()}


def _import_english_module() -> ModuleType:
    """Import `textblob.en` without its package's `__init__`, which imports nltk, SciPy and scikit-learn for seconds."""
    if "textblob" in sys.modules or not (spec := find_spec("textblob")):
        return import_optional("textblob.en", "textblob")
    sys.modules["textblob"] = module_from_spec(spec)
    try:
        return import_optional("textblob.en", "textblob")
    finally:
        # A later `import textblob` must get the whole package.
        for name in list(sys.modules):
            if name.partition(".")[0] == "textblob":
                del sys.modules[name]


def load_textblob(language: str, model: str | None) -> Parser:
    """Load the tagger. It has no `model` to choose."""
    if language != "en":
        raise InputError(f"textblob tags English only, not {language!r}. Use --parser stanza, or --indicator none.")
    tagger = _import_english_module().parser

    @lru_cache(_CACHED_WORDS)
    def tag_word(word: str, is_first: bool = False) -> str:
        """The tagger ignores context, except that it also looks up a text's first word in lower case."""
        form = word.replace("’", "'")
        penn_tag = tagger.lexicon.get(form) or tagger.find_tags([form] if is_first else [".", form])[-1][1]
        return _UNIVERSAL.get(penn_tag, "X") if word[-1].isalnum() else "PUNCT"

    def parse_text(text: str) -> list[Word]:
        pattern = _WORD_OR_CLITIC if "'" in text or "’" in text else _WORD
        if not (matches := list(pattern.finditer(text, len(text) - len(text.lstrip())))):
            return []
        words = list(map(re.Match.group, matches))
        get_tag = tag_word if max(map(len, words)) <= _MAX_CACHED_LENGTH else tag_word.__wrapped__
        tags = [get_tag(words[0], True), *map(get_tag, words[1:])]
        # The lexicon has one tag per word, so it tags the verb in `smoke causes a cough` as a noun.
        for index, next_word in enumerate(words[2:], start=1):
            if next_word in _ARTICLES and tags[index] == "NOUN" and tags[index - 1] not in ("DET", "ADJ"):
                tags[index] = "VERB"
        return [Word(match.start(), match.end(), tag) for match, tag in zip(matches, tags, strict=True)]

    return lambda texts: list(map(parse_text, texts))


def find_context_range(text: str, start: int, end: int) -> tuple[int, int]:
    """Return a range of `text` in which the words from `start` to `end` get the same tags as in the whole text."""
    if not text.isascii():
        return 0, len(text)
    # A tag depends on one word on each side, and the word before must not be the range's first.
    previous_word = text.rfind(" ", 0, start)
    range_start = text[: max(previous_word, 0)].rstrip().rfind(" ") + 1
    range_end = text.find(" ", end)
    return range_start, len(text) if range_end < 0 else range_end
