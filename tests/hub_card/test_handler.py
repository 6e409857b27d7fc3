import runpy

import pytest
from huggingface_hub import TextClassificationOutputElement

from indicator_bert import load_pipeline
from support.tiny_models import FIRE, SENTENCES


@pytest.fixture(scope="module")
def handler(trained):
    return runpy.run_path(str(trained / "handler.py"))["EndpointHandler"](str(trained))


def test_one_input_gives_the_list_of_lists_that_the_client_parses(handler, trained):
    response = handler({"inputs": FIRE, "parameters": {"top_k": 3, "function_to_apply": "softmax"}})
    # This is how `InferenceClient.text_classification` reads a response.
    labels = [element.label for element in TextClassificationOutputElement.parse_obj_as_list(response)[0]]
    assert labels == [output["label"] for output in load_pipeline(trained)(FIRE, top_k=3)]


@pytest.mark.parametrize(
    ("request_body", "expected_lengths"),
    [
        ({"inputs": SENTENCES[:2]}, [5, 5]),
        ({"inputs": {"text": "Rain brought floods", "head": "Rain", "tail": "floods"}, "parameters": None}, [5]),
        ({"inputs": [FIRE], "parameters": {"top_k": 1}}, [1]),
    ],
)
def test_each_input_gets_top_k_labels(handler, request_body, expected_lengths):
    assert [len(labels) for labels in handler(request_body)] == expected_lengths


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"top_k": -1}, "top_k=-1"),
        ({"top_k": True}, "top_k=True"),
        ({"top_k": "3"}, "top_k='3'"),
        ({"topk": 3}, "'topk' is unknown"),
        ({"function_to_apply": "sigmoid"}, "function_to_apply='sigmoid'"),
        ([3], "must be an object"),
    ],
)
def test_invalid_parameters_are_refused(handler, parameters, message):
    with pytest.raises(ValueError, match=message):
        handler({"inputs": FIRE, "parameters": parameters})
