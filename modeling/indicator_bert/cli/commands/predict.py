"""`indicator-bert predict`."""

from argparse import ArgumentParser, Namespace
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ...data.label_sets import LABEL_SEPARATOR
from ...data.output_files import check_outputs
from ...data.spool import Spool
from ...data.table_writer import ENTITY_COLUMNS, RECORD_FORMATS, flatten_record, get_output_format, write_records
from ...model.example import Example, InputError
from ..model_options import add_device_arguments, add_model_arguments, load_model
from ..reading_options import add_input_arguments, get_model_requirements, read_input

COLUMNS = ["id", "text", "head", "tail", "label", "score", "indicator", *ENTITY_COLUMNS]
MULTI_LABEL_COLUMNS = [{"label": "labels", "score": "scores"}.get(name, name) for name in COLUMNS]


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `predict`."""
    add_model_arguments(parser)
    add_device_arguments(parser)
    parser.add_argument(
        "--output_file", type=Path, metavar="FILE", help="a .jsonl, .csv, .tsv or .xlsx; written whole or not at all"
    )
    parser.add_argument("--output_format", choices=RECORD_FORMATS, help="default: the suffix of --output_file")
    add_input_arguments(parser)


def run_command(args: Namespace) -> None:
    """Read and validate all rows, and write the prediction for each in input order."""
    from tqdm.auto import tqdm

    from ...inference.distributed import initialize_distributed, is_distributed, is_main_process, map_distributed
    from ...inference.loading import load_config

    get_output_format(args.output_file, args.output_format)
    check_outputs(args.output_file, args.invalid_file, [args.file, args.dataset_name, args.model, args.parser_model])
    config = load_config(args.model)
    if config.task == "extraction":
        raise InputError(f"{args.model} is an extraction model, which reads documents. Use `indicator-bert extract`.")
    examples: Spool[Example] = Spool()
    if is_main_process():
        for example in read_input(args, **get_model_requirements(config, args)):
            examples.append(example)
    if is_distributed():
        args.device = initialize_distributed(args.device)
    predictor = load_model(args).predictor

    def predict_records(rows: Iterable[Example]) -> Iterator[dict[str, Any]]:
        return (prediction.to_dict() for prediction in predictor(rows))

    records = map_distributed(predict_records, examples) if is_distributed() else predict_records(examples)
    if not is_main_process():
        deque(records, maxlen=0)
        return
    progress = tqdm(records, "Predicting", total=len(examples), unit=" rows")
    if config.is_multi_label:
        write_records(progress, args.output_file, MULTI_LABEL_COLUMNS, args.output_format, _to_multi_label_row)
    else:
        write_records(progress, args.output_file, COLUMNS, args.output_format)


def _to_multi_label_row(record: Mapping[str, Any]) -> dict[str, Any]:
    scores = LABEL_SEPARATOR.join(f"{score:.4f}" for score in record["scores"])
    return flatten_record(record) | {"labels": LABEL_SEPARATOR.join(record["labels"]), "scores": scores}
