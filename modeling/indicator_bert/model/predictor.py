"""Batched classification in input order, over any function from input arrays to output arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from .base_config import BaseConfig
from .batching import Arrays, Runner, check_finite, group_by_length, iter_chunks
from .example import Example, Span
from .features import FeatureBatch, Featurizer
from .indicators import find_words_at

WINDOW_ROWS = 2048
WINDOW_CHARACTERS = 500_000
# bf16 rounding moves a logit by less than this, so a larger lead over the second label cannot depend on it.
BF16_LOGIT_MARGIN = 0.25


@dataclass(frozen=True, slots=True)
class Prediction:
    """A classifier's result for `example`. `scores` has the probability of each label, and `score` that of `label`.

    A multi-label model also gives `label_scores`, the labels that hold in descending order. `label` is the first.
    """

    example: Example
    label: str
    score: float
    scores: np.ndarray
    indicator_spans: list[tuple[int, int]]
    logits: np.ndarray | None = None
    label_scores: dict[str, float] | None = None

    @property
    def indicator(self) -> str:
        """The indicator's words, joined by spaces."""
        return " ".join([self.example.text[start:end] for start, end in self.indicator_spans])

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON record that `predict` writes."""
        if self.label_scores is not None:
            record = {name: value for name, value in self.example.to_dict().items() if name != "label"}
            labels, scores = list(self.label_scores), list(self.label_scores.values())
            return record | {"labels": labels, "scores": scores, "indicator": self.indicator}
        return {**self.example.to_dict(), "label": self.label, "score": self.score, "indicator": self.indicator}


@dataclass(frozen=True)
class Predictor:
    """Classifies examples in batches.

    Args:
        featurize: The model's featurizer.
        run: The function that runs the model on a list of batches.
        pad_token_id: The tokenizer's padding id.
        batch_tokens: The maximum number of tokens in a batch.
        workers: The number of batches that `run` processes in parallel.
        run_fp32: If `run` uses bf16, the function that repeats near ties in fp32.
    """

    featurize: Featurizer
    run: Runner
    pad_token_id: int
    batch_tokens: int
    workers: int = 1
    run_fp32: Runner | None = None

    @property
    def config(self) -> BaseConfig:
        """The model's config."""
        return self.featurize.config

    def __call__(self, examples: Iterable[Example], max_rows: int | None = None) -> Iterator[Prediction]:
        """Yield a prediction for each example. Input is read in chunks, so memory does not grow with it."""
        for chunk in iter_chunks(examples, WINDOW_ROWS, lambda example: len(example.text), WINDOW_CHARACTERS):
            features = self.featurize.encode(chunk)
            logits, indicator_logits = self._run_model(self.run, features, np.arange(len(chunk)), max_rows)
            if self.run_fp32 and len(ties := _find_near_ties(logits, self.config)):
                logits[ties] = self._run_model(self.run_fp32, features, ties, max_rows)[0]
            spans = (
                _decode_indicators(chunk, features, indicator_logits) if indicator_logits else features.indicator_spans
            )
            yield from create_predictions(chunk, logits, spans, self.config)

    def _run_model(
        self, run: Runner, features: FeatureBatch, rows: np.ndarray, max_rows: int | None
    ) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Return the logits of `rows`, and a `learned` model's indicator logits by position in `rows`."""
        lengths = features.lengths[rows].tolist()
        batches = group_by_length(lengths, self.batch_tokens, max_rows or WINDOW_ROWS, self.workers)
        inputs: list[Arrays] = [features.pad(rows[batch], self.pad_token_id) for batch in batches]
        logits = np.empty((len(rows), len(self.config.id2label)))
        indicator_logits: dict[int, np.ndarray] = {}
        for batch, output in zip(batches, run(inputs), strict=True):
            logits[batch] = output["logits"]
            indicator_logits.update(zip(batch, output.get("indicator_logits", ()), strict=False))
        check_finite(logits)
        return logits, indicator_logits


def create_predictions(
    examples: Sequence[Example],
    logits: np.ndarray,
    indicator_spans: Iterable[list[tuple[int, int]]],
    config: BaseConfig,
) -> Iterator[Prediction]:
    """Yield the prediction that each row of `logits` gives at the config's temperature."""
    labels, scaled_logits = config.labels, logits / config.temperature
    if not config.is_multi_label:
        scores, best_labels = softmax(scaled_logits), map(labels.__getitem__, logits.argmax(axis=1).tolist())
        yield from map(Prediction, examples, best_labels, scores.max(axis=1).tolist(), scores, indicator_spans, logits)
        return
    if config.negative_id is not None:
        scaled_logits[:, config.negative_id] = -scaled_logits[:, config.relation_ids].max(axis=1)
    scores = np.exp(-np.logaddexp(0, -scaled_logits))
    for index, (example, spans) in enumerate(zip(examples, indicator_spans, strict=True)):
        label_scores = {
            labels[label_id]: float(scores[index, label_id]) for label_id in select_label_ids(logits[index])
        }
        label, score = next(iter(label_scores.items()))
        yield Prediction(example, label, score, scores[index], spans, logits[index], label_scores)


def select_label_ids(logits: np.ndarray) -> list[int]:
    """Return the ids of a multi-label row's positive logits in descending order, or else the id of its highest.

    The negative label's logit is zero, so it is the highest if no relation holds.
    """
    return np.argsort(-logits, kind="stable")[: max((logits > 0).sum(), 1)].tolist()


def _decode_indicators(
    examples: Sequence[Example], features: FeatureBatch, indicator_logits: dict[int, np.ndarray]
) -> list[list[tuple[int, int]]]:
    indicators = []
    for index, (example, token_ends) in enumerate(zip(examples, features.split_column("token_ends"), strict=True)):
        marked_ends = [end for end in compress(token_ends, (indicator_logits[index] > 0).tolist()) if end]
        extent = Span(0, len(example.text))
        indicators.append(find_words_at(example.text, marked_ends, extent, example.head, example.tail))
    return indicators


def _find_near_ties(logits: np.ndarray, config: BaseConfig) -> np.ndarray:
    top_two = np.partition(logits, -2, axis=1)[:, -2:]
    margins = top_two[:, 1] - top_two[:, 0]
    if config.is_multi_label:
        margins = np.minimum(margins, np.abs(logits[:, config.relation_ids]).min(axis=1))
    return np.flatnonzero(margins < BF16_LOGIT_MARGIN)


def softmax(logits: np.ndarray) -> np.ndarray:
    """Return the softmax of each row."""
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)
