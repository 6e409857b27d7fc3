"""Running a function in a forked process that is killed at a chosen file system operation."""

import os
import signal
import sys
import traceback
import warnings
from itertools import count

_WRITE_EVENTS = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link", "os.symlink", "os.chmod", "os.truncate"}


def run_until_killed(function, kill_index, event_log=None):
    """Return whether the process was killed, by SIGKILL just before its write operation number `kill_index`.

    `event_log` is a path that gets one line per write operation.
    """
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        process_id = os.fork()
    if process_id == 0:
        _run_child(function, kill_index, event_log)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1])
    assert exit_code in (0, -signal.SIGKILL)
    return exit_code != 0


def _run_child(function, kill_index, event_log):
    indices = count()
    log_descriptor = os.open(event_log or os.devnull, os.O_WRONLY | os.O_CREAT)

    def handle_event(event, arguments):
        if event in _WRITE_EVENTS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            os.write(log_descriptor, f"{event} {arguments[:2]}\n".encode())
            if next(indices) == kill_index:
                os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(handle_event)
        function()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
