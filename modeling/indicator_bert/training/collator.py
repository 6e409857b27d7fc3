"""The collator that pads features into a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import PreTrainedTokenizerBase

from ..model.extraction_features import pad_windows
from ..model.features import pad_features
from .suspect_labels import INDEX_COLUMN


@dataclass
class RelationDataCollator:
    """Pads the feature rows of either model into keyword arguments for its `forward`.

    >>> loader = DataLoader(trainer.train_dataset, batch_size=8, collate_fn=RelationDataCollator(tokenizer))
    >>> model(**next(iter(loader))).loss

    Args:
        tokenizer: The model's tokenizer, which gives the padding token.
        pad_to_multiple_of: The number that a classifier's padded length is rounded up to a multiple of.
    """

    tokenizer: PreTrainedTokenizerBase
    pad_to_multiple_of: int | None = None

    def __call__(self, features: Sequence[Mapping[str, Any]]) -> dict[str, torch.Tensor]:
        """Collate one batch.

        Args:
            features: Rows such as those of `RelationTrainer.train_dataset`. Keys that `forward` lacks are ignored.

        Returns:
            The token inputs and `attention_mask`, of shape (rows, tokens), and the targets that the rows have:
            `labels` (rows, or rows by labels for a multi-label model) and `teacher_probabilities` (rows, labels).
            An extraction model's rows give its own inputs.
        """
        if "pairs" in features[0]:
            arrays = pad_windows(features, self.tokenizer.pad_token_id)
            return {name: torch.from_numpy(values) for name, values in arrays.items()}
        arrays = pad_features(features, self.tokenizer.pad_token_id, self.pad_to_multiple_of or 1)
        batch = {name: torch.from_numpy(values) for name, values in arrays.items()}
        for name in ("labels", "teacher_probabilities", INDEX_COLUMN):
            if name in features[0]:
                batch[name] = torch.tensor([row[name] for row in features])
        return batch
