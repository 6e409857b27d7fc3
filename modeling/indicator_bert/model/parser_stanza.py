"""stanza's pipelines, for any of its languages."""

from pathlib import Path
from typing import Any

from .example import InputError
from .syntax import Parser, Word, import_optional, normalize_dependency_label

# stanza saves its models in an old format, which later versions of torch refuse to load safely.
STANZA_TORCH = "torch<2.16"


def load_stanza(language: str, model: str | None) -> Parser:
    """Load stanza. `model` is a directory of stanza's resources, or a package name such as `seraji`."""
    stanza = import_optional("stanza", f'stanza "{STANZA_TORCH}"')
    if model and Path(model).is_dir():
        source = {"dir": model, "download_method": None}
        remedy = "Give a directory that stanza.download wrote, with its resources.json."
    else:
        # The default method needs the network even when every model is on disk.
        source = {"package": model or "default", "download_method": stanza.DownloadMethod.REUSE_RESOURCES}
        remedy = f"Run: python -c \"import stanza; stanza.download('{language}', package='{model or 'default'}')\""
    try:
        pipeline = stanza.Pipeline(
            language, processors="tokenize,pos,lemma,depparse", tokenize_no_ssplit=True, logging_level="ERROR", **source
        )
    except Exception as error:  # stanza's errors share no other base class.
        if "zipfile format" in str(error):
            raise InputError(f'This torch cannot read stanza\'s models. Run: pip install "{STANZA_TORCH}"') from None
        raise InputError(f"stanza cannot load its model for {language!r} ({error}). {remedy}") from None
    return lambda texts: [_convert_words(document) for document in pipeline.bulk_process(list(texts))]


def _convert_words(document: Any) -> list[Word]:
    words: list[Word] = []
    # A blank line still starts a sentence.
    for sentence in document.sentences:
        sentence_start = len(words)
        for word in sentence.words:
            # A word inside a multi-word token has no offsets of its own.
            token = word.parent if word.start_char is None else word
            head = sentence_start + word.head - 1 if word.head else -1
            words.append(
                Word(token.start_char, token.end_char, word.upos, head, normalize_dependency_label(word.deprel))
            )
    return words
