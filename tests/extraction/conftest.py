import pytest

from indicator_bert import load_pipeline
from support.extraction_helpers import save_classifier


@pytest.fixture(scope="session")
def untyped_model(encoder, tmp_path_factory):
    """A classifier that gives every pair the label `causes(e2,e1)`, and has no default limits."""
    labels = ["causes(e1,e2)", "causes(e2,e1)", "Other"]
    directory = tmp_path_factory.mktemp("untyped")
    return save_classifier(encoder, directory, labels, [0, 4, -20], negative_label="Other", negative_share=0.5)


@pytest.fixture(scope="session")
def classify(untyped_model):
    return load_pipeline(untyped_model)


@pytest.fixture(scope="session")
def typed_model(encoder, tmp_path_factory):
    """A classifier that relates each THING to each CAUSE with the label `damaged by`."""
    config_values = {"negative_label": "none", "type_pairs": [["THING", "CAUSE"]]}
    return save_classifier(encoder, tmp_path_factory.mktemp("typed"), ["damaged by", "none"], [9, 0], **config_values)
