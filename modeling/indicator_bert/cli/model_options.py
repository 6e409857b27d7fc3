"""The options that select and load a trained model."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any


def add_model_arguments(parser: ArgumentParser) -> None:
    """Add MODEL and `--parser_model` to `parser`."""
    parser.add_argument("model", metavar="MODEL", help="a model directory or Hub id")
    parser.add_argument("--parser_model", metavar="PATH", help="the location of the model's parser, if it has moved")


def add_device_arguments(parser: ArgumentParser) -> None:
    """Add `--device` and `--precision` to `parser`."""
    parser.add_argument("--device", help="such as cpu or cuda:1; by default a GPU if there is one")
    parser.add_argument(
        "--precision", choices=("fp32", "bf16"), help="by default a classifier uses bf16 where it is native"
    )


def load_model(args: Namespace) -> Any:
    """Return the pipeline that the model and device arguments select."""
    from ..inference.loading import load_pipeline

    bf16 = None if args.precision is None else args.precision == "bf16"
    return load_pipeline(args.model, args.device, bf16=bf16, parser_model=args.parser_model)


def print_json(values: dict[str, Any]) -> None:
    """Print `values` as indented JSON."""
    print(json.dumps(values, ensure_ascii=False, indent=2))
