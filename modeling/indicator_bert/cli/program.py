"""The process of the `indicator-bert` command."""

import atexit
import logging
import os
import sys

from .main import main


def run_program() -> int:
    """Run `main`, and end the process after its exit handlers, without the interpreter's finalization.

    Finalization frees the objects of torch and transformers one by one, which takes over a second.
    """
    status = None

    def exit_process() -> None:
        if status == 0:
            logging.shutdown()
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)

    # Handlers run in reverse order, so this follows those that the command's libraries register.
    atexit.register(exit_process)
    status = main()
    return status
