"""Running a PyTorch module on batches of arrays, in the precision that suits the device."""

from copy import deepcopy
from functools import partial
from threading import Thread
from typing import Any

import torch
from torch import nn
from transformers import Pipeline

from .batching import Arrays, map_in_threads

# Tokens per batch: small enough for the CPU cache, large enough to saturate a GPU.
CPU_BATCH_TOKENS = 512
GPU_BATCH_TOKENS = 32_768
# With fewer, the workers are idle for too long at the end.
MIN_BATCHES_PER_WORKER = 3


def has_fast_bf16(device_type: str) -> bool:
    """Return whether the device computes in bf16 natively. Emulated bf16 is slower than fp32."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return (
        device_type == "cpu"
        and torch.cpu._is_avx512_bf16_supported()
        and torch.backends.mkldnn.is_available()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


class TorchPipeline(Pipeline):
    """A transformers `Pipeline` that loads a tokenizer and no other preprocessor."""

    _load_tokenizer = True
    _load_processor = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False


class TorchRunner:
    """Maps batches of input arrays to output arrays with `model`, optionally in bf16."""

    def __init__(self, model: nn.Module, bf16: bool = False) -> None:
        self._model = _copy_with_bf16_weights(model) if bf16 else model
        self._bf16 = bf16
        self._device = next(model.parameters()).device
        self.batch_tokens = CPU_BATCH_TOKENS if self._device.type == "cpu" else GPU_BATCH_TOKENS

    def __call__(self, batches: list[Arrays]) -> list[Arrays]:
        """Return the model's outputs for each batch, as float32."""
        thread_count = torch.get_num_threads()
        worker_count = _choose_worker_count(len(batches), thread_count) if self._device.type == "cpu" else 1
        initialize_worker = partial(_set_own_thread_count, thread_count // worker_count, thread_count)
        inputs = [
            {name: torch.from_numpy(array).to(self._device) for name, array in batch.items()} for batch in batches
        ]
        outputs = map_in_threads(self._run_batch, inputs, worker_count, initialize_worker)
        # Copying the results last avoids a device synchronization per batch.
        return [
            {name: value.float().cpu().numpy() for name, value in output.items() if name != "hidden_states"}
            for output in outputs
        ]

    @torch.inference_mode()
    def _run_batch(self, inputs: dict[str, torch.Tensor]) -> Any:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._bf16):
            return self._model(**inputs)


def _choose_worker_count(batch_count: int, thread_count: int) -> int:
    """Return the largest divisor of `thread_count` that leaves each worker enough batches.

    Threads that share a batch wait for each other after every operator, so separate batches are faster.
    """
    max_count = max(batch_count // MIN_BATCHES_PER_WORKER, 1)
    return max(count for count in range(1, min(max_count, thread_count) + 1) if thread_count % count == 0)


def _set_own_thread_count(thread_count: int, default_count: int) -> None:
    """Limit the operators of the calling thread to `thread_count` threads."""
    # torch applies its default on a thread's first use, which would undo the limit.
    torch.get_num_threads()
    torch.set_num_threads(thread_count)
    # That also changed the default of later threads, which only a call from another thread can restore.
    thread = Thread(target=torch.set_num_threads, args=(default_count,))
    thread.start()
    thread.join()


def _copy_with_bf16_weights(model: nn.Module) -> nn.Module:
    """Cast the linear layers once, instead of on each call. All other parameters are shared with `model`."""
    replacements: dict[int, nn.Parameter] = {id(parameter): parameter for parameter in model.parameters()}
    for module in model.modules():
        if isinstance(module, nn.Linear):
            for parameter in module.parameters():
                replacements[id(parameter)] = nn.Parameter(parameter.detach().bfloat16(), requires_grad=False)
    return deepcopy(model, replacements)
