import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from indicator_bert import load_pipeline
from indicator_bert.inference import onnx_export
from support.tiny_models import FIRE, SAMPLE, SENTENCES, create_model, read_sample


def predict_scores(pipeline, examples):
    return np.array([prediction.scores for prediction in pipeline.predictor(examples)])


def save_checkpoint(model, directory="model"):
    model.save_pretrained(directory)
    model.load_tokenizer().save_pretrained(directory)


def test_an_export_has_int8_weights_and_keeps_the_labels(trained, exported):
    graph = onnx.load(exported / "model.onnx").graph
    assert {"MatMulIntegerToFloat", "Attention"} <= {node.op_type for node in graph.node}
    expected, actual = (
        predict_scores(load_pipeline(path), read_sample()).argmax(axis=1) for path in (trained, exported)
    )
    assert (actual == expected).mean() > 0.95
    assert not any(sys.prefix.encode() in path.read_bytes() for path in exported.iterdir())


def test_int8_scores_do_not_depend_on_the_batch(exported, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    pipeline, examples = load_pipeline(exported), read_sample("test")
    expected = np.concatenate([predict_scores(pipeline, [example]) for example in examples])
    np.testing.assert_array_equal(predict_scores(pipeline, examples), expected)
    np.testing.assert_array_equal(predict_scores(pipeline, examples[::-1])[::-1], expected)


# With BERT in `exported`, this covers each documented family.
@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("roberta", {"indicator": "learned"}),
        ("xlm-roberta", {"syntax_embedding": True}),
        ("distilbert", {"syntax_embedding": True}),
        ("modernbert", {}),
        ("deberta-v2", {}),
    ],
)
def test_an_fp32_export_gives_the_same_scores_at_any_shape(architecture, settings, get_encoder, cli):
    save_checkpoint(create_model(get_encoder(architecture), **settings))
    result = cli("export", "model", "out", "--fp32")
    assert result.status == 0, result.err
    for sentences in (SENTENCES[2:3], [*SENTENCES, "water " * 200 + FIRE]):
        expected, actual = (load_pipeline(directory)(sentences, top_k=None) for directory in ("model", "out"))
        assert actual == [[pytest.approx(output, abs=1e-4) for output in outputs] for outputs in expected]


def test_an_export_predicts_evaluates_and_extracts_without_torch(exported, write):
    code = "import sys; from indicator_bert.cli import main;"
    code += "sys.exit(main() or {'torch', 'transformers'} & sys.modules.keys() or 0)"

    def run_command(command, *argv):
        return subprocess.check_output([sys.executable, "-c", code, command, exported, *argv], text=True)

    assert json.loads(run_command("predict", write(FIRE)))["indicator"] == "was caused by"
    assert json.loads(run_command("evaluate", SAMPLE / "test.tsv", "--json"))["macro_f1"] > 0.3
    text_path = write(" ".join(example.text for example in read_sample("test")))
    assert "label" in run_command("extract", text_path, "--min_score=0")


def test_a_loaded_export_can_be_pickled(exported, monkeypatch):
    monkeypatch.chdir(exported.parent)
    pipeline = load_pipeline(exported.name)
    monkeypatch.chdir(exported)
    sentences = [*SENTENCES, f"[SEP] {FIRE}"]
    assert pickle.loads(pickle.dumps(pipeline))(sentences) == pipeline(sentences)


def test_an_export_that_disagrees_is_not_written(cli, trained, exported, monkeypatch):
    def copy_graph(module, example_inputs, path, **options):
        shutil.copy(exported / "model.onnx", path)

    monkeypatch.setattr(onnx_export, "write_onnx_graph", copy_graph)
    pipeline = load_pipeline(trained)
    pipeline.model.head.classifier.weight.data.neg_()
    save_checkpoint(pipeline.model)
    shutil.copytree(exported, "old")
    Path("old/config.json").write_text(previous_config := (exported / "config.json").read_text() + "\n")
    assert "disagrees" in cli("export", "model", "new").err
    assert "disagrees" in cli("export", "model", "old", "--overwrite").err
    assert not Path("new").exists()
    assert Path("old/config.json").read_text() == previous_config
    assert cli("export", trained, "old", "--overwrite").status == 0
    assert sorted(path.name for path in Path("old").iterdir()) == ["config.json", "model.onnx", "tokenizer.json"]


@pytest.mark.parametrize("options", [[], ["--fp32"]])
def test_nan_weights_are_not_exported(cli, encoder, options):
    model = create_model(encoder)
    model.head.classifier.bias.data[0] = torch.nan
    save_checkpoint(model)
    result = cli("export", "model", "out", *options)
    assert result.status == 1
    assert "head.classifier.bias has NaN" in result.err
    assert not Path("out").exists()


def test_export_replaces_nothing_by_default(cli, trained, exported):
    shutil.copytree(exported, "old")
    assert "--overwrite" in cli("export", trained, "old").err
    assert "other files" in cli("export", trained, trained, "--overwrite").err
    assert "export already" in cli("export", exported, "new").err
