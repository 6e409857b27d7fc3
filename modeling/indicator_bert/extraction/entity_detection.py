"""Entity detection with a Hub NER model, a spaCy pipeline or a tagger, and matching of entity types."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from ..model.base_config import BaseConfig
from ..model.example import InputError, Span
from ..model.parser_spacy import load_spacy_pipeline
from ..model.parsers import PARSERS
from ..model.syntax import Word
from .noun_phrases import Tagger, find_compounds, find_noun_phrases, get_model_tagger

DETECTION_BATCH_SIZE = 256
NER_BATCH_SIZE = 16
# The overlap, in tokens, between the chunks of a sentence that is too long for the NER model.
NER_STRIDE = 16
MISSING_TYPE = "no type"
_ENTITY_SOURCE_ADVICE = "Give each document's entities, or name a model that finds them with --ner_model"

logger = logging.getLogger(__name__)


class Mentions(NamedTuple):
    """A sentence's entities. English noun detection also gives the tagged `words` and the parts of `compounds`."""

    entities: Sequence[Span]
    words: Sequence[Word] = ()
    compounds: Sequence[tuple[Span, Span]] = ()


class EntityDetector(Protocol):
    """Finds the entities of sentences. Implementations are picklable."""

    def detect_entities(self, texts: Sequence[str]) -> list[Mentions]:
        """Return the mentions of each text."""


class NounDetector:
    """Takes noun phrases for entities. A model that cannot use them fails only on a text without entities.

    Args:
        config: The relation model's configuration.
        parser: The parser that tags nouns. The default is the model's.
        parser_model: The location of `parser`'s model.
        parser_language: The language of `parser`. The default is the model's.
    """

    def __init__(
        self,
        config: BaseConfig,
        parser: str | None = None,
        parser_model: str | None = None,
        parser_language: str | None = None,
    ) -> None:
        self._config = config
        self._tagger = get_model_tagger(config)
        if parser is None:
            return
        if parser not in PARSERS:
            raise InputError(f"parser={parser!r} is unknown. Use one of: {', '.join(PARSERS)}.")
        if config.type_pairs:
            raise InputError(
                f"--parser finds nouns, and this model needs entities with types. {_ENTITY_SOURCE_ADVICE}."
            )
        if parser_language is None and len(config.languages) > 1:
            raise InputError(f"This model has the languages {config.language}. Choose one with --parser_language.")
        default_model = config.parser_model if parser == config.parser else None
        self._tagger = Tagger(parser, parser_language or config.language, parser_model or default_model)
        # Report a parser that cannot be loaded now, and not at the first document.
        self._tagger.tag_words([])

    def detect_entities(self, texts: Sequence[str]) -> list[Mentions]:
        """Return the noun phrases of each text."""
        if self._config.type_pairs:
            raise InputError(f"This model needs entities with types. {_ENTITY_SOURCE_ADVICE} or --spacy_model.")
        if self._tagger is None:
            raise InputError(self._describe_missing_tagger())
        return [
            Mentions(find_noun_phrases(words, text), words, find_compounds(words))
            if self._tagger.language == "en"
            else Mentions(find_noun_phrases(words, text))
            for text, words in zip(texts, self._tagger.tag_words(texts), strict=True)
        ]

    def _describe_missing_tagger(self) -> str:
        languages = self._config.languages
        parsers = "stanza or --parser hazm, which have Persian models" if "fa" in languages else "stanza"
        language_option = ", and a --parser_language" if len(languages) > 1 else ""
        return (
            f"This model has no tagger for {self._config.language!r} to find nouns with. Pass --parser {parsers}"
            f"{language_option}; that needs no retraining. Or: {_ENTITY_SOURCE_ADVICE}."
        )


