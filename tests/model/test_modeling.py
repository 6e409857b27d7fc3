import json
import math

import pytest
import torch
from torch.nn.functional import cross_entropy

from indicator_bert import IndicatorBertConfig, IndicatorBertForRelationClassification, InputError
from indicator_bert.model.losses import LOSSES
from support.tiny_models import ARCHITECTURES, FIRE, LABELS, SENTENCES, compute_logits, create_model

EXCHANGED = "The <e2>fire</e2> was caused by <e1>fuel</e1>."


@pytest.mark.parametrize("syntax_embedding", [False, True])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_logits_depend_on_neither_padding_nor_batch_mates_nor_saving(
    get_encoder, architecture, syntax_embedding, tmp_path
):
    model = create_model(get_encoder(architecture), syntax_embedding=syntax_embedding)
    batch_logits = compute_logits(model, SENTENCES)
    torch.testing.assert_close(
        torch.cat([compute_logits(model, [sentence]) for sentence in SENTENCES]), batch_logits, atol=1e-5, rtol=0
    )
    model.save_pretrained(tmp_path)
    model.load_tokenizer().save_pretrained(tmp_path)
    reloaded = IndicatorBertForRelationClassification.from_pretrained(tmp_path)
    torch.testing.assert_close(compute_logits(reloaded, SENTENCES), batch_logits, atol=1e-5, rtol=0)


def test_a_new_syntax_embedding_does_not_change_the_logits(encoder):
    tagged = IndicatorBertForRelationClassification.from_encoder(encoder, LABELS, syntax_embedding=True).eval()
    plain = create_model(encoder)
    plain.head = tagged.head
    torch.testing.assert_close(compute_logits(tagged, SENTENCES), compute_logits(plain, SENTENCES))


def test_a_new_model_has_the_encoders_weights(encoder):
    from transformers import AutoModel

    pretrained = AutoModel.from_pretrained(encoder).state_dict()
    assert all(
        torch.equal(weight, pretrained[name]) for name, weight in create_model(encoder).encoder.state_dict().items()
    )


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("head", ["linear", "projected", "paper"])
def test_every_weight_and_every_pooled_vector_gets_a_gradient(encoder, head, loss):
    model = create_model(encoder, head=head, loss=loss, syntax_embedding=True)
    batch = model.featurize(SENTENCES, model.load_tokenizer())
    batch["dependency_ids"] = batch["pos_ids"]
    LOSSES[loss](model(**batch).logits, torch.tensor([0, 1, 2, 4]), model.config.negative_id).mean().backward()
    # Softmax ignores a shift of all its inputs, so the keys' bias has no gradient in any transformer.
    without_gradient = [
        name for name, weight in model.named_parameters() if not weight.grad.any() and "key.bias" not in name
    ]
    assert without_gradient == []
    input_layer = model.head.dense[0] if head == "paper" else model.head.classifier
    assert [bool(block.any()) for block in input_layer.weight.grad.split(16, dim=1)] == [True] * 4


def test_exchanging_the_entities_mirrors_the_direction(encoder):
    model = create_model(encoder)
    plain, exchanged = (
        dict(zip(model.config.labels, row.tolist(), strict=True)) for row in compute_logits(model, [FIRE, EXCHANGED])
    )
    assert exchanged["Cause-Effect(e1,e2)"] == pytest.approx(plain["Cause-Effect(e2,e1)"], abs=1e-5)
    assert exchanged["Component-Whole(e2,e1)"] == pytest.approx(plain["Component-Whole(e1,e2)"], abs=1e-5)
    assert exchanged["Other"] == pytest.approx(plain["Other"], abs=1e-5)
    assert plain["Cause-Effect(e1,e2)"] != pytest.approx(plain["Cause-Effect(e2,e1)"], abs=1e-3)


def test_labels_without_a_direction_keep_the_roles_of_head_and_tail(encoder):
    plain, exchanged = compute_logits(create_model(encoder, ["causes", "no_relation"]), [FIRE, EXCHANGED])
    assert not torch.allclose(plain, exchanged, atol=1e-3)


def test_under_the_pairwise_loss_the_negative_label_scores_zero(encoder):
    model = create_model(encoder, loss="pairwise")
    assert compute_logits(model, SENTENCES)[:, model.config.negative_id].tolist() == [0] * len(SENTENCES)


