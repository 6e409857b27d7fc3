"""Ranking the training rows by how much the model disagreed with their labels, from the training passes alone.

A model fits a wrong label later than a correct one, so that row's mean logits favour another label.
"""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from safetensors.torch import load_file, save_file

from ..data.label_sets import LABEL_SEPARATOR
from ..data.table_writer import write_delimited
from ..model.base_config import BaseConfig
from ..model.example import Example
from ..model.markup import write_markup
from ..model.predictor import select_label_ids
from .label_name_rows import LABEL_NAME_ROW_ID

SUSPECTS_FILE = "suspect_labels.csv"
COLUMNS = ("id", "text", "label", "model_label", "margin")
# The feature column, and the batch key, that identifies a row to `LogitRecorder`.
INDEX_COLUMN = "feature_index"
# Bounds the recorder's memory, of one float32 per row and label, to 1 GiB.
MAX_RECORDED_LOGITS = 2**28
_STATE_FILE = "logit_sums.safetensors"


class LogitRecorder:
    """Sums each training row's logits over the steps that this process has trained on it."""

    def __init__(self, row_count: int, label_count: int, accelerator: Accelerator) -> None:
        self._accelerator = accelerator
        # The last column counts the steps.
        self._sums = torch.zeros(row_count, label_count + 1, device=accelerator.device)

    def add_batch(self, row_indices: torch.Tensor, logits: torch.Tensor) -> None:
        """Add one batch in place and on the device, so that a CUDA graph replays the addition."""
        # fp16 training skips a step that overflows.
        finite_logits = logits.detach().float().nan_to_num(0.0, 0.0, 0.0)
        self._sums.index_add_(0, row_indices, torch.nn.functional.pad(finite_logits, (0, 1), value=1.0))

    def compute_means(self) -> np.ndarray:
        """Return each row's mean logits, or NaN for a row that no step used. All processes must call this."""
        sums = self._accelerator.reduce(self._sums, "sum")
        return (sums[:, :-1] / sums[:, -1:]).cpu().numpy()

    def save_state(self, checkpoint: Path, should_write: bool) -> None:
        """Save the sums of all processes, each of which must call this."""
        sums = self._accelerator.reduce(self._sums, "sum")
        if should_write:
            save_file({"sums": sums.cpu()}, checkpoint / _STATE_FILE)

    def load_state(self, checkpoint: Path) -> None:
        """Load the sums into the main process only, so that they are counted once."""
        if self._accelerator.is_main_process:
            self._sums.copy_(load_file(checkpoint / _STATE_FILE)["sums"])


def format_suspect_labels(rows: Sequence[Example], mean_logits: np.ndarray, config: BaseConfig) -> str:
    """Return the CSV text of `rows`, in ascending order of margin: the given label's logit less the best other one.

    For a multi-label model, the margin is the least distance of a logit from zero, towards the given side.
    """
    labels, is_given = config.labels, np.zeros(mean_logits.shape, bool)
    for index, row in enumerate(rows):
        is_given[index, [config.label2id[label] for label in row.get_labels()]] = True
    if config.is_multi_label:
        margins = np.where(is_given, mean_logits, -mean_logits)[:, config.relation_ids].min(axis=1)
    else:
        margins = mean_logits[is_given] - np.where(is_given, -np.inf, mean_logits).max(axis=1)
    table: dict[object, tuple[object, ...]] = {}
    for index in np.argsort(margins, kind="stable")[: np.isfinite(margins).sum()]:
        if (row := rows[index]).id == LABEL_NAME_ROW_ID:
            continue
        # A symmetric relation is trained in both orders, and listed once.
        key = row.id, row.text, frozenset((row.head, row.tail))
        label_ids = select_label_ids(mean_logits[index]) if config.is_multi_label else [mean_logits[index].argmax()]
        given, predicted = map(LABEL_SEPARATOR.join, (row.get_labels(), [labels[label_id] for label_id in label_ids]))
        table.setdefault(key, (row.id, write_markup(row), given, predicted, round(float(margins[index]), 3)))
    text = io.StringIO()
    write_delimited([COLUMNS, *table.values()], text, "csv")
    return text.getvalue()
