"""Train a model: `indicator-bert train`, as a script for `accelerate launch`."""

import sys

from indicator_bert.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
