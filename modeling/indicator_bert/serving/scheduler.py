"""Cooperative scheduling of requests on the one thread that uses the model and its parser."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from greenlet import getcurrent, greenlet

TIME_SLICE_SECONDS = 0.03
# Long enough that a request of one sentence usually ends without being suspended.
FIRST_TIME_SLICE_SECONDS = 0.1
MAX_JOBS = 128


class QueueFullError(Exception):
    """The scheduler has `max_jobs` unfinished jobs."""


class Scheduler:
    """Runs jobs on one thread, since neither a model nor a parser is thread-safe.

    Each job is a greenlet, so it can be suspended inside the extractor's nested generators. A new job waits for at
    most one time slice of the suspended jobs, however many there are. Those share the remaining time in round-robin.

    Args:
        max_jobs: The maximum number of unfinished jobs.

    Attributes:
        job_count: The number of unfinished jobs.
    """

    def __init__(self, max_jobs: int = MAX_JOBS) -> None:
        self.job_count = 0
        self._max_jobs = max_jobs
        self._executor = ThreadPoolExecutor(1, "model")
        self._suspended: deque[tuple[greenlet, Future[Any]]] = deque()
        self._slice_deadline = 0.0

    async def run_job[Result](self, function: Callable[[], Result]) -> Result:
        """Return the result of `function`. If the caller is cancelled, the job ends at its next suspension.

        Raises:
            QueueFullError: There are `max_jobs` unfinished jobs.
        """
        if self.job_count >= self._max_jobs:
            raise QueueFullError(f"The server is busy with {self._max_jobs} requests. Try again in a few seconds.")
        future: Future[Result] = Future()
        self._executor.submit(self._start_job, function, future)
        self.job_count += 1
        try:
            return await asyncio.wrap_future(future)
        finally:
            self.job_count -= 1

    def yield_if_due(self) -> None:
        """Suspend the calling job if its time slice has ended. A job calls this between its steps."""
        if time.monotonic() >= self._slice_deadline:
            getcurrent().parent.switch()

    def _start_job(self, function: Callable[[], Any], future: Future[Any]) -> None:
        # A greenlet belongs to the thread that creates it.
        job = greenlet(function)
        if self._run_time_slice(job, future, FIRST_TIME_SLICE_SECONDS):
            self._suspended.append((job, future))
            if len(self._suspended) == 1:
                self._executor.submit(self._resume_next_job)

    def _resume_next_job(self) -> None:
        """Run one time slice. The executor's queue holds one call of this at most, so new jobs are not delayed."""
        job, future = self._suspended.popleft()
        if self._run_time_slice(job, future, TIME_SLICE_SECONDS):
            self._suspended.append((job, future))
        if self._suspended:
            self._executor.submit(self._resume_next_job)

    def _run_time_slice(self, job: greenlet, future: Future[Any], seconds: float) -> bool:
        """Run `job` until it ends or suspends itself, and return whether it is unfinished."""
        self._slice_deadline = time.monotonic() + seconds
        try:
            result = job.throw() if future.cancelled() else job.switch()
        except BaseException as error:  # A panic in a Rust library, such as the tokenizer, is not an `Exception`.
            if future.set_running_or_notify_cancel():
                future.set_exception(error if isinstance(error, Exception) else RuntimeError(error))
            return False
        if job.dead and future.set_running_or_notify_cancel():
            future.set_result(result)
        return not job.dead
