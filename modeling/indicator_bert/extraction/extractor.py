"""`Extractor`: finds the relations in documents, with a classifier or an extraction model."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from pathlib import Path
from typing import Any

from ..inference.loading import load_config, load_pipeline
from ..model.base_config import BaseConfig
from ..model.documents import Document, as_documents
from ..model.example import Example, InputError
from ..model.extractions import Extraction
from .entity_detection import EntityDetector, HubEntityDetector, NounDetector, SpacyEntityDetector, TypeMatcher
from .filters import create_pair_filter, validate_limits
from .joint_strategy import JointStrategy
from .pairwise_strategy import PairwiseStrategy
from .segmentation import raise_invalid
from .summary import ExtractionSummary

NO_NEGATIVE_LABEL_MESSAGE = (
    'This classifier has no label for "no relation", so it would report a relation for every pair of entities. '
    "Train it with unrelated pairs under a negative label, or pass --all_pairs (all_pairs=True) to label every pair."
)


class Extractor:
    """Finds the relations in plain text. Offsets count characters of the document. An `Extractor` is picklable.

    >>> extract = Extractor("runs/semeval")
    >>> list(extract("The fire was caused by fuel."))
    [{'document': '1', 'head': {'text': 'fire', 'start': 4, 'end': 8}, 'label': 'Cause-Effect(e2,e1)', ...}]

    A document's own entities are used if it has them. Otherwise `ner_model` or `spacy_model` finds them. Without
    those, an extraction model finds them itself, and a classifier takes the nouns.

    Args:
        model: A model directory, a Hub id or a loaded pipeline.
        ner_model: A token-classification model that finds the entities.
        spacy_model: A spaCy pipeline that finds the entities.
        parser: The parser that finds nouns for a classifier. The default is the model's own.
        parser_model: The location of the parser's model.
        parser_language: The language of `parser`. The default is the model's.
        type_map: The model's name for each entity type that has another name in the input, such as `{"PER": "PERSON"}`.
        all_pairs: Whether to accept a classifier without a negative label, which labels every pair.
        skip_invalid: Whether to skip a sentence that exceeds a limit, and list it in `summary`, instead of raising.
        **limits: `max_distance`, `max_path`, `min_score` and `min_far_score`. An extraction model takes `min_score`.

    Attributes:
        config: The model's configuration.
        detector: The source of entities, or None for an extraction model that finds its own.
        summary: The `ExtractionSummary` of the latest call.

    Raises:
        InputError: A model cannot be loaded, an argument is invalid or does not apply to the model, or a classifier
            has no negative label and `all_pairs` is false.
    """

    def __init__(
        self,
        model: str | Path | Any,
        *,
        ner_model: str | None = None,
        spacy_model: str | None = None,
        parser: str | None = None,
        parser_model: str | None = None,
        parser_language: str | None = None,
        type_map: Mapping[str, str] | None = None,
        all_pairs: bool = False,
        skip_invalid: bool = False,
        **limits: float | None,
    ) -> None:
        self._limits = validate_limits(limits)
        if sum(bool(source) for source in (ner_model, spacy_model, parser)) > 1:
            raise InputError("Give only one of --ner_model, --spacy_model and --parser.")
        if parser_language and not parser:
            raise InputError("--parser_language needs --parser.")
        if isinstance(model, str | Path):
            model = load_pipeline(model, parser_model=select_parser_model(model, parser, parser_model))
        self._pipeline = model
        self.config = config = BaseConfig.from_config(model.predictor.config)
        self.summary = ExtractionSummary()
        self._skip_invalid = skip_invalid
        model_types = [*config.entity_types, *(name for pair in config.type_pairs for name in pair)]
        self._type_matcher = TypeMatcher(model_types, type_map or {})
        if config.task == "extraction":
            _refuse_classifier_options(parser=parser, all_pairs=all_pairs or None)
        elif needs_all_pairs(config) and not all_pairs:
            raise InputError(NO_NEGATIVE_LABEL_MESSAGE)
        self.detector = _load_detector(ner_model, spacy_model)
        if self.detector is None and config.task == "classification":
            self.detector = NounDetector(config, parser, parser_model, parser_language)
        self._strategy = self._create_strategy()

    def replace(self, pipeline: Any, detector: EntityDetector | None, **limits: float | None) -> "Extractor":
        """Return a copy that shares this extractor's settings. Nothing is loaded.

        Args:
            pipeline: An object whose `predictor` runs the same model.
            detector: The copy's `detector`.
            **limits: Limits that override this extractor's.

        Returns:
            The copy, which has its own `summary`.

        Raises:
            InputError: A limit is invalid, or does not apply to the model.
        """
        extractor = copy(self)
        extractor._pipeline, extractor.detector, extractor.summary = pipeline, detector, ExtractionSummary()
        extractor._limits = self._limits | validate_limits(limits)
        extractor._strategy = extractor._create_strategy()
        return extractor

    def _create_strategy(self) -> JointStrategy | PairwiseStrategy:
        config = self.config
        if config.task == "extraction":
            _refuse_classifier_options(**self._limits | {"min_score": None})
            return JointStrategy(config, self.detector, self._type_matcher, self._limits.get("min_score"))
        detector = self.detector or NounDetector(config)
        return PairwiseStrategy(config, detector, self._type_matcher, create_pair_filter(config, self._limits))

    def __call__(self, documents: Any) -> Iterator[dict[str, Any]]:
        """Find the relations in `documents`.

        Args:
            documents: A text, a `Document`, a record such as `{"id": ..., "text": ..., "entities": [...]}`, or an
                iterable, `Dataset` or `DataFrame` of those.

        Returns:
            An iterator over the JSON records of the relations, in document order.

        Raises:
            InputError: A document is invalid, or no entity has a type that the model knows.
        """
        return to_relation_records(self.extract_documents(as_documents(documents)))

    def find_pairs(self, documents: Iterable[Document]) -> Iterator[Example]:
        """Yield the pairs of `documents` that a classifier would score, without scoring them."""
        if isinstance(self._strategy, JointStrategy):
            raise InputError("An extraction model scores whole documents, so it has no list of pairs.")
        self.summary = summary = ExtractionSummary()
        on_invalid = summary.skipped.append if self._skip_invalid else raise_invalid
        yield from self._strategy.find_pairs(documents, summary, on_invalid)
        self._type_matcher.warn_about_types(summary.unknown_types)

    def extract_documents(
        self, documents: Iterable[Document], *, max_pairs: int | None = None, require_known_types: bool = True
    ) -> Iterator[Extraction]:
        """Find the entities and relations of `documents`, which are read lazily. Their own relations are not used.

        Args:
            documents: The documents. One whose `entities` is None gets detected entities.
            max_pairs: For a classifier, the maximum number of pairs in all the documents. It is checked before any
                pair is scored.
            require_known_types: Whether to raise at the end if there were entities and none had a type of the model.
                Otherwise unknown types are logged as a warning.

        Yields:
            One or more consecutive parts per document, in input order.

        Raises:
            InputError: A document is invalid, or one of the two checks above fails.
        """
        self.summary = summary = ExtractionSummary()
        on_invalid = summary.skipped.append if self._skip_invalid else raise_invalid
        documents = _count_documents(documents, summary)
        if isinstance(self._strategy, JointStrategy):
            parts = self._strategy.extract(self._pipeline.predictor, documents, summary, on_invalid)
        else:
            parts = self._strategy.extract(self._pipeline.predictor, documents, summary, on_invalid, max_pairs)
        for part in parts:
            summary.entity_count += len(part.entities)
            summary.relation_count += len(part.relations)
            yield part
        if require_known_types and 0 < summary.unknown_types.total() >= summary.entity_count:
            raise InputError(self._type_matcher.describe_mismatch(summary.unknown_types))
        self._type_matcher.warn_about_types(summary.unknown_types)


def to_relation_records(parts: Iterable[Extraction]) -> Iterator[dict[str, Any]]:
    """Yield the JSON record of each relation of `parts`."""
    for part in parts:
        for relation in part.relations:
            yield relation.to_dict(part.document)


def needs_all_pairs(config: BaseConfig) -> bool:
    """Return whether the model gives every pair a relation, so that `Extractor` requires `all_pairs=True`."""
    return config.task == "classification" and config.negative_label is None


def select_parser_model(model: str | Path, parser: str | None, parser_model: str | None) -> str | None:
    """Return `parser_model` for loading `model`, or None if it belongs to another `parser` than the model's own."""
    return parser_model if parser is None or parser == load_config(model).parser else None


def _load_detector(ner_model: str | None, spacy_model: str | None) -> EntityDetector | None:
    if ner_model:
        return HubEntityDetector(ner_model)
    return SpacyEntityDetector(spacy_model) if spacy_model else None


def _refuse_classifier_options(**options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name} applies only to a classifier, and this is an extraction model. Omit it.")


def _count_documents(documents: Iterable[Document], summary: ExtractionSummary) -> Iterator[Document]:
    previous = None
    for document in documents:
        summary.document_count += 1
        # Parts are grouped by the identity of their document, so a repeated object needs a copy.
        previous = copy(document) if document is previous else document
        yield previous
