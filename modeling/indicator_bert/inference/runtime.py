"""The resources of the process: cores, the allocator and optional libraries."""

import ctypes
import gc
import os
import platform
from importlib.util import find_spec

import psutil

from ..model.example import InputError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_GC_THRESHOLD = 100_000


def require_extra(extra: str, *modules: str) -> None:
    """Raise an `InputError` that names the pip `extra` unless all `modules` are installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(f'This needs {missing[0]}. In a clone of Indicator BERT, run: pip install ".[{extra}]"')


def get_core_count() -> int:
    """Return `OMP_NUM_THREADS` if it is set, or else this process's share of the physical cores."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    if requested.isdigit() and int(requested) > 0:
        return int(requested)
    usable_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    core_count = min(usable_count, psutil.cpu_count(logical=False) or usable_count)
    return max(1, core_count // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def configure_process() -> None:
    """Tune threads, the collector and the allocator. Only the command line calls this, before torch is imported."""
    if _is_thread_limit_from_launcher():
        del os.environ["OMP_NUM_THREADS"]
        os.environ["OMP_NUM_THREADS"] = str(get_core_count())
    # torch and transformers create a million long-lived objects, which each full collection traverses.
    gc.set_threshold(_GC_THRESHOLD)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each step returns its tensors' pages to the kernel, and the next step faults them in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def _is_thread_limit_from_launcher() -> bool:
    """`accelerate launch` gives each process one thread, unless it is told that they run on the CPU."""
    if "ACCELERATE_MIXED_PRECISION" not in os.environ or os.environ.get("OMP_NUM_THREADS") != "1":
        return False
    launcher = psutil.Process().parent()
    arguments = launcher.cmdline() if launcher else []
    return "launch" in arguments and not any(
        "threads_per_process" in argument.replace("-", "_") for argument in arguments
    )
