import os
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import hypothesis
import pytest

# Set before the libraries read them: the tests use neither the network nor the user's caches.
_HOME = tempfile.TemporaryDirectory()
os.environ.update(HF_HOME=_HOME.name, HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
# Results must not depend on whether this processor has bf16.
os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis.settings.load_profile("seeded")


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    from indicator_bert.cli import main

    monkeypatch.chdir(tmp_path)

    def run_cli(*argv):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in argv])
        except SystemExit as exit_:
            status = exit_.code
        return Result(status, *capsys.readouterr())

    return run_cli


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="data.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture(scope="session")
def corpora():
    if not (directory := os.environ.get("INDICATOR_BERT_DATA")):
        pytest.skip("set INDICATOR_BERT_DATA to the directory of the corpora")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def get_encoder(tmp_path_factory):
    from support.tiny_models import save_encoder

    return cache(lambda architecture: save_encoder(architecture, tmp_path_factory.mktemp(architecture)))


@pytest.fixture(scope="session")
def encoder(get_encoder):
    return get_encoder("bert")


@pytest.fixture(scope="session")
def trained(encoder, tmp_path_factory):
    """The directory of a finished run on the sample."""
    from indicator_bert.cli import main
    from support.tiny_models import SAMPLE

    directory = tmp_path_factory.mktemp("trained")
    files = [f"--train_file={SAMPLE / 'train.tsv'}", f"--test_file={SAMPLE / 'test.tsv'}", f"--output_dir={directory}"]
    options = [f"--model_name_or_path={encoder}", "--learning_rate=1e-2", "--num_train_epochs=15", "--bf16=false"]
    options += ["--validation_split=0.1", "--layer_decay=1", "--loss=cross-entropy"]
    assert main(["train", *files, *options]) == 0
    return directory


@pytest.fixture(scope="session")
def exported(trained, tmp_path_factory):
    from indicator_bert.cli import main

    directory = tmp_path_factory.mktemp("exported")
    assert main(["export", str(trained), str(directory)]) == 0
    return directory


@pytest.fixture(scope="session")
def extraction_model(encoder, tmp_path_factory):
    """The directory of an extraction model that has learnt `create_documents`."""
    from indicator_bert import train_model
    from support.tiny_models import create_documents

    options = {"learning_rate": 5e-3, "head_learning_rate": 3e-3, "per_device_train_batch_size": 8, "max_steps": 150}
    options |= {"task": "extraction", "max_seq_length": 64, "classifier_dropout": 0.0, "save_strategy": "no"}
    directory = tmp_path_factory.mktemp("extraction")
    train_model(
        create_documents(200), directory, test_file=create_documents(20, seed=1), model_name_or_path=encoder, **options
    )
    return directory
