import math
import pickle
import shutil
from itertools import count, islice

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from indicator_bert import Document, Extractor, InputError, Span, load_pipeline
from indicator_bert.extraction import pairwise_strategy
from support.extraction_helpers import RUST, TEXT, get_pair_texts, save_classifier

LONG_LIST = ", ".join(["box"] * 150)


def test_nouns_are_paired_within_each_sentence(classify):
    relations = list(Extractor(classify)(TEXT))
    assert get_pair_texts(relations) == ["cook rice", "cook pot", "rice pot", "fire fuel"]
    relation = relations[-1]
    assert relation["head"] == {"text": "fire", "start": TEXT.index("fire"), "end": TEXT.index("fire") + 4}
    assert [TEXT[start:end] for start, end in relation["indicator_spans"]] == ["was", "caused", "by"]
    [expected] = classify("The <e1>fire</e1> was caused by <e2>fuel</e2>.")
    assert {name: relation[name] for name in expected} == pytest.approx(expected, abs=1e-5)


CHUNKS = ["The ", " pot ", " in ", "rice", ". ", "\n", "\r\n", "-\n", "😀", "کیف", "\u200f", "e\u0301", "\u00ad"]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(CHUNKS), max_size=30))
def test_offsets_count_characters_of_the_document(classify, chunks):
    text = "".join(chunks)
    for relation in Extractor(classify)(text):
        for part in (relation["head"], relation["tail"], relation["sentence"]):
            assert text[part["start"] : part["end"]].strip() == part["text"]


@pytest.mark.parametrize(
    ("text", "single_line", "expected_pair"),
    [
        ("The outage was caused by\nHurricane Sandy.", None, "outage Hurricane Sandy"),
        ("The fire was\r\n  caused by fuel.", "The fire was caused by fuel.", "fire fuel"),
        (
            "The infec-\ntion was caused by bac-\nteria.",
            "The infection was caused by bacteria.",
            "infec-\ntion bac-\nteria",
        ),
        ("The nai\u0308ve remark caused a me\u0302le\u0301e.", "The naïve remark caused a mêlée.", None),
        ("The q\u0303uark caused a fire.", None, "q\u0303uark fire"),
    ],
)
def test_line_breaks_and_decomposed_accents_do_not_change_relations(classify, text, single_line, expected_pair):
    relations = list(Extractor(classify)(text))
    expected = list(Extractor(classify)(single_line or text.replace("\n", " ")))
    assert [relation["score"] for relation in relations] == pytest.approx([relation["score"] for relation in expected])
    if expected_pair:
        assert get_pair_texts(relations) == [expected_pair]
    else:
        assert relations[0]["tail"]["text"] == "me\u0302le\u0301e"


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"max_path": 1}, ["cook rice", "rice pot", "fire fuel"]),
        ({"max_distance": 2}, ["cook rice", "rice pot"]),
        ({"min_far_score": 1}, ["cook rice", "rice pot", "fire fuel"]),
        ({"min_score": 1}, []),
    ],
)
def test_limit_filters_pairs(classify, limits, expected):
    assert get_pair_texts(Extractor(classify, **limits)(TEXT)) == expected


def test_copy_overrides_limits_and_leaves_the_original_unchanged(classify):
    original = Extractor(classify, max_path=1)
    limited = original.replace(classify, original.detector, max_distance=3)
    text = f"{TEXT} The smoke was caused by a very old fire."
    assert get_pair_texts(limited(text)) == ["cook rice", "rice pot", "fire fuel"]
    assert get_pair_texts(original(text)) == ["cook rice", "rice pot", "fire fuel", "smoke fire"]


def test_model_trained_on_mostly_related_pairs_has_default_limits(encoder, tmp_path):
    labels = ["causes(e1,e2)", "causes(e2,e1)", "Other"]
    model = save_classifier(encoder, tmp_path, labels, [20, 0, 0], negative_label="Other", negative_share=0.2)
    text = "The cook put rice into the pot near the stove."
    # A path of two steps is the limit, and passing another entity without a verb adds one.
    assert get_pair_texts(Extractor(model)(text)) == ["cook rice", "cook pot", "rice pot", "pot stove"]
    assert len(list(Extractor(model, max_path=math.inf)(text))) == math.comb(4, 2)


