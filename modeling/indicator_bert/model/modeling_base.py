"""What the two models share: creating, loading and running the encoder."""

from copy import deepcopy
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from transformers import AutoModel, AutoTokenizer, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase
from transformers.modeling_outputs import BaseModelOutput

from .configuration_indicator_bert import IndicatorBertConfig
from .example import InputError
from .unpadded_encoder import can_run_unpadded, encode_unpadded
from .word_vectors import is_vector_file, read_vectors

EncoderWeights = tuple[dict[str, Any], dict[str, torch.Tensor]]


class IndicatorBertPreTrainedModel(PreTrainedModel):
    """The base class of both models: an encoder, to which a subclass adds the heads for its `task`."""

    config_class = IndicatorBertConfig
    base_model_prefix = "encoder"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False
    task: ClassVar[str | None] = None
    _supports_sdpa = True
    _auto_class = "AutoModel"

    def __init__(self, config: IndicatorBertConfig) -> None:
        if config.encoder_config is None:
            raise InputError("This is not an Indicator BERT model. Train one, or create one with `from_encoder`.")
        if self.task not in (None, config.task):
            raise InputError(f"This checkpoint has task={config.task!r}. Load it with `AutoModel` or `load_pipeline`.")
        super().__init__(config)
        if config.network == "transformer":
            # A shared config would have its attention setting reset, and the encoder would ignore the mask.
            self.encoder = AutoModel.from_config(deepcopy(config.encoder_config))
            if hasattr(self.encoder, "pooler"):
                self.encoder.pooler = None

    @classmethod
    def _create_from_encoder(
        cls, name_or_path: str | Path, config: IndicatorBertConfig, weights: dict[str, torch.Tensor]
    ) -> Self:
        model = cls(config)
        model.name_or_path = str(name_or_path)
        pretrained_module = model.encoder if config.network == "transformer" else model.get_input_embeddings()
        pretrained_module.load_state_dict({name: weights[name] for name in pretrained_module.state_dict()})
        return model

    def load_tokenizer(self) -> PreTrainedTokenizerBase:
        """Load the tokenizer from the location of this model, or of the encoder that it was created from.

        Returns:
            The tokenizer.

        Raises:
            InputError: If the tokenizer's files are missing or cannot be read.
        """
        return load_tokenizer(self.name_or_path, self.config)

    @staticmethod
    def _check_unsupported(inputs_embeds: Any, output_attentions: Any) -> None:
        if inputs_embeds is not None or output_attentions:
            raise InputError("inputs_embeds and output_attentions are not supported. Call `model.encoder` for them.")

    def get_input_embeddings(self) -> torch.nn.Embedding:
        """Return the encoder's word embedding table."""
        return self.encoder.get_input_embeddings()

    def encode(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        token_type_ids: torch.Tensor | None = None,
        added_embeddings: torch.Tensor | None = None,
        output_mask: torch.Tensor | None = None,
        output_hidden_states: bool | None = None,
    ) -> BaseModelOutput:
        """Run the transformer.

        Args:
            input_ids: Token ids, of shape `(batch, tokens)`.
            attention_mask: A boolean mask of the tokens that are not padding.
            token_type_ids: Segment ids, for encoders that have them.
            added_embeddings: Vectors to add to the word embeddings.
            output_mask: The tokens whose last states are needed. The others may be returned as zeros.
            output_hidden_states: Whether to also return each layer's states. The default is the config's value.

        Returns:
            `last_hidden_state`, of shape `(batch, tokens, hidden)`, and `hidden_states` if requested.
        """
        inputs = {"input_ids": input_ids}
        if added_embeddings is not None:
            inputs = {"inputs_embeds": self.get_input_embeddings()(input_ids) + added_embeddings}
        if token_type_ids is not None:
            inputs["token_type_ids"] = token_type_ids
        if output_hidden_states is None:
            output_hidden_states = self.config.output_hidden_states
        if can_run_unpadded(self.encoder) and not output_hidden_states:
            return BaseModelOutput(encode_unpadded(self.encoder, inputs, attention_mask, output_mask))
        return self.encoder(attention_mask=attention_mask.long(), output_hidden_states=output_hidden_states, **inputs)


