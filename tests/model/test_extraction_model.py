import json
import pickle
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from math import exp, log

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from indicator_bert import Document, IndicatorBertForRelationClassification, InputError, Relation, Span
from indicator_bert.model.extraction_features import ExtractionFeaturizer, pad_windows
from indicator_bert.model.losses import compute_multi_label_loss
from indicator_bert.model.pipeline_extraction import RelationExtractionPipeline
from support.tiny_models import ARCHITECTURES, create_documents, create_extraction_model

DOCUMENTS = create_documents(12, seed=1)
TEXTS = [document.text for document in DOCUMENTS]
REMOTE_CODE_SCRIPT = """
import json, sys
sys.modules["indicator_bert"] = sys.modules["textblob"] = None
import transformers

extract = transformers.pipeline("relation-extraction", model=sys.argv[1], trust_remote_code=True)
print(json.dumps([type(extract.model).__name__, extract(sys.argv[2:], return_entities=True)]))
"""


def create_pipeline(encoder, documents=None, **config_values):
    model = create_extraction_model(encoder, documents, **config_values)
    return RelationExtractionPipeline(model, model.load_tokenizer(), task="relation-extraction", device="cpu")


def approximate(relations):
    return [relation | {"score": pytest.approx(relation["score"], abs=1e-4)} for relation in relations]


def build_batch(model, documents):
    tokenizer = model.load_tokenizer()
    rows = ExtractionFeaturizer(model.config, tokenizer.backend_tokenizer).build_training_rows(documents)
    return {name: torch.from_numpy(array) for name, array in pad_windows(rows, tokenizer.pad_token_id).items()}


@pytest.fixture(scope="module")
def extract(encoder):
    return create_pipeline(encoder, max_seq_length=32)


def test_multi_label_loss_matches_its_formula():
    loss = compute_multi_label_loss(torch.tensor([[1.0, -2.0, 0.5]] * 2), torch.tensor([[1, 0, 1], [0, 0, 0]]).bool())
    expected = [log(1 + exp(-2)) + log(1 + exp(-1)) + log(1 + exp(-0.5)), log(1 + exp(1) + exp(-2) + exp(0.5))]
    assert loss.tolist() == pytest.approx(expected)


def test_relation_loss_weight_scales_all_but_the_entity_loss(encoder):
    model = create_extraction_model(encoder).eval()
    batch = build_batch(model, DOCUMENTS)
    total_loss, relation_loss = model(**batch).loss, model(**batch | {"boundary_mask": None}).loss
    model.config.relation_loss_weight = 0.25
    assert 0 < relation_loss < total_loss
    torch.testing.assert_close(model(**batch).loss, total_loss - 0.75 * relation_loss)


@pytest.mark.parametrize("weight", [0.0, -1.0, float("inf"), float("nan")])
def test_invalid_relation_loss_weight_is_refused(encoder, weight):
    with pytest.raises(InputError, match="relation_loss_weight"):
        create_extraction_model(encoder, relation_loss_weight=weight)


def test_config_follows_from_the_training_documents(encoder):
    config = create_extraction_model(encoder).config
    assert (config.labels, config.entity_types) == (["damages", "feeds"], ["CAUSE", "THING"])
    assert config.type_pairs == [["CAUSE", "THING"]]
    assert config.max_pair_distance > 0
    assert not config.nested_entities


def test_pairs_stay_within_a_sentence_when_no_training_relation_crosses_one(encoder):
    single_sentences = [document for document in create_documents(40) if len(document.relations) == 1]
    extract = create_pipeline(encoder, single_sentences)
    document = replace(DOCUMENTS[0], text="The fire rose. The box fell.", relations=[])
    assert extract(replace(document, entities=[Span(4, 8, "CAUSE"), Span(19, 22, "THING")]), min_score=0) == []


def test_every_weight_gets_a_gradient(encoder):
    model = create_extraction_model(encoder)
    model(**build_batch(model, DOCUMENTS)).loss.backward()
    # Softmax ignores a shift of all its inputs, so the keys' bias has no gradient in any transformer.
    assert [name for name, weight in model.named_parameters() if not weight.grad.any() and "key.bias" not in name] == []


def test_loss_is_the_mean_over_windows_and_ignores_padding(encoder):
    model = create_extraction_model(encoder)
    losses = [model(**build_batch(model, [document])).loss.item() for document in DOCUMENTS]
    assert model(**build_batch(model, DOCUMENTS)).loss.item() == pytest.approx(sum(losses) / len(losses), rel=1e-4)


def test_indicator_targets_are_the_rules_words(encoder):
    model, text = create_extraction_model(encoder), "The fire was caused by the old box."
    head, tail = Span(4, 8, "CAUSE"), Span(31, 34, "THING")
    batch = build_batch(model, [Document("1", text, [head, tail], [Relation(head, tail, "feeds")])])
    token_ids = batch["input_ids"][0, batch["indicator_labels"][0, :, 1]]
    assert model.load_tokenizer().decode(token_ids) == "was caused by"


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_results_do_not_depend_on_batch_mates(get_encoder, architecture):
    extract = create_pipeline(get_encoder(architecture), max_seq_length=32)
    records = [{"id": index, "text": text} for index, text in enumerate(TEXTS[:6])] + DOCUMENTS[:6]
    together = extract(records)
    assert any(together)
    assert together == [approximate(extract(record)) for record in records]


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(["The", "fire", "box", ". ", "\n", "\r\n", "  ", "😀", "کیف", "\u200f", "é"]), max_size=60)
)
def test_found_entities_are_distinct_disjoint_and_have_document_offsets(extract, words):
    text = " ".join(words)
    result = extract(text, return_entities=True)
    entities = sorted(result["entities"], key=lambda entity: entity["start"])
    assert all(text[entity["start"] : entity["end"]] == entity["text"] == entity["text"].strip() for entity in entities)
    assert all(first["end"] <= second["start"] for first, second in pairwise(entities))
    triples = [
        (relation["head"]["start"], relation["tail"]["start"], relation["label"]) for relation in result["relations"]
    ]
    assert len(set(triples)) == len(triples)
    assert all(relation[role] in entities for relation in result["relations"] for role in ("head", "tail"))


