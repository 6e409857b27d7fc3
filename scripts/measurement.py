"""What the scripts that measure training runs share. Each prints one line of JSON per run."""

import json
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from indicator_bert import TrainingResult, train_model


def create_parser(description: str, experiments: dict) -> ArgumentParser:
    """Return a parser of the experiment, its corpus, its seeds and the options of its runs."""
    parser = ArgumentParser(description=description)
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("--train_file", nargs="+", required=True)
    parser.add_argument("--test_file", help="without it, rows held out of --train_file are scored, to choose settings")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], help="each selects a sample and seeds its run")
    parser.add_argument("--encoder", help="default: the recipe's")
    parser.add_argument("--set", nargs="+", action="extend", default=[], metavar="NAME=VALUE", help="train's options")
    return parser


def run_experiment(args: Namespace, experiments: dict) -> None:
    """Print the arguments and the results of each seed."""
    for seed in args.seeds:
        start_time = time.perf_counter()
        with tempfile.TemporaryDirectory() as directory, redirect_stdout(sys.stderr):
            args.seed, args.directory = seed, Path(directory)
            results = experiments[args.experiment](args)
        record = {"experiment": args.experiment, "data": Path(args.train_file[0]).name, "seed": seed, "set": args.set}
        record |= {"encoder": args.encoder, "scored_on": "test" if args.test_file else "validation"}
        record |= {name: round(value, 4) if isinstance(value, float) else value for name, value in results.items()}
        print(json.dumps(record | {"seconds": round(time.perf_counter() - start_time)}), flush=True)


def run_training(args: Namespace, rows: list, test_rows: list | None, **options: Any) -> TrainingResult:
    """Train in a new subdirectory, with the options of `--set` over `options`."""
    options |= {"seed": args.seed, "disable_tqdm": True}
    if args.encoder:
        options["model_name_or_path"] = args.encoder
    for name, _, value in (item.partition("=") for item in args.set):
        options[name] = value
        with suppress(ValueError):
            options[name] = json.loads(value)
    output_directory = args.directory / str(len(list(args.directory.iterdir())))
    return train_model(rows, output_directory, test_file=test_rows, **options)