class SpacyEntityDetector:
    """Takes the entities from the spaCy pipeline `name`."""

    def __init__(self, name: str) -> None:
        self._nlp = nlp = load_spacy_pipeline(name)
        if not any("doc.ents" in nlp.get_pipe_meta(component).assigns for component in nlp.pipe_names):
            raise InputError(f"The spaCy pipeline {name} finds no entities. Name one with an ner or an entity_ruler.")

    def detect_entities(self, texts: Sequence[str]) -> list[Mentions]:
        """Return the `doc.ents` of each text."""
        return [
            Mentions([Span(entity.start_char, entity.end_char, entity.label_) for entity in doc.ents])
            for doc in self._nlp.pipe(texts)
        ]


class HubEntityDetector:
    """Takes the entities from the token-classification model `name`."""

    def __init__(self, name: str) -> None:
        from transformers import pipeline

        try:
            ner = pipeline("token-classification", name, aggregation_strategy="first", trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise InputError(f"The NER model {name} cannot be loaded. {error}") from None
        architectures = ner.model.config.architectures or ()
        if not any(architecture.endswith("ForTokenClassification") for architecture in architectures):
            raise InputError(f"{name} was not trained to find entities. Name a token-classification model.")
        max_tokens = getattr(ner.model.config, "max_position_embeddings", 512) - 2
        ner.tokenizer.model_max_length = min(ner.tokenizer.model_max_length, max_tokens)
        self._ner = ner

    def detect_entities(self, texts: Sequence[str]) -> list[Mentions]:
        """Return the entity groups of each text."""
        sorted_texts = sorted(set(texts), key=lambda text: (len(text), text))
        outputs = self._ner(sorted_texts, batch_size=NER_BATCH_SIZE, stride=NER_STRIDE)
        groups = dict(zip(sorted_texts, outputs, strict=True))
        return [
            Mentions([Span(int(group["start"]), int(group["end"]), group["entity_group"]) for group in groups[text]])
            for text in texts
        ]


class TypeMatcher:
    """Converts entity types to the model's spelling, and reports the types that the model does not know.

    Args:
        model_types: The entity types of the model. If there are none, every entity is accepted.
        type_map: The model's type for each type of the input that has another name.
    """

    def __init__(self, model_types: Iterable[str], type_map: Mapping[str, str]) -> None:
        self.model_types = sorted(set(model_types))
        spellings = {name.casefold(): name for name in self.model_types}
        for target in type_map.values():
            if target.casefold() not in spellings:
                known_types = ", ".join(self.model_types) or "no entity types"
                raise InputError(f"type_map maps to {target!r}, and the model knows {known_types}.")
        self._types = spellings | {name.casefold(): spellings[target.casefold()] for name, target in type_map.items()}
        self._reported_types: set[str] = set()

    def partition_entities(
        self, entities: Iterable[Span], unknown_types: Counter[str]
    ) -> tuple[list[Span], list[Span]]:
        """Return the entities of known types, in the model's spelling, and the others, which `unknown_types` counts."""
        if not self.model_types:
            return list(entities), []
        known_entities, unknown_entities = [], []
        for entity in entities:
            if model_type := self._types.get((entity.type or "").casefold()):
                known_entities.append(entity._replace(type=model_type))
            else:
                unknown_entities.append(entity)
                unknown_types[entity.type or MISSING_TYPE] += 1
        return known_entities, unknown_entities

    def describe_mismatch(self, unknown_types: Iterable[str]) -> str:
        """Return the message for entities that have `unknown_types`."""
        return (
            f"The entities have {', '.join(sorted(unknown_types)):.200}, and the model knows "
            f"{', '.join(self.model_types)}. Give entities of the model's types, or rename a type with "
            "--type_map OLD=NEW (type_map in Python)."
        )

    def warn_about_types(self, unknown_types: Counter[str]) -> None:
        """Log one warning for the types that no earlier call reported."""
        if new_types := unknown_types.keys() - self._reported_types:
            self._reported_types |= new_types
            logger.warning("Entities of unknown types get no relations. %s", self.describe_mismatch(new_types))
