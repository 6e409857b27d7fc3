import pytest
import spacy

from indicator_bert import Extractor, InputError
from support.extraction_helpers import RUST, get_pair_texts, save_classifier

TEXTS = ["", RUST["text"], "No gate."]


@pytest.fixture
def nlp():
    nlp = spacy.blank("en")
    patterns = {"CAUSE": "Rust", "THING": "gate", "DATE": "Monday"}
    nlp.add_pipe("entity_ruler").add_patterns([{"label": label, "pattern": word} for label, word in patterns.items()])
    return nlp


def test_spacy_pipeline_finds_the_entities(typed_model, nlp, tmp_path):
    nlp.to_disk(tmp_path)
    assert get_pair_texts(Extractor(typed_model, spacy_model=str(tmp_path))(RUST["text"])) == ["gate Rust"]


def test_component_sets_relations_on_each_doc(typed_model, nlp, tmp_path):
    nlp.add_pipe("indicator_bert", config={"model": str(typed_model), "limits": {"max_distance": 5}})
    nlp.to_disk(tmp_path)
    docs = list(spacy.load(tmp_path).pipe(TEXTS))
    assert [get_pair_texts(doc._.relations) for doc in docs] == [[], ["gate Rust"], []]
    assert nlp(RUST["text"])._.relations == docs[1]._.relations
    assert spacy.tokens.Doc(nlp.vocab).from_bytes(docs[1].to_bytes())._.relations[0]["head"]["start"] == 13


def test_doc_with_only_unknown_types_is_logged_once(typed_model, nlp, caplog):
    nlp.add_pipe("indicator_bert", config={"model": str(typed_model)})
    assert [nlp("It is Monday.")._.relations for _ in range(2)] == [[], []]
    assert caplog.text.count("The entities have DATE") == 1


def test_skip_invalid_logs_an_overlong_sentence(typed_model, nlp, caplog):
    nlp.add_pipe("indicator_bert", config={"model": str(typed_model), "skip_invalid": True})
    assert get_pair_texts(nlp("Word " * 5000 + "end. " + RUST["text"])._.relations) == ["gate Rust"]
    assert "limit is 20,000" in caplog.text


def test_classifier_without_negative_label_needs_all_pairs(encoder, nlp, tmp_path):
    model = str(save_classifier(encoder, tmp_path, ["causes", "contains"], negative_share=0.5))
    with pytest.raises(InputError, match="all_pairs"):
        nlp.add_pipe("indicator_bert", config={"model": model})
    nlp.add_pipe("indicator_bert", config={"model": model, "all_pairs": True})
    assert get_pair_texts(nlp(RUST["text"])._.relations) == ["Rust gate", "gate Rust"]


def test_component_runs_in_two_processes(exported, nlp):
    nlp.add_pipe("indicator_bert", config={"model": str(exported), "limits": {"min_score": 0}})
    texts = ["The gate was caused by Rust.", "Rust caused the gate.", "No gate.", "Rust is inside the gate."]
    expected = [nlp(text)._.relations for text in texts]
    assert any(expected)
    docs = nlp.pipe(texts, n_process=2, batch_size=1)
    assert [doc._.relations for doc in docs] == expected
