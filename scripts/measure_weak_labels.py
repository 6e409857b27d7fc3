"""Measure distant supervision by bag, several labels against one, and aligned labels against gold ones."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from indicator_bert import Example, Span, read_documents, read_examples
from indicator_bert.cli import main
from indicator_bert.data.output_files import to_json
from indicator_bert.data.splits import split_documents, split_validation
from indicator_bert.model.base_config import MULTI_LABEL
from measurement import create_parser, run_experiment, run_training

VALIDATION_FRACTION = 0.2
MICRO_METRICS = ("micro_f1", "micro_precision", "micro_recall")
RUN_NAMES = ("single", "multi", "gold", "aligned")


def read_splits(
    args: Namespace, read_rows: Callable[..., list] = read_examples, split_rows: Callable[..., Any] = split_validation
) -> tuple[list, list]:
    """Return the training rows and the rows to score. Held-out rows are the same for every seed."""
    rows = [row for file in args.train_file for row in read_rows(file)]
    return (rows, read_rows(args.test_file)) if args.test_file else split_rows(rows, VALIDATION_FRACTION, 0)


def read_gids(path: str) -> list[Example]:
    """Read two ids, two names, a label and a text per line. A line whose text lacks a name is left out."""
    examples = []
    for number, line in enumerate(Path(path).read_text("utf-8").rstrip("\n").split("\n"), start=1):
        head_id, tail_id, head, tail, label, text = line.split("\t", 5)
        text = " " + " ".join(text.replace("###END###", "").split()) + " "
        starts = [text.find(f" {name} ") + 1 for name in (head, tail)]
        if all(starts) and head != tail:
            head_span, tail_span = [
                Span(start, start + len(name)) for start, name in zip(starts, (head, tail), strict=True)
            ]
            examples.append(
                Example(str(number), text.replace("_", " "), head_span, tail_span, label, bag=f"{head_id} {tail_id}")
            )
    return examples


def compare_runs(args: Namespace, rows: list, scored_rows: list, runs: dict, metric_names: tuple[str, ...]) -> dict:
    """Train with the options of each of `runs` that `--runs` selects, and return their metrics."""
    results: dict[str, Any] = {}
    for run_name, options in runs.items():
        if run_name in (args.runs or runs):
            metrics = run_training(args, rows, scored_rows, **options).metrics
            results[f"{run_name}_training_records"] = len(rows)
            results |= {f"{run_name}_{name}": metrics.get(f"test_{name}") for name in metric_names}
    return results


def measure_gids(args: Namespace) -> dict:
    """Score real distant supervision by bag."""
    metrics = run_training(args, *read_splits(args, read_gids), loss="cross-entropy").metrics
    return {name: metrics.get(f"test_{name}") for name in ("bag_pr_area", "bag_precision_at_300", "macro_f1")}


def measure_multi_label(args: Namespace) -> dict:
    """Compare the two problem types on annotated documents. Both are scored by sets."""
    runs = {"single": {}, "multi": {"problem_type": MULTI_LABEL}}
    return compare_runs(args, *read_splits(args, read_documents, split_documents), runs, MICRO_METRICS)


def measure_alignment(args: Namespace) -> dict:
    """Compare a run on annotated documents with one on their bare text, aligned with a table of their triples."""
    documents, scored_documents = read_splits(args, read_documents, split_documents)
    facts_file, text_file, aligned_file = (args.directory / f"{name}.jsonl" for name in ("facts", "texts", "aligned"))
    facts = [
        {"head": item.text[head.start : head.end], "relation": label, "tail": item.text[tail.start : tail.end]}
        | {"head_type": head.type, "tail_type": tail.type}
        for item in documents
        for head, tail, label in item.relations
    ]
    for path, records in ((facts_file, facts), (text_file, [{"id": item.id, "text": item.text} for item in documents])):
        path.write_text("".join(to_json(record) + "\n" for record in records), encoding="utf-8")
    if status := main(["align", str(facts_file), str(text_file), "--output_file", str(aligned_file)]):
        raise SystemExit(status)
    scored_rows = read_examples(scored_documents)
    results: dict[str, Any] = {}
    for run_name, rows in (("gold", documents), ("aligned", read_examples(aligned_file))):
        results |= compare_runs(args, rows, scored_rows, {run_name: {}}, MICRO_METRICS)
    return results


EXPERIMENTS = {
    "gids": measure_gids,
    "multi_label": measure_multi_label,
    "align": measure_alignment,
}

if __name__ == "__main__":
    parser = create_parser(__doc__, EXPERIMENTS)
    parser.add_argument("--runs", nargs="+", choices=RUN_NAMES, help="default: both sides")
    run_experiment(parser.parse_args(), EXPERIMENTS)
