"""The JSON API's results, parameters, errors and description."""

import pytest
from fastapi.openapi.models import OpenAPI
from huggingface_hub import InferenceClient, constants
from hypothesis import given
from hypothesis import strategies as st

from indicator_bert import Extractor
from indicator_bert.model.markup import write_markup
from indicator_bert.serving import service
from support.server_process import send_request
from support.tiny_models import FIRE, SENTENCES, create_documents, read_sample

PLAIN_TEXT = " ".join(example.text for example in read_sample("test")[:30])


def approximate_scores(records):
    return [record | {"score": pytest.approx(record["score"], abs=1e-4)} for record in records]


def extract(server, inputs, **parameters):
    return send_request(f"{server.url}/extract", {"inputs": inputs, "parameters": parameters}).content


def test_one_input_gets_a_list_of_its_five_top_labels(english):
    expected = english.pipeline(FIRE, top_k=5)
    assert send_request(english.url, {"inputs": FIRE}).content == [approximate_scores(expected)]


@pytest.mark.parametrize("texts", [[], SENTENCES, [write_markup(example) for example in read_sample()[:100]]], ids=len)
def test_classification_matches_the_pipeline(english, texts):
    response = send_request(english.url, {"inputs": texts, "parameters": {"top_k": None}})
    assert response.content == list(map(approximate_scores, english.pipeline(texts, top_k=None)))


