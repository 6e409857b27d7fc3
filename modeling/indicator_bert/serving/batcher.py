"""Merging short classification requests into shared batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from ..model.batching import iter_chunks
from ..model.example import Example, InputError
from ..model.predictor import Prediction, Predictor
from .scheduler import Scheduler

# A batch is not suspended, so these bound the delay of other jobs.
MAX_BATCH_REQUESTS = 32
MAX_BATCH_CHARACTERS = 4000


@dataclass(eq=False)
class _Request:
    examples: Sequence[Example]
    predictions: list[Prediction] | None = None

    def count_characters(self) -> int:
        return sum(len(example.text) for example in self.examples)


class DynamicBatcher:
    """Requests that arrive while the model is busy make its next batch, so none waits for a timer."""

    def __init__(self, scheduler: Scheduler, predictor: Predictor) -> None:
        self._scheduler = scheduler
        self._predictor = predictor
        # An ordered set. The event loop adds to it, and both threads remove from it.
        self._pending: dict[_Request, None] = {}

    async def predict(self, examples: Sequence[Example]) -> list[Prediction]:
        """Return the predictions for the `examples` of one short request."""
        request = _Request(examples)
        self._pending[request] = None
        try:
            return await self._scheduler.run_job(lambda: self._get_predictions(request))
        finally:
            self._pending.pop(request, None)

    def _get_predictions(self, request: _Request) -> list[Prediction]:
        if request.predictions is None:
            self._run_batch(request)
        # If the batch failed, each of its requests runs alone, so that only an invalid one fails.
        return list(self._predictor(request.examples)) if request.predictions is None else request.predictions

    def _run_batch(self, first_request: _Request) -> None:
        requests = {first_request: None} | self._pending.copy()
        batch = next(iter_chunks(requests, MAX_BATCH_REQUESTS, _Request.count_characters, MAX_BATCH_CHARACTERS))
        for request in batch:
            self._pending.pop(request, None)
        try:
            predictions = iter(list(self._predictor(example for request in batch for example in request.examples)))
        except InputError:
            return
        for request in batch:
            request.predictions = list(islice(predictions, len(request.examples)))
