"""Timing and table output, for the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from tempfile import TemporaryFile
from typing import NamedTuple

COMMAND = [sys.executable, "-m", "indicator_bert"]
# The rows per batch of the baselines, and of the training that is compared with them.
BATCH_SIZE = 32
_TAIL_BYTES = 2000


class Usage(NamedTuple):
    """A finished command's wall time, peak memory and last line of standard output."""

    seconds: float
    megabytes: float
    last_line: str


def measure_seconds(function: Callable[[], object]) -> float:
    """Return the wall time of calling `function`."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def run_timed(*argv: object) -> Usage:
    """Run a command and return its usage. If it fails, exit with the end of its standard error."""
    with TemporaryFile() as stdout, TemporaryFile() as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, argv)), stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output = stderr if status else stdout
        output.seek(max(output.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        text = output.read().decode(errors="replace").strip()
    if status:
        sys.exit(text)
    return Usage(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), text.rpartition("\n")[2])


def print_header(*names: str, label_count: int = 1) -> None:
    """Print a Markdown table's header. All but the first `label_count` columns are right-aligned."""
    print_row(*names)
    print("|---" * label_count + "|--:" * (len(names) - label_count) + "|")


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
