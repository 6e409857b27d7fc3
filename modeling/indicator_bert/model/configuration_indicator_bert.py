"""The transformers config of both models."""

from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from .base_config import MODEL_TYPE, BaseConfig

_CLASSIFIER = "modeling_indicator_bert.IndicatorBertForRelationClassification"
_AUTO_MODELS = {
    "classification": {"AutoModel": _CLASSIFIER, "AutoModelForSequenceClassification": _CLASSIFIER},
    "extraction": {"AutoModel": "modeling_extraction.IndicatorBertForRelationExtraction"},
}
_PIPELINES = {
    "classification": ("text-classification", "pipeline_indicator_bert.RelationPipeline"),
    "extraction": ("relation-extraction", "pipeline_extraction.RelationExtractionPipeline"),
}


class IndicatorBertConfig(BaseConfig, PreTrainedConfig):
    """The config of a classification or extraction model. `BaseConfig` documents its arguments.

    Raises:
        InputError: If a value is invalid.
    """

    model_type = MODEL_TYPE
    sub_configs: ClassVar = {"encoder_config": AutoConfig}
    keys_to_ignore_at_inference: ClassVar = ["indicator_logits", "entity_logits", "hidden_states", "attentions"]
    _auto_class = "AutoConfig"

    def __post_init__(self, **kwargs: Any) -> None:
        if isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        super().__post_init__(**kwargs)
        self.check()
        self.auto_map = {"AutoConfig": "configuration_indicator_bert.IndicatorBertConfig", **_AUTO_MODELS[self.task]}
        pipeline_task, pipeline_class = _PIPELINES[self.task]
        self.custom_pipelines = {pipeline_task: {"impl": pipeline_class, "pt": ["AutoModel"]}}
