"""Loading a checkpoint or an export with this package's code. The checkpoint's remote code is not run."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm.auto import tqdm

from ..data.spool import Spool
from ..model.base_config import MODEL_TYPE, BaseConfig
from ..model.example import Example, InputError
from ..model.pipeline_mixin import RelationPipelineMixin
from ..model.predictor import Prediction
from .onnx_extraction import HEAD_FILES, OnnxExtractionPipeline
from .onnx_pipeline import EXPORT_FILES, EXPORT_TYPE, OnnxPipeline

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

_CHECKPOINT_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")


def load_pipeline(
    model: "str | os.PathLike[str] | PreTrainedModel",
    device: str | None = None,
    *,
    tokenizer: "PreTrainedTokenizerBase | None" = None,
    bf16: bool | None = None,
    parser_model: str | None = None,
    revision: str | None = None,
    token: str | None = None,
) -> Any:
    """Return the pipeline that `transformers.pipeline` gives, without running remote code.

    Args:
        model: A checkpoint or an export, as a directory or a Hub id, or a model object. An export needs no torch.
        device: Such as `cpu` or `cuda:1`. By default the device of a model object, or else a GPU if there is one.
        tokenizer: The tokenizer of a model object. By default it is loaded from where the model was loaded.
        bf16: Whether to compute in bfloat16. By default, a classifier does where the device supports it natively.
        parser_model: The location of the model's parser, if it has moved since training.
        revision: The branch, tag or commit of a Hub id.
        token: The token for a private Hub id. By default that of `hf auth login` or `HF_TOKEN`.

    Returns:
        For a classifier, a callable that classifies one tagged sentence or record, or an iterable of them. For an
        extraction model, a callable that finds the relations in one document, or in an iterable of them.

    Raises:
        InputError: If the model is missing or corrupt, or an argument does not apply to it.
    """
    is_location = isinstance(model, str | os.PathLike)
    if revision is not None and (not is_location or Path(model).is_dir()):
        raise InputError(f"revision={revision!r} applies to a Hub id, and the model is local. Omit revision.")
    if not is_location:
        from .checkpoints import create_pipeline

        return create_pipeline(model, tokenizer, device, bf16=bf16, parser_model=parser_model)
    if tokenizer is not None:
        raise InputError(f"tokenizer applies to a model object, and {model} has its own. Omit tokenizer.")
    # The config is validated first, so that the weights of an unrelated model are never downloaded.
    config_directory = get_model_file(model, "config.json", revision, token).parent
    config, exported = load_config(config_directory), is_export(config_directory)
    if not Path(model).is_dir():
        export_files = (*EXPORT_FILES, *HEAD_FILES) if config.task == "extraction" else EXPORT_FILES
        # The cache names a snapshot for its commit, which keeps the files consistent if the branch moves.
        for file_name in export_files if exported else _CHECKPOINT_FILES:
            get_model_file(model, file_name, config_directory.name, token)
    if not exported:
        from .checkpoints import load_checkpoint

        return load_checkpoint(config_directory, config.task, device, bf16=bf16, parser_model=parser_model)
    if device not in (None, "cpu") or bf16:
        requested = "bf16" if bf16 else device
        raise InputError(f"{model} is an export: it runs on the CPU as exported. For {requested}, give the checkpoint.")
    if config.task == "extraction":
        return OnnxExtractionPipeline(config_directory, config)
    config.parser_model = parser_model or config.parser_model
    return OnnxPipeline(config_directory, config)


def load_config(name_or_path: str | Path) -> BaseConfig:
    """Return the validated config of a checkpoint or an export, without importing torch."""
    values = _read_config_values(name_or_path)
    try:
        return BaseConfig.from_values(values)
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        path = get_model_file(name_or_path, "config.json")
        raise InputError(f"{path} has a missing or invalid value: {error}. Copy the model again.") from None


def is_export(name_or_path: str | Path) -> bool:
    """Return whether the model is an ONNX export rather than a checkpoint."""
    return bool(_read_config_values(name_or_path)["model_type"] == EXPORT_TYPE)


def get_model_file(
    name_or_path: str | os.PathLike[str], file_name: str, revision: str | None = None, token: str | None = None
) -> Path:
    """Return the local path of a model's file, downloading it if `name_or_path` is a Hub id."""
    if Path(name_or_path).is_dir():
        return Path(name_or_path, file_name)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(str(name_or_path), file_name, revision=revision, token=token))
    except (OSError, ValueError) as error:
        raise InputError(f"{name_or_path} is neither a model directory nor a model on the Hub. {error}") from None


def predict_with_progress(
    pipeline: RelationPipelineMixin, examples: list[Example] | Spool[Example]
) -> Iterator[Prediction]:
    """Yield the predictions for `examples`, with a progress bar on stderr."""
    return iter(tqdm(pipeline.predictor(examples), "Predicting", total=len(examples), unit=" rows"))


def _read_config_values(name_or_path: str | Path) -> dict[str, Any]:
    path = get_model_file(name_or_path, "config.json")
    try:
        values = json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise InputError(f"Cannot read {path}: {error}. Copy the model again.") from None
    if not isinstance(values, dict) or values.get("model_type") not in (MODEL_TYPE, EXPORT_TYPE):
        raise InputError(f"{name_or_path} is not an Indicator BERT model. Give the --output_dir of a finished run.")
    return values