def test_pairs_with_the_negative_label_are_counted_and_not_returned(encoder, tmp_path):
    extract = Extractor(save_classifier(encoder, tmp_path, ["causes", "Other"], [0, 20], negative_label="Other"))
    assert list(extract("The fire was caused by fuel.")) == []
    assert extract.summary.filtered_pairs["without a relation (label Other)"] == 2


def test_classifier_without_negative_label_needs_all_pairs(encoder, tmp_path):
    model = save_classifier(encoder, tmp_path, ["causes", "contains"], negative_share=0.5)
    with pytest.raises(InputError, match=r'no label for "no relation".*all_pairs=True'):
        Extractor(model)
    assert get_pair_texts(Extractor(model, all_pairs=True)("The fire was caused by fuel.")) == [
        "fire fuel",
        "fuel fire",
    ]


def test_symmetric_relation_is_returned_once_with_the_higher_score(encoder, tmp_path):
    config_values = {"negative_label": "none", "negative_share": 0.5, "symmetric_labels": ["near"]}
    pipeline = load_pipeline(save_classifier(encoder, tmp_path, ["near", "none"], [3, 0], **config_values))
    both_orders = pipeline(["The <e1>pot</e1> is by the <e2>jar</e2>.", "The <e2>pot</e2> is by the <e1>jar</e1>."])
    assert [prediction["label"] for prediction in both_orders] == ["near", "near"]
    [relation] = Extractor(pipeline)("The pot is by the jar.")
    assert relation["score"] == pytest.approx(max(prediction["score"] for prediction in both_orders), abs=1e-6)


def test_tagged_text_is_refused(classify):
    with pytest.raises(InputError, match="indicator-bert predict"):
        list(Extractor(classify)("The <e1>fire</e1> was caused by <e2>fuel</e2>."))


def test_nan_score_is_an_error(encoder, tmp_path):
    model = save_classifier(encoder, tmp_path, ["causes", "Other"], [math.nan, 0], negative_label="Other")
    with pytest.raises(InputError, match="NaN"):
        list(Extractor(model)("The fire was caused by fuel."))


def test_typed_model_scores_only_the_type_pairs_that_it_saw(typed_model):
    [relation] = Extractor(typed_model)(RUST)
    assert relation["head"] == {"text": "gate", "start": 13, "end": 17, "type": "THING"}
    assert relation["tail"] == {"text": "Rust", "start": 0, "end": 4, "type": "CAUSE"}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (RUST["text"], "needs entities with types"),
        (RUST | {"entities": [(0, 4, "PER"), (13, 17, "LOC")]}, "LOC, PER, and the model knows CAUSE, THING"),
    ],
)
def test_typed_model_refuses_input_without_any_of_its_types(typed_model, document, message):
    with pytest.raises(InputError, match=message):
        list(Extractor(typed_model)(document))


def test_partly_unknown_types_are_reported_and_can_be_renamed(typed_model, caplog):
    document = RUST | {"entities": [(0, 4, "AGENT"), (13, 17, "THING")]}
    extract = Extractor(typed_model)
    assert list(extract(document)) == []
    assert extract.summary.unknown_types == {"AGENT": 1}
    assert "The entities have AGENT" in caplog.text
    assert get_pair_texts(Extractor(typed_model, type_map={"agent": "cause"})(document)) == ["gate Rust"]


def test_summary_accounts_for_every_pair(classify):
    extract = Extractor(classify, max_distance=3, min_score=1)
    list(extract([TEXT, ""]))
    assert str(extract.summary).splitlines() == [
        "documents: 2, entities: 6, pairs scored: 3, relations: 0",
        "pairs beyond max_distance or max_path: 1",
        "pairs below min_score or min_far_score: 3",
    ]


