import errno
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from indicator_bert import InputError
from indicator_bert.data.atomic_writes import lock_directory, replace_files_atomically
from support.forked_process import run_until_killed

OLD_FILES = {"config.json": "old", "weights": "old", "scores": "old", "notes": "mine"}
NEW_FILES = {"config.json": "new", "weights": "new", "card": "new", "notes": "mine"}


def create_old_files(directory):
    (directory / "data").mkdir(parents=True)
    for name, content in OLD_FILES.items():
        (directory / name).write_text(content)
    return directory


def write_new_files(directory):
    with replace_files_atomically(directory, ["scores"]) as staging_directory:
        for name in ("config.json", "weights", "card"):
            (staging_directory / name).touch(0o600)
            (staging_directory / name).write_text("new")


def read_files(directory):
    return {path.name: path.read_text() for path in directory.glob("[!.]*") if path.is_file()}


def test_kill_at_any_operation_leaves_old_or_new_files_and_next_write_cleans_up(tmp_path):
    outcomes = []
    for kill_index in count():
        directory = create_old_files(tmp_path / str(kill_index))
        if not run_until_killed(partial(write_new_files, directory), kill_index):
            break
        outcomes.append([OLD_FILES, NEW_FILES].index(read_files(directory)))
        write_new_files(directory)
        assert {path.name for path in directory.iterdir()} == {*NEW_FILES, "data"}
        assert not any(path.is_symlink() for path in directory.iterdir())
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {0, 1}


def test_working_directory_can_be_the_destination(tmp_path, monkeypatch):
    monkeypatch.chdir(create_old_files(tmp_path))
    write_new_files(Path())
    assert read_files(Path()) == NEW_FILES


def test_files_get_umask_permissions(tmp_path):
    previous_umask = os.umask(0o027)
    try:
        write_new_files(tmp_path)
    finally:
        os.umask(previous_umask)
    assert (tmp_path / "weights").stat().st_mode & 0o777 == 0o640


def test_full_disk_keeps_old_files_and_names_the_directory(tmp_path):
    create_old_files(tmp_path)
    with pytest.raises(OSError, match=str(tmp_path)), replace_files_atomically(tmp_path) as staging_directory:
        (staging_directory / "config.json").write_text("new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert read_files(tmp_path) == OLD_FILES


def test_file_system_without_links_is_supported(tmp_path, monkeypatch):
    def refuse_link(*args, **kwargs):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", refuse_link)
    write_new_files(create_old_files(tmp_path))
    assert read_files(tmp_path) == NEW_FILES


def test_lock_is_reentrant_and_excludes_other_writers(tmp_path):
    with lock_directory(tmp_path), ThreadPoolExecutor() as executor:
        write_new_files(tmp_path)
        with pytest.raises(InputError, match="Another run is writing"):
            executor.submit(write_new_files, tmp_path).result()
