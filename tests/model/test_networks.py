"""The unpadded path through a transformer, the token head, and the network without a transformer."""

import pytest
import torch

from indicator_bert import InputError, load_pipeline
from indicator_bert.model import modeling_base, unpadded_encoder
from indicator_bert.model.unpadded_encoder import FastDropout, can_run_unpadded
from support.tiny_models import FIRE, SAMPLE, SENTENCES, compute_logits, create_model

NETWORKS = [("lstm-cnn", "paired"), ("lstm-cnn", "none"), ("lstm", "none"), ("cnn", "only")]


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta"])
@pytest.mark.parametrize("config_values", [{}, {"indicator": "learned"}, {"syntax_embedding": True}], ids=str)
def test_the_unpadded_path_gives_the_encoders_own_logits_and_gradients(
    get_encoder, architecture, config_values, monkeypatch
):
    model = create_model(get_encoder(architecture), **config_values)
    batch = model.featurize(SENTENCES, model.load_tokenizer())

    def compute_gradients():
        model.zero_grad()
        output = model(**batch, labels=torch.arange(len(SENTENCES)))
        output.loss.backward()
        return output.logits, {name: weight.grad for name, weight in model.named_parameters()}

    assert can_run_unpadded(model.encoder)
    unpadded = compute_gradients()
    monkeypatch.setattr(modeling_base, "can_run_unpadded", lambda encoder: False)
    torch.testing.assert_close(unpadded, compute_gradients(), atol=1e-4, rtol=1e-4)


@pytest.mark.skipif(not unpadded_encoder._HAS_ONEDNN, reason="this build of torch has no MKL or no oneDNN")
def test_onednn_gives_the_same_logits_and_runs_only_in_inference_mode(encoder, monkeypatch):
    monkeypatch.setattr(unpadded_encoder, "_MIN_ONEDNN_WIDTH", 1)
    model = create_model(encoder)
    batch = model.featurize([FIRE], model.load_tokenizer())

    def run_model():
        with torch.profiler.profile() as profile:
            logits = model(**batch).logits
        return logits, any("_linear_pointwise" in event.name for event in profile.events())

    expected, uses_onednn = run_model()
    assert not uses_onednn
    with torch.inference_mode():
        logits, uses_onednn = run_model()
    assert uses_onednn
    torch.testing.assert_close(logits, expected, atol=1e-5, rtol=0)


def test_fast_dropout_drops_the_given_fraction_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = FastDropout(0.3)(torch.ones(50_001, 4))
    assert (dropped == 0).float().mean(dim=0).tolist() == pytest.approx([0.3] * 4, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
    assert FastDropout(0.3).eval()(torch.ones(9)).all()


@pytest.mark.parametrize(("network", "indicator"), NETWORKS)
def test_padding_does_not_change_an_lstm_or_a_cnn(encoder, network, indicator):
    model = create_model(encoder, network=network, indicator=indicator)
    single_logits = torch.cat([compute_logits(model, [sentence]) for sentence in SENTENCES])
    torch.testing.assert_close(compute_logits(model, SENTENCES), single_logits)


@pytest.mark.parametrize(("network", "indicator"), NETWORKS)
def test_only_the_indicator_network_ignores_the_rest_of_the_sentence(encoder, network, indicator):
    logits_without_context, logits_with_context = compute_logits(
        create_model(encoder, network=network, indicator=indicator), [FIRE, f"Yesterday {FIRE}"]
    )
    assert torch.allclose(logits_without_context, logits_with_context, atol=1e-6) == (indicator == "only")


def test_word_vectors_come_from_a_glove_file(cli, write):
    vectors = write("3 2\nfire 0.5 -1\n\nfuel 2 3\nby 1e-1 0\n", "glove.txt")
    model = create_model(vectors, network="lstm-cnn")
    assert model.get_input_embeddings().weight[model.load_tokenizer().vocab["fuel"]].tolist() == [2, 3]
    files = [f"--train_file={SAMPLE / 'test.tsv'}", f"--model_name_or_path={vectors}", "--output_dir=out"]
    assert cli("train", *files, "--recipe=lstm-cnn", "--max_steps=1").status == 0
    vectors.unlink()
    assert load_pipeline("out")(FIRE)[0]["indicator"] == "was caused by"


def test_an_invalid_vector_file_is_reported_by_line(write):
    with pytest.raises(InputError, match="line 2"):
        create_model(write("fire 1 2 3\nfuel 1 x 3\n"), network="lstm-cnn")
