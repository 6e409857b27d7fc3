"""Replaying the training pass as a CUDA graph. On short rows, kernel launches from Python dominate a step's time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from transformers import PreTrainedModel

from ..model.unpadded_encoder import has_bert_layers
from .arguments import RelationArguments

Batch = dict[str, torch.Tensor]


def can_use_graphs(model: PreTrainedModel, args: RelationArguments) -> bool:
    """Return whether the pass is the same for all batches of one shape. A replay runs no Python code."""
    is_single_gpu = args.device.type == "cuda" and args.n_gpu == args.world_size == 1
    has_variable_pass = (
        args.fp16
        or args.torch_compile
        or args.gradient_checkpointing
        # Later versions of transformers use this name.
        or getattr(args, "activation_checkpointing", False)
        or args.gradient_accumulation_steps > 1
        or args.auto_find_batch_size
        or args.torch_empty_cache_steps
        or args.neftune_noise_alpha
        or args.deepspeed
        or args.debug
        or not args.optim.startswith("adamw_torch")
    )
    has_known_layers = model.config.network == "transformer" and has_bert_layers(model.encoder)
    return args.cuda_graphs and is_single_gpu and has_known_layers and not has_variable_pass


@contextmanager
def disable_cudnn_attention() -> Iterator[None]:
    """Disable cuDNN's attention, which builds a plan per shape. On short rows that costs more than it saves."""
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(was_enabled)


class _CapturedGraph(NamedTuple):
    replay: Callable[[], None]
    batch: Batch
    loss: torch.Tensor


class CudaGraphRunner:
    """Captures `run_pass` once per batch shape and replays it. The graphs share one memory pool and the gradients.

    Args:
        run_pass: The forward and backward pass, from a batch to its detached loss.
        parameters: All the parameters of the model.
    """

    def __init__(self, run_pass: Callable[[Batch], torch.Tensor], parameters: list[torch.nn.Parameter]) -> None:
        self._run_pass = run_pass
        self.parameters = parameters
        self._requires_grad: list[bool] = []
        self._stream = torch.cuda.Stream()

    def __call__(self, batch: Batch) -> torch.Tensor:
        """Compute the gradients of `batch`, which is on the GPU, and return its loss."""
        # A callback may freeze or unfreeze layers, which invalidates the graphs.
        if self._requires_grad != (requires_grad := [parameter.requires_grad for parameter in self.parameters]):
            self._requires_grad, self._pool = requires_grad, torch.cuda.graph_pool_handle()
            self._graphs: dict[torch.Size, _CapturedGraph] = {}
            self._gradients: dict[torch.nn.Parameter, torch.Tensor] = {}
        # The trainer sets the gradients to None after each step, and a graph writes to their captured addresses.
        for parameter, gradient in self._gradients.items():
            parameter.grad = gradient
        if not (graph := self._graphs.get(batch["input_ids"].shape)):
            return self._run_and_capture(batch)
        for name, values in batch.items():
            graph.batch[name].copy_(values, non_blocking=True)
        graph.replay()
        return graph.loss.clone()

    def _run_and_capture(self, batch: Batch) -> torch.Tensor:
        """The eager pass is also the warm-up that a capture needs. The capture itself computes nothing."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            loss = self._run_with_zeroed_gradients(batch)
        self._gradients = {parameter: parameter.grad for parameter in self.parameters if parameter.grad is not None}
        graph, static_batch = torch.cuda.CUDAGraph(), {name: values.clone() for name, values in batch.items()}
        # A data loader's thread may pin memory during the capture.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            static_loss = self._run_with_zeroed_gradients(static_batch)
        self._graphs[batch["input_ids"].shape] = _CapturedGraph(graph.replay, static_batch, static_loss)
        return loss

    def _run_with_zeroed_gradients(self, batch: Batch) -> torch.Tensor:
        if self._gradients:
            torch._foreach_zero_(list(self._gradients.values()))
        return self._run_pass(batch)
