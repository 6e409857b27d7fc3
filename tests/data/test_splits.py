from collections import Counter
from dataclasses import replace

import pytest

from indicator_bert import Document, Example, InputError, Span
from indicator_bert.data.splits import split_documents, split_validation
from indicator_bert.data.summary import summarize_splits
from indicator_bert.model.documents import Relation

HEAD, TAIL = Span(0, 1), Span(2, 3)


def create_examples(labels, pairs_per_sentence=1):
    return [
        Example(str(index), f"a b {index // pairs_per_sentence}", HEAD, TAIL, label)
        for index, label in enumerate(labels)
    ]


def test_each_label_is_held_out_in_proportion_and_stays_in_training():
    examples = create_examples(["a"] * 200 + ["b"] * 50 + ["once"])
    train, validation = split_validation(examples, 0.2, seed=1)
    assert Counter(example.label for example in validation) == {"a": 40, "b": 10}
    assert sorted(train + validation, key=lambda example: int(example.id)) == examples


def test_the_split_depends_only_on_the_seed():
    examples = create_examples("ab" * 50)
    assert split_validation(examples, 0.2, seed=1) == split_validation(examples, 0.2, seed=1)
    assert split_validation(examples, 0.2, seed=1) != split_validation(examples, 0.2, seed=2)


def test_the_pairs_of_a_sentence_stay_together():
    train, validation = split_validation(create_examples("aaabaacaaaaab" * 40, pairs_per_sentence=4), 0.25, seed=1)
    assert {example.text for example in train}.isdisjoint(example.text for example in validation)
    assert Counter(example.label for example in validation) == pytest.approx({"a": 100, "b": 20, "c": 10}, abs=3)


@pytest.mark.parametrize("field", ["document_id", "bag"])
def test_the_rows_of_a_document_or_bag_stay_together(field):
    examples = [replace(row, **{field: str(int(row.id) // 10)}) for row in create_examples("aaabaac" * 50)]
    train, validation = split_validation(examples, 0.2, seed=1)
    assert {getattr(example, field) for example in train}.isdisjoint(getattr(example, field) for example in validation)
    assert len(validation) == 70


def test_a_single_document_is_split_by_sentence():
    examples = [replace(example, document_id="only") for example in create_examples("ab" * 50)]
    assert len(split_validation(examples, 0.2, seed=1)[1]) == 20


def test_translations_stay_together():
    originals = create_examples("ab" * 50)
    translations = [replace(example, text=f"x y {example.id}") for example in originals]
    train, validation = split_validation(originals + translations, 0.2, seed=1, has_translations=True)
    assert {example.id for example in train}.isdisjoint(example.id for example in validation)
    assert len(validation) == 40


@pytest.mark.parametrize("fraction", [0.01, 10])
def test_an_unusable_fraction_is_refused(fraction):
    with pytest.raises(InputError, match="fraction"):
        split_validation(create_examples("aabb"), fraction, seed=1)


@pytest.mark.parametrize("seed", range(5))
def test_documents_are_split_with_every_label_in_training_and_copies_together(seed):
    labels = ["once"] + ["common"] * 19
    documents = [
        Document(str(index), f"a b {(index + 1) // 2}", [HEAD, TAIL], [Relation(HEAD, TAIL, label)])
        for index, label in enumerate(labels)
    ]
    train, validation = split_documents(documents, 0.5, seed)
    assert len(validation) in (10, 11)
    assert documents[0] in train
    assert {document.text for document in train}.isdisjoint(document.text for document in validation)


def test_a_single_document_cannot_be_held_out():
    with pytest.raises(InputError, match="--validation_file"):
        split_documents([Document("1", "a b", [HEAD, TAIL])], 0.5, seed=1)


def test_the_summary_does_not_show_a_missing_negative_label_as_a_name():
    summary = "\n".join(summarize_splits({"train": create_examples("ab")}, None, 0))
    assert 'No label means "no relation"' in summary
    assert "Negative label:" not in summary