def test_every_document_gives_parts_with_each_entity_once(classify, monkeypatch):
    monkeypatch.setattr(pairwise_strategy, "PREDICTION_BATCH_SIZE", 2)
    documents = [Document("empty", ""), Document("long", "The fire was caused by fuel. " * 5)]
    parts = list(Extractor(classify).extract_documents(documents))
    assert [part.document.id for part in parts] == ["empty", "long", "long", "long"]
    expected = [Span(start, start + 4).shift(29 * index) for index in range(5) for start in (4, 23)]
    assert [entity for part in parts for entity in part.entities] == expected


def test_documents_without_pairs_are_not_read_far_ahead(classify):
    counter = count()
    documents = (Document(str(index), "", []) for index in counter)
    assert len(list(islice(Extractor(classify).extract_documents(documents), 3))) == 3
    assert next(counter) == pairwise_strategy.PREDICTION_BATCH_SIZE


def test_sentence_has_a_limit_on_pairs(classify, monkeypatch):
    with pytest.raises(InputError, match=r"character 0.*150 entities.*10,000 pairs"):
        next(Extractor(classify)(LONG_LIST))
    monkeypatch.setattr("indicator_bert.extraction.pairing.MAX_PAIRS", 1)
    assert get_pair_texts(Extractor(classify)("The leg hit the window.")) == ["leg window"]
    with pytest.raises(InputError, match="limit of 1 pairs"):
        list(Extractor(classify)("The table leg hit the window."))


def test_skip_invalid_skips_only_the_sentence(classify):
    extract = Extractor(classify, skip_invalid=True)
    assert get_pair_texts(extract(f"A {LONG_LIST}. The fire was caused by fuel.")) == ["fire fuel"]
    [skipped] = extract.summary.skipped
    assert (skipped.location, skipped.record["text"]) == ("1, character 0", f"A {LONG_LIST}.")


def test_long_sentence_is_cropped_around_the_pair(classify):
    text = "and so " * 1000 + "the fire was caused by fuel" + " and so" * 1000
    [relation] = Extractor(classify)(text)
    assert relation["head"]["start"] == text.index("fire")
    assert len(relation["sentence"]["text"]) < 3000


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The key was in a drum.", ["key drum"]),
        ("Slugs cause holes.", ["Slugs holes"]),
        ("For years, cooks have used a number of knives.", ["cooks knives"]),
        ("We bought apples and pears.", []),
        ("The fire spread because the wind rose.", []),
    ],
)
def test_adjacent_nouns_are_one_step_apart_if_a_word_links_them(classify, text, expected):
    assert get_pair_texts(Extractor(classify, max_path=1)(text)) == expected


def test_compound_is_one_entity_and_also_a_pair(classify):
    assert get_pair_texts(Extractor(classify)("The table leg hit the window.")) == ["table leg window", "table leg"]


@pytest.mark.parametrize(("opening", "closing"), ['""', "()", "“”"])
def test_unbalanced_quote_does_not_join_sentences(classify, opening, closing):
    text = f"So {opening}it began. " + "The fire was caused by fuel. " * 40 + f"So it ended{closing} too."
    assert get_pair_texts(Extractor(classify)(text)) == ["fire fuel"] * 40


def test_token_classification_model_finds_the_entities(classify, encoder, tmp_path):
    directory = shutil.copytree(encoder, tmp_path / "ner")
    ner = transformers.AutoModelForTokenClassification.from_pretrained(directory, id2label={0: "O", 1: "B-THING"})
    ner.classifier.bias.data = torch.tensor([0.0, 99.0])
    ner.save_pretrained(directory)
    extract = pickle.loads(pickle.dumps(Extractor(classify, ner_model=str(directory))))
    [relation] = extract("\n Rust ate")
    assert relation["tail"] == {"text": "ate", "start": 7, "end": 10, "type": "THING"}
    with pytest.raises(InputError, match="not trained to find entities"):
        Extractor(classify, ner_model=str(encoder))


def test_pickled_extractor_of_an_export_gives_the_same_relations(exported):
    extract = Extractor(exported, min_score=0)
    expected = list(extract(TEXT))
    assert expected
    assert list(pickle.loads(pickle.dumps(extract))(TEXT)) == expected
