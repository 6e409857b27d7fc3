import json
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from datasets import Dataset
from transformers.pipelines.pt_utils import KeyDataset

from indicator_bert import InputError, load_pipeline
from indicator_bert.model import predictor
from support.tiny_models import FIRE, SENTENCES, compute_logits, create_model, read_sample

REMOTE_CODE_SCRIPT = """
import json, sys
sys.modules["indicator_bert"] = None
import transformers

directory, sentences = sys.argv[1], sys.argv[2:]
tokenizer = transformers.AutoTokenizer.from_pretrained(directory, trust_remote_code=True)
result = {"logits": []}
for auto in (transformers.AutoModel, transformers.AutoModelForSequenceClassification):
    model = auto.from_pretrained(directory, trust_remote_code=True)
    result["logits"].append(model(**model.featurize(sentences, tokenizer)).logits.tolist())
model.save_pretrained("again")
tokenizer.save_pretrained("again")
result["labels"] = [model.config.labels, model.config.negative_label]
result["predictions"] = [
    transformers.pipeline("text-classification", model=path, trust_remote_code=True)(sentences)
    for path in (directory, "again")
]
print(json.dumps(result))
"""


@pytest.fixture(scope="module")
def classify(trained):
    return load_pipeline(trained)


def test_a_moved_checkpoint_loads_offline_without_this_package(encoder, tmp_path):
    model = create_model(encoder, ["z", "Other", "a"], head="paper")
    expected = compute_logits(model, SENTENCES)
    model.save_pretrained(tmp_path / "saved")
    model.load_tokenizer().save_pretrained(tmp_path / "saved")
    directory = shutil.move(tmp_path / "saved", tmp_path / "moved")
    output = subprocess.check_output(
        [sys.executable, "-c", REMOTE_CODE_SCRIPT, directory, *SENTENCES],
        cwd=tmp_path,
        env={**os.environ, "HF_HOME": str(tmp_path / "empty")},
        stdin=subprocess.DEVNULL,
    )
    result = json.loads(output)
    assert result["labels"] == [["Other", "a", "z"], "Other"]
    torch.testing.assert_close(torch.tensor(result["logits"]), torch.stack([expected, expected]))
    for predictions in result["predictions"]:
        assert [prediction["label"] for prediction in predictions] == [
            model.config.labels[best] for best in expected.argmax(1)
        ]
        assert [prediction["score"] for prediction in predictions] == pytest.approx(
            expected.softmax(1).amax(1).tolist(), abs=1e-5
        )
        assert predictions[0]["indicator"] == "was caused by"


@pytest.mark.parametrize(
    "wrap",
    [
        tuple,
        lambda rows: (row for row in rows),
        lambda rows: Dataset.from_dict({"sentence": rows}),
        lambda rows: Dataset.from_dict({"sentence": rows})["sentence"],
        lambda rows: KeyDataset(Dataset.from_dict({"sentence": rows}), "sentence"),
        lambda rows: torch.utils.data.Subset(rows, range(len(rows))),
        lambda rows: Dataset.from_dict({"Text": rows}).to_pandas(),
    ],
)
def test_any_iterable_is_accepted(classify, wrap):
    assert classify(wrap(SENTENCES)) == classify(SENTENCES)


def test_empty_input_gives_no_predictions(classify):
    assert classify([]) == []


def test_predictions_keep_input_order_across_batches_and_chunks(classify, monkeypatch):
    monkeypatch.setattr(predictor, "WINDOW_ROWS", 25)
    examples = read_sample("test")
    expected = [classify(example)[0] for example in examples]
    assert classify(examples, batch_size=7) == [
        prediction | {"score": pytest.approx(prediction["score"], abs=1e-5)} for prediction in expected
    ]


def test_top_k_has_the_shapes_of_the_stock_pipeline(classify):
    all_labels = classify(FIRE, top_k=None)
    scores = [prediction["score"] for prediction in all_labels]
    assert scores == sorted(scores, reverse=True) and sum(scores) == pytest.approx(1)
    assert classify(FIRE) == all_labels[:1]
    assert classify([FIRE], top_k=2) == [all_labels[:2]]


def test_an_invalid_row_is_reported_by_number(classify):
    with pytest.raises(InputError, match="Row 2: No entities are tagged"):
        classify([FIRE, "The kettle released steam."])


@pytest.mark.parametrize("options", [{"top_k": -1}, {"top_k": 0}, {"top_k": "2"}, {"batch_size": -1}], ids=str)
def test_an_invalid_option_is_refused(classify, options):
    with pytest.raises(InputError, match="integer from 1"):
        classify(FIRE, **options)


def test_nan_logits_are_refused(trained):
    classify = load_pipeline(trained)
    classify.model.head.classifier.bias.data[0] = torch.nan
    with pytest.raises(InputError, match="not finite"):
        classify(FIRE)


def test_bf16_is_used_for_one_row_as_for_many_and_keeps_the_labels(classify, trained):
    examples, classify_bf16 = read_sample("test"), load_pipeline(trained, bf16=True)
    expected, actual = classify(examples), classify_bf16(examples)
    assert [row["label"] for row in actual] == [row["label"] for row in expected]
    best = max(range(len(examples)), key=lambda index: expected[index]["score"])
    single_score = classify_bf16(examples[best])[0]["score"]
    assert single_score == pytest.approx(expected[best]["score"], abs=0.02)
    assert single_score != pytest.approx(expected[best]["score"], abs=1e-6)
    assert classify_bf16.model.head.classifier.weight.dtype == torch.float32


def test_a_near_tie_in_bf16_is_decided_in_fp32(classify):
    def run_tied(batches):
        return [{"logits": np.zeros_like(outputs["logits"])} for outputs in classify.predictor.run(batches)]

    tied_predictor = replace(classify.predictor, run=run_tied, run_fp32=classify.predictor.run)
    examples = read_sample("test")
    assert [row.label for row in tied_predictor(examples)] == [row["label"] for row in classify(examples)]


def test_a_pickled_pipeline_still_reads_special_tokens_as_text(classify):
    text = f"[SEP] {FIRE}"
    assert pickle.loads(pickle.dumps(classify))(text) == [pytest.approx(classify(text)[0], abs=1e-5)]
