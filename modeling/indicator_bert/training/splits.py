"""The training, validation and test splits of a run, and the sources that they are read from."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from ..data.reader import Source
from ..data.readers.hub_datasets import choose_split, load_splits
from ..data.report import ReadReport
from .run_arguments import DataArguments


@dataclass
class Splits:
    """What a task read from a run's sources.

    Args:
        rows: The task's records, such as examples, under `train`, and under `validation` and `test` if given.
        reports: The report of each source, by the name that its file of skipped rows gets.
        config_values: The config values that follow from the data, such as `negative_label`.
        widget_examples: The inputs that the user chose for the model's page.
        synthetic_rows: Records that are trained on, and are neither counted nor scored.
    """

    rows: dict[str, list[Any]]
    reports: dict[str, ReadReport]
    config_values: dict[str, Any]
    widget_examples: list[Any] = field(default_factory=list)
    synthetic_rows: list[Any] = field(default_factory=list)

    def close_reports(self, directory: Path) -> list[str]:
        """Write the skipped rows to `directory`, and return the lines of all the reports."""
        return [
            line for name, report in self.reports.items() for line in report.close(directory / f"{name}.invalid.jsonl")
        ]

    def delete_stale_reports(self, directory: Path) -> None:
        """Delete an earlier run's files of skipped rows, for the splits of which this run skipped none."""
        for name in {"train", "validation", "test", *self.reports}:
            if name not in self.reports or not self.reports[name].invalid:
                (directory / f"{name}.invalid.jsonl").unlink(missing_ok=True)


def find_sources(data: DataArguments) -> tuple[dict[str, Source], dict[str, Source]]:
    """Return the training sources (`train`, `train-2`, ...) and the held-out ones (`validation`, `test`)."""
    held_out_sources = {}
    if data.dataset_name:
        dataset = load_splits(data.dataset_name, data.dataset_config_name)
        sources = [choose_split(dataset, "train")]
        split_names = ["test"] if data.validation_split else ["validation", "test"]
        held_out_sources = {name: dataset[name] for name in split_names if name in dataset}
    else:
        train_file: Any = data.train_file
        sources = list(train_file) if _is_path_list(train_file) else [train_file]
    for name, source in (("validation", data.validation_file), ("test", data.test_file)):
        if source is not None:
            held_out_sources[name] = source
    train_sources = {f"train-{number}" if number > 1 else "train": source for number, source in enumerate(sources, 1)}
    return train_sources, held_out_sources


def get_source_name(data: DataArguments, split_name: str) -> str:
    """Return the name that messages use for a source that is not a file."""
    return f"{data.dataset_name} {split_name}" if data.dataset_name else f"{split_name}_file"


def _is_path_list(source: Any) -> bool:
    return (
        isinstance(source, list | tuple) and bool(source) and all(isinstance(item, str | PathLike) for item in source)
    )
