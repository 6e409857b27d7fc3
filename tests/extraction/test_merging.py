import pytest

from indicator_bert.data.facts import Fact
from indicator_bert.extraction.merging import merge_relations
from indicator_bert.model.base_config import BaseConfig

LABELS = ["causes(e1,e2)", "causes(e2,e1)", "near", "Other"]
CONFIG = BaseConfig(id2label=dict(enumerate(LABELS)), negative_label="Other", symmetric_labels=["near"])


def create_relation(head, label, tail, score=0.5, document="1", sentence=None):
    return {
        "document": document,
        "head": {"text": head, "start": 0, "end": 1},
        "tail": {"text": tail, "start": 2, "end": 3},
        "label": label,
        "score": score,
        "indicator": "",
        "sentence": {"text": sentence or f"{head} {tail}", "start": 0, "end": 3},
    }


def get_rows(facts, *names):
    return [tuple(fact[name] for name in ("head", "label", "tail", *names)) for fact in facts]


def test_spellings_and_orders_of_a_fact_are_merged():
    relations = [
        create_relation("Bacteria", "causes(e1,e2)", "infection", 0.8),
        create_relation("Infec-\ntion", "causes(e2,e1)", "bacteria", 0.5),
        create_relation("infection", "causes(e1,e2)", "bacteria", 0.6),
        create_relation("pot", "near", "café", 0.4),
        create_relation("cafe\u0301", "near", "pot", 0.5),
    ]
    assert get_rows(merge_relations(relations, CONFIG), "count", "score") == [
        ("Bacteria", "causes", "infection", 2, pytest.approx(1 - 0.2 * 0.5)),
        ("café", "near", "pot", 2, pytest.approx(1 - 0.6 * 0.5)),
        ("infection", "causes", "bacteria", 1, pytest.approx(0.6)),
    ]


def test_evidence_is_the_three_best_sentences():
    scores = [0.3, 0.9, 0.1, 0.7, 0.8]
    relations = [create_relation("a", "near", "b", score, str(score), f"Sentence {score}") for score in scores]
    [fact] = merge_relations(relations, CONFIG)
    assert fact["count"] == 5
    assert [item["document"] for item in fact["evidence"]] == ["0.9", "0.8", "0.7"]


def test_copies_of_a_sentence_do_not_raise_the_score_or_displace_evidence():
    copies = [create_relation("a", "near", "b", 0.6, str(index)) for index in range(5)]
    [fact] = merge_relations([*copies, create_relation("b", "near", "a", 0.5, "other")], CONFIG)
    assert fact["score"] == pytest.approx(1 - 0.4 * 0.5)
    assert [item["document"] for item in fact["evidence"]] == ["0", "other", "1"]


def test_known_facts_are_not_new(caplog):
    relations = [
        create_relation("fire", "causes(e2,e1)", "fuel", 0.9),
        create_relation("fire", "causes(e1,e2)", "fuel", 0.8),
        create_relation("pot", "near", "jar", 0.7),
    ]
    known_facts = [Fact("FUEL", "Causes", "fire"), Fact("jar", "near", "pot"), Fact("a", "owns", "b")]
    assert get_rows(merge_relations(relations, CONFIG, known_facts), "new") == [
        ("fuel", "causes", "fire", False),
        ("fire", "causes", "fuel", True),
        ("pot", "near", "jar", False),
    ]
    assert "match no result: owns" in caplog.text
