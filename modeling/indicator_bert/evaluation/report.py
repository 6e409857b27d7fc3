"""The self-contained HTML report of an evaluation, and its SVG plots, whose labels a browser lays out in any script."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..data.highlighting import get_text_direction, split_highlights
from ..model.predictor import Prediction
from .calibration import ReliabilityBin
from .document_errors import iter_error_sections
from .document_scorer import DocumentResults
from .results import Results, format_template_values
from .scorer import Scores

MAX_ERRORS = 50
MAX_LABEL_LENGTH = 36
_DIRECTION_SAMPLE_ROWS = 100
_DIRECTION_SAMPLE_LENGTH = 1000
TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


def render_report(results: Results | DocumentResults, model_name: str, data_name: str, language: str) -> str:
    """Return the HTML page, with up to `MAX_ERRORS` errors of each kind."""
    names = {"model_name": model_name, "data_name": data_name, "language": language}
    if isinstance(results, DocumentResults):
        documents = results.documents[:_DIRECTION_SAMPLE_ROWS]
        direction = get_text_direction(" ".join(document.text[:_DIRECTION_SAMPLE_LENGTH] for document in documents))
        return TEMPLATES.get_template("document_report.html").render(
            **names, direction=direction, results=results, sections=iter_error_sections(results, MAX_ERRORS)
        )
    predictions, scores = results.predictions, results.scores
    errors = sorted(compress(predictions, ~results.is_correct), key=lambda error: -error.score)[:MAX_ERRORS]
    sample_text = " ".join(prediction.example.text for prediction in predictions[:_DIRECTION_SAMPLE_ROWS])
    return TEMPLATES.get_template("report.html").render(
        **names,
        direction=get_text_direction(sample_text),
        scores=scores,
        calibration_error=results.calibration_error,
        **format_template_values(results),
        confusion_matrix=render_confusion_matrix(scores),
        reliability_plot=render_reliability_plot(results.reliability_bins),
        errors=[(prediction, _highlight_prediction(prediction)) for prediction in errors],
    )


def render_confusion_matrix(scores: Scores) -> str:
    """Return the SVG matrix, with a row per reference label and a column per predicted label."""
    counts = {(reference, label): count for (label, reference), count in scores.confusion.items() if label}
    labels = sorted(
        {label for pair in counts for label in pair}, key=lambda label: (label == scores.negative_label, label)
    )
    indices = {label: index for index, label in enumerate(labels)}
    support: Counter[str] = Counter()
    for (reference, _), count in counts.items():
        support[reference] += count
    cells = [
        (indices[reference], indices[label], count, count / support[reference])
        for (reference, label), count in counts.items()
    ]
    names = [_shorten_label(label) for label in labels]
    return TEMPLATES.get_template("confusion.svg").render(names=names, cells=cells, max_length=max(map(len, names)))


def render_reliability_plot(bins: Sequence[ReliabilityBin]) -> str:
    """Return the SVG plot of accuracy against score."""
    row_count = sum(reliability_bin.row_count for reliability_bin in bins)
    return TEMPLATES.get_template("reliability.svg").render(bins=bins, row_count=row_count)


def _highlight_prediction(prediction: Prediction) -> list[tuple[str, str]]:
    example = prediction.example
    highlights = [(*example.head.offsets, "e1"), (*example.tail.offsets, "e2")]
    highlights += [(start, end, "indicator") for start, end in prediction.indicator_spans]
    return split_highlights(example.text, highlights)


def _shorten_label(label: str) -> str:
    # XML cannot represent control characters.
    label = "".join(character for character in label if character >= " ")
    half = MAX_LABEL_LENGTH // 2
    return label if len(label) <= MAX_LABEL_LENGTH else f"{label[: half - 1]}…{label[-half:]}"
