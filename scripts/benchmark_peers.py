"""Compare F1, training time and speed with Flair and GLiNER, on one encoder. A trained model is reused."""

import json
import resource
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from itertools import product
from pathlib import Path

from indicator_bert import Document, Relation, Span, read_documents
from indicator_bert.evaluation.document_scorer import get_match_key
from indicator_bert.evaluation.scorer import MatchCounts
from processes import COMMAND, print_header, print_row, run_timed

SCRIPTS_DIRECTORY = Path(__file__).parent
WORKERS = {"flair": "flair", "classification": "indicator_bert", "gliner": "gliner", "extraction": "indicator_bert"}
INPUTS = {"flair": ["entities"], "classification": ["entities"], "gliner": ["text"], "extraction": ["text", "entities"]}


def get_worker_command(args: Namespace, name: str) -> list[object]:
    """Return the interpreter and the script of the system `name`."""
    return [getattr(args, name, sys.executable), SCRIPTS_DIRECTORY / f"peer_{WORKERS[name]}.py"]


def write_documents(documents: list[Document], path: Path) -> Path:
    """Write `documents` for the workers, and return `path`."""
    path.write_text("".join(json.dumps(document.to_dict()) + "\n" for document in documents))
    return path


def train_system(args: Namespace, name: str) -> float:
    """Train the system `name` unless that is done, and return the CPU seconds of its whole command."""
    record = args.output_dir / f"{name}.seconds"
    if not record.exists():
        documents_file = write_documents(read_documents(args.train_file), args.output_dir / f"{name}.train.jsonl")
        epoch_count = args.pair_epochs if name in ("flair", "classification") else args.extraction_epochs
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = get_worker_command(args, name)
        run_timed(*command, "train", args.output_dir / name, documents_file, args.encoder, epoch_count)
        record.write_text(str(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start))
    return float(record.read_text())


def measure_model(args: Namespace, name: str, model: Path, input_kind: str) -> tuple[float, float]:
    """Return the strict micro-F1 on the test file, and the sentences a second."""
    documents, output_file = read_documents(args.test_file), args.output_dir / "output.json"
    inputs = [
        replace(item, entities=None if input_kind == "text" else item.entities, relations=[]) for item in documents
    ]
    documents_file = write_documents(inputs, args.output_dir / "test.jsonl")
    run_timed(*get_worker_command(args, name), "predict", model, documents_file, output_file)
    output = json.loads(output_file.read_text())
    gold = {(index, get_match_key(item)) for index, document in enumerate(documents) for item in document.relations}
    predicted = {
        (index, get_match_key(Relation(Span(*head), Span(*tail), label)))
        for index, triples in enumerate(output["relations"])
        for head, tail, label in triples
    }
    return MatchCounts(len(gold & predicted), len(predicted), len(gold)).f1, len(documents) / output["seconds"]


def compare_systems(args: Namespace) -> None:
    """Print a row for each system, and for the export of each of this package's models."""
    print_header("System", "Input", "F1", "Training, CPU minutes", "Sentences a second", label_count=2)
    for name in args.systems:
        minutes, models = train_system(args, name) / 60, {name: args.output_dir / name}
        if WORKERS[name] == "indicator_bert":
            models[f"{name}, int8"] = export = args.output_dir / f"{name}-onnx"
            if not export.exists():
                run_timed(*COMMAND, "export", models[name], export, "--check_file", args.train_file)
        for input_kind, (title, model) in product(INPUTS[name], models.items()):
            f1, rate = measure_model(args, name, model, input_kind)
            print_row(title, input_kind, f"{100 * f1:.2f}", f"{minutes:.1f}", f"{rate:.1f}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("train_file", help="annotated sentences whose tokens are joined by spaces, such as CoNLL04's")
    parser.add_argument("test_file")
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("--flair", metavar="PYTHON", help="the interpreter of an environment with flair")
    parser.add_argument("--gliner", metavar="PYTHON", help="the interpreter of one with gliner and accelerate")
    parser.add_argument("--systems", nargs="+", choices=WORKERS, default=list(WORKERS))
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--pair_epochs", type=int, default=10, help="default: 10, as Flair's")
    parser.add_argument("--extraction_epochs", type=int, default=12, help="default: 12, as the recipe's")
    arguments = parser.parse_args()
    if missing := [name for name in ("flair", "gliner") if name in arguments.systems and not getattr(arguments, name)]:
        parser.error(f"give --{missing[0]}, or leave it out of --systems")
    arguments.output_dir.mkdir(parents=True, exist_ok=True)
    compare_systems(arguments)