class _EncoderOnlyModel(IndicatorBertPreTrainedModel):
    """Reads the encoder from a checkpoint of either task."""

    _keys_to_ignore_on_load_unexpected: ClassVar = [r"^(?!encoder\.)"]

    def __init__(self, config: IndicatorBertConfig) -> None:
        super().__init__(config)
        self.post_init()


def load_pretrained_encoder(name_or_path: str | Path, config_values: dict[str, Any]) -> EncoderWeights:
    """Return `config_values` completed for the encoder at `name_or_path`, and the encoder's weights."""
    if unknown := set(config_values) - set(IndicatorBertConfig.__dataclass_fields__):
        raise InputError(f"Unknown config values: {', '.join(sorted(unknown))}. See IndicatorBertConfig.")
    is_transformer = config_values.get("network", "transformer") == "transformer"
    encoder_config, weights = (_load_encoder_weights if is_transformer else _load_word_vectors)(name_or_path)
    values: dict[str, Any] = config_values | {
        "encoder_config": {**encoder_config, "_name_or_path": ""},
        "encoder_name": None if Path(name_or_path).exists() else str(name_or_path),
    }
    if values.get("parser_model") and Path(values["parser_model"]).is_dir():
        values["parser_model"] = str(Path(values["parser_model"]).resolve())
    return values, weights


def load_tokenizer(name_or_path: str | Path, config: IndicatorBertConfig) -> PreTrainedTokenizerBase:
    """Load the tokenizer of a checkpoint, an encoder or a file of word vectors."""
    if is_vector_file(name_or_path):
        return read_vectors(str(name_or_path)).tokenizer
    try:
        tokenizer = AutoTokenizer.from_pretrained(name_or_path, config=config.encoder_config)
    except Exception as error:  # The tokenizers library raises plain exceptions.
        path = Path(name_or_path, "tokenizer.json")
        raise InputError(f"Cannot read {path} or its config: {error}. Copy the checkpoint again.") from None
    # Without its files, transformers creates a tokenizer with an empty vocabulary.
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)) + 1:
        raise InputError(f"{name_or_path} has no tokenizer files. Save the tokenizer beside the model.")
    return tokenizer


def _load_encoder_weights(name_or_path: str | Path) -> EncoderWeights:
    encoder = _load_encoder(name_or_path)
    return encoder.config.to_dict(), encoder.state_dict()


def _load_word_vectors(name_or_path: str | Path) -> EncoderWeights:
    if is_vector_file(name_or_path):
        model_type, table = "bert", torch.from_numpy(read_vectors(str(name_or_path)).table)
    else:
        encoder = _load_encoder(name_or_path)
        model_type, table = encoder.config.model_type, encoder.get_input_embeddings().weight
    sizes = {"vocab_size": len(table), "hidden_size": table.shape[1], "num_hidden_layers": 1, "num_attention_heads": 1}
    return {"model_type": model_type, **sizes}, {"weight": table}


def _load_encoder(name_or_path: str | Path) -> PreTrainedModel:
    if is_vector_file(name_or_path):
        raise InputError(f"{name_or_path} is a file. Give an encoder's directory, or --recipe lstm-cnn for vectors.")
    try:
        values = PreTrainedConfig.get_config_dict(name_or_path)[0]
        if values.get("model_type") != IndicatorBertConfig.model_type:
            return AutoModel.from_pretrained(name_or_path, dtype=torch.float32, trust_remote_code=False)
        if values.get("network", "transformer") != "transformer":
            raise ValueError("It is a model without a transformer.")
        return _EncoderOnlyModel.from_pretrained(name_or_path, dtype=torch.float32).encoder
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the encoder {name_or_path}. {error}") from error
