import os
import time
from dataclasses import replace
from importlib import metadata

import datasets
import pytest

from indicator_bert.model.features import Featurizer
from indicator_bert.training import feature_cache
from indicator_bert.training.feature_cache import build_features, get_cache_path
from support.tiny_models import create_model
from support.trainers import EXAMPLES


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
    return tmp_path / "indicator_bert"


@pytest.fixture
def compute_features(encoder):
    def compute(examples=EXAMPLES, **config_values):
        model = create_model(encoder, **config_values)
        return build_features(examples, model.config, model.load_tokenizer())[:]

    return compute


def test_cached_features_need_no_parsing_or_tokenizing(compute_features, monkeypatch):
    expected = compute_features()
    monkeypatch.delattr(Featurizer, "parse")
    monkeypatch.delattr(Featurizer, "__call__")
    assert compute_features() == expected


def test_other_spans_or_markers_get_other_features(compute_features):
    features = compute_features()
    swapped_rows = [replace(example, head=example.tail, tail=example.head) for example in EXAMPLES]
    assert compute_features(swapped_rows)["head_mask"] == features["tail_mask"]
    assert compute_features(markers=["$"] * 4)["input_ids"] != features["input_ids"]


def test_parser_upgrade_invalidates_the_parses(compute_features, cache_directory, monkeypatch):
    compute_features()
    get_version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: "99" if name == "textblob" else get_version(name))
    compute_features()
    assert len(list(cache_directory.iterdir())) == 4


@pytest.mark.parametrize("kept_share", [0, 0.5])
def test_truncated_files_are_rebuilt(compute_features, cache_directory, kept_share):
    expected = compute_features()
    for path in cache_directory.iterdir():
        os.truncate(path, int(path.stat().st_size * kept_share))
    assert compute_features() == expected


def test_existing_directory_becomes_private(compute_features, cache_directory):
    cache_directory.mkdir(mode=0o755)
    compute_features()
    assert cache_directory.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(("max_bytes", "expected_days"), [(1000, {"1", "2", "3"}), (250, {"1", "2"})])
def test_expired_and_least_recently_used_files_are_evicted(cache_directory, monkeypatch, max_bytes, expected_days):
    monkeypatch.setattr(feature_cache, "MAX_CACHE_BYTES", max_bytes)
    cache_directory.mkdir()
    for unused_days in (1, 2, 3, 15):
        (cache_directory / str(unused_days)).write_bytes(bytes(100))
        os.utime(cache_directory / str(unused_days), (0, time.time() - unused_days * 24 * 3600))
    get_cache_path(["key"], ".arrow")
    assert {path.name for path in cache_directory.iterdir()} == expected_days
