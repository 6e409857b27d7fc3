"""Uploading a checkpoint to the Hub, in one commit."""

import json
import logging
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import RepositoryNotFoundError
from huggingface_hub.utils import HFValidationError, validate_repo_id

from indicator_bert.model.example import InputError

from .files import CARD_FILE, find_missing_files, get_reserved_file_names, list_model_files

logger = logging.getLogger(__name__)
_LOCAL_MODEL_LINE = re.compile(r'^model = "\."  # this \w+$', re.MULTILINE)


@dataclass(frozen=True)
class Destination:
    """A Hub repository. Construction validates what needs no network: the id, and that there is a token.

    Args:
        repo_id: `user/model`, or `model` for the token's user.
        public: Whether a new repository is public, and whether an existing public one may be written to.
        revision: The branch, which is created if needed. By default `main`.
        token: By default the token of `hf auth login` or `HF_TOKEN`.
    """

    repo_id: str
    public: bool = False
    revision: str | None = None
    token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        try:
            validate_repo_id(self.repo_id)
        except HFValidationError as error:
            raise InputError(f"{error} Name the repository as user/model.") from None
        if not (self.token or get_token()):
            raise InputError("Pushing needs a Hugging Face token. Run `hf auth login`, or set HF_TOKEN.")


def check_destination(destination: Destination) -> None:
    """Refuse, before a training run, a repository that `push_model` would refuse after it.

    Raises:
        InputError: If the repository exists and is public, and `destination.public` is false.
    """
    if destination.public:
        return
    api, repo_id = HfApi(token=destination.token), destination.repo_id
    try:
        _check_private(api, repo_id if "/" in repo_id else api.get_full_repo_name(repo_id))
    except RepositoryNotFoundError:
        return
    except InputError:
        raise
    except Exception as error:  # An unreachable Hub need not stop the run: `push_model` checks again.
        logger.warning("Cannot check the visibility of %s yet: %s", repo_id, error)


def push_model(directory: Path, destination: Destination, message: str = "Upload the model") -> str:
    """Upload the model in `directory`, which is only read.

    Args:
        directory: A saved checkpoint.
        destination: The repository and branch.
        message: The commit message.

    Returns:
        The URL of the repository.

    Raises:
        InputError: If the checkpoint lacks a file, the repository is public and `destination.public` is false,
            or the upload fails.
    """
    if missing := find_missing_files(directory):
        raise InputError(f"{directory} has no {missing[0]}. Give the --output_dir of a finished run.")
    api, revision = HfApi(token=destination.token), destination.revision
    try:
        url = api.create_repo(destination.repo_id, private=not destination.public, exist_ok=True)
        if not destination.public:
            _check_private(api, url.repo_id)
        if revision:
            api.create_branch(url.repo_id, branch=revision, exist_ok=True)
        remote_names = {file.rfilename for file in api.model_info(url.repo_id, revision=revision).siblings or ()}
        operations = _build_operations(directory, url.repo_id, remote_names)
        api.create_commit(url.repo_id, operations, commit_message=message, revision=revision)
    except InputError:
        raise
    except Exception as error:  # The client's errors share no narrower base class.
        raise InputError(
            f"The push failed: {error}\nThe model in {directory} is intact. To retry:\n"
            + _format_retry_command(directory, destination)
        ) from error
    return str(url)


def _check_private(api: HfApi, repo_id: str) -> None:
    if not api.model_info(repo_id).private:
        raise InputError(
            f"{repo_id} is a public repository, so pushing would publish the model. To publish it, pass --public to "
            "push, or --hub_private_repo false to train. Otherwise name a new or private repository."
        )


def _build_operations(
    directory: Path, repo_id: str, remote_names: set[str]
) -> list[CommitOperationAdd | CommitOperationDelete]:
    names = list_model_files(directory)
    # The previous model's scores would be taken for this one's.
    stale_names = remote_names.intersection(get_reserved_file_names()).difference(names)
    return [
        *(CommitOperationAdd(name, _get_upload_content(directory / name, repo_id)) for name in names),
        *(CommitOperationDelete(name) for name in sorted(stale_names)),
    ]


def _get_upload_content(path: Path, repo_id: str) -> Path | bytes:
    """Return the file, with references to the local machine replaced."""
    if path.name == CARD_FILE:
        return _LOCAL_MODEL_LINE.sub(f'model = "{repo_id}"', path.read_text("utf-8")).encode()
    if path.name == "config.json":
        config = json.loads(path.read_bytes())
        if (parser_path := Path(config.get("parser_model") or "")).is_absolute():
            return json.dumps(config | {"parser_model": f"./{parser_path.name}"}, indent=2).encode()
    return path


def _format_retry_command(directory: Path, destination: Destination) -> str:
    command = ["indicator-bert", "push", str(directory), destination.repo_id]
    if destination.public:
        command.append("--public")
    if destination.revision:
        command += ["--revision", destination.revision]
    return shlex.join(command)