def test_inference_client_can_call_the_api(english, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    results = InferenceClient(english.url, token="unused").text_classification(FIRE, top_k=2)
    assert [result.label for result in results] == [result["label"] for result in english.pipeline(FIRE, top_k=2)]


@pytest.mark.parametrize("limits", [{}, {"min_score": 0.5}, {"max_distance": 2}, {"max_path": 1}], ids=str)
def test_request_limits_apply_over_the_server_limits(english, limits):
    expected = list(Extractor(english.pipeline, **{"min_score": 0} | limits)(PLAIN_TEXT))
    assert extract(english, PLAIN_TEXT, **limits) == approximate_scores(expected)


def test_request_limits_do_not_change_later_requests(english):
    relation_count = len(extract(english, PLAIN_TEXT))
    assert len(extract(english, PLAIN_TEXT, min_score=0.9)) < relation_count
    assert len(extract(english, PLAIN_TEXT)) == relation_count


@pytest.mark.parametrize("parameters", [{}, {"min_score": 0.7}], ids=str)
def test_extraction_model_matches_its_pipeline(extraction, parameters):
    texts = [document.text for document in create_documents(12)]
    expected = extraction.pipeline(texts, return_entities=True, **parameters)
    relations = [relation for result in expected for relation in result["relations"]]
    assert relations
    assert extract(extraction, texts, **parameters) == approximate_scores(relations)
    assert extract(extraction, texts, return_entities=True, **parameters) == [
        result | {"relations": approximate_scores(result["relations"])} for result in expected
    ]


def test_too_many_relations_are_refused(extraction, monkeypatch):
    monkeypatch.setattr(service, "MAX_RELATIONS", 3)
    text = " ".join(document.text for document in create_documents(10))
    assert "limit of 3 relations" in extract(extraction, text, min_score=0)["error"]


def test_classifier_without_negative_label_classifies_and_refuses_extraction(without_negative_label):
    assert send_request(without_negative_label.url, {"inputs": FIRE}).status == 200
    assert 'no label for "no relation"' in extract(without_negative_label, "The fire was caused by fuel.")["error"]


def test_model_without_tagger_names_the_parser_option(persian):
    assert "--parser" in extract(persian, "کتاب در کیف بود.")["error"]


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("", b"{", "not JSON"),
        ("", b"\xff\xfe\xfd", "not JSON"),
        ("", b"[" * 500_000, "not JSON"),
        ("", {"text": FIRE}, "inputs"),
        ("", {"inputs": 7}, "tagged sentence"),
        ("", {"inputs": [FIRE, "<e1>open"]}, "Row 2"),
        ("", {"inputs": {"text": "a b", "head": {"pos": 1}, "tail": {"indices": 3}}}, "Row 1"),
        ("", {"inputs": FIRE + "\ud800"}, "surrogate"),
        ("", {"inputs": FIRE, "parameters": {"top_k": "2"}}, "top_k"),
        ("", {"inputs": FIRE, "parameters": {"min_score": 0.5}}, "'min_score' is unknown"),
        ("", {"inputs": FIRE, "top_k": 2}, "top_k is a parameter"),
        ("", {"inputs": FIRE, "parameters": 2}, "parameters is 2"),
        ("", {"inputs": [FIRE] * 257}, "limit is 256"),
        ("", {"inputs": FIRE + "a" * 20_000}, "limit is 20,000"),
        ("", {"inputs": [FIRE + "a" * 19_000] * 6}, "limit is 100,000"),
        ("/extract", {"inputs": "It rained. " * 11_000}, "limit is 100,000"),
        ("/extract", {"inputs": "a" * 20_001}, 'limit is 20,000. Split it into sentences."}'),
        ("/extract", {"inputs": ["box in " * 2800] * 5}, "10,000 pairs"),
        ("/extract", {"inputs": None}, "no text"),
        ("/extract", {"inputs": "It rained.", "parameters": {"top_k": 2}}, "'top_k' does not apply"),
        ("/extract", {"inputs": "It rained.", "parameters": {"min_score": 2}}, "from 0 to 1"),
        ("/extract", {"inputs": "It rained.", "parameters": {"min_score": True}}, "Give a number"),
        ("/extract", {"inputs": "It rained.", "parameters": {"return_entities": "no"}}, "true or false"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_invalid_request_gets_400_with_the_cause(english, path, body, message):
    response = send_request(english.url + path, body)
    assert response.status == 400
    assert message in response.text


def test_extraction_model_refuses_classifier_requests(extraction):
    assert "POST /extract" in send_request(extraction.url, {"inputs": FIRE}).content["error"]
    assert "'max_path' does not apply" in extract(extraction, "It rained.", max_path=1)["error"]


def test_oversized_body_is_refused_before_it_is_read(english):
    response = send_request(english.url, b"", **{"Content-Length": "1000001"})
    assert (response.status, response.text) == (413, "Content Too Large")


def test_gradio_upload_route_is_disabled(english):
    assert send_request(f"{english.url}/gradio_api/upload", b"").status == 404


def test_health_route(english):
    assert send_request(f"{english.url}/health").content == {"status": "ok"}


@pytest.mark.parametrize(
    ("server_name", "paths"), [("english", ["/", "/extract", "/health"]), ("extraction", ["/extract", "/health"])]
)
def test_openapi_document_describes_the_served_model(request, server_name, paths):
    server = request.getfixturevalue(server_name)
    document = send_request(f"{server.url}/openapi.json").content
    assert list(OpenAPI.model_validate(document).paths) == paths
    for path in paths[:-1]:
        request_body = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        assert send_request(server.url + path, request_body["example"]).status == 200
    schema = document["components"]["schemas"]["Relation"]
    relation = extract(server, PLAIN_TEXT[:200])[0]
    assert set(relation) == set(schema["required"])
    assert relation["label"] in schema["properties"]["label"]["enum"]


KEYS = st.sampled_from(["text", "id", "tokens", "head", "tail", "start", "end", "type", "pos", "entities", "relations"])
LEAVES = st.sampled_from([None, True, -1, 0, 3, 7, 1e99, float("nan"), "", "a", "The fire burnt.", FIRE])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner), max_leaves=8)


@given(st.dictionaries(KEYS, VALUES), st.integers(0, 2))
def test_arbitrary_record_never_gives_a_server_error(english, extraction, record, url_index):
    url = [english.url, f"{english.url}/extract", f"{extraction.url}/extract"][url_index]
    assert send_request(url, {"inputs": {"text": "The fire burnt."} | record}).status in (200, 400)
