"""hazm's Persian tagger and dependency parser."""

import re
import shutil
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from .example import InputError
from .syntax import Parser, Word, import_optional, normalize_dependency_label

TAGGER_FILE, MALT_FILE, SPACY_DIRECTORY = "pos_tagger.model", "langModel.mco", "parser"
TAGGER_REPO, MALT_REPO = "roshan-research/hazm-postagger", "roshan-research/hazm-dependency-parser"


def load_hazm(language: str, model: str | None) -> Parser:
    """Load hazm. `model` is a directory with the tagger's file, and either Malt's files or a spaCy parser."""
    if language != "fa":
        raise InputError(f"hazm parses Persian only, not {language!r}. Pass --language fa, or use --parser stanza.")
    if sys.version_info[:2] not in ((3, 12), (3, 13)):
        raise InputError('hazm needs Python 3.12 or 3.13. Run pip install "hazm>=0.12" spacy there, or use stanza.')
    hazm = import_optional("hazm", '"hazm>=0.12" spacy')
    tagger, parser = _load_local_models(hazm, Path(model)) if model else _download_models(hazm)
    # hazm's normalizer, and its joining of verbs, would change the text under the offsets.
    tokenizer = hazm.WordTokenizer(join_verb_parts=False)

    def parse(texts: Sequence[str]) -> list[list[Word]]:
        sentences = [tokenizer.tokenize(re.sub(r"\s", " ", text)) for text in texts]
        nonempty_sentences = [tokens for tokens in sentences if tokens]
        # NLTK warns about each tree whose root label differs from its default.
        with warnings.catch_warnings(action="ignore"):
            parses = zip(
                tagger.tag_sents(nonempty_sentences), list(parser.parse_sents(nonempty_sentences)), strict=True
            )
        return [
            _convert_words(text, *next(parses)) if tokens else [] for text, tokens in zip(texts, sentences, strict=True)
        ]

    return parse


def _load_local_models(hazm: ModuleType, directory: Path) -> tuple[Any, Any]:
    if not (directory / TAGGER_FILE).is_file() or not any(
        (directory / name).exists() for name in (MALT_FILE, SPACY_DIRECTORY)
    ):
        raise InputError(f"{directory} must contain hazm's {TAGGER_FILE}, and {MALT_FILE} or {SPACY_DIRECTORY}/.")
    tagger = hazm.POSTagger(model=str(directory / TAGGER_FILE), universal_tag=True)
    if (directory / SPACY_DIRECTORY).exists():
        return tagger, hazm.SpacyDependencyParser(tagger, None, model_path=directory / SPACY_DIRECTORY)
    return tagger, _load_malt(hazm, tagger, working_dir=str(directory))


def _download_models(hazm: ModuleType) -> tuple[Any, Any]:
    try:
        tagger = hazm.POSTagger(repo_id=TAGGER_REPO, model_filename=TAGGER_FILE, universal_tag=True)
        return tagger, _load_malt(hazm, tagger, repo_id=MALT_REPO, model_filename=MALT_FILE)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"hazm cannot download its models ({error}). Run: hf download {TAGGER_REPO} && hf download {MALT_REPO}"
        ) from None


def _load_malt(hazm: ModuleType, tagger: Any, **source: str) -> Any:
    if not shutil.which("java"):
        raise InputError("hazm's Malt parser needs Java. Install it, as with: apt install default-jre-headless")
    return hazm.DependencyParser(tagger=tagger, lemmatizer=hazm.Lemmatizer(), **source)


def _convert_words(text: str, tagged: list[tuple[str, str]], graph: Any) -> list[Word]:
    words, end = [], 0
    for address, (token, pos) in enumerate(tagged, start=1):
        start = text.index(token, end)
        end, node = start + len(token), graph.nodes[address]
        words.append(Word(start, end, pos, node["head"] - 1, normalize_dependency_label(node["rel"])))
    return words
