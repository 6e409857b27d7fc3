"""Wrappers that divide the work of a predictor or an entity detector into steps of about one time slice."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from ..extraction.entity_detection import EntityDetector, Mentions
from ..model.batching import Runner, iter_chunks
from .scheduler import TIME_SLICE_SECONDS, Scheduler

# In characters or tokens. Later chunks follow the measured speed, which varies a hundredfold between devices.
FIRST_CHUNK_SIZE = 256
MAX_CHUNK_ITEMS = 2048


class SlicedFunction[Item, Result]:
    """Applies a function to consecutive chunks of its input, and lets other jobs run between the chunks.

    Args:
        scheduler: The scheduler of the calling job.
        function: A function from a list of items to one result per item.
        get_size: The cost of an item, in characters or tokens.
        worker_count: The number of items that `function` processes in parallel.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        function: Callable[[list[Item]], Iterable[Result]],
        get_size: Callable[[Item], int],
        worker_count: int = 1,
    ) -> None:
        self._scheduler = scheduler
        self._function = function
        self._get_size = get_size
        self._worker_count = worker_count
        self._chunk_size = FIRST_CHUNK_SIZE

    def __call__(self, items: Iterable[Item]) -> Iterator[Result]:
        """Yield the result of each item."""
        items = iter(items)
        while chunk := self._read_chunk(items):
            self._scheduler.yield_if_due()
            start = time.perf_counter()
            results = list(self._function(chunk))
            size_per_slice = sum(map(self._get_size, chunk)) * TIME_SLICE_SECONDS / (time.perf_counter() - start)
            self._chunk_size = min(int(size_per_slice), 2 * self._chunk_size) + 1
            yield from results

    def _read_chunk(self, items: Iterator[Item]) -> list[Item]:
        chunk = next(iter_chunks(items, MAX_CHUNK_ITEMS, self._get_size, self._chunk_size), [])
        # The chunk is filled to a multiple of `worker_count`, so that no worker is idle.
        return chunk + list(islice(items, -len(chunk) % self._worker_count))


class SlicedPipeline:
    """A pipeline's `predictor`, for use inside one job of `scheduler`."""

    def __init__(self, scheduler: Scheduler, predictor: Any) -> None:
        def slice_runner(run: Runner) -> Runner:
            return SlicedFunction(scheduler, run, lambda batch: batch["input_ids"].size, predictor.workers)

        if predictor.config.task == "extraction":
            self.predictor = replace(
                predictor,
                run_entity_pass=slice_runner(predictor.run_entity_pass),
                run_relation_pass=slice_runner(predictor.run_relation_pass),
            )
        else:
            # Examples are divided before featurization, since a parser can cost more than the model.
            self.predictor = SlicedFunction(scheduler, predictor, lambda example: len(example.text), predictor.workers)


class SlicedDetector:
    """An `EntityDetector`, for use inside one job of `scheduler`."""

    def __init__(self, scheduler: Scheduler, detector: EntityDetector) -> None:
        self._detect_entities = SlicedFunction[str, Mentions](scheduler, detector.detect_entities, len)

    def detect_entities(self, texts: Sequence[str]) -> list[Mentions]:
        """Return the mentions of each text."""
        return list(self._detect_entities(texts))
