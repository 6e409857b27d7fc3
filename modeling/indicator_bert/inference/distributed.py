"""Sharding work among the processes of `accelerate launch`."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from ..model.predictor import WINDOW_ROWS


def is_distributed() -> bool:
    """Return whether a launcher started several processes."""
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_main_process() -> bool:
    """Return whether this process reads the input and writes the output."""
    return not is_distributed() or os.environ.get("RANK") == "0"


def initialize_distributed(device: str | None) -> str:
    """Join the process group, and return this process's device."""
    import torch
    from accelerate import PartialState

    state = PartialState(cpu=device == "cpu" or not torch.accelerator.is_available())
    return "cpu" if state.device.type == "cpu" else str(state.device)


def map_sharded[Item, Result](
    function: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item]
) -> list[Result]:
    """Apply `function` to this process's shard of `items`, and return the results of all processes, in order.

    Every process must pass the same `items`. `function` yields one result per item.
    """
    from accelerate import PartialState
    from accelerate.utils import gather_object

    state = PartialState()
    shard_count = state.num_processes
    shards = gather_object([list(function(items[state.process_index :: shard_count]))])
    return [shards[index % shard_count][index // shard_count] for index in range(len(items))]


def map_distributed[Item, Result](
    function: Callable[[Sequence[Item]], Iterable[Result]], items: Iterable[Item]
) -> Iterator[Result]:
    """Stream `map_sharded` over the main process's `items`. Every process must exhaust the iterator."""
    from accelerate import PartialState
    from accelerate.utils import broadcast_object_list

    state, iterator = PartialState(), iter(items)
    while window := broadcast_object_list([list(islice(iterator, WINDOW_ROWS * state.num_processes))])[0]:
        yield from map_sharded(function, window)
    state.wait_for_everyone()
