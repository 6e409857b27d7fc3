"""The entry point for Hugging Face Inference Endpoints. It runs from a checkpoint, without the package."""

import json
from pathlib import Path
from typing import Any

DEFAULT_TOP_K = 5
_TAGGED_SENTENCE = "The <e1>fire</e1> was caused by <e2>fuel</e2>."


class EndpointHandler:
    """Runs the checkpoint at `path` on the inputs of a request."""

    def __init__(self, path: str = "") -> None:
        # The server imports this module, and must start without transformers.
        from transformers import pipeline

        config = json.loads(Path(path, "config.json").read_bytes())
        self.is_extraction = config.get("task") == "extraction"
        self.default_top_k = get_default_top_k(config.get("problem_type"), len(config.get("id2label", ())))
        task = "relation-extraction" if self.is_extraction else "text-classification"
        self.pipeline = pipeline(task, model=path or ".", trust_remote_code=True)

    def __call__(self, data: dict[str, Any]) -> list[Any]:
        """Return the top labels of each input, or for an extraction model its relations.

        Args:
            data: `inputs` and optionally `parameters`. An input is a tagged sentence, or a text for an extraction
                model; or a record; or a list of those.

        Returns:
            One result per input, even for a single input: `InferenceClient` reads element 0.

        Raises:
            ValueError: If `inputs` is missing or invalid, or a parameter is unknown or invalid.
        """
        if not isinstance(data, dict) or "inputs" not in data:
            text = "The fire was caused by fuel." if self.is_extraction else _TAGGED_SENTENCE
            raise ValueError(f'Send {{"inputs": "{text}"}}, or a list of such texts.')
        inputs, parameters = data["inputs"], data.get("parameters")
        if self.is_extraction:
            options = _parse_extraction_options(parameters)
        else:
            options = {"top_k": parse_top_k(parameters, self.default_top_k)}
        return self.pipeline(inputs if isinstance(inputs, list) else [inputs], **options)


def _parse_extraction_options(parameters: Any) -> dict[str, Any]:
    if parameters is None:
        return {}
    if not isinstance(parameters, dict):
        raise ValueError('parameters must be an object, such as {"min_score": 0.7}.')
    if unknown := sorted(set(parameters) - {"min_score", "return_entities"}):
        raise ValueError(f"The parameter {unknown[0]!r:.40} is unknown. Use min_score or return_entities.")
    if not isinstance(return_entities := parameters.get("return_entities", False), bool):
        raise ValueError(f"return_entities={return_entities!r:.40} must be true or false.")
    return parameters


def get_default_top_k(problem_type: str | None, label_count: int) -> int:
    """Return the `top_k` of a request without one. A multi-label model returns all the labels that hold."""
    return label_count if problem_type == "multi_label_classification" else DEFAULT_TOP_K


def parse_top_k(parameters: Any, default: int = DEFAULT_TOP_K) -> int | None:
    """Validate the `parameters` of a classification request, and return `top_k`. None means all labels.

    Raises:
        ValueError: If a parameter is unknown or invalid.
    """
    if parameters is None:
        return default
    if not isinstance(parameters, dict):
        raise ValueError('parameters must be an object, such as {"top_k": 3}.')
    if unknown := sorted(set(parameters) - {"top_k", "function_to_apply"}):
        raise ValueError(f"The parameter {unknown[0]!r:.40} is unknown. Use top_k.")
    if (function := parameters.get("function_to_apply")) not in (None, "softmax"):
        raise ValueError(f"function_to_apply={function!r:.40} is not supported: the model determines its scores.")
    top_k = parameters.get("top_k", default)
    if top_k is not None and not (type(top_k) is int and top_k > 0):
        raise ValueError(f"top_k={top_k!r:.40} must be a positive integer, or null for all labels.")
    return top_k
