"""The `indicator-bert` command: argument parsing and printing. Each subcommand has one module in `commands`."""

from .main import main

__all__ = ["main"]
