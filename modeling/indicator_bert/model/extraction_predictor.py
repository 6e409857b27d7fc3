"""Batched extraction in document order, over any functions from input arrays to output arrays."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .base_config import BaseConfig
from .batching import Arrays, Runner, check_finite, group_by_length, iter_chunks
from .documents import Document
from .example import InputError, Span
from .extraction_decoding import decode_entities, decode_relations
from .extraction_features import ExtractionFeaturizer, pad_windows
from .extractions import ExtractedRelation, Extraction
from .windows import Window

# The number of batches that are prepared, run and decoded together. It bounds memory.
CHUNK_BATCHES = 8
# Bounds the pair head's attention logits in one batch.
MAX_PAIR_TOKENS_PER_BATCH_TOKEN = 1024


@dataclass(frozen=True)
class ExtractionPredictor:
    """Finds the entities and relations of documents.

    Args:
        featurize: The model's featurizer.
        run_entity_pass: The function that runs the entity pass on a list of batches.
        run_relation_pass: The same for the relation pass.
        pad_token_id: The tokenizer's padding id.
        batch_tokens: The maximum number of tokens in a batch.
        workers: The number of batches that the functions process in parallel.
    """

    featurize: ExtractionFeaturizer
    run_entity_pass: Runner
    run_relation_pass: Runner
    pad_token_id: int
    batch_tokens: int
    workers: int = 1

    @property
    def config(self) -> BaseConfig:
        """The model's config."""
        return self.featurize.config

    def __call__(self, documents: Iterable[Document], min_score: float | None = None) -> Iterator[Extraction]:
        """Yield one `Extraction` per window. A document's entities are found unless it has them.

        `min_score` replaces the model's threshold for relations.
        """
        threshold = _convert_to_logit(min_score)
        windows = (window for document in documents for window in self.featurize.split_windows(document))
        chunk_tokens = CHUNK_BATCHES * self.batch_tokens * self.workers
        previous = None
        for chunk in iter_chunks(windows, chunk_tokens, lambda window: len(window.tokens), chunk_tokens):
            self._find_entities(chunk, previous)
            previous = chunk[-1]
            for window, relations in zip(chunk, self._find_relations(chunk, threshold), strict=True):
                yield Extraction(window.document, sorted(window.core_entities or (), key=Span.get_sort_key), relations)

    def _find_entities(self, windows: Sequence[Window], previous: Window | None) -> None:
        inputs = {
            index: self.featurize.get_entity_inputs(window)
            for index, window in enumerate(windows)
            if window.core_entities is None and len(window.tokens)
        }
        outputs = self._run_model(self.run_entity_pass, inputs, self.batch_tokens)
        offset = self.featurize.prefix_length
        for index, window in enumerate(windows):
            window.inherit_entities(previous)
            if index in outputs:
                logits = outputs[index]["entity_logits"][offset : offset + len(window.tokens)]
                window.core_entities = decode_entities(window, logits, self.config)
            previous = window

    def _find_relations(self, windows: Sequence[Window], threshold: float | None) -> list[list[ExtractedRelation]]:
        config = self.config
        inputs = {
            index: row
            for index, window in enumerate(windows)
            if window.core_entities and len(window.tokens)
            if len((row := self.featurize.get_relation_inputs(window))["pairs"])
        }
        max_pairs = max([MAX_PAIR_TOKENS_PER_BATCH_TOKEN, *(len(row["pairs"]) for row in inputs.values())])
        batch_tokens = self.batch_tokens * MAX_PAIR_TOKENS_PER_BATCH_TOKEN // max_pairs
        relations: list[list[ExtractedRelation]] = [[] for _ in windows]
        for index, outputs in self._run_model(self.run_relation_pass, inputs, batch_tokens).items():
            window = windows[index]
            are_given = window.document.entities is not None
            default = config.given_entity_relation_threshold if are_given else config.relation_threshold
            window_threshold = default if threshold is None else threshold
            relations[index] = decode_relations(
                window, inputs[index], outputs, self.featurize.prefix_length, window_threshold, config
            )
        return relations

    def _run_model(self, run: Runner, inputs: dict[int, Arrays], batch_tokens: int) -> dict[int, Arrays]:
        indices, rows = list(inputs), list(inputs.values())
        batches = group_by_length([len(row["input_ids"]) for row in rows], batch_tokens, len(rows), self.workers)
        padded = [pad_windows([rows[row] for row in batch], self.pad_token_id) for batch in batches]
        results = {}
        for batch, outputs in zip(batches, run(padded), strict=True):
            check_finite(outputs["logits" if "logits" in outputs else "entity_logits"])
            for position, row in enumerate(batch):
                results[indices[row]] = {name: values[position] for name, values in outputs.items()}
        return results


def _convert_to_logit(min_score: float | None) -> float | None:
    if min_score is None:
        return None
    if isinstance(min_score, bool) or not isinstance(min_score, int | float) or not 0 <= min_score <= 1:
        raise InputError(f"min_score={min_score!r:.40} is invalid. Give a number from 0 to 1.")
    if min_score in (0, 1):
        return math.inf if min_score else -math.inf
    return math.log(min_score / (1 - min_score))
