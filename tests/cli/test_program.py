import subprocess
import sys

import pytest

# The stand-in for a command leaves work for a thread, an exit handler, a finalizer and the output buffer.
PROGRAM = """
import atexit, sys, tempfile, threading
from indicator_bert.cli import program

class Resource:
    def __del__(self):
        print("finalization")

def run_command():
    global directory, resource
    directory, resource = tempfile.TemporaryDirectory(dir=sys.argv[2]), Resource()
    atexit.register(print, "handler")
    threading.Timer(0.1, print, ["thread"]).start()
    return int(sys.argv[1])

program.main = run_command
sys.exit(program.run_program())
"""


@pytest.mark.parametrize(("status", "expected"), [(0, "thread handler"), (3, "thread handler finalization")])
def test_a_successful_command_skips_only_the_finalization(tmp_path, status, expected):
    directory = tmp_path / "temporary"
    directory.mkdir()
    result = subprocess.run([sys.executable, "-c", PROGRAM, str(status), directory], capture_output=True, text=True)
    assert (result.returncode, result.stdout.split()) == (status, expected.split())
    assert not list(directory.iterdir())
