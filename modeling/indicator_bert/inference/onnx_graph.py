"""Writing a PyTorch module as an ONNX graph, in fp32 or int8."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx.helper import make_node
from onnx.numpy_helper import from_array
from onnxruntime.quantization import quantize_dynamic
from torch import nn
from transformers import PreTrainedModel

from ..model.example import InputError

# The limit of a protobuf message.
_MAX_GRAPH_BYTES = 2**31
# The first opset with attention as one operator. ONNX Runtime fuses the rest when it opens the graph.
_DEFAULT_OPSET = 23
# From opset 23, rotary embeddings become a node that ONNX Runtime rejects for batches of several rows.
_OPSETS_BY_ENCODER = {"modernbert": 21}
_RUNTIME_DOMAIN = "com.microsoft"


def write_onnx_graph(
    module: nn.Module,
    example_inputs: Mapping[str, torch.Tensor],
    path: Path,
    *,
    dynamic_axes: Mapping[str, Mapping[int, str]],
    output_names: Sequence[str],
    encoder_type: str,
    int8: bool,
    metadata: Mapping[str, str],
) -> None:
    """Trace `module` and write the graph that `OnnxSession` runs.

    Args:
        module: The module, in evaluation mode. For `int8`, build it on the result of `prepare_for_quantization`.
        example_inputs: Keyword arguments of `module.forward`. The tracer treats an axis of size 1 as constant.
        path: The file to write.
        dynamic_axes: For each input, the names of its axes of variable size, by index.
        output_names: The names of the module's outputs, in order.
        encoder_type: The `model_type` of the encoder, which decides the opset.
        int8: Whether to quantize the weights of matrix products.
        metadata: Strings to store in the graph.

    Raises:
        InputError: If the weights are too large for one ONNX file.
    """
    if (size := sum(parameter.nbytes for parameter in module.parameters())) >= _MAX_GRAPH_BYTES:
        raise InputError(f"The weights take {size / 2**30:.1f} GiB, and an export holds 2. Use the checkpoint.")
    with _suppress_warnings():
        program = torch.onnx.export(
            module,
            kwargs=dict(example_inputs),
            output_names=list(output_names),
            dynamic_shapes={name: dict(dynamic_axes[name]) for name in example_inputs},
            opset_version=_OPSETS_BY_ENCODER.get(encoder_type, _DEFAULT_OPSET),
            verbose=False,
        )
        assert program is not None
        proto = program.model_proto
        # These hold stack traces with local paths, and shapes that the quantizer's shape inference rejects.
        del proto.metadata_props[:], proto.graph.metadata_props[:], proto.graph.value_info[:]
        for node in proto.graph.node:
            del node.metadata_props[:]
        onnx.helper.set_model_props(proto, dict(metadata))
        if int8:
            # `reduce_range`: without VNNI, x86 processors overflow on full-range weights.
            options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
            quantize_dynamic(proto, path, ["MatMul"], per_channel=True, reduce_range=True, extra_options=options)
            proto = onnx.load(path)
            _scale_activations_per_token(proto.graph)
            if all(opset.domain != _RUNTIME_DOMAIN for opset in proto.opset_import):
                proto.opset_import.add(domain=_RUNTIME_DOMAIN, version=1)
            proto.metadata_props.add(key="activation_scale", value="token")
        onnx.save(proto, path)


def prepare_for_quantization(model: PreTrainedModel) -> PreTrainedModel:
    """Return a copy of `model` with fp16 word embeddings."""
    model = deepcopy(model)
    model.get_input_embeddings().half().register_forward_hook(lambda module, ids, vectors: vectors.float())
    return model


def _scale_activations_per_token(graph: onnx.GraphProto) -> None:
    """Replace each `DynamicQuantizeLinear`, whose one scale spans the batch, with a scale for each token.

    With one scale, a row's output depends on the other rows, and a few large tokens round the rest to zero. Here each
    token is divided by its largest magnitude and quantized with a constant scale, and the product is multiplied back.
    """
    constants = {"scale": np.float32(1 / 127), "zero": np.uint8(128), "axes": [-1], "epsilon": np.float32(1e-6)}
    constants["one"] = np.float32(1)
    graph.initializer.extend(from_array(np.asarray(value), f"token_{name}") for name, value in constants.items())
    nodes, magnitudes = [], {}
    products: dict[str, list[str]] = {}
    for node in deepcopy(list(graph.node)):
        source, target = next(iter(node.input), ""), node.output[0]
        if node.op_type == "DynamicQuantizeLinear":
            magnitudes[target] = f"{target}_magnitude"
            nodes += [
                make_node("Abs", [source], [f"{target}_abs"]),
                make_node("ReduceMax", [f"{target}_abs", "token_axes"], [f"{target}_max"]),
                make_node("Max", [f"{target}_max", "token_epsilon"], [magnitudes[target]]),
                make_node("Div", [source, magnitudes[target]], [f"{target}_unit"]),
                make_node("QuantizeLinear", [f"{target}_unit", "token_scale", "token_zero"], [target]),
                make_node("Identity", ["token_scale"], [node.output[1]]),
                make_node("Identity", ["token_zero"], [node.output[2]]),
            ]
        # The quantizer computes each product as MatMulInteger, Cast, Mul. One operator replaces the three.
        elif node.op_type == "MatMulInteger":
            products[target] = list(node.input)
        elif source in products and node.op_type == "Cast":
            products[target] = products[source]
        elif source in products:
            activations, weights, *zero_points = products[source]
            inputs = [activations, weights, "token_one", node.input[1], *zero_points]
            nodes += [
                make_node("MatMulIntegerToFloat", inputs, [f"{target}_unit"], domain=_RUNTIME_DOMAIN),
                make_node("Mul", [f"{target}_unit", magnitudes[activations]], [target]),
            ]
        else:
            nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)


@contextmanager
def _suppress_warnings() -> Iterator[None]:
    """The exporter and the quantizer warn about internals that a user cannot act on."""
    previous_level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(previous_level)
