"""The `text-classification` pipeline of a classification checkpoint."""

from typing import Any

from .features import Featurizer
from .hardware import TorchPipeline, TorchRunner, has_fast_bf16
from .pipeline_mixin import RelationPipelineMixin
from .predictor import Predictor


class RelationPipeline(RelationPipelineMixin, TorchPipeline):
    """Classifies one tagged sentence or record, or any iterable of them, in batches and in input order.

    >>> classify = pipeline("text-classification", model="runs/semeval", trust_remote_code=True)
    >>> classify("The <e1>fire</e1> was caused by <e2>fuel</e2>.")
    [{'label': 'Cause-Effect(e2,e1)', 'score': 0.99, 'indicator': 'was caused by'}]

    Args:
        *args: The arguments of `transformers.Pipeline`.
        bf16: Whether to compute in bf16, with near ties repeated in fp32. By default, true where bf16 is native.
        parser_model: The location of the checkpoint's parser model, if it has moved.
        **kwargs: The keyword arguments of `transformers.Pipeline`.
    """

    def __init__(self, *args: Any, bf16: bool | None = None, parser_model: str | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.model.eval()
        self.model.config.parser_model = parser_model or self.model.config.parser_model
        self.bf16 = has_fast_bf16(self.device.type) if bf16 is None else bf16
        run = TorchRunner(self.model, self.bf16)
        self.predictor = Predictor(
            Featurizer(self.model.config, self.tokenizer.backend_tokenizer),
            run,
            self.tokenizer.pad_token_id,
            run.batch_tokens,
            run_fp32=TorchRunner(self.model) if self.bf16 else None,
        )
