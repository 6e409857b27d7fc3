"""Running an extraction model's export, without torch. The two passes share one encoder graph."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..model.base_config import BaseConfig
from ..model.batching import Arrays, Runner, map_in_threads
from ..model.extraction_features import ExtractionFeaturizer
from ..model.extraction_predictor import ExtractionPredictor
from ..model.pipeline_mixin import ExtractionPipelineMixin
from .onnx_pipeline import BATCH_TOKENS, GRAPH_FILE, OnnxSession, load_export_tokenizer

ENTITY_HEAD_FILE = "entity_head.onnx"
RELATION_HEAD_FILE = "relation_head.onnx"
HEAD_FILES = (ENTITY_HEAD_FILE, RELATION_HEAD_FILE)
# A padding row marks no token, so the encoder reads the plain text.
_NO_ENTITIES = {"entity_spans": np.zeros((1, 1, 3), np.int64)}


class OnnxExtractionPipeline(ExtractionPipelineMixin):
    """The extraction pipeline of the export in `directory`. It is called as a checkpoint's pipeline is."""

    def __init__(self, directory: Path, config: BaseConfig) -> None:
        self._directory = directory.absolute()
        encoder = OnnxSession(directory / GRAPH_FILE)
        self.predictor = _UnbatchedPredictor(
            ExtractionFeaturizer(config, load_export_tokenizer(directory)),
            partial(_run_pass, encoder, OnnxSession(directory / ENTITY_HEAD_FILE)),
            partial(_run_pass, encoder, OnnxSession(directory / RELATION_HEAD_FILE)),
            int(encoder.metadata["pad_token_id"]),
            BATCH_TOKENS,
            encoder.worker_count,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._directory, self.predictor.config)


class _UnbatchedPredictor(ExtractionPredictor):
    """Runs each window alone, so that it needs no padding and its result is exactly independent of other windows."""

    def _run_model(self, run: Runner, inputs: dict[int, Arrays], batch_tokens: int) -> dict[int, Arrays]:
        return super()._run_model(run, inputs, batch_tokens=1)


def _run_pass(encoder: OnnxSession, head: OnnxSession, windows: list[Arrays]) -> list[Arrays]:
    def run_window(inputs: Arrays) -> Arrays:
        return head.run_batch(inputs | encoder.run_batch(_NO_ENTITIES | inputs))

    return map_in_threads(run_window, windows, encoder.worker_count)
