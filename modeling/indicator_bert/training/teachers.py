"""The teachers of a distillation run: their settings, and their cached predictions."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ..data.atomic_writes import write_atomically
from ..inference.distributed import map_sharded
from ..inference.loading import get_model_file, is_export, load_config, load_pipeline
from ..model.base_config import BaseConfig
from ..model.example import Example, InputError
from ..model.losses import DISTILLATION_TEMPERATURE
from ..model.predictor import softmax
from .feature_cache import get_cache_path, get_model_fingerprint, get_parser_fingerprint

ROWS_PER_CACHE_FILE = 2048


def load_teacher_configs(teachers: Sequence[str]) -> list[BaseConfig]:
    """Return the teachers' configs, after checking that their labels are equal."""
    configs = [load_config(teacher) for teacher in teachers]
    for teacher, config in zip(teachers, configs, strict=True):
        if config.task == "extraction" or config.is_multi_label:
            kind = "a multi-label" if config.is_multi_label else "an extraction"
            raise InputError(f"{teacher} is {kind} model, and a teacher must be a classifier with one label per pair.")
        if differing_labels := sorted(set(config.labels) ^ set(configs[0].labels)):
            raise InputError(
                f"{teachers[0]} and {teacher} have different labels: only one has {', '.join(differing_labels)}. "
                "Train the teachers on the same labels."
            )
        if config.negative_label != configs[0].negative_label:
            raise InputError(
                f"{teachers[0]} has negative_label={configs[0].negative_label!r}, and {teacher} has "
                f"{config.negative_label!r}. Train the teachers with the same one."
            )
    return configs


def get_teacher_settings(teachers: Sequence[str]) -> dict[str, Any]:
    """Return the values that a student inherits: all the teachers' languages, and the first parser among them."""
    configs = load_teacher_configs(teachers)
    settings: dict[str, Any] = {"language": ",".join(sorted({code for config in configs for code in config.languages}))}
    if symmetric_labels := configs[0].symmetric_labels:
        settings["symmetric_labels"] = symmetric_labels
    if parser_config := next(
        (config for config in configs if config.needs_parser or config.indicator == "learned"), None
    ):
        settings |= {name: getattr(parser_config, name) for name in ("parser", "parser_model", "dependency_path")}
    return settings


def compute_teacher_probabilities(
    teachers: Sequence[str], examples: Sequence[Example], labels: Sequence[str], device: str
) -> np.ndarray:
    """Return the mean of the teachers' softened probabilities, with one column per item of `labels`."""
    chunks = [examples[start : start + ROWS_PER_CACHE_FILE] for start in range(0, len(examples), ROWS_PER_CACHE_FILE)]
    total = np.zeros((len(examples), len(labels)))
    for teacher in teachers:
        logits = np.concatenate(map_sharded(partial(_predict_chunks, teacher, device), chunks))
        teacher_labels = load_config(teacher).labels
        total += softmax(logits[:, [teacher_labels.index(label) for label in labels]] / DISTILLATION_TEMPERATURE)
    return (total / len(teachers)).astype(np.float32)


def _predict_chunks(teacher: str, device: str, chunks: Sequence[Sequence[Example]]) -> Iterator[np.ndarray]:
    """Yield the logits of each chunk. Each is cached when it is complete, so an interrupted run loses at most one."""
    directory, config = get_model_file(teacher, "config.json").parent, load_config(teacher)
    # The directory of a Hub model is named for its commit.
    model_key = get_model_fingerprint(str(directory.resolve())) if Path(teacher).is_dir() else str(directory)
    parser_key = get_parser_fingerprint(config) if config.needs_parser else None
    load_teacher = cache(partial(load_pipeline, teacher, None if is_export(teacher) else device))
    for chunk in tqdm(chunks, f"Predicting with {teacher}", unit=" chunks"):
        path = get_cache_path([model_key, parser_key, [(row.text, row.head, row.tail) for row in chunk]], ".npy")
        try:
            logits = np.load(path)
        except (OSError, ValueError, EOFError):  # The file is missing or truncated.
            logits = np.array([prediction.logits for prediction in load_teacher().predictor(chunk)])
            with write_atomically(path) as staged_path:
                np.save(staged_path, logits)
        yield logits
