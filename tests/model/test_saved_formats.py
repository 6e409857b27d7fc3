"""Each file in `formats/` pins a format: a checkpoint with seeded weights, and the predictions that it gave."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from transformers import BertTokenizer

from indicator_bert import load_pipeline
from indicator_bert.model.base_config import FORMAT_VERSION


def write_checkpoint(saved, directory):
    generator, scale = np.random.RandomState(0), saved.get("scale", 0.4)
    weights = {name: generator.normal(0, scale, shape).astype("float32") for name, shape in saved["shapes"].items()}
    save_file(weights, directory / "model.safetensors")
    (directory / "config.json").write_text(json.dumps(saved["config"]))
    BertTokenizer(vocab={token: index for index, token in enumerate(saved["vocab"])}).save_pretrained(directory)
    return directory


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_format_gives_its_recorded_predictions(version, tmp_path):
    saved = json.loads((Path(__file__).parent / f"formats/{version}.json").read_text())
    assert saved["config"]["format_version"] == version
    options = {"top_k": None} if saved["config"].get("task", "classification") == "classification" else {}
    assert load_pipeline(write_checkpoint(saved, tmp_path), "cpu")(saved["inputs"], **options) == [
        [item | {"score": pytest.approx(item["score"], abs=1e-4)} for item in row] for row in saved["answers"]
    ]
