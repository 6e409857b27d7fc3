"""Exporting a checkpoint to an ONNX directory, which is checked against the checkpoint before it appears."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedModel

from ..data.atomic_writes import replace_files_atomically
from ..model.example import Example, InputError
from ..model.features import pad_features
from ..model.pipeline_indicator_bert import RelationPipeline
from .agreement import Agreement, compare_classifiers, compare_extraction_models
from .checkpoints import CheckpointPipeline
from .extraction_graphs import write_extraction_graphs
from .loading import load_pipeline
from .onnx_extraction import HEAD_FILES
from .onnx_graph import prepare_for_quantization, write_onnx_graph
from .onnx_pipeline import EXPORT_TYPE, GRAPH_FILE


def export_model(
    pipeline: CheckpointPipeline, output_directory: Path, check_inputs: Sequence[Any], int8: bool = True
) -> list[Agreement]:
    """Write the export of `pipeline`'s model. `output_directory` changes only if the export passes its check.

    Args:
        pipeline: The checkpoint's pipeline, on the CPU and in fp32.
        output_directory: The directory to create, or whose export to replace.
        check_inputs: The examples, or an extraction model's documents, on which to compare the export and the model.
        int8: Whether to quantize the weights.

    Returns:
        The results of the comparison.

    Raises:
        InputError: If the model cannot be exported, has non-finite weights, or disagrees with its export.
    """
    _check_exportable(pipeline.model)
    is_new = not output_directory.exists()
    try:
        with replace_files_atomically(output_directory, HEAD_FILES) as staging_directory:
            _write_config_and_tokenizer(pipeline, staging_directory)
            if isinstance(pipeline, RelationPipeline):
                _write_classifier_graph(pipeline, check_inputs[0], staging_directory / GRAPH_FILE, int8)
            else:
                write_extraction_graphs(pipeline.model, pipeline.predictor.pad_token_id, staging_directory, int8)
            return _check_agreement(pipeline, staging_directory, check_inputs, int8)
    except BaseException:
        if is_new:
            with suppress(OSError):
                output_directory.rmdir()
        raise


def _check_exportable(model: PreTrainedModel) -> None:
    if model.config.network != "transformer":
        raise InputError("Only a transformer can be exported. Predict with this checkpoint as it is.")
    for name, parameter in model.named_parameters():
        if not parameter.isfinite().all():
            raise InputError(f"The weight {name} has NaN or infinite values, so it was not exported. Train it again.")


def _write_config_and_tokenizer(pipeline: CheckpointPipeline, directory: Path) -> None:
    config = {**pipeline.model.config.to_diff_dict(), "model_type": EXPORT_TYPE}
    del config["auto_map"], config["custom_pipelines"]
    (directory / "config.json").write_text(json.dumps(config, ensure_ascii=False, indent=2), encoding="utf-8")
    pipeline.tokenizer.backend_tokenizer.save(str(directory / "tokenizer.json"))


def _write_classifier_graph(pipeline: RelationPipeline, example: Example, path: Path, int8: bool) -> None:
    predictor, config = pipeline.predictor, pipeline.model.config
    features = predictor.featurize([example])[0]
    arrays = pad_features([features, features], predictor.pad_token_id)
    write_onnx_graph(
        prepare_for_quantization(pipeline.model) if int8 else pipeline.model,
        {name: torch.from_numpy(values) for name, values in arrays.items()},
        path,
        dynamic_axes={name: {0: "rows", 1: "tokens"} for name in arrays},
        output_names=["logits", "indicator_logits"] if config.indicator == "learned" else ["logits"],
        encoder_type=config.encoder_config.model_type,
        int8=int8,
        metadata={"pad_token_id": str(predictor.pad_token_id)},
    )


def _check_agreement(
    pipeline: CheckpointPipeline, directory: Path, check_inputs: Sequence[Any], int8: bool
) -> list[Agreement]:
    export = load_pipeline(directory)
    if isinstance(pipeline, RelationPipeline):
        agreements = compare_classifiers(pipeline.predictor, export.predictor, check_inputs)
    else:
        agreements = compare_extraction_models(pipeline.predictor, export.predictor, check_inputs)
    if not agreements:
        raise InputError("The documents of --check_file have no text.")
    if all(agreement.is_acceptable for agreement in agreements):
        return agreements
    remedy = "Check it on your own data with --check_file, or keep full precision with --fp32."
    raise InputError(
        f"The export disagrees with the model, and was not written: {'; '.join(map(str, agreements))}. "
        + (remedy if int8 else "Predict with the checkpoint instead.")
    )
