"""spaCy's pipelines."""

from typing import Any

from .example import InputError
from .syntax import Parser, Word, import_optional, normalize_dependency_label


def load_spacy(language: str, model: str | None) -> Parser:
    """Load the spaCy pipeline `model`, by default the small one for `language`."""
    if model is None and language == "fa":
        raise InputError("spaCy has no Persian model. Use --parser stanza or hazm, or name one with --parser_model.")
    name = model or f"{language}_core_{'web' if language in ('en', 'zh') else 'news'}_sm"
    pipeline = load_spacy_pipeline(name, exclude=["ner", "lemmatizer"])
    return lambda texts: [_convert_words(doc, name) for doc in pipeline.pipe(texts)]


def load_spacy_pipeline(name: str, **options: Any) -> Any:
    """Return `spacy.load(name, **options)`, or raise `InputError` with the download command."""
    spacy = import_optional("spacy", "spacy")
    try:
        return spacy.load(name, **options)
    except OSError as error:
        raise InputError(f"spaCy cannot load {name}. Run: python -m spacy download {name} ({error})") from None


def _convert_words(doc: Any, name: str) -> list[Word]:
    if not doc.has_annotation("POS"):
        raise InputError(f"The spaCy pipeline {name} gives no parts of speech. Name another with --parser_model.")
    tokens = [token for token in doc if not token.is_space]
    word_indices = {token.i: index for index, token in enumerate(tokens)}
    return [
        Word(
            token.idx,
            token.idx + len(token),
            token.pos_,
            -1 if token.head.i == token.i else word_indices.get(token.head.i, -1),
            normalize_dependency_label(token.dep_),
        )
        for token in tokens
    ]
