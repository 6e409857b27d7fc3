import json
import random

import pytest

from indicator_bert.evaluation.document_scorer import DocumentResults
from indicator_bert.model.documents import Document, Relation
from indicator_bert.model.example import Span
from indicator_bert.model.extractions import ExtractedRelation, Extraction

TEXT = "Rust ate the gate. Then it ate the old fence."
RUST, GATE, FENCE = Span(0, 4, "AGENT"), Span(13, 17, "THING"), Span(35, 44, "THING")
DOCUMENT = Document("1", TEXT, [RUST, GATE, FENCE], [Relation(RUST, GATE, "eats"), Relation(RUST, FENCE, "eats")])


def create_extraction(document, relations, entities=None):
    predicted = [ExtractedRelation(*relation, 0.9, [], Span(0, len(document.text))) for relation in relations]
    return Extraction(document, document.entities if entities is None else entities, predicted)


def score_document(relations, entities=None, document=DOCUMENT, **options):
    extractions = [create_extraction(document, relations, entities)]
    return DocumentResults([document], extractions, extractions, **options)


def test_relation_across_sentences_counts_as_missed():
    summary = score_document([(RUST, GATE, "eats")]).summarize()
    assert summary["relation_recall_gold_entities"] == 0.5
    assert summary["relation_f1_gold_entities_within_sentence"] == 1


@pytest.mark.parametrize(
    ("relation", "strict", "overlap"),
    [
        ((RUST, FENCE, "eats"), 1, 1),
        ((RUST._replace(type="agent"), FENCE, "Eats"), 1, 1),
        ((FENCE, RUST, "eats(e2,e1)"), 1, 1),
        ((FENCE, RUST, "eats"), 0, 0),
        ((RUST, FENCE, "feeds"), 0, 0),
        ((RUST, FENCE._replace(type="AGENT"), "eats"), 0, 1),
        ((RUST, FENCE._replace(start=39), "eats"), 0, 1),
        ((RUST, Span(31, 34, "THING"), "eats"), 0, 0),
    ],
)
def test_strict_match_needs_both_spans_both_types_and_the_label(relation, strict, overlap):
    summary = score_document([relation]).summarize()
    assert summary["relation_precision"] == strict
    assert summary["relation_precision_overlap"] == overlap


def test_symmetric_label_matches_once_in_either_order():
    relations = [(GATE, RUST, "eats"), (RUST, GATE, "eats"), (FENCE, RUST, "eats")]
    counts = score_document(relations, symmetric_labels=["eats"]).to_dict()["per_label"]["eats"]
    assert (counts["correct"], counts["predicted"], counts["support"]) == (2, 2, 2)


@pytest.mark.parametrize(("label", "gold_count"), [("no_relation", 1), ("Other", 2)])
def test_negative_label_is_not_gold_but_an_annotated_other_is(label, gold_count):
    document = Document("1", TEXT, [RUST, GATE, FENCE], [Relation(RUST, GATE, "eats"), Relation(GATE, FENCE, label)])
    assert score_document([(RUST, GATE, "eats")], document=document).summarize()["relation_recall"] == 1 / gold_count


def test_untyped_predictions_are_compared_by_offsets():
    results = score_document([], [Span(0, 4), Span(13, 17), Span(39, 44)])
    assert results.summarize()["entity_f1"] == pytest.approx(2 / 3)
    assert "types are not compared" in str(results)


def test_results_without_an_entity_source_have_only_gold_entity_scores():
    results = DocumentResults([DOCUMENT], None, [create_extraction(DOCUMENT, [])], unreachable_count=1)
    values = json.loads(json.dumps(results.to_dict()))
    assert "relation_f1" not in values
    assert values["unreachable_share"] == 0.5
    assert "counted as missed: 1 (50.0%)" in str(results)


@pytest.mark.parametrize("seed", range(20))
def test_scores_follow_from_the_numbers_of_removed_and_added_relations(seed):
    generator, documents, extractions = random.Random(seed), [], []
    entities = [Span(2 * index, 2 * index + 1, generator.choice("AB")) for index in range(6)]
    pairs = [(head, tail) for head in entities for tail in entities if head.start < tail.start]
    correct_count = gold_count = predicted_count = 0
    for index in range(generator.randint(1, 5)):
        relations = [Relation(*pair, generator.choice(["near", "on"])) for pair in generator.sample(pairs, 9)]
        correct, missed, false = (relations[start : start + generator.randint(1, 3)] for start in (0, 3, 6))
        documents.append(Document(str(index), "a b c d e f", entities, correct + missed))
        swapped = [(tail, head, label if label == "near" else "on(e2,e1)") for head, tail, label in correct]
        extractions.append(create_extraction(documents[-1], false + swapped + correct[:1]))
        correct_count += len(correct)
        gold_count += len(correct + missed)
        predicted_count += len(correct + false)
    values = DocumentResults(documents, extractions, extractions, ["near"]).to_dict()
    assert values["relation_precision"] == pytest.approx(correct_count / predicted_count)
    assert values["relation_recall"] == pytest.approx(correct_count / gold_count)
    assert sum(counts["correct"] for counts in values["per_label"].values()) == correct_count
    lower, upper = values["relation_f1_interval"]
    assert lower < values["relation_f1"] < upper
