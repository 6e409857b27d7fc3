"""Adapting a metric over a whole data set to `batch_eval_metrics`."""

from collections.abc import Callable

from transformers import EvalPrediction
from transformers.trainer_pt_utils import EvalLoopContainer


class BatchedMetrics:
    """Collects the batches of an evaluation, and calls `compute_metrics` on all of them after the last."""

    def __init__(self, compute_metrics: Callable[[EvalPrediction], dict[str, float]]) -> None:
        self._compute_metrics = compute_metrics
        self._predictions, self._labels = EvalLoopContainer(), EvalLoopContainer()

    def __call__(self, batch: EvalPrediction, compute_result: bool) -> dict[str, float]:
        """Add `batch`, and return the metrics if `compute_result` is true."""
        self._predictions.add(batch.predictions)
        self._labels.add(batch.label_ids)
        if not compute_result:
            return {}
        output = EvalPrediction(self._predictions.get_arrays(), self._labels.get_arrays())
        self._predictions, self._labels = EvalLoopContainer(), EvalLoopContainer()
        return self._compute_metrics(output)
