"""The files that belong to a saved model. Only these are uploaded to the Hub."""

import json
import re
from importlib.resources import files
from pathlib import Path

from indicator_bert.model.base_config import BaseConfig
from indicator_bert.model.parsers import PARSERS

CARD_FILE = "README.md"
CONFUSION_MATRIX_FILE = "confusion_matrix.svg"
METRIC_FILES = ("train_results.json", "eval_results.json", "test_results.json")
_REQUIRED_FILES = ("config.json", "model.safetensors", "tokenizer.json")
# An allowlist, since the directory can also hold the user's data and predictions.
_FIXED_FILES = (
    *_REQUIRED_FILES,
    "tokenizer_config.json",
    "special_tokens_map.json",
    "vocab.txt",
    "handler.py",
    "requirements.txt",
    CARD_FILE,
    CONFUSION_MATRIX_FILE,
    *METRIC_FILES,
)
_TRANSFORMERS_REQUIREMENT = "transformers>=5.17,<6"
_RELATIVE_IMPORT = re.compile(rb"^\s*from\s+\.(\w+)\s+import", re.MULTILINE)


def list_model_files(directory: Path) -> list[str]:
    """Return the names of the existing files in `directory` that belong to the model saved there."""
    return [name for name in (*_FIXED_FILES, *_find_remote_code(directory)) if (directory / name).is_file()]


def find_missing_files(directory: Path) -> list[str]:
    """Return the names of the files that the model in `directory` needs in order to load, and lacks."""
    return [name for name in (*_REQUIRED_FILES, *_find_remote_code(directory)) if not (directory / name).is_file()]


def get_reserved_file_names() -> list[str]:
    """Return every file name that saving a model with the installed version can write."""
    modules = {path.name for path in files("indicator_bert.model").iterdir() if path.name.endswith(".py")}
    return [*_FIXED_FILES, *sorted(modules - {"__init__.py"})]


def get_requirements(config: BaseConfig) -> list[str]:
    """Return the pip requirements of a checkpoint, other than torch."""
    if config.task == "extraction":
        return [_TRANSFORMERS_REQUIREMENT, "sentencex>=1.0"]
    return [_TRANSFORMERS_REQUIREMENT, *(PARSERS[str(config.parser)].requirements if config.needs_parser else [])]


def write_endpoint_files(directory: Path, config: BaseConfig) -> None:
    """Write the `handler.py` and `requirements.txt` that Inference Endpoints load."""
    (directory / "handler.py").write_bytes((files(__package__) / "handler.py").read_bytes())
    (directory / "requirements.txt").write_text("\n".join(get_requirements(config)) + "\n", encoding="utf-8")


def _find_remote_code(directory: Path) -> list[str]:
    """Follow the checkpoint's own imports: the version that saved it may have had other module names."""
    pending, names = _read_entry_modules(directory / "config.json"), set()
    while pending:
        path = directory / f"{pending.pop()}.py"
        if path.name not in names and path.is_file():
            pending += [module.decode() for module in _RELATIVE_IMPORT.findall(path.read_bytes())]
        names.add(path.name)
    return sorted(names)


def _read_entry_modules(config_path: Path) -> list[str]:
    try:
        config = json.loads(config_path.read_bytes())
        classes = [*config["auto_map"].values(), *(task["impl"] for task in config["custom_pipelines"].values())]
        return [name.rpartition("--")[2].partition(".")[0] for name in classes]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        # The directory holds no readable checkpoint, and so no remote code.
        return []