@pytest.mark.parametrize(
    ("labels", "requested", "expected", "negative"),
    [
        (["z", "Other", "a"], None, ["Other", "a", "z"], "Other"),
        (["z ", "z", "Other", "other"], None, ["Other", "z"], "Other"),
        (["z", "no_relation", "Other"], None, ["Other", "no_relation", "z"], "no_relation"),
        (["z", "NA"], None, ["NA", "z"], "NA"),
        (["z", "No-rel"], None, ["No-rel", "z"], "No-rel"),
        (["z", "a"], None, ["a", "z"], None),
        (["z", "Other"], "Z", ["Other", "z"], "z"),
        (["z", "Other"], "", ["Other", "z"], None),
    ],
)
def test_labels_and_the_negative_label(encoder, labels, requested, expected, negative):
    config = create_model(encoder, labels, negative_label=requested).config
    assert (config.labels, config.negative_label) == (expected, negative)


def test_a_plain_encoder_is_refused_as_a_trained_model(encoder):
    with pytest.raises(InputError, match="from_encoder"):
        IndicatorBertForRelationClassification.from_pretrained(encoder)


def test_a_tokenizers_output_alone_is_refused(encoder):
    model = create_model(encoder)
    with pytest.raises(InputError, match="positions are missing"):
        model(**model.load_tokenizer()(FIRE, return_tensors="pt"))


@pytest.mark.parametrize(
    ("config_values", "message"),
    [
        ({"head": "deep"}, "head='deep'"),
        ({"parser": None}, "--parser"),
        ({"markers": ["@"]}, "four"),
        ({"max_seq_length": 8}, "from 32"),
        ({"context_tokens": -1}, "0 or more"),
        ({"format_version": 99}, "Upgrade"),
    ],
)
def test_the_config_is_checked(config_values, message):
    with pytest.raises(InputError, match=message):
        IndicatorBertConfig(**config_values)


def test_the_config_holds_no_local_path(trained, encoder):
    assert str(encoder.parent) not in json.dumps(json.loads((trained / "config.json").read_text()))


@pytest.mark.parametrize("loss", LOSSES)
def test_forward_returns_the_configured_loss(encoder, loss):
    model, labels = create_model(encoder, loss=loss), torch.tensor([0, 1, 2, 4])
    output = model(**model.featurize(SENTENCES, model.load_tokenizer()), labels=labels)
    torch.testing.assert_close(output.loss, LOSSES[loss](output.logits, labels, model.config.negative_id).mean())


def test_hidden_states_are_those_of_the_encoder(encoder):
    model = create_model(encoder)
    batch = model.featurize(SENTENCES, model.load_tokenizer())
    output = model(**batch, output_hidden_states=True)
    inputs = {name: batch[name] for name in ("input_ids", "attention_mask", "token_type_ids")}
    torch.testing.assert_close(output.hidden_states, model.encoder(**inputs, output_hidden_states=True).hidden_states)
    torch.testing.assert_close(output.logits, model(**batch).logits, atol=1e-5, rtol=0)


def test_prediction_needs_no_torch_function_that_version_2_6_lacks(encoder, monkeypatch):
    model = create_model(encoder)
    expected = compute_logits(model, SENTENCES)
    monkeypatch.delattr(torch.compiler, "is_exporting")
    torch.testing.assert_close(compute_logits(model, SENTENCES), expected)


@pytest.mark.parametrize(("negative_share", "offset"), [(0.1, math.log(27 / 7)), (0.3, 0), (0.8, 0), (None, 0)])
def test_few_shot_loss_offsets_a_rare_negative_label_in_training_only(encoder, negative_share, offset):
    options = {"loss": "few-shot", "negative_share": negative_share, "classifier_dropout": 0.0}
    model, labels = create_model(encoder, ["causes", "no_relation", "owns"], **options), torch.tensor([0, 1, 2, 1])
    batch = model.featurize(SENTENCES, model.load_tokenizer())
    output = model(**batch, labels=labels)
    torch.testing.assert_close(output.loss, cross_entropy(output.logits, labels))
    expected = cross_entropy(output.logits - torch.tensor([0, offset, 0]), labels)
    torch.testing.assert_close(model.train()(**batch, labels=labels).loss, expected)


def test_few_shot_loss_teaches_the_opposite_direction_to_the_swapped_entities(encoder):
    model = create_model(encoder, loss="few-shot", classifier_dropout=0.0).train()
    # With a zero head, each label's gradient is its target's mean input, up to a term that all labels share.
    torch.nn.init.zeros_(model.head.classifier.weight)
    model(**model.featurize([FIRE], model.load_tokenizer()), labels=torch.tensor([0])).loss.backward()
    gradients = model.head.classifier.weight.grad
    gold, opposite = (gradients[:2] - gradients[2]).unflatten(1, (len(model.head.sources), -1))
    assert gold.abs().sum(dim=1).min() > 0
    torch.testing.assert_close(opposite, torch.cat([gold[:2].flip(0), torch.zeros_like(gold[2:])]))
