"""Atomic replacement of a file, or of a set of files in a directory."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ..model.example import InputError

_LOCK_FILE = ".indicator-bert.lock"
_TRANSACTION_DIRECTORY = ".partial-files"
# safetensors, tokenizers and torch report a failed write with these texts, and not with an OSError.
_NATIVE_WRITE_ERROR = re.compile(r"os error \d+|PytorchStreamWriter|unexpected pos \d+")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block raises no exception."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".partial-") as staging_directory:
        staged_path = Path(staging_directory, path.name)
        with report_write_errors(path):
            yield staged_path
        if path.exists():
            shutil.copymode(path, staged_path)
        staged_path.replace(path)


@contextmanager
def replace_files_atomically(directory: Path, obsolete_names: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty staging directory, whose files replace those of `directory` in one atomic step.

    If the block raises, or the process is killed at any point, any reader sees either all the old files or all the
    new ones. `directory` keeps its inode and its other entries, so it may be the working directory or a mount point.
    On a file system without links, a kill during the final renames leaves no `config.json`, so no mixture loads.

    Args:
        directory: The destination, which is created if it does not exist.
        obsolete_names: Files of `directory` to delete in the same step, unless a file of that name is staged.

    Raises:
        InputError: Another process holds the lock of `directory`.
        OSError: A write failed. The message names `directory`.
    """
    with lock_directory(directory), report_write_errors(directory):
        transaction = directory / _TRANSACTION_DIRECTORY
        _finish_transaction(directory)
        (transaction / "new").mkdir(parents=True)
        try:
            yield transaction / "new"
            _commit_transaction(directory, obsolete_names)
        finally:
            _finish_transaction(directory)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and hold its exclusive lock, which is reentrant and ends with the process.

    Raises:
        InputError: Another process or thread holds the lock.
        OSError: `directory` is not writable.
    """
    # filelock imports asyncio, which commands that write single files do not need.
    from filelock import FileLock, Timeout

    lock_path = directory.resolve() / _LOCK_FILE
    lock = FileLock(lock_path, timeout=0, is_singleton=True)
    try:
        with report_write_errors(directory):
            directory.mkdir(parents=True, exist_ok=True)
            lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing to {directory}. Wait for it, or choose another directory.") from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):
                lock_path.unlink()
        lock.release()


@contextmanager
def report_write_errors(path: Path | str) -> Iterator[None]:
    """Convert a failed write, such as on a full disk, to an `OSError` that names `path`."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename is not None or isinstance(error, BrokenPipeError):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    except Exception as error:
        if isinstance(error, InputError) or not _NATIVE_WRITE_ERROR.search(str(error)):
            raise
        raise OSError(f"Cannot write to {path}: {error}. Check the free disk space.") from error


def apply_default_permissions(directory: Path) -> None:
    """Give the files of a newly created `directory` the umask's permissions. safetensors creates mode 0600."""
    file_mode = directory.stat().st_mode & 0o666
    for path in directory.iterdir():
        if path.is_file():
            # Some mounts have fixed permissions.
            with suppress(PermissionError):
                path.chmod(file_mode)


def _commit_transaction(directory: Path, obsolete_names: Iterable[str]) -> None:
    """Point each name at `current/NAME`, then switch the symbolic link `current` from `old` to `new`."""
    transaction = directory / _TRANSACTION_DIRECTORY
    staged_names = {path.name for path in (transaction / "new").iterdir()}
    names = sorted(staged_names | {name for name in obsolete_names if (directory / name).is_file()})
    existing_names = [name for name in names if (directory / name).exists()]
    apply_default_permissions(transaction / "new")
    if existing_names:
        for name in staged_names:
            with (transaction / "new" / name).open("rb+") as file:
                os.fsync(file.fileno())
    try:
        (transaction / "old").mkdir()
        for name in existing_names:
            (transaction / "old" / name).hardlink_to((directory / name).resolve())
        (transaction / "probe").hardlink_to(transaction / "new" / min(staged_names))
        (transaction / "current").symlink_to("old", target_is_directory=True)
    except OSError:
        _rename_files(transaction / "new", directory, names)
        return
    for name in names:
        (transaction / "link").symlink_to(Path(_TRANSACTION_DIRECTORY, "current", name))
        (transaction / "link").replace(directory / name)
    (transaction / "link").symlink_to("new", target_is_directory=True)
    (transaction / "link").replace(transaction / "current")


def _finish_transaction(directory: Path) -> None:
    """Replace each link into the transaction, even a killed process's, with the file that it resolves to."""
    transaction = directory / _TRANSACTION_DIRECTORY
    if not transaction.exists():
        return
    for path in list(directory.iterdir()):
        if path.is_symlink() and path.readlink().parts[:1] == (_TRANSACTION_DIRECTORY,):
            if path.exists():
                (transaction / "link").unlink(missing_ok=True)
                (transaction / "link").hardlink_to(path.resolve())
                (transaction / "link").replace(path)
            else:
                path.unlink()
    shutil.rmtree(transaction)


def _rename_files(source: Path, directory: Path, names: list[str]) -> None:
    """Replace the files without links. `config.json` is removed first and added last."""
    if "config.json" in names:
        (directory / "config.json").unlink(missing_ok=True)
    for name in sorted(names, key=lambda name: name == "config.json"):
        if (source / name).exists():
            (source / name).replace(directory / name)
        else:
            (directory / name).unlink(missing_ok=True)