def test_nested_entities_are_found_where_the_training_data_has_them(encoder):
    outer, inner = Span(4, 14, "THING"), Span(4, 7, "CAUSE")
    documents = [Document("1", "The old bottle fell.", [outer, inner], [Relation(inner, outer, "describes")])]
    entities = create_pipeline(encoder, documents)(TEXTS[0], return_entities=True)["entities"]
    offsets = [(entity["start"], entity["end"]) for entity in entities]
    assert any(start <= inner_start < inner_end < end for start, end in offsets for inner_start, inner_end in offsets)
    assert not any(
        start < other_start < end < other_end for start, end in offsets for other_start, other_end in offsets
    )


def test_a_pair_can_have_several_labels_and_a_symmetric_one_comes_once(encoder):
    extract = create_pipeline(encoder, symmetric_labels=["feeds"])
    document = Document("1", "The box met the fire.", [Span(4, 7, "thing"), Span(16, 20, "Cause")])
    triples = [(relation["head"]["text"], relation["label"]) for relation in extract(document, min_score=0)]
    assert sorted(triples) == [("box", "damages"), ("box", "feeds"), ("fire", "damages")]


def test_documents_without_text_or_entities_get_empty_results(extract):
    assert extract(["", " \n", {"text": "The fire.", "entities": []}]) == [[], [], []]


@pytest.mark.parametrize(
    ("document", "options", "message"),
    [
        ({"text": "The fire.", "entities": [[4, 8, "DATE"]]}, {}, "type='DATE'.*CAUSE, THING"),
        (
            {"text": "a " * 9, "entities": [[i, j, "THING"] for i in range(0, 17, 2) for j in range(i + 1, 18, 2)]},
            {},
            "45 entities, and the limit is 32",
        ),
        ("The fire.", {"min_score": 90}, "from 0 to 1"),
        ("The fire.", {"top_k": 2}, "not top_k"),
    ],
)
def test_invalid_input_is_refused(extract, document, options, message):
    with pytest.raises(InputError, match=message):
        extract(document, **options)


def test_a_pickled_pipeline_gives_the_same_results(extract):
    texts = [*TEXTS[:2], "The [SEP] fire fell into the box."]
    assert pickle.loads(pickle.dumps(extract))(texts) == list(map(approximate, extract(texts)))


def test_remote_code_needs_neither_the_package_nor_a_parser(extract, tmp_path):
    extract.model.save_pretrained(tmp_path)
    extract.tokenizer.save_pretrained(tmp_path)
    output = subprocess.check_output([sys.executable, "-c", REMOTE_CODE_SCRIPT, tmp_path, *TEXTS[:3]], cwd=tmp_path)
    assert json.loads(output) == ["IndicatorBertForRelationExtraction", extract(TEXTS[:3], return_entities=True)]
    with pytest.raises(InputError, match="task='extraction'"):
        IndicatorBertForRelationClassification.from_pretrained(tmp_path)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta"])
def test_line_breaks_and_hyphenation_do_not_change_the_tokens(get_encoder, architecture):
    featurizer = create_pipeline(get_encoder(architecture)).predictor.featurize
    texts = ["The fire fell into the bottle.", "The  fire fell\ninto the bot-\r\ntle."]
    plain, wrapped = (next(featurizer.split_windows(Document("1", text))).tokens for text in texts)
    assert wrapped["id"].tolist() == plain["id"].tolist()
    assert wrapped["end"][-2] == len(texts[1]) - 1


def test_a_token_includes_its_decomposed_accent(extract):
    tokens = next(extract.predictor.featurize.split_windows(Document("1", "The water\u0301 fell"))).tokens
    assert tokens[["start", "end"]].tolist()[:2] == [(0, 3), (4, 10)]


def test_shape_ids_keep_the_case_and_the_spacing_that_the_tokenizer_discards(extract):
    featurize = extract.predictor.featurize
    inputs = featurize.get_entity_inputs(next(featurize.split_windows(Document("1", "the The THE (the ( the"))))
    assert inputs["shape_ids"].tolist() == [0, 1, 3, 5, 1, 2, 1, 1, 0]


@pytest.mark.parametrize(("is_training", "rate", "expected_share"), [(True, 0.5, 0.5), (True, 0, 0), (False, 0.5, 0)])
def test_only_training_masks_tokens_and_never_special_ones(encoder, is_training, rate, expected_share):
    model, seen_ids = create_extraction_model(encoder, token_mask_rate=rate).train(is_training), []
    tokenizer = model.load_tokenizer()
    rows = ExtractionFeaturizer(model.config, tokenizer.backend_tokenizer).build_training_rows(DOCUMENTS)
    batch = {name: torch.from_numpy(values) for name, values in pad_windows(rows, tokenizer.pad_token_id).items()}
    model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: seen_ids.append(inputs[0]))
    model(**batch)
    is_masked, is_text = torch.stack(seen_ids) == tokenizer.mask_token_id, batch["shape_ids"] > 0
    assert not is_masked[:, ~is_text].any()
    assert is_masked[:, is_text].float().mean() == pytest.approx(expected_share, rel=0.2)
