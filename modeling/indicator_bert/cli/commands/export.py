"""`indicator-bert export`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...data.reader import read_documents, read_examples
from ...data.samples import get_sample_examples
from ...inference.loading import is_export, load_config, load_pipeline
from ...inference.onnx_pipeline import GRAPH_FILE
from ...inference.runtime import require_extra
from ...model.base_config import BaseConfig
from ...model.documents import Document
from ...model.example import Example, InputError
from ..model_options import add_model_arguments


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_model_arguments(parser)
    parser.add_argument("output_directory", metavar="OUT", type=Path, help="the directory to write")
    parser.add_argument("--check_file", metavar="FILE", help="rows or documents to compare the export and the model on")
    parser.add_argument("--fp32", action="store_true", help="keep the weights' full precision")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing export")


def run_command(args: Namespace) -> None:
    """Export a checkpoint to ONNX."""
    require_extra("onnx", "onnx", "onnxruntime", "onnxscript")
    config = load_config(args.model)
    if is_export(args.model):
        raise InputError(f"{args.model} is an export already. Give the checkpoint that it came from.")
    _check_output_directory(args.output_directory, args.overwrite)
    check_inputs = _read_check_inputs(args.check_file, config)
    if not check_inputs:
        raise InputError(f"{args.check_file} has no rows.")
    # Imported after the checks, which are quick without torch.
    from ...inference.onnx_export import export_model

    pipeline = load_pipeline(args.model, "cpu", bf16=False, parser_model=args.parser_model)
    agreements = export_model(pipeline, args.output_directory, check_inputs, int8=not args.fp32)
    print(f"The export is in {args.output_directory}: {'; '.join(map(str, agreements))}.", file=sys.stderr)


def _read_check_inputs(check_file: str | None, config: BaseConfig) -> list[Example] | list[Document]:
    if config.task == "classification":
        return read_examples(check_file, type_pairs=config.type_pairs) if check_file else get_sample_examples(config)
    if check_file:
        return read_documents(check_file, ignore_relations=True)
    return [Document(example.id, example.text, [example.head, example.tail]) for example in get_sample_examples(config)]


def _check_output_directory(directory: Path, overwrite: bool) -> None:
    # A killed export leaves only hidden files, which the next one removes.
    if not directory.exists() or all(path.name.startswith(".") for path in directory.iterdir()):
        return
    if not ((directory / GRAPH_FILE).exists() and is_export(directory)):
        raise InputError(f"{directory} holds other files than an export's. Give a new directory.")
    if not overwrite:
        raise InputError(f"{directory} already holds an export. Pass --overwrite to replace it.")
