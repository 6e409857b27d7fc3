"""Train both kinds of model on the package's samples, and show their output for text that they have not seen."""

import sys
from contextlib import redirect_stdout
from importlib.resources import files
from typing import Any

from indicator_bert import Extractor, load_pipeline, read_examples, train_model
from indicator_bert.inference.runtime import configure_process
from indicator_bert.model.markup import write_markup

SAMPLE_DIRECTORY = files("indicator_bert.data") / "sample"
NEW_TEXT = "Frost damaged the valve of the sprinkler in the garden. The rotor of the blower was worn down by sand."


def train_small_model(file_name: str, output_directory: str, task: str) -> None:
    """Train the recipe `small` on a sample file, with progress on stderr."""
    with redirect_stdout(sys.stderr):
        options: dict[str, Any] = {
            "task": task,
            "save_strategy": "no",
            "logging_strategy": "no",
            "overwrite_output_dir": True,
        }
        train_model(str(SAMPLE_DIRECTORY / file_name), output_directory, recipe="small", **options)


def print_classifications(model_directory: str) -> None:
    """Print the labels of every fifth test sentence."""
    examples = read_examples(str(SAMPLE_DIRECTORY / "test.tsv"))[::5]
    print("\nClassification: the relation between two tagged entities\n")
    for example, prediction in zip(examples, load_pipeline(model_directory)(examples), strict=True):
        print(write_markup(example))
        indicator = prediction["indicator"] or "(none)"
        print(f"    {prediction['label']:<26} {prediction['score']:.2f}   indicator: {indicator}")


def print_extractions(model_directory: str) -> None:
    """Print the relations in `NEW_TEXT`."""
    print(f"\nExtraction: entities and relations from raw text\n\n{NEW_TEXT}")
    for relation in Extractor(model_directory)(NEW_TEXT):
        head, tail = (f"{relation[role]['text']} ({relation[role]['type']})" for role in ("head", "tail"))
        indicator = relation["indicator"] or "(none)"
        print(f"    {head:<20} {relation['label']:<11} {tail:<20} {relation['score']:.2f}   indicator: {indicator}")


if __name__ == "__main__":
    configure_process()
    train_small_model("train.tsv", "runs/demo", "classification")
    train_small_model("documents.jsonl", "runs/demo-extraction", "extraction")
    print("\nThe samples' sentences and labels are model-written.")
    print_classifications("runs/demo")
    print_extractions("runs/demo-extraction")
