"""The three graphs of an extraction model's export: the encoder, and a head for each pass. Each reads one window."""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..model.extraction_heads import get_entity_masks
from ..model.modeling_extraction import IndicatorBertForRelationExtraction
from ..model.unpadded_encoder import has_bert_layers
from .onnx_extraction import ENTITY_HEAD_FILE, RELATION_HEAD_FILE
from .onnx_graph import prepare_for_quantization, write_onnx_graph
from .onnx_pipeline import GRAPH_FILE


class _EncoderGraph(nn.Module):
    def __init__(self, model: IndicatorBertForRelationExtraction) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, shape_ids: torch.Tensor, entity_spans: torch.Tensor
    ) -> torch.Tensor:
        entity_masks = get_entity_masks(entity_spans, input_ids.shape[1])
        added = self.model.embed_shapes_and_entities(shape_ids, entity_spans, entity_masks)
        encoder = self.model.encoder
        if not has_bert_layers(encoder):
            return self.model.encode(input_ids, attention_mask.bool(), None, added).last_hidden_state
        states = encoder.embeddings(inputs_embeds=encoder.get_input_embeddings()(input_ids) + added)
        for layer in encoder.encoder.layer:
            context = _attend_without_mask(layer.attention.self, states)
            states = layer.feed_forward_chunk(layer.attention.output(context, states))
        return states


def _attend_without_mask(attention: Any, states: torch.Tensor) -> torch.Tensor:
    """Trace ONNX Runtime's own attention operator, which has a faster kernel for input without padding."""
    return torch.onnx.ops.symbolic(
        "com.microsoft::MultiHeadAttention",
        [projection(states) for projection in (attention.query, attention.key, attention.value)],
        {"num_heads": attention.num_attention_heads},
        dtype=states.dtype,
        shape=states.shape,
        version=1,
    )


class _RelationHeadGraph(nn.Module):
    def __init__(self, head: nn.Module) -> None:
        super().__init__()
        self.head = head

    def forward(
        self, states: torch.Tensor, attention_mask: torch.Tensor, entity_spans: torch.Tensor, pairs: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        entity_masks = get_entity_masks(entity_spans, states.shape[1])
        return self.head(states, attention_mask.bool(), entity_spans, entity_masks, pairs)


def write_extraction_graphs(
    model: IndicatorBertForRelationExtraction, pad_token_id: int, directory: Path, int8: bool
) -> None:
    """Write the graphs that `OnnxExtractionPipeline` runs. `int8` applies to the encoder only."""
    # The tracer needs only shapes, with a different size on each dynamic axis.
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(
        ["input_ids", "attention_mask", "shape_ids", "sentence_ids"], (1, 11)
    )
    shapes |= {"boundary_mask": (1, 11, 2), "entity_spans": (1, 7, 3), "pairs": (1, 13, 5)}
    inputs = {name: torch.ones(shape, dtype=torch.int64) for name, shape in shapes.items()}
    inputs["states"] = torch.zeros(1, 11, model.config.encoder_config.hidden_size)
    axes = {name: {1: "tokens"} for name in inputs} | {"entity_spans": {1: "entities"}, "pairs": {1: "pair_count"}}

    def write_graph(file_name: str, module: nn.Module, input_names: list[str], output_names: list[str]) -> None:
        write_onnx_graph(
            module.eval(),
            {name: inputs[name] for name in input_names},
            directory / file_name,
            dynamic_axes=axes,
            output_names=output_names,
            encoder_type=model.config.encoder_config.model_type,
            int8=int8 and file_name == GRAPH_FILE,
            metadata={"pad_token_id": str(pad_token_id)},
        )

    encoder = _EncoderGraph(prepare_for_quantization(model) if int8 else model)
    write_graph(GRAPH_FILE, encoder, ["input_ids", "attention_mask", "shape_ids", "entity_spans"], ["states"])
    write_graph(ENTITY_HEAD_FILE, model.span_head, ["states", "sentence_ids", "boundary_mask"], ["entity_logits"])
    write_graph(
        RELATION_HEAD_FILE,
        _RelationHeadGraph(model.head),
        ["states", "attention_mask", "entity_spans", "pairs"],
        ["logits", "indicator_logits"],
    )
