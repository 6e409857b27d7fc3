"""`python -m indicator_bert`."""

import sys

from .cli.program import run_program

sys.exit(run_program())
