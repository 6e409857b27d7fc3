"""The rules for a run's `output_dir`: what it may replace, and when."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from transformers import TrainingArguments

from ..data.atomic_writes import replace_files_atomically
from ..hub_card.files import METRIC_FILES, get_reserved_file_names, list_model_files
from ..hub_card.push import Destination
from ..model.example import InputError
from .checkpointing import STAGING_DIRECTORY, STATE_FILE, delete_checkpoint, list_checkpoints
from .suspect_labels import SUSPECTS_FILE

# While `output_dir` holds another run's output, a run keeps its checkpoints in a numbered subdirectory of this one.
PENDING_DIRECTORY = "pending-checkpoints"
_RESULT_FILES = (*METRIC_FILES, "test_predictions.txt", SUSPECTS_FILE)


def find_resume_checkpoint(directory: Path, resume: str | None, overwrite: bool) -> Path | None:
    """Return the checkpoint to resume from, if any. Without `overwrite`, refuse to replace another run's files."""
    if resume and resume.lower() != "true":
        if not Path(resume, STATE_FILE).is_file():
            raise InputError(f"{resume} has no {STATE_FILE}. Give a checkpoint-N directory, or --resume alone.")
        if directory.resolve() not in Path(resume).resolve().parents:
            find_resume_checkpoint(directory, None, overwrite)
        return Path(resume)
    checkpoints = _list_all_checkpoints(directory)
    if resume and checkpoints:
        return checkpoints[-1]
    if overwrite:
        return None
    if checkpoints or (directory / "config.json").exists():
        remedy = "Pass --resume to continue from its last checkpoint, or" if checkpoints else "Pass"
        raise InputError(f"{directory} already holds a model. {remedy} --overwrite_output_dir to replace it.")
    if existing_names := [name for name in (*get_reserved_file_names(), SUSPECTS_FILE) if (directory / name).exists()]:
        raise InputError(
            f"{directory} holds a {existing_names[0]}, which the model's would replace. "
            "Choose another --output_dir, or pass --overwrite_output_dir."
        )
    return None


def choose_checkpoint_directory(directory: Path, resume_checkpoint: Path | None) -> Path:
    """Return where the run saves its checkpoints, so that they neither replace nor mix with another run's."""
    checkpoints = _list_all_checkpoints(directory)
    if resume_checkpoint and checkpoints and resume_checkpoint.samefile(checkpoints[-1]):
        return checkpoints[-1].parent
    if not checkpoints and not (directory / "config.json").exists():
        return directory
    last_number = max((int(path.name) for path in _list_pending_directories(directory)), default=0)
    return directory / PENDING_DIRECTORY / str(last_number + 1)


def finalize_checkpoints(directory: Path, checkpoint_directory: Path) -> None:
    """Replace the checkpoints of earlier runs with this run's, after its model is saved, and delete temporary files."""
    if checkpoint_directory != directory:
        for checkpoint in list_checkpoints(directory):
            delete_checkpoint(checkpoint)
        # The last checkpoint moves last, so that `--resume` finds it after a kill at any point.
        for checkpoint in list_checkpoints(checkpoint_directory):
            checkpoint.rename(directory / checkpoint.name)
    for name in (PENDING_DIRECTORY, STAGING_DIRECTORY):
        shutil.rmtree(directory / name, ignore_errors=True)


def get_result_file_times(directory: Path) -> dict[str, int]:
    """Return the modification time of each file of scores or predictions in `directory`, by name."""
    return {name: (directory / name).stat().st_mtime_ns for name in _RESULT_FILES if (directory / name).is_file()}


@contextmanager
def replace_model(directory: Path, stale_result_times: dict[str, int]) -> Iterator[Path]:
    """Yield a staging directory whose files atomically replace the model in `directory`.

    A result file that still has its time in `stale_result_times` describes other weights, and is deleted in that step.
    """
    obsolete_names = set(list_model_files(directory)) if (directory / "config.json").is_file() else set()
    obsolete_names -= set(_RESULT_FILES)
    obsolete_names |= {name for name, _ in get_result_file_times(directory).items() & stale_result_times.items()}
    with replace_files_atomically(directory, obsolete_names) as staging_directory:
        yield staging_directory


def get_destination(
    args: TrainingArguments, token: str | None = None, revision: str | None = None, private: bool | None = None
) -> Destination:
    """Return the Hub repository for `args.output_dir`. The other parameters override the `hub_` arguments."""
    repo_id = args.hub_model_id or Path(args.output_dir).resolve().name
    is_public = (args.hub_private_repo if private is None else private) is False
    return Destination(repo_id, is_public, revision or args.hub_revision, token or args.hub_token)


def _list_pending_directories(directory: Path) -> list[Path]:
    paths = (path for path in directory.glob(f"{PENDING_DIRECTORY}/*") if path.name.isdecimal())
    return sorted(paths, key=lambda path: int(path.name))


def _list_all_checkpoints(directory: Path) -> list[Path]:
    """Return the checkpoints of all the runs into `directory`. The last one is the latest run's latest."""
    return [path for parent in (directory, *_list_pending_directories(directory)) for path in list_checkpoints(parent)]
