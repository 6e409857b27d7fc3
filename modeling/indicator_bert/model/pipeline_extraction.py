"""The `relation-extraction` pipeline of an extraction checkpoint."""

from typing import Any

from .extraction_features import ExtractionFeaturizer
from .extraction_predictor import ExtractionPredictor
from .hardware import TorchPipeline, TorchRunner
from .pipeline_mixin import ExtractionPipelineMixin


class RelationExtractionPipeline(ExtractionPipelineMixin, TorchPipeline):
    """Finds the entities and relations of one document, or of any iterable of them.

    >>> extract = pipeline("relation-extraction", model="runs/mine", trust_remote_code=True)
    >>> extract("Rust ate the gate.")
    [{'document': '1', 'head': {'text': 'Rust', 'start': 0, 'end': 4, 'type': 'AGENT'}, 'label': 'damages', ...}]

    Args:
        *args: The arguments of `transformers.Pipeline`.
        bf16: Whether to compute in bf16. It is off by default, since results near a threshold then vary by batch.
        **kwargs: The keyword arguments of `transformers.Pipeline`.
    """

    def __init__(self, *args: Any, bf16: bool | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.model.eval()
        self.bf16 = bool(bf16)
        run = TorchRunner(self.model, self.bf16)
        featurize = ExtractionFeaturizer(self.model.config, self.tokenizer.backend_tokenizer)
        self.predictor = ExtractionPredictor(featurize, run, run, self.tokenizer.pad_token_id, run.batch_tokens)
