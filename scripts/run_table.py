"""Train each recipe with each seed, and print means and standard deviations. Other options go to every run.

A second invocation continues with the unfinished runs.
"""

import json
import statistics
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from processes import COMMAND, print_header, print_row

Scores = dict[str, Any]
RELATION_METRICS = ("precision", "recall", "f1", "direction_errors")


def train_and_read_scores(recipe: str, seed: int, table_directory: Path, train_options: list[str]) -> Scores:
    """Finish the run if necessary, and return its test scores, or else its validation scores."""
    directory = table_directory / f"{recipe}-{seed}"
    completion_marker = directory / "finished"
    if not completion_marker.exists():
        run_options = [f"--recipe={recipe}", f"--seed={seed}", f"--output_dir={directory}", "--resume", "--overwrite"]
        if subprocess.call([*COMMAND, "train", *train_options, *run_options], stdout=sys.stderr):
            sys.exit(f"The run in {directory} did not finish. Run this command again to resume it.")
        completion_marker.touch()
    for prefix in ("test", "eval"):
        if (path := directory / f"{prefix}_results.json").exists():
            return {name.removeprefix(f"{prefix}_"): value for name, value in json.loads(path.read_bytes()).items()}
    sys.exit("There is nothing to score. Give a labelled --test_file, --validation_file or --validation_split.")


def record_options(table_directory: Path, train_options: list[str]) -> None:
    """Store `train_options`, and refuse a directory that holds runs with other options."""
    options_file = table_directory / "flags.json"
    if not options_file.exists() and table_directory.is_dir() and any(table_directory.iterdir()):
        sys.exit(f"{table_directory} holds other files. Choose another --output_dir.")
    if any(table_directory.glob("*/*")) and json.loads(options_file.read_bytes()) != train_options:
        sys.exit(
            f"{table_directory} has runs with the options {options_file.read_text()}. "
            "Use those, or another --output_dir."
        )
    table_directory.mkdir(parents=True, exist_ok=True)
    options_file.write_text(json.dumps(train_options))


def format_mean(values: list[float], metric: str) -> str:
    """Return the mean and, for several values, the standard deviation. Fractions become percentages."""
    scale, digits = (1, 1) if metric == "direction_errors" else (100, 2)
    deviation = f" ± {scale * statistics.stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{scale * statistics.mean(values):.{digits}f}{deviation}"


def print_relation_table(runs_by_recipe: dict[str, list[Scores]]) -> None:
    """Print one row per relation, with one column per metric and recipe."""
    columns = [(recipe, metric) for metric in RELATION_METRICS for recipe in runs_by_recipe]
    print_header("Relation", *(f"`{recipe}` {metric}" for recipe, metric in columns))
    for relation in next(iter(runs_by_recipe.values()))[0]["per_relation"]:
        cells = (
            format_mean([run["per_relation"][relation][metric] for run in runs_by_recipe[recipe]], metric)
            for recipe, metric in columns
        )
        print_row(relation, *cells)


def main() -> None:
    """Run the command line."""
    parser = ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--recipes", nargs="+", required=True)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--output_dir", type=Path, required=True)
    parser.add_argument("--per_relation", action="store_true")
    args, train_options = parser.parse_known_args()
    record_options(args.output_dir, train_options)
    seeds = list(dict.fromkeys(args.seeds))
    runs_by_recipe = {
        recipe: [train_and_read_scores(recipe, seed, args.output_dir, train_options) for seed in seeds]
        for recipe in args.recipes
    }
    print_header("Recipe", "Seeds", "Macro-F1")
    for recipe, runs in runs_by_recipe.items():
        print_row(f"`{recipe}`", len(runs), format_mean([run["macro_f1"] for run in runs], "macro_f1"))
    if args.per_relation:
        print()
        print_relation_table(runs_by_recipe)


if __name__ == "__main__":
    main()
