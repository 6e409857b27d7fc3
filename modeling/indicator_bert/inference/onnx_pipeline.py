"""Running an export with ONNX Runtime, without torch."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from ..model.base_config import MODEL_TYPE, BaseConfig
from ..model.batching import Arrays, map_in_threads
from ..model.example import InputError
from ..model.features import Featurizer
from ..model.pipeline_mixin import RelationPipelineMixin
from ..model.predictor import Predictor
from .runtime import get_core_count, require_extra

EXPORT_TYPE = f"{MODEL_TYPE}-onnx"
GRAPH_FILE = "model.onnx"
EXPORT_FILES = ("config.json", GRAPH_FILE, "tokenizer.json")
BATCH_TOKENS = 512
# On a CPU, this fused operator is slower than the two that it replaces.
_SLOW_FUSIONS = ["SkipLayerNormFusion"]
# ONNX Runtime's quantizer signs its graphs with this producer name.
_QUANTIZER_NAME = "onnx.quantize"


class OnnxSession:
    """One ONNX graph on the CPU. Pickling stores the path, and unpickling opens it again.

    Attributes:
        metadata: The strings that `write_onnx_graph` stored in the graph.
        is_quantized: Whether the graph computes in int8. Quantization amplifies the rounding differences that padding
            causes, so a row's output is exactly independent of other rows only in a batch without padding.
        worker_count: The number of batches that run at a time.
    """

    def __init__(self, path: Path) -> None:
        require_extra("onnx", "onnxruntime")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # One batch per core is faster than all cores on one batch.
        options.intra_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(
                str(path), options, ["CPUExecutionProvider"], disabled_optimizers=_SLOW_FUSIONS
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            raise InputError(f"Cannot read {path}: {str(error).rstrip('.')}. Export or copy it again.") from None
        self._path = path.absolute()
        self._input_names = [node.name for node in self._session.get_inputs()]
        self._output_names = [node.name for node in self._session.get_outputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.is_quantized: bool = self._session.get_modelmeta().producer_name == _QUANTIZER_NAME
        self.worker_count = get_core_count()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._path,)

    def run_batch(self, batch: Arrays) -> Arrays:
        """Return the graph's outputs by name. Entries of `batch` that are not inputs of the graph are ignored."""
        outputs = self._session.run(None, {name: batch[name] for name in self._input_names})
        return dict(zip(self._output_names, outputs, strict=True))

    def run_batches(self, batches: Sequence[Arrays]) -> list[Arrays]:
        """Run `batches` in parallel, and return their outputs in order."""
        return map_in_threads(self.run_batch, batches, self.worker_count)


class OnnxPipeline(RelationPipelineMixin):
    """The classification pipeline of the export in `directory`. It is called as a checkpoint's pipeline is."""

    def __init__(self, directory: Path, config: BaseConfig) -> None:
        self._directory = directory.absolute()
        session = OnnxSession(directory / GRAPH_FILE)
        # An int8 export of release 0.4.0 takes one activation scale per batch.
        has_batch_scale = session.is_quantized and session.metadata.get("activation_scale") != "token"
        self.predictor = Predictor(
            Featurizer(config, load_export_tokenizer(directory)),
            partial(_run_unpadded, session) if session.is_quantized else session.run_batches,
            int(session.metadata["pad_token_id"]),
            # A limit of one token makes each row a batch of its own.
            1 if has_batch_scale else BATCH_TOKENS,
            session.worker_count,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._directory, self.predictor.config)


def load_export_tokenizer(directory: Path) -> Tokenizer:
    """Return the tokenizer of the export in `directory`."""
    path = directory / "tokenizer.json"
    try:
        return Tokenizer.from_file(str(path))
    except Exception as error:  # `tokenizers` raises plain `Exception`.
        raise InputError(f"Cannot read {path}: {error}. Export or copy it again.") from None


def _run_unpadded(session: OnnxSession, batches: Sequence[Arrays]) -> list[Arrays]:
    """Run the rows of each length in a batch separately, and return the outputs in the shapes of the batch."""
    groups = []
    for index, batch in enumerate(batches):
        lengths = batch["attention_mask"].sum(axis=1)
        groups += [(index, lengths == length, length) for length in set(lengths.tolist())]
    inputs = [{name: ids[mask, :length] for name, ids in batches[index].items()} for index, mask, length in groups]
    outputs: list[Arrays] = [{} for _ in batches]
    for (index, mask, _), output in zip(groups, session.run_batches(inputs), strict=True):
        for name, values in output.items():
            width = batches[index]["input_ids"].shape[1] if name == "indicator_logits" else values.shape[1]
            merged = outputs[index].setdefault(name, np.zeros((len(mask), width), values.dtype))
            merged[mask, : values.shape[1]] = values
    return outputs
