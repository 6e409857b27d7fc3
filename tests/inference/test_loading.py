import json
import shutil
from pathlib import Path

import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from indicator_bert import IndicatorBertForRelationClassification, InputError, load_pipeline
from support.tiny_models import FIRE, SENTENCES


@pytest.mark.parametrize(
    ("model_fixture", "file_name"),
    [
        *(
            ("trained", name)
            for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
        ),
        *(("exported", name) for name in ("config.json", "model.onnx", "tokenizer.json")),
    ],
)
def test_a_truncated_file_gives_one_message_with_its_path(cli, write, request, model_fixture, file_name):
    path = Path(shutil.copytree(request.getfixturevalue(model_fixture), "copy"), file_name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    result = cli("predict", "copy", write(FIRE))
    assert result.status == 1
    # A tokenizer's two files are read together, and reported as "tokenizer.json or its config".
    assert result.err.splitlines()[-1].startswith(f"error: Cannot read {str(path).replace('_config', '')}")


def test_a_config_without_labels_is_refused_with_its_path(trained, tmp_path):
    config = json.loads((trained / "config.json").read_text())
    del config["id2label"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=r"config\.json has a missing or invalid value"):
        load_pipeline(tmp_path)


def test_a_model_object_predicts_as_its_directory_does(trained):
    model = IndicatorBertForRelationClassification.from_pretrained(trained)
    pipeline = load_pipeline(model)
    assert pipeline.model is model
    assert pipeline(SENTENCES) == load_pipeline(trained)(SENTENCES)


def test_a_remote_code_model_and_its_tokenizer_are_accepted(trained):
    model = AutoModel.from_pretrained(trained, trust_remote_code=True)
    tokenizer = AutoTokenizer.from_pretrained(trained, trust_remote_code=True)
    assert load_pipeline(model, tokenizer=tokenizer)(SENTENCES) == load_pipeline(trained)(SENTENCES)


def test_options_that_cannot_apply_are_refused(trained, exported):
    with pytest.raises(TypeError, match="precision"):
        load_pipeline(exported, precision="fp32")
    with pytest.raises(InputError, match="For bf16, give the checkpoint"):
        load_pipeline(exported, bf16=True)
    with pytest.raises(InputError, match="revision='v1' applies to a Hub id"):
        load_pipeline(trained, revision="v1")
    with pytest.raises(InputError, match="not Linear"):
        load_pipeline(torch.nn.Linear(1, 1))
