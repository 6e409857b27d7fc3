"""The PyTorch side of loading: from a checkpoint directory or a model object to a pipeline."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..model.base_config import MODEL_TYPE
from ..model.example import InputError
from ..model.modeling_extraction import IndicatorBertForRelationExtraction
from ..model.modeling_indicator_bert import IndicatorBertForRelationClassification
from ..model.pipeline_extraction import RelationExtractionPipeline
from ..model.pipeline_indicator_bert import RelationPipeline

type CheckpointPipeline = RelationPipeline | RelationExtractionPipeline


def load_checkpoint(
    directory: Path, task: str, device: str | None = None, *, bf16: bool | None = None, parser_model: str | None = None
) -> CheckpointPipeline:
    """Return the pipeline of the checkpoint in `directory`. `load_pipeline` describes the arguments."""
    _check_device(device)
    model = _load_model(directory, task)
    return _wrap_model(model, model.load_tokenizer(), device, bf16, parser_model)


def create_pipeline(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase | None = None,
    device: str | None = None,
    *,
    bf16: bool | None = None,
    parser_model: str | None = None,
) -> CheckpointPipeline:
    """Return a pipeline around `model` itself, which is put in evaluation mode and moved to `device`."""
    # A class loaded as remote code is not the installed class, so `isinstance` would reject it.
    if getattr(getattr(model, "config", None), "model_type", None) != MODEL_TYPE:
        raise InputError(f"model must be a directory, a Hub id or an Indicator BERT model, not {type(model).__name__}.")
    _check_device(device)
    tokenizer = model.load_tokenizer() if tokenizer is None else tokenizer
    return _wrap_model(model, tokenizer, model.device if device is None else device, bf16, parser_model)


def _wrap_model(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    device: str | torch.device | None,
    bf16: bool | None,
    parser_model: str | None,
) -> CheckpointPipeline:
    # The remote config class of a format 1 checkpoint has no `task`.
    if getattr(model.config, "task", None) == "extraction":
        return RelationExtractionPipeline(model, tokenizer, task="relation-extraction", device=device, bf16=bf16)
    return RelationPipeline(
        model, tokenizer, task="text-classification", device=device, bf16=bf16, parser_model=parser_model
    )


def _check_device(device: str | None) -> None:
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The device {device!r} cannot be used: {error}") from None


def _load_model(directory: Path, task: str) -> PreTrainedModel:
    model_class = IndicatorBertForRelationExtraction if task == "extraction" else IndicatorBertForRelationClassification
    path = directory / "model.safetensors"
    try:
        model, loading_info = model_class.from_pretrained(str(directory), output_loading_info=True)
    # transformers raises RuntimeError for weights whose shapes do not match the config.
    except (SafetensorError, OSError, RuntimeError) as error:
        raise InputError(f"Cannot read {path}: {str(error).rstrip('.')}. Copy the checkpoint again.") from None
    if missing := sorted(loading_info["missing_keys"]):
        raise InputError(f"{path} lacks {len(missing)} weights, such as {missing[0]}. Copy the checkpoint again.")
    return model
