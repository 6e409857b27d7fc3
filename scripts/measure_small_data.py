"""Measure training on few labels: the score against TF-IDF, the suspect labels, and suggested against random rows."""

import csv
import random
from argparse import Namespace
from collections import defaultdict
from dataclasses import replace

from indicator_bert import Example, read_examples, suggest_rows
from indicator_bert.data.splits import get_sentence_key
from indicator_bert.evaluation.scorer import compute_scores
from indicator_bert.model.markup import write_markup
from measurement import create_parser, run_experiment, run_training

SCORED_ROWS = 700
NOISE_RATE = 0.1


def read_splits(args: Namespace) -> tuple[list[Example], list[Example]]:
    """Return the shuffled pool and a fixed sample to score. The pool never has a validation sentence."""
    examples = [example for file in args.train_file for example in read_examples(file)]
    examples = [replace(example, id=str(index)) for index, example in enumerate(examples)]
    validation_rows = sample_rows(examples, min(SCORED_ROWS, len(examples) // 5))
    validation_keys = {get_sentence_key(example.text) for example in validation_rows}
    pool = [example for example in examples if get_sentence_key(example.text) not in validation_keys]
    random.Random(args.seed).shuffle(pool)
    return pool, sample_rows(read_examples(args.test_file), SCORED_ROWS) if args.test_file else validation_rows


def sample_rows(examples: list[Example], count: int) -> list[Example]:
    """Return the same sample for every seed."""
    return random.Random(0).sample(examples, min(count, len(examples)))


def score_tf_idf(rows: list[Example], scored_rows: list[Example]) -> float:
    """Return the better macro-F1 of logistic regression with and without balanced classes, on word 1- and 2-grams."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    scores = []
    for class_weight in (None, "balanced"):
        classifier = LogisticRegression(alpha=0.1, max_iter=1000, class_weight=class_weight)
        model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), classifier)
        model.fit(list(map(write_markup, rows)), [row.label for row in rows])
        labels = model.predict(list(map(write_markup, scored_rows))).tolist()
        scores.append(compute_scores(labels, [row.label or "" for row in scored_rows]).summarize()["macro_f1"])
    return max(scores)


def measure_few_rows(args: Namespace) -> dict:
    """Score a run on a sample of rows, beside TF-IDF on the same rows."""
    pool, scored_rows = read_splits(args)
    rows = pool[: args.rows or 150]
    if args.rows_per_label:
        rows_by_label = defaultdict(list)
        for row in pool:
            rows_by_label[row.label].append(row)
        rows = [row for label_rows in rows_by_label.values() for row in label_rows[: args.rows_per_label]]
    result = run_training(args, rows, scored_rows)
    labels = [prediction.label for prediction in result.results["test"].predictions]
    return {
        "rows": len(rows),
        "macro_f1": result.metrics["test_macro_f1"],
        "tf_idf_macro_f1": score_tf_idf(rows, scored_rows),
        "negative_share": labels.count(result.model.config.negative_label) / len(labels),
    }


def measure_suspects(args: Namespace) -> dict:
    """Change labels at random, and return the share of changed ones among the first suspects."""
    rows, generator = read_splits(args)[0][: args.rows or 1500], random.Random(args.seed)
    labels = sorted({row.label or "" for row in rows})
    changed_rows = generator.sample(rows, round(NOISE_RATE * len(rows)))
    for row in changed_rows:
        row.label = generator.choice([label for label in labels if label != row.label])
    result, changed_ids = run_training(args, rows, None), {row.id for row in changed_rows}
    with (result.output_dir / "suspect_labels.csv").open(encoding="utf-8-sig", newline="") as file:
        is_changed = [row["id"] in changed_ids for row in csv.DictReader(file)]
    counts = (len(changed_rows) // 2, len(changed_rows))
    precisions = {f"precision_at_{count}": sum(is_changed[:count]) / count for count in counts}
    return {"rows": len(rows), "loss": result.model.config.loss, **precisions}


def measure_suggestions(args: Namespace) -> dict:
    """Double a sample with random rows and with suggested ones, and score both."""
    (pool, scored_rows), count = read_splits(args), args.rows or 150
    rows, pool = pool[:count], pool[count:]
    result = run_training(args, rows, scored_rows)
    rows_by_id = {row.id: row for row in pool}
    suggestions = suggest_rows(result.output_dir, [replace(row, label=None) for row in pool], count)
    additions = {"random": pool[:count], "suggested": [rows_by_id[item.example.id] for item in suggestions]}
    scores = {
        f"{name}_macro_f1": run_training(args, rows + added_rows, scored_rows).metrics["test_macro_f1"]
        for name, added_rows in additions.items()
    }
    return {"rows": count, "initial_macro_f1": result.metrics["test_macro_f1"], **scores}


EXPERIMENTS = {"few_rows": measure_few_rows, "suspects": measure_suspects, "suggest": measure_suggestions}

if __name__ == "__main__":
    parser = create_parser(__doc__, EXPERIMENTS)
    parser.add_argument("--rows", type=int, help="default: 150; for suspects, 1,500")
    parser.add_argument("--rows_per_label", type=int, help="for few_rows, instead of --rows")
    run_experiment(parser.parse_args(), EXPERIMENTS)
