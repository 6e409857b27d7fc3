"""The OpenAPI description of the JSON API, for the model that is served."""

from typing import Any

from .. import __version__
from ..extraction.pairing import MAX_PAIRS
from ..model.base_config import BaseConfig
from ..model.markup import TAG_SYNTAX_EXAMPLE
from .api import MAX_BODY_BYTES, MAX_INPUTS, PLAIN_TEXT_EXAMPLE, get_limit_names
from .service import MAX_CHARACTERS, MAX_RELATIONS, get_top_label_count

Schema = dict[str, Any]

_STRING: Schema = {"type": "string"}
_OFFSET: Schema = {"type": "integer", "minimum": 0}
_SCORE: Schema = {"type": "number", "minimum": 0, "maximum": 1}
_INDICATOR = _STRING | {"description": "The words that signal the relation."}
_LIMITS = {
    "min_score": _SCORE | {"description": "The minimum score of a relation."},
    "min_far_score": _SCORE | {"description": "The minimum score where the path is longer than 1."},
    "max_distance": {"type": "number", "minimum": 0, "description": "The maximum number of words between entities."},
    "max_path": {"type": "number", "minimum": 1, "description": "The maximum path length between entities."},
}


def create_openapi_document(config: BaseConfig) -> Schema:
    """Return the OpenAPI 3.1 document. It lists the model's labels, and the routes and parameters that apply to it."""
    paths = {
        "/extract": {"post": _describe_extraction(config)},
        "/health": {
            "get": {
                "operationId": "getHealth",
                "summary": "Check that the server is running",
                "responses": {"200": _describe_json("It is running.", _create_object(status={"const": "ok"}))},
            }
        },
    }
    if config.task == "classification":
        paths = {"/": {"post": _describe_classification(config)}} | paths
    description = (
        f"Finds relations between entities in text. A request has at most {MAX_INPUTS} inputs, {MAX_CHARACTERS:,} "
        f"characters, {MAX_PAIRS:,} pairs for a classifier and {MAX_RELATIONS:,} relations. Offsets count Unicode "
        "code points from 0, and exclude the end."
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "Indicator BERT", "version": __version__, "description": description},
        "paths": paths,
        "components": {"schemas": _create_schemas(config)},
    }


def _create_schemas(config: BaseConfig) -> dict[str, Schema]:
    label, span = _STRING | {"enum": config.labels}, _refer_to("Span")
    given_span = _create_object(["start", "end"], start=_OFFSET, end=_OFFSET, type=_STRING)
    entity = {"oneOf": [given_span, _STRING | {"description": "The entity's text."}]}
    return {
        "Pair": _create_object(["text"], text=_STRING, head=entity, tail=entity, head_type=_STRING, tail_type=_STRING),
        "Document": _create_object(["text"], id=_STRING, text=_STRING, entities=_create_array(given_span)),
        "Span": _create_object(["text", "start", "end"], text=_STRING, start=_OFFSET, end=_OFFSET, type=_STRING),
        "LabelScore": _create_object(label=label, score=_SCORE, indicator=_INDICATOR),
        "Relation": _create_object(
            document=_STRING,
            head=span,
            tail=span,
            label=label,
            score=_SCORE,
            indicator=_INDICATOR,
            indicator_spans=_create_array(_create_array(_OFFSET) | {"minItems": 2, "maxItems": 2}),
            sentence=span,
        ),
        "DocumentResult": _create_object(entities=_create_array(span), relations=_create_array(_refer_to("Relation"))),
        "Error": _create_object(error=_STRING),
    }


def _describe_classification(config: BaseConfig) -> Schema:
    top_k = {"type": ["integer", "null"], "minimum": 1, "default": get_top_label_count(config)}
    parameters = {
        "top_k": top_k | {"description": "The maximum number of labels per input. null gives all."},
        "function_to_apply": _STRING | {"description": "For the Hub's clients. It must be softmax, and has no effect."},
    }
    result = _describe_json(
        "For each input, its labels by descending score.", _create_array(_create_array(_refer_to("LabelScore")))
    )
    operation = _describe_operation("Pair", TAG_SYNTAX_EXAMPLE, parameters, result)
    return {"operationId": "classifyPairs", "summary": "Classify tagged sentences or entity pairs"} | operation


def _describe_extraction(config: BaseConfig) -> Schema:
    parameters = {name: _LIMITS[name] for name in get_limit_names(config)}
    parameters["return_entities"] = {"type": "boolean", "default": False}
    result = _describe_json(
        "The relations of all inputs or, with return_entities, one result per input.",
        {"anyOf": [_create_array(_refer_to("Relation")), _create_array(_refer_to("DocumentResult"))]},
    )
    operation = _describe_operation("Document", PLAIN_TEXT_EXAMPLE, parameters, result)
    return {"operationId": "extractRelations", "summary": "Find the relations in plain text"} | operation


def _describe_operation(record_name: str, example_input: str, parameters: dict[str, Schema], result: Schema) -> Schema:
    input_types = [_STRING, _refer_to(record_name)]
    body = _create_object(
        ["inputs"],
        inputs={"oneOf": [*input_types, _create_array({"oneOf": input_types}) | {"maxItems": MAX_INPUTS}]},
        parameters=_create_object([], **parameters) | {"additionalProperties": False},
    )
    retry_after = {"description": "The number of seconds to wait.", "schema": {"type": "integer"}}
    return {
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": body, "example": {"inputs": example_input}}},
        },
        "responses": {
            "200": result,
            "400": _describe_json("The request is invalid or exceeds a limit.", _refer_to("Error")),
            "413": {"description": f"The body exceeds {MAX_BODY_BYTES:,} bytes."},
            "503": _describe_json("The queue is full, or the server is shutting down.", _refer_to("Error"))
            | {"headers": {"Retry-After": retry_after}},
        },
    }


def _describe_json(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _create_object(required: list[str] | None = None, /, **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties) if required is None else required}


def _create_array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _refer_to(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}
