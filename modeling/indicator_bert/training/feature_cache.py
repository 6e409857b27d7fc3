"""A private, bounded cache for the results of `datasets` maps: parsed words, features and teacher logits."""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.resources import files
from pathlib import Path
from typing import Any

import datasets
from pyarrow import ArrowInvalid
from transformers import PreTrainedTokenizerBase

from ..data.atomic_writes import report_write_errors
from ..model.base_config import CALIBRATED_NAMES, BaseConfig
from ..model.configuration_indicator_bert import IndicatorBertConfig
from ..model.example import Example
from ..model.features import TRAINING_INPUTS, Featurizer
from ..model.parsers import PARSERS
from ..model.syntax import Word

Batch = dict[str, list[Any]]
MAX_CACHE_BYTES = 2 * 2**30
MAX_UNUSED_SECONDS = 14 * 24 * 3600
# A file that was used more recently may belong to a run that is still starting.
MIN_UNUSED_SECONDS = 600
# Training or saving changes these config values, and no feature depends on them.
_UNKEYED_CONFIG_NAMES = {"architectures", "dtype", "loss", "negative_share", "use_cache", *CALIBRATED_NAMES}
_SPACY_MODEL_NAME = re.compile(r"[a-z]{2,3}[-_](core|dep|ent)[-_].*")


def build_features(
    examples: Sequence[Example],
    config: IndicatorBertConfig,
    tokenizer: PreTrainedTokenizerBase,
    with_indicator_labels: bool = False,
) -> datasets.Dataset:
    """Return one row of model inputs per example. Parsed words are cached separately, for use with any encoder."""
    featurizer = Featurizer(config, tokenizer.backend_tokenizer, with_indicator_labels)

    def parse_batch(batch: Batch, indices: list[int]) -> Batch:
        return {"words": [json.dumps(words) for words in featurizer.parse(batch["text"])]}

    def encode_batch(batch: Batch, indices: list[int]) -> Batch:
        words = [[Word(*word) for word in json.loads(row)] for row in batch["words"]]
        rows = featurizer([examples[index] for index in indices], words)
        columns = {name: [row[name] for row in rows] for name in (*TRAINING_INPUTS, "windowed") if name in rows[0]}
        return columns | {"length": [len(input_ids) for input_ids in columns["input_ids"]]}

    texts = [example.text for example in examples]
    parse_key = [texts, get_parser_fingerprint(config) if featurizer.uses_parser else None]
    parsed_rows = map_with_cache(datasets.Dataset.from_dict({"text": texts}), parse_batch, "Tagging", parse_key)
    spans = [(example.head, example.tail) for example in examples]
    key = [parse_key, spans, with_indicator_labels, get_featurizer_fingerprint(config, tokenizer)]
    return map_with_cache(parsed_rows, encode_batch, "Tokenizing", key)


def map_with_cache(
    rows: datasets.Dataset,
    function: Callable[[Batch, list[int]], Batch],
    description: str,
    key: list[Any],
    features: datasets.Features | None = None,
) -> datasets.Dataset:
    """Return `function(batch, indices)` over `rows`, from the cache file of `key` if that is intact."""
    options = {"batched": True, "with_indices": True, "remove_columns": rows.column_names, "desc": description}
    options["features"] = features
    if not datasets.is_caching_enabled():
        return rows.map(function, new_fingerprint=_hash_key(key), keep_in_memory=True, **options)
    path = get_cache_path(key, ".arrow")
    with suppress(OSError, ArrowInvalid):  # The file is missing or truncated.
        cached_rows = datasets.Dataset.from_file(str(path))
        # A file that ends between two record batches opens without an error.
        if len(cached_rows) == len(rows):
            return cached_rows
    with report_write_errors(path):
        return rows.map(
            function, cache_file_name=str(path), load_from_cache_file=False, new_fingerprint=path.stem, **options
        )


def get_cache_path(key: list[Any], suffix: str) -> Path:
    """Return the cache file of `key`, which may not exist, and mark it as used."""
    directory = Path(datasets.config.HF_DATASETS_CACHE, "indicator_bert")
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The files hold users' sentences, and release 0.4.0 created the directory with default permissions.
    if directory.stat().st_mode & 0o077:
        directory.chmod(0o700)
    path = directory / (_hash_key(key) + suffix)
    with suppress(FileNotFoundError):
        os.utime(path)
    _evict_files(directory)
    return path


def get_featurizer_fingerprint(config: IndicatorBertConfig, tokenizer: PreTrainedTokenizerBase) -> list[Any]:
    """Return the cache key of the config values and the tokenizer that determine features."""
    values = {name: value for name, value in config.to_dict().items() if name not in _UNKEYED_CONFIG_NAMES}
    return [values, tokenizer.backend_tokenizer.to_str(), _get_version("tokenizers")]


def get_parser_fingerprint(config: BaseConfig) -> list[Any]:
    """Return the cache key of the parser: its settings, its model files and the versions of its packages."""
    packages = [re.split(r"[^\w.-]", requirement)[0] for requirement in PARSERS[str(config.parser)].requirements]
    if config.parser == "spacy":
        packages += [config.parser_model] if config.parser_model else _find_spacy_models()
    versions = [_get_version(package) for package in packages]
    return [config.parser, config.language, get_model_fingerprint(config.parser_model), versions]


def get_model_fingerprint(name_or_path: str | None) -> list[Any]:
    """Return the name, and the modification times of a local model, whose files can change under one name."""
    root = Path(name_or_path or "")
    paths = [path for path in (root, *root.rglob("*")) if path.exists()] if name_or_path and root.exists() else []
    return [name_or_path, sorted(path.stat().st_mtime_ns for path in paths)]


def _hash_key(key: list[Any]) -> str:
    return hashlib.sha256(json.dumps([key, _hash_model_code()], default=str).encode()).hexdigest()[:32]


@cache
def _hash_model_code() -> str:
    """The code is part of each key, so that an upgrade never trains on features that prediction no longer builds."""
    sources = sorted(path.read_bytes() for path in files("indicator_bert.model").iterdir() if path.is_file())
    return hashlib.sha256(b"".join(sources)).hexdigest()


def _get_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _find_spacy_models() -> list[str]:
    names = (distribution.name or "" for distribution in metadata.distributions())
    return sorted(filter(_SPACY_MODEL_NAME.fullmatch, names))


def _evict_files(directory: Path) -> None:
    """Delete expired files, and the least recently used ones beyond `MAX_CACHE_BYTES`."""
    statuses = {}
    for path in directory.iterdir():
        with suppress(FileNotFoundError):  # Another run evicted it.
            statuses[path] = path.stat()
    total_bytes, now = 0, time.time()
    for path, status in sorted(statuses.items(), key=lambda item: -item[1].st_mtime):
        total_bytes += status.st_size
        max_unused_seconds = MAX_UNUSED_SECONDS if total_bytes <= MAX_CACHE_BYTES else MIN_UNUSED_SECONDS
        if now - status.st_mtime > max_unused_seconds:
            with suppress(OSError):
                path.unlink()
