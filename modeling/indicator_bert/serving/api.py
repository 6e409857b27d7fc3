"""The JSON API: the validation of a request's body, and the content of its response."""

import json
from typing import Any

from ..hub_card.handler import parse_top_k
from ..model.base_config import BaseConfig
from ..model.documents import as_documents
from ..model.example import InputError
from ..model.extractions import merge_extractions
from ..model.markup import TAG_SYNTAX_EXAMPLE
from ..model.records import as_examples
from .service import Service, get_top_label_count

MAX_BODY_BYTES = 1_000_000
MAX_INPUTS = 256
# A body of this size is parsed on the event loop, and shares a batch with others.
MAX_SHORT_BODY_BYTES = 2000
PLAIN_TEXT_EXAMPLE = "The fire was caused by fuel."
_CLASSIFIER_LIMITS = ("min_score", "min_far_score", "max_distance", "max_path")


async def classify_body(service: Service, body: bytes) -> str:
    """Return the JSON response to `POST /`. It is ASCII, as are all of the API's responses."""
    if service.config.task == "extraction":
        raise InputError("POST / classifies tagged pairs, and this is an extraction model. Send text to POST /extract.")

    def classify_long_request() -> str:
        inputs, top_k = _parse_classification_body(body, service.config)
        return json.dumps(service.pipeline.postprocess(service.predict(list(as_examples(inputs))), top_k=top_k))

    if len(body) > MAX_SHORT_BODY_BYTES:
        return await service.scheduler.run_job(classify_long_request)
    inputs, top_k = _parse_classification_body(body, service.config)
    predictions = await service.batcher.predict(list(as_examples(inputs)))
    return json.dumps(service.pipeline.postprocess(predictions, top_k=top_k))


async def extract_body(service: Service, body: bytes) -> str:
    """Return the JSON response to `POST /extract`."""
    return await service.scheduler.run_job(lambda: json.dumps(_extract_records(service, body)))


def get_limit_names(config: BaseConfig) -> tuple[str, ...]:
    """Return the limits that a request to `POST /extract` can set."""
    return ("min_score",) if config.task == "extraction" else _CLASSIFIER_LIMITS


def _extract_records(service: Service, body: bytes) -> list[dict[str, Any]]:
    inputs, parameters = _parse_body(body, PLAIN_TEXT_EXAMPLE)
    limits, return_entities = _parse_extraction_parameters(parameters, service.config)
    records = []
    for document, entities, relations in merge_extractions(service.extract(list(as_documents(inputs)), limits)):
        relation_records = [relation.to_dict(document) for relation in relations]
        if return_entities:
            entity_records = [entity.to_dict(document.text) for entity in entities]
            records.append({"entities": entity_records, "relations": relation_records})
        else:
            records += relation_records
    return records


def _parse_body(body: bytes, example_input: str) -> tuple[list[Any], dict[str, Any]]:
    """Return the list of inputs and the parameters."""
    try:
        data = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body is not JSON in UTF-8 ({error}).") from None
    if not isinstance(data, dict) or "inputs" not in data:
        raise InputError(f'Send {{"inputs": "{example_input}"}}, or a list of inputs.')
    if misplaced := sorted(data.keys() & {"top_k", "return_entities", *_CLASSIFIER_LIMITS}):
        raise InputError(f'{misplaced[0]} is a parameter. Move it into "parameters": {{...}}.')
    parameters = data.get("parameters") or {}
    if not isinstance(parameters, dict):
        raise InputError(f"parameters is {parameters!r:.40}. Give an object of names and values.")
    inputs = data["inputs"] if isinstance(data["inputs"], list) else [data["inputs"]]
    if len(inputs) > MAX_INPUTS:
        raise InputError(f"There are {len(inputs):,} inputs, and the limit is {MAX_INPUTS}. Send several requests.")
    return inputs, parameters


def _parse_classification_body(body: bytes, config: BaseConfig) -> tuple[list[Any], int | None]:
    inputs, parameters = _parse_body(body, TAG_SYNTAX_EXAMPLE)
    try:
        return inputs, parse_top_k(parameters, get_top_label_count(config))
    except ValueError as error:
        raise InputError(str(error)) from None


def _parse_extraction_parameters(parameters: dict[str, Any], config: BaseConfig) -> tuple[dict[str, float], bool]:
    """Return the limits, whose ranges `Extractor` validates, and `return_entities`. A null value is the default."""
    names = (*get_limit_names(config), "return_entities")
    if unknown := sorted(parameters.keys() - names):
        raise InputError(f"The parameter {unknown[0]!r:.40} does not apply to this model. Use: {', '.join(names)}.")
    limits = {name: value for name, value in parameters.items() if value is not None}
    return_entities = limits.pop("return_entities", False)
    if not isinstance(return_entities, bool):
        raise InputError(f"return_entities is {return_entities!r:.40}. Give true or false.")
    for name, value in limits.items():
        if type(value) not in (int, float):
            raise InputError(f"{name} is {value!r:.40}. Give a number.")
    return limits, return_entities
