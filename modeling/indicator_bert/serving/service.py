"""The model's operations and their limits, shared by the API and the page."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..data.samples import get_sample_examples
from ..extraction.extractor import NO_NEGATIVE_LABEL_MESSAGE, Extractor
from ..extraction.pairing import MAX_PAIRS
from ..hub_card.handler import get_default_top_k
from ..model.base_config import BaseConfig
from ..model.documents import Document
from ..model.example import Example, InputError
from ..model.extractions import Extraction
from ..model.predictor import Prediction
from .batcher import DynamicBatcher
from .scheduler import Scheduler
from .slicing import SlicedDetector, SlicedPipeline

MAX_CHARACTERS = 100_000
# Bounds the size of a response. With a low min_score, an extraction model gives every pair every label.
MAX_RELATIONS = 20_000

logger = logging.getLogger(__name__)


class Service:
    """A loaded model. `predict` and `extract` must be called inside a job of `scheduler`.

    Args:
        pipeline: The pipeline of a classifier or an extraction model.
        extractor: The `Extractor` of `pipeline`, or None for a classifier that has no negative label.
        scheduler: The scheduler of all requests. By default a new one.

    Attributes:
        config: The model's config.
        batcher: The `DynamicBatcher` for short classification requests.
        plain_text_error: The reason that text without given entities is refused, or None if it is accepted.

    Raises:
        InputError: The model's parser cannot be loaded.
    """

    def __init__(self, pipeline: Any, extractor: Extractor | None, scheduler: Scheduler | None = None) -> None:
        self.pipeline = pipeline
        self.config = pipeline.predictor.config
        self.scheduler = scheduler or Scheduler()
        self.batcher = DynamicBatcher(self.scheduler, pipeline.predictor)
        self._extractor = extractor
        self.plain_text_error = self._warm_up()
        if self.plain_text_error:
            logger.warning("Plain text will be refused. %s", self.plain_text_error)

    def predict(self, examples: Sequence[Example]) -> list[Prediction]:
        """Return a classifier's prediction for each example."""
        check_total_length(example.text for example in examples)
        return list(SlicedPipeline(self.scheduler, self.pipeline.predictor).predictor(examples))

    def extract(
        self, documents: Sequence[Document], limits: Mapping[str, float], require_known_types: bool = True
    ) -> Iterator[Extraction]:
        """Yield the parts of each document's result. `limits` replace those of the server's `Extractor`."""
        if self._extractor is None:
            raise InputError(NO_NEGATIVE_LABEL_MESSAGE)
        check_total_length(document.text for document in documents)
        detector = self._extractor.detector
        extractor = self._extractor.replace(
            SlicedPipeline(self.scheduler, self.pipeline.predictor),
            None if detector is None else SlicedDetector(self.scheduler, detector),
            **limits,
        )
        try:
            for part in extractor.extract_documents(
                documents, max_pairs=MAX_PAIRS, require_known_types=require_known_types
            ):
                if extractor.summary.relation_count > MAX_RELATIONS:
                    raise InputError(f"The text has more than the limit of {MAX_RELATIONS:,} relations. Shorten it.")
                yield part
                self.scheduler.yield_if_due()
        except InputError as error:
            # `serve` has no such option.
            raise InputError(str(error).removesuffix(" To continue without it, pass --skip_invalid.")) from None

    def _warm_up(self) -> str | None:
        """Load the parsers before the first request, and return `plain_text_error`."""
        example = get_sample_examples(self.config)[0]
        if self.config.task == "classification":
            self.pipeline([example])
        if self._extractor is None:
            return NO_NEGATIVE_LABEL_MESSAGE
        try:
            list(self._extractor.extract_documents([Document("1", example.text)], require_known_types=False))
        except InputError as error:
            if self.config.task == "extraction":
                raise
            return str(error)
        return None


def get_top_label_count(config: BaseConfig) -> int:
    """Return a classifier's default `top_k`. For a multi-label model it includes all the labels that hold."""
    return get_default_top_k(config.problem_type if config.is_multi_label else None, len(config.labels))


def check_total_length(texts: Iterable[str]) -> None:
    """Raise `InputError` if `texts` have more than `MAX_CHARACTERS` in all."""
    if (length := sum(map(len, texts))) > MAX_CHARACTERS:
        raise InputError(
            f"There are {length:,} characters, and the limit is {MAX_CHARACTERS:,}. Send several requests."
        )
