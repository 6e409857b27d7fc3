"""The page's results and messages, without a browser."""

import csv
import io
import re
from itertools import combinations

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from indicator_bert import Document, Span, load_pipeline
from indicator_bert.model.extractions import ExtractedRelation, Extraction
from indicator_bert.serving.graph import MAX_GRAPH_EDGES, create_graph
from indicator_bert.serving.rendering import split_entities
from support.server_process import send_request
from support.tiny_models import FIRE, create_model

LID = "The <e1>lid</e1> of the <e2>jar</e2> is stuck."


def analyze(server, text):
    return send_request(f"{server.url}/page/results", text.encode()).content


def read_pairs(content):
    rows = csv.DictReader(io.StringIO(content["csv"].removeprefix("\ufeff")))
    return [(row["document"], row["head"], row["tail"]) for row in rows]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{FIRE}\r\n\r\n{LID}\n", [("1", "fire", "fuel"), ("3", "lid", "jar")]),
        (f"{FIRE} {LID}", [("1", "fire", "fuel"), ("1", "lid", "jar")]),
        (FIRE.replace(" caused ", "\ncaused "), [("1", "fire", "fuel")]),
        ("<e1>Ann</e1> left, and <e1>she</e1> took the <e2>car</e2>.", [("1", "she", "car")]),
    ],
    ids=["two lines", "one line", "wrapped", "two mentions"],
)
def test_each_tagged_sentence_gets_its_own_row(english, text, expected):
    assert read_pairs(analyze(english, text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "The box is empty."),
        ("<e1>Rust ate the <e2>gate</e2>", "<e1> is never closed."),
        (f"{FIRE}\nThe <e1>lid</e1> is stuck.", "Line 2: <e2> is missing."),
        (f"{FIRE}\nIt rained.", "Line 2: No entities are tagged."),
        ("It rained. " * 10_000, "The text has 110,000 characters"),
        ("a" * 20_001, "No sentence ends here."),
        ("It\0rained.", "The text has NUL characters"),
        (("box in " * 2800 + "box.\n\n") * 5, "The entities make more than the limit of 10,000 pairs."),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_messages_use_the_terms_of_the_page(english, text, message):
    error = analyze(english, text)["error"]
    assert error.startswith(message)
    assert not re.search(r"Row \d|Document|Send|request|--\w|indicator-bert", error)


def test_typed_classifier_asks_for_types_in_the_tags(start_server, encoder):
    model = create_model(encoder, negative_label="Other", type_pairs=[["EVENT", "THING"]])
    server = start_server(load_pipeline(model))
    assert '<e1 type="EVENT">' in analyze(server, FIRE)["error"]
    assert "--ner_model" in analyze(server, "It rained.")["error"]


def test_multi_label_model_gives_every_label_that_holds(start_server, encoder):
    model = create_model(encoder, list("abcdefg"), problem_type="multi_label_classification")
    model.head.classifier.weight.data.zero_()
    model.head.classifier.bias.data = torch.tensor([6.0, 5, 4, 3, 2, 1, -1])
    server = start_server(load_pipeline(model), can_extract=False)
    content = analyze(server, FIRE)
    assert content["status"] == "Classified 1 sentence."
    assert read_pairs(content) == [("1", "fire", "fuel")] * 6
    assert [result["label"] for result in send_request(server.url, {"inputs": FIRE}).content[0]] == list("abcdef")


def test_plain_text_without_negative_label_is_refused_with_the_reason(without_negative_label):
    assert 'no label for "no relation"' in analyze(without_negative_label, "It rained.")["error"]


def test_extraction_model_refuses_tags(extraction):
    assert "Remove the e1 and e2 tags" in analyze(extraction, FIRE)["error"]


def create_extraction(text, triples):
    """Each triple has the indices of two words of `text`, and a label."""
    spans = [Span(*match.span(), "THING") for match in re.finditer(r"\w+", text)]
    relations = [
        ExtractedRelation(spans[head], spans[tail], label, index / 100, [], Span(0, len(text)))
        for index, (head, tail, label) in enumerate(triples)
    ]
    return Extraction(Document("1", text), spans, relations)


def test_graph_merges_mentions_and_follows_the_direction_of_a_label():
    triples = [(0, 1, "eats"), (2, 3, "eats"), (3, 4, "holds(e2,e1)"), (5, 6, "feeds")]
    graph = create_graph(create_extraction("Rust gate rust gate post rain moss", triples))
    assert [
        [(edge.source.text, edge.label, edge.target.text) for edge in component.edges] for component in graph.components
    ] == [[("Rust", "eats", "gate"), ("post", "holds", "gate")], [("rain", "feeds", "moss")]]


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7), st.sampled_from("xy")), max_size=60))
def test_graph_edges_never_share_a_row_or_a_stretch_of_a_lane(triples):
    graph = create_graph(create_extraction("a b c d e f g h", triples))
    assert sum(len(component.edges) for component in graph.components) == min(len(set(triples)), MAX_GRAPH_EDGES)
    for component in graph.components:
        rows = [y for edge in component.edges for y in (edge.source_y, edge.target_y)]
        assert len(set(rows)) == len(rows)
        for edge in component.edges:
            assert edge.source.y < edge.source_y < edge.source.y + edge.source.height
            assert edge.target.y < edge.target_y < edge.target.y + edge.target.height
        for first, second in combinations(component.edges, 2):
            upper, lower = sorted(sorted((edge.source_y, edge.target_y)) for edge in (first, second))
            assert first.lane_x != second.lane_x or upper[1] < lower[0]


@given(st.sets(st.builds(lambda start, length: Span(start, start + length), st.integers(0, 14), st.integers(1, 6))))
def test_entity_chunks_keep_the_text_and_end_each_entity_once(entities):
    text, offset, ends = "abcdefghijklmnopqrst", 0, []
    chunks = list(split_entities(text, list(entities)))
    for chunk in chunks:
        offset += len(chunk.text)
        ends += [(entity, offset) for entity in chunk.ending_entities]
    assert "".join(chunk.text for chunk in chunks) == text
    assert sorted(ends) == sorted((entity, entity.end) for entity in entities)
