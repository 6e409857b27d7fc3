"""What is measured from a model's predictions on labelled rows, and its text form."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..model.predictor import Prediction
from .bag_scorer import BagScores
from .calibration import compare_labels, compute_calibration_error, compute_reliability_bins
from .scorer import HEADLINE_METRICS, Scores, compute_scores, get_group_key

RELATION_COLUMNS = ("Relation", "Precision", "Recall", "F1", "Gold rows", "Direction errors")
HEADLINE_COLUMNS = ("Score", "Value", "95% interval", "Majority baseline")


class Results:
    """The scores and the calibration of predictions whose examples have labels.

    Args:
        predictions: At least one prediction.
        negative_label: The model's negative label. Here None means that it has none.
        symmetric_labels: The relations for which either direction is correct.
        overlap_count: The number of rows whose sentence is also in the training set, if it is known.
    """

    #: The bag-level scores, which `create_results` adds if the rows have bags.
    bag_scores: BagScores | None = None

    def __init__(
        self,
        predictions: Sequence[Prediction],
        negative_label: str | None,
        symmetric_labels: Sequence[str] = (),
        overlap_count: int | None = None,
    ) -> None:
        self.predictions = predictions
        self.overlap_count = overlap_count
        self.scores = compute_scores(
            [prediction.label for prediction in predictions],
            [prediction.example.label or "" for prediction in predictions],
            negative_label or "",
            symmetric_labels,
            [get_group_key(prediction.example) for prediction in predictions],
        )
        self.is_correct = compare_labels(predictions, symmetric_labels)
        self.reliability_bins = compute_reliability_bins(predictions, self.is_correct)
        self.calibration_error = compute_calibration_error(self.reliability_bins)

    def to_dict(self) -> dict[str, Any]:
        """Return the results in the form that `--json` prints."""
        overlap = {} if self.overlap_count is None else {"training_overlap_rows": self.overlap_count}
        bag_scores = self.bag_scores.to_dict() if self.bag_scores else {}
        return {"calibration_error": self.calibration_error, **overlap, **bag_scores, **self.scores.to_dict()}

    def __str__(self) -> str:
        table = format_scores(self.scores, self.overlap_count)
        bag_line = f"\n{self.bag_scores}" if self.bag_scores else ""
        return f"{table}\nExpected calibration error: {self.calibration_error:.3f}{bag_line}"


def format_relation_rows(scores: Scores) -> list[tuple[str, ...]]:
    """Return the cells under `RELATION_COLUMNS`: each relation, then the micro and macro averages."""
    summary = scores.summarize()
    rows = [(name, counts.precision, counts.recall, counts.f1, counts) for name, counts in scores.relations.items()]
    for average in ("micro", "macro"):
        precision, recall, f1 = (summary[f"{average}_{name}"] for name in ("precision", "recall", "f1"))
        rows.append((f"{average.title()} average", precision, recall, f1, scores.micro))
    return [
        (name, *map(format_percentage, values), str(counts.support), str(counts.direction_errors))
        for name, *values, counts in rows
    ]


def format_headline_rows(scores: Scores) -> list[tuple[str, ...]]:
    """Return the cells under `HEADLINE_COLUMNS`."""
    summary = scores.summarize()
    return [
        (
            title,
            format_percentage(summary[name]),
            " to ".join(map(format_percentage, scores.intervals[name])),
            format_percentage(scores.majority_baseline[name]),
        )
        for name, title in HEADLINE_METRICS.items()
    ]


def format_caveats(scores: Scores, overlap_count: int | None = None) -> list[str]:
    """Return the sentences that belong beside the headline scores."""
    caveats = [f"The majority baseline predicts {scores.majority_label} for every row."]
    if not scores.is_reliable:
        caveats.append(f"There are too few rows ({scores.row_count}) for a reliable score: use the intervals.")
    if overlap_count is not None:
        effect = ", which inflates the scores" if overlap_count else ""
        caveats.append(f"{overlap_count:,} of {scores.row_count:,} rows share their sentence with training{effect}.")
    return caveats


def format_template_values(results: Results) -> dict[str, Any]:
    """Return the tables and the caveats that the HTML report and the model card both show."""
    return {
        "headline_columns": HEADLINE_COLUMNS,
        "headline_rows": format_headline_rows(results.scores),
        "caveats": format_caveats(results.scores, results.overlap_count),
        "relation_columns": RELATION_COLUMNS,
        "relation_rows": format_relation_rows(results.scores),
    }


def format_scores(scores: Scores, overlap_count: int | None = None) -> str:
    """Return the scores as plain-text tables, in percent."""
    summary = scores.summarize()
    missing_count = scores.row_count - scores.predicted_count
    missing = f", of which {missing_count:,} have no prediction" if missing_count else ""
    exclusion = f", {scores.negative_label} left out" if scores.negative_label else ""
    title = "Official score" if scores.is_reliable else "Rough estimate"
    lines = [
        format_table([RELATION_COLUMNS, *format_relation_rows(scores)]),
        "",
        format_table([HEADLINE_COLUMNS, *format_headline_rows(scores)]),
        *format_caveats(scores, overlap_count),
        "",
        f"Accuracy: {format_percentage(summary['accuracy'])} on {scores.row_count:,} rows{missing}",
        f"{title} (macro-F1{exclusion}): {format_percentage(summary['macro_f1'])}",
    ]
    return "\n".join(lines)


def format_table(rows: Iterable[Sequence[str]]) -> str:
    """Return `rows` as aligned text: the first column to the left, and the others to the right."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)


def format_percentage(fraction: float) -> str:
    """Return `fraction` in percent, with two decimals and no sign."""
    return f"{100 * fraction:.2f}"
