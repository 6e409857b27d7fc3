# ruff: noqa: F811
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard
from indicator_bert.hub_card.push import Destination, check_destination, push_model

from indicator_bert import (
    IndicatorBertForRelationClassification,
    InputError,
    RelationArguments,
    RelationTrainer,
    load_pipeline,
)
from support.loopback_hub import TOKEN, hub  # noqa: F401
from support.tiny_models import FIRE, SAMPLE, SENTENCES, compute_logits, create_model, read_sample

REMOTE_CODE_SCRIPT = """
import json, runpy, sys
sys.modules["indicator_bert"] = None
import transformers

snippet, directory, sentences = sys.argv[1], sys.argv[2], sys.argv[3:]
exec(snippet)
model = transformers.AutoModel.from_pretrained("tester/model", trust_remote_code=True)
tokenizer = transformers.AutoTokenizer.from_pretrained("tester/model", trust_remote_code=True)
print(json.dumps(model(**model.featurize(sentences, tokenizer)).logits.tolist()))
handler = runpy.run_path(directory + "/handler.py")["EndpointHandler"](directory)
print(json.dumps(handler({"inputs": sentences, "parameters": {"top_k": 2}})))
"""


@pytest.fixture
def checkpoint(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "my model")


@pytest.fixture
def train_and_push(cli, encoder):
    data = [f"--train_file={SAMPLE / 'train.tsv'}", f"--test_file={SAMPLE / 'test.tsv'}", "--output_dir=out"]
    return lambda *options: cli(
        "train", *data, f"--model_name_or_path={encoder}", "--max_steps=2", "--push_to_hub", *options
    )


def update_config(directory, **values):
    config = json.loads((directory / "config.json").read_text()) | values
    (directory / "config.json").write_text(json.dumps(config))
    return config


def test_the_snippet_the_model_and_the_handler_work_without_the_package(cli, hub, checkpoint, tmp_path):
    assert cli("push", checkpoint, "tester/model").out == f"{hub.url}/tester/model\n"
    snippet = re.search(r"```python\n(.*?)```", hub.files["README.md"].decode(), re.DOTALL)[1]
    environment = os.environ | {
        "HF_ENDPOINT": hub.url,
        "HF_HOME": str(tmp_path / "empty"),
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DISABLE_XET": "1",
    }
    command = [sys.executable, "-c", REMOTE_CODE_SCRIPT, snippet, hub.download(tmp_path / "endpoint"), *SENTENCES]
    snippet_output, remote_logits, response = subprocess.check_output(command, env=environment, text=True).splitlines()

    pipeline = load_pipeline(checkpoint)
    assert 'model = "tester/model"' in snippet
    assert snippet_output == str(pipeline(FIRE))
    torch.testing.assert_close(torch.tensor(json.loads(remote_logits)), compute_logits(pipeline.model, SENTENCES))
    assert json.loads(response) == pipeline(SENTENCES, top_k=2)
    assert hub.files["requirements.txt"] == b"transformers>=5.17,<6\ntextblob\n"


def test_training_pushes_one_private_commit_without_private_data(train_and_push, hub, tmp_path, encoder):
    Path("out").mkdir()
    Path("out/notes.py").write_text("private")
    options = ["--hub_model_id=tester/model", "--save_strategy=steps", "--save_steps=1", f"--hub_token={TOKEN}"]
    assert train_and_push(*options).status == 0
    assert (hub.commits, hub.private) == (1, True)
    assert {name for name in hub.files if not name.endswith(".py")} == {
        *("README.md", "confusion_matrix.svg", "requirements.txt", "test_results.json", "train_results.json"),
        *("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"),
    }
    assert "notes.py" not in hub.files
    assert hub.files["model.safetensors"] == Path("out/model.safetensors").read_bytes()
    uploaded = b"".join(hub.files.values())
    secrets = [TOKEN, str(tmp_path), str(encoder.parent), str(SAMPLE), *(example.text for example in read_sample())]
    assert [secret for secret in secrets if secret.encode() in uploaded] == []


def test_training_creates_a_public_repository_on_request(train_and_push, hub):
    assert train_and_push("--hub_private_repo=false").status == 0
    assert hub.private is False


