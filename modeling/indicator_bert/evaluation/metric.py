"""The scorer as an `evaluate` module."""

from difflib import get_close_matches
from typing import Any

import datasets
import evaluate

# `evaluate.load` copies this file elsewhere, where a relative import would fail.
from indicator_bert.evaluation.scorer import compute_scores
from indicator_bert.model.labels import find_negative_label


class RelationMetric(evaluate.Metric):
    """Scores predicted relation labels against reference labels."""

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="SemEval-2010 Task 8's official score, `macro_f1`, and others, for any set of labels.",
            citation="Hendrickx et al. (2010), SemEval-2010 Task 8",
            inputs_description=(
                "predictions and references: label names. negative_label: by default a reference with a usual name. "
                "symmetric_labels: the relations for which either direction is correct."
            ),
            features=datasets.Features(
                {"predictions": datasets.Value("string"), "references": datasets.Value("string")}
            ),
        )

    def _compute(
        self,
        predictions: list[str],
        references: list[str],
        negative_label: str | None = None,
        symmetric_labels: list[str] | None = None,
    ) -> dict[str, Any]:
        labels = {*predictions, *references}
        # A batch may lack the negative label, so an absent one is an error only if another label was probably meant.
        if negative_label and get_close_matches(negative_label, labels, cutoff=0.8):
            negative_label = find_negative_label(labels, negative_label)
        return compute_scores(predictions, references, negative_label, symmetric_labels or ()).to_dict()


def load_metric(**options: Any) -> evaluate.EvaluationModule:
    """Load the scorer as an `evaluate` module.

    >>> load_metric().compute(predictions=["Cause(e1,e2)"], references=["Cause(e1,e2)"])["macro_f1"]
    1.0

    Args:
        **options: Passed to `evaluate.load`.

    Returns:
        A module whose `compute` takes `predictions`, `references`, `negative_label` and `symmetric_labels`.
    """
    return evaluate.load(__file__, **options)
