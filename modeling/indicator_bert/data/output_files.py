"""Output files: atomic writing, JSON encoding, and the check that no input is overwritten."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ..model.example import InputError
from .atomic_writes import write_atomically

_BRAT_SUFFIXES = (".ann", ".txt")
_JSON_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, allow_nan=False)


def to_json(value: Any) -> str:
    """Return `value` as one line of JSON.

    Raises:
        InputError: `value` contains NaN or an infinity, which JSON cannot represent.
    """
    try:
        return _JSON_ENCODER.encode(value)
    except ValueError:
        raise InputError(
            f"A result contains NaN or an infinity: {value!r:.200}. If it is a score, train the model again."
        ) from None


def is_standard_stream(path: Path | str | None) -> bool:
    """Return whether `path` stands for standard input or standard output."""
    return path is None or str(path) == "-"


@contextmanager
def open_output(path: Path | None, binary: bool = False) -> Iterator[IO[Any]]:
    """Open `path`, which is replaced only if the block raises no exception. None and `-` are standard output."""
    options: dict[str, Any] = {"mode": "wb"} if binary else {"mode": "w", "encoding": "utf-8", "newline": ""}
    if path is None or is_standard_stream(path):
        yield sys.stdout.buffer if binary else sys.stdout
    elif path.exists() and not path.is_file():
        # A pipe or a device must not be replaced.
        with path.open(**options) as file:
            yield file
    else:
        with write_atomically(path) as staged_path, staged_path.open(**options) as file:
            yield file


def check_not_an_input(output: Path | None, *inputs: str | Path | None, option: str = "--output_file") -> None:
    """Refuse an output path that would replace an input.

    Args:
        output: The output path, or None for standard output.
        *inputs: Files, directories or `-`. A directory protects all its files, and a file of a brat pair protects the
            other. None and names that are not paths, such as Hub ids, are skipped.
        option: The name of the option that gave `output`, for the message.

    Raises:
        InputError: Writing `output` would replace or change an input.
    """
    if output is None or is_standard_stream(output):
        return
    for name in filter(None, inputs):
        if _is_standard_input(output) if is_standard_stream(name) else _is_part_of_input(output, Path(name)):
            raise InputError(
                f"{option} {output} is part of the input {name}, and would be lost. Choose another {option}."
            )


def check_outputs(output_file: Path | None, invalid_file: Path | None, inputs: Sequence[str | Path | None]) -> None:
    """Raise `InputError` if either file would replace one of `inputs` or the other file, or is a directory."""
    for option, path in (("--output_file", output_file), ("--invalid_file", invalid_file)):
        check_not_an_input(path, *inputs, option=option)
        if path and path.is_dir():
            raise InputError(f"{option} {path} is a directory. Name a file.")
    if output_file and invalid_file and output_file.resolve() == invalid_file.resolve():
        raise InputError(f"--output_file and --invalid_file are both {output_file}. Name two different files.")


def _is_standard_input(output: Path) -> bool:
    try:
        return output.is_file() and os.path.samestat(output.stat(), os.fstat(sys.stdin.fileno()))
    except (AttributeError, OSError):  # Standard input is closed, or has no file descriptor.
        return False


def _is_part_of_input(output: Path, path: Path) -> bool:
    if not output.is_file():
        return False
    if path.is_dir():
        if output.resolve().is_relative_to(path.resolve()):
            return True
        # A link in the directory may point to a file outside it.
        files = list(path.rglob("*"))
    elif path.suffix.lower() in _BRAT_SUFFIXES:
        files = [path, *map(path.with_suffix, _BRAT_SUFFIXES)]
    else:
        files = [path]
    return any(file.exists() and output.samefile(file) for file in files)
