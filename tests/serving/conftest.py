"""One server per kind of model, each in a thread of the test process."""

from contextlib import ExitStack, contextmanager
from dataclasses import replace
from threading import Event
from types import SimpleNamespace

import pytest

from indicator_bert import Extractor, load_pipeline
from indicator_bert.serving.scheduler import Scheduler
from indicator_bert.serving.service import Service
from support.server_process import run_server_thread
from support.tiny_models import LABELS, create_extraction_model, create_model


class ModelBlocker:
    """Delays each call of a model while `block` is active."""

    def __init__(self):
        self.call_count = 0
        self._released, self._timeout = Event(), 0

    def wrap_runner(self, run):
        def run_after_delay(batches):
            self.call_count += 1
            self._released.wait(self._timeout)
            return run(batches)

        return run_after_delay

    @contextmanager
    def block(self, timeout=60):
        self._released.clear()
        self.call_count, self._timeout = 0, timeout
        try:
            yield
        finally:
            self._released.set()


@pytest.fixture(scope="session")
def start_server():
    """Return a function that serves a pipeline. The result has its `url`, `service`, `pipeline` and `blocker`."""
    with ExitStack() as stack:

        def start(pipeline, can_extract=True, max_jobs=128, **limits):
            blocker = ModelBlocker()
            runner_name = "run_entity_pass" if pipeline.predictor.config.task == "extraction" else "run"
            runner = blocker.wrap_runner(getattr(pipeline.predictor, runner_name))
            pipeline.predictor = replace(pipeline.predictor, **{runner_name: runner})
            service = Service(pipeline, Extractor(pipeline, **limits) if can_extract else None, Scheduler(max_jobs))
            url = stack.enter_context(run_server_thread(service))
            return SimpleNamespace(url=url, service=service, pipeline=pipeline, blocker=blocker)

        yield start


@pytest.fixture(scope="session")
def english(start_server, trained):
    return start_server(load_pipeline(trained), min_score=0)


@pytest.fixture(scope="session")
def persian(start_server, encoder):
    model = create_model(encoder, negative_label="Other", language="fa", indicator="none", parser=None)
    return start_server(load_pipeline(model))


@pytest.fixture(scope="session")
def extraction(start_server, encoder):
    return start_server(load_pipeline(create_extraction_model(encoder)))


@pytest.fixture(scope="session")
def without_negative_label(start_server, encoder):
    return start_server(load_pipeline(create_model(encoder, LABELS[:-1])), can_extract=False, max_jobs=2)
