"""Models saved by release 0.4.0 keep working. This file uses only public names, so no refactoring may change it."""

import json
import os
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

import pytest
import transformers

from indicator_bert import Extractor, load_pipeline, read_examples
from support.loopback_hub import hub  # noqa: F401

RELEASE_COMMIT = "e2def02"
REPOSITORY = Path(__file__).parents[1]
CHECKPOINTS = ["paired", "learned", "lstm-cnn"]
SENTENCES = [
    "The <e1>fire</e1> was caused by <e2>fuel</e2>.",
    "A <e1>potter</e1> from the old town shaped the clay slowly with a wooden <e2>rib</e2> and a sponge.",
    "<e2>Rain</e2> brought <e1>floods</e1>",
    "The <e1>lid</e1> of the <e2>jar</e2> is stuck.",
]
DOCUMENT = {
    "id": "1",
    "text": "The fire was caused by fuel.",
    "entities": [{"start": 4, "end": 8}, {"start": 23, "end": 27}],
}
RELEASE_SCRIPT = """
import json, pathlib, sys
import indicator_bert
from indicator_bert.cli import main

encoder, sentences = sys.argv[1], sys.argv[2:]
package = pathlib.Path(indicator_bert.__file__).parent
assert package.is_relative_to(pathlib.Path.cwd()), package
train_file = next(package.rglob("train.tsv"))
common = [f"--train_file={train_file}", "--validation_split=0.1", f"--model_name_or_path={encoder}", "--bf16=false"]
common += ["--learning_rate=1e-2", "--layer_decay=1"]
runs = {
    "paired": ["--indicator=paired", "--max_steps=60"],
    "learned": ["--indicator=learned", "--max_steps=30"],
    "lstm-cnn": ["--recipe=lstm-cnn", "--max_steps=3"],
}
for name, options in runs.items():
    assert main(["train", *common, *options, f"--output_dir={name}"]) == 0
assert main(["export", "paired", "export"]) == 0
outputs = {}
for name in [*runs, "export"]:
    classify = indicator_bert.load_pipeline(name)
    # One sentence per call: in this release, an int8 export's scores depend on the batch.
    outputs[name] = [classify(sentence, top_k=None) for sentence in sentences]
pathlib.Path("outputs.json").write_text(json.dumps(outputs))
"""
REMOTE_CODE_SCRIPT = """
import json, sys
sys.modules["indicator_bert"] = None
from transformers import pipeline

directories, sentences = json.loads(sys.argv[1]), sys.argv[2:]
pipelines = [pipeline("text-classification", model=path, trust_remote_code=True) for path in directories]
print(json.dumps([classify(sentences, top_k=None) for classify in pipelines]))
"""


@pytest.fixture(scope="module")
def release(encoder, tmp_path_factory):
    """The directory in which the release's own code saved its models and their outputs."""
    if not (REPOSITORY / ".git").exists():
        pytest.skip("the release is taken from the git history, and this is not a clone")
    archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT, "modeling", "hub_card"], cwd=REPOSITORY)
    directory = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=BytesIO(archive)) as tar:
        tar.extractall(directory, filter="data")
    (directory / "hub_card").rename(directory / "modeling/indicator_bert/hub_card")
    environment = os.environ | {"PYTHONPATH": str(directory / "modeling"), "HF_HOME": str(directory / "cache")}
    command = [sys.executable, "-c", RELEASE_SCRIPT, encoder, *SENTENCES]
    subprocess.run(command, cwd=directory, env=environment, check=True)
    return directory


def read_expected_outputs(release, name):
    outputs = json.loads((release / "outputs.json").read_text())[name]
    return [[pytest.approx(label, abs=1e-5) for label in labels] for labels in outputs]


@pytest.mark.parametrize("name", [*CHECKPOINTS, "export"])
def test_installed_code_reproduces_the_outputs_of_the_release(release, name):
    assert load_pipeline(release / name)(SENTENCES, top_k=None) == read_expected_outputs(release, name)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_remote_code_accepts_examples_of_the_installed_package(release, name, tmp_path):
    (tmp_path / "sentences.txt").write_text("\n".join(SENTENCES))
    classify = transformers.pipeline("text-classification", model=str(release / name), trust_remote_code=True)
    assert type(classify).__module__.startswith("transformers_modules.")
    assert classify(read_examples(tmp_path / "sentences.txt"), top_k=None) == read_expected_outputs(release, name)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_extractor_accepts_a_remote_code_pipeline(release, name):
    classify = transformers.pipeline("text-classification", model=str(release / name), trust_remote_code=True)
    expected = list(Extractor(release / name, min_score=0)(DOCUMENT))
    assert list(Extractor(classify, min_score=0)(DOCUMENT)) == expected
    if name == "paired":
        assert [relation["label"] for relation in expected] == [classify(SENTENCES[0])[0]["label"]]


def test_pushed_checkpoints_load_without_the_package(release, cli, hub, tmp_path):  # noqa: F811
    directories = []
    for name in CHECKPOINTS:
        hub.files.clear()
        assert cli("push", release / name, "tester/model").status == 0
        assert {path.name for path in (release / name).glob("*.py")} <= set(hub.files)
        assert 'model = "tester/model"' in hub.files["README.md"].decode()
        directories.append(str(hub.download(tmp_path / name)))
    command = [sys.executable, "-c", REMOTE_CODE_SCRIPT, json.dumps(directories), *SENTENCES]
    output = subprocess.check_output(command, env=os.environ | {"HF_HOME": str(tmp_path / "cache")})
    assert json.loads(output) == [read_expected_outputs(release, name) for name in CHECKPOINTS]