@pytest.mark.parametrize("repo_id", ["tester/model", "model"])
def test_a_public_repository_is_refused_unless_requested(cli, hub, checkpoint, repo_id):
    hub.private = False
    with pytest.raises(InputError, match="tester/model is a public repository"):
        check_destination(Destination(repo_id))
    with pytest.raises(InputError, match="tester/model is a public repository"):
        push_model(checkpoint, Destination(repo_id, revision="draft"))
    assert cli("push", checkpoint, repo_id).status == 1
    assert hub.branches == {"main": {}}
    assert cli("push", checkpoint, repo_id, "--public").status == 0


def test_training_refuses_a_public_repository_before_it_starts(train_and_push, hub):
    hub.private = False
    assert "is a public repository" in train_and_push("--hub_model_id=tester/model").err
    assert not list(Path().rglob("model.safetensors"))


def test_a_missing_token_is_found_before_a_model_loads(train_and_push, hub, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    monkeypatch.delattr(IndicatorBertForRelationClassification, "from_encoder")
    result = train_and_push()
    assert result.status == 1
    assert "hf auth login" in result.err


@pytest.mark.parametrize("fault", ["token", "5xx", "drop"])
def test_a_failed_push_keeps_the_model_and_prints_a_retry_command(train_and_push, cli, hub, fault):
    hub.fault = fault
    result = train_and_push("--hub_model_id=tester/model")
    assert (result.status, hub.commits) == (1, 0)
    assert "The push failed" in result.err
    assert len(load_pipeline("out")(SENTENCES)) == len(SENTENCES)
    assert Path("out/test_results.json").exists()
    hub.fault = None
    assert cli(*shlex.split(result.err.splitlines()[-1])[1:]).status == 0
    assert hub.files["model.safetensors"] == Path("out/model.safetensors").read_bytes()


def test_push_updates_the_card_and_deletes_stale_scores(cli, hub, checkpoint, write):
    with (checkpoint / "README.md").open("a") as card_file:
        card_file.write("\nMy own remark.\n")
    assert cli("push", checkpoint, "model").status == 0
    (checkpoint / "test_results.json").unlink()
    assert cli("push", checkpoint, "model", "--widget_examples", write(FIRE), "--license=mit").status == 0
    card = ModelCard(hub.files["README.md"].decode())
    assert (card.data.license, [entry["text"] for entry in card.data["widget"]]) == ("mit", [FIRE])
    assert "My own remark." in card.text
    assert 'model = "tester/model"' in card.text
    assert card.data.eval_results
    assert "test_results.json" not in hub.files


def test_a_revision_is_pushed_and_loaded_apart_from_main(cli, hub, checkpoint, monkeypatch):
    update_config(checkpoint, temperature=2.0)
    assert cli("push", checkpoint, "tester/model").status == 0
    update_config(checkpoint, temperature=3.0)
    assert cli("push", checkpoint, "tester/model", "--revision=draft").status == 0
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(InputError, match="tester/model"):
        load_pipeline("tester/model")
    assert load_pipeline("tester/model", token=TOKEN).model.config.temperature == 2.0
    assert load_pipeline("tester/model", revision="draft", token=TOKEN)(FIRE) == load_pipeline(checkpoint)(FIRE)


def test_remote_code_is_found_through_the_checkpoints_imports(cli, hub, checkpoint):
    with (checkpoint / "modeling_indicator_bert.py").open("a") as module:
        module.write("\nfrom .renamed_module import VALUE\n")
    assert "has no renamed_module.py" in cli("push", checkpoint, "tester/model").err
    (checkpoint / "renamed_module.py").write_text("VALUE = 1\n")
    assert cli("push", checkpoint, "tester/model").status == 0
    assert "renamed_module.py" in hub.files


def test_the_trainer_pushes_from_python(hub, encoder, tmp_path):
    examples = read_sample()[:50]
    args = RelationArguments(str(tmp_path / "model"), max_steps=1, push_to_hub=True)
    model = create_model(encoder, [example.label for example in examples])
    trainer = RelationTrainer(model, args, train_dataset=examples)
    trainer.train()
    assert hub.commits == 0
    assert trainer.push_to_hub() == f"{hub.url}/tester/model"
    assert {"README.md", "handler.py"} <= set(hub.files)


def test_the_path_of_a_parser_is_not_published(cli, hub, checkpoint):
    config = update_config(checkpoint, parser_model="/home/someone/tagger")
    assert cli("push", checkpoint, "tester/model").status == 0
    assert json.loads(hub.files["config.json"]) == config | {"parser_model": "./tagger"}


def test_an_export_is_not_pushed(cli, hub, exported):
    assert "Push the checkpoint" in cli("push", exported, "tester/model").err
