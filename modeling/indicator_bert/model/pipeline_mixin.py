"""The calling conventions of the two pipelines, shared by PyTorch and ONNX Runtime."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from .base_config import BaseConfig
from .documents import Document, as_documents
from .example import Example, InputError
from .extraction_predictor import ExtractionPredictor
from .extractions import Extraction, merge_extractions
from .predictor import Prediction, Predictor
from .records import as_examples, is_collection

# Stock pipeline options that have no effect: long input is always truncated, and batches are always padded.
_IGNORED_OPTIONS = {"truncation", "padding", "num_workers"}


def check_positive_integer(name: str, value: Any) -> None:
    """Raise `InputError` unless the option `name` is None or an integer from 1."""
    if value is not None and (isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1):
        raise InputError(f"{name}={value!r:.40} is invalid. Give an integer from 1, or None.")


class RelationPipelineMixin:
    """The steps of a transformers `Pipeline`, over a `predictor`."""

    predictor: Predictor
    _postprocess_params: Mapping[str, Any] = {}
    _batch_size: int | None = None

    def __call__(self, inputs: Any, batch_size: int | None = None, **kwargs: Any) -> list[Any]:
        """Classify one input or many.

        Args:
            inputs: A tagged sentence, a record or an `Example`; or an iterable, `Dataset` or `DataFrame` of them.
            batch_size: The maximum number of rows in a batch.
            **kwargs: `top_k`, the number of labels to return for each input. None returns all.

        Returns:
            A dict of `label`, `score` and `indicator` for each input, in input order. With `top_k`, a list of such
            dicts for each input; for a single input, that list itself. A multi-label model always gives such lists,
            of the labels that hold: at most `top_k` of them, while `top_k=None` gives the scores of all labels.

        Raises:
            InputError: If an input or an option is invalid.
        """
        check_positive_integer("batch_size", batch_size)
        is_single = not is_collection(inputs)
        options = {**self._postprocess_params, **self._sanitize_parameters(**kwargs)[2]}
        examples = self.preprocess([inputs] if is_single else inputs)
        results = self.postprocess(self._forward(examples, batch_size or self._batch_size), **options)
        return results[0] if is_single and isinstance(results[0], list) else results

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if unknown := set(options) - {"top_k", *_IGNORED_OPTIONS}:
            raise InputError(f"This pipeline takes top_k and batch_size, not {', '.join(sorted(unknown))}.")
        check_positive_integer("top_k", options.get("top_k"))
        return {}, {}, {"top_k": options["top_k"]} if "top_k" in options else {}

    def preprocess(self, inputs: Iterable[Any]) -> Iterable[Example]:
        """Convert the inputs to examples."""
        return as_examples(inputs)

    def _forward(self, examples: Iterable[Example], batch_size: int | None = None) -> Iterable[Prediction]:
        return self.predictor(examples, batch_size)

    def postprocess(self, predictions: Iterable[Prediction], **options: Any) -> list[Any]:
        """Convert the predictions to dicts, or with `top_k` to lists of dicts."""
        if BaseConfig.from_config(self.predictor.config).is_multi_label and options.get("top_k", 1) is not None:
            return [
                [
                    {"label": label, "score": score, "indicator": prediction.indicator}
                    for label, score in list((prediction.label_scores or {}).items())[: options.get("top_k")]
                ]
                for prediction in predictions
            ]
        if "top_k" not in options:
            return [
                {"label": prediction.label, "score": prediction.score, "indicator": prediction.indicator}
                for prediction in predictions
            ]
        labels = self.predictor.config.labels
        return [
            [
                {"label": labels[index], "score": float(prediction.scores[index]), "indicator": prediction.indicator}
                for index in np.argsort(-prediction.scores, kind="stable")[: options["top_k"]]
            ]
            for prediction in predictions
        ]


class ExtractionPipelineMixin:
    """The steps of a transformers `Pipeline`, over an extraction `predictor`."""

    predictor: ExtractionPredictor
    _forward_params: Mapping[str, Any] = {}
    _postprocess_params: Mapping[str, Any] = {}

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:
        """Extract the relations of one document or many.

        Args:
            inputs: A text, a record of `text` and optionally `id` and `entities`, or a `Document`; or an iterable,
                `Dataset` or `DataFrame` of them. A document's entities are found unless it has them.
            **kwargs: `min_score` replaces the model's threshold for relations. With `return_entities=True`, a
                document's result is a dict of `entities` and `relations`.

        Returns:
            For one document, the list of its relations, as the dicts that `extract` writes. For many, a list with
            that result for each.

        Raises:
            InputError: If an input or an option is invalid.
        """
        _, forward_options, postprocess_options = self._sanitize_parameters(**kwargs)
        extractions = self._forward(self.preprocess(inputs), **{**self._forward_params, **forward_options})
        results = self.postprocess(extractions, **{**self._postprocess_params, **postprocess_options})
        return results if is_collection(inputs) else results[0]

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if unknown := set(options) - {"min_score", "return_entities", "batch_size", *_IGNORED_OPTIONS}:
            raise InputError(f"This pipeline takes min_score and return_entities, not {', '.join(sorted(unknown))}.")
        forward_options = {name: options[name] for name in options.keys() & {"min_score"}}
        return {}, forward_options, {name: options[name] for name in options.keys() & {"return_entities"}}

    def preprocess(self, inputs: Any) -> Iterable[Document]:
        """Convert the inputs to documents."""
        return as_documents(inputs)

    def _forward(self, documents: Iterable[Document], min_score: float | None = None) -> Iterable[Extraction]:
        return self.predictor(documents, min_score)

    def postprocess(self, extractions: Iterable[Extraction], return_entities: bool = False) -> list[Any]:
        """Return one result per document."""
        results: list[Any] = []
        for document, entities, relations in merge_extractions(extractions):
            records = [relation.to_dict(document) for relation in relations]
            if return_entities:
                results.append({"entities": [span.to_dict(document.text) for span in entities], "relations": records})
            else:
                results.append(records)
        return results
