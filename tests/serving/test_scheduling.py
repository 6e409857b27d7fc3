"""Concurrent requests: interleaving, batching, cancellation and the bounded queue."""

import asyncio
import json
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from threading import Event
from urllib.parse import urlsplit

import pytest

from indicator_bert import InputError
from indicator_bert.extraction.entity_detection import Mentions
from indicator_bert.model.markup import write_markup
from indicator_bert.serving import scheduler, slicing
from indicator_bert.serving.batcher import DynamicBatcher
from indicator_bert.serving.scheduler import TIME_SLICE_SECONDS, Scheduler
from support.server_process import run_server_thread, send_request, wait_until
from support.tiny_models import FIRE, read_sample

SHORT_TEXT = "The fire was caused by fuel. "
LONG_TEXT = SHORT_TEXT * 3000


@contextmanager
def open_request(url, body, content_length=None):
    """Send a request, and disconnect at the end of the block without reading the response."""
    data = json.dumps(body).encode()
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request("POST", urlsplit(url).path, data, {"Content-Length": str(content_length or len(data))})
        yield


@pytest.fixture
def server_log(caplog, english, extraction):
    """The log of uvicorn, whose logger does not propagate."""
    logging.getLogger("uvicorn").addHandler(caplog.handler)
    yield caplog
    logging.getLogger("uvicorn").removeHandler(caplog.handler)


async def run_while_busy(job_scheduler, *calls):
    """Start all `calls` before the scheduler's thread becomes free, and return their results or exceptions."""
    released = Event()
    tasks = list(map(asyncio.ensure_future, [job_scheduler.run_job(released.wait), *calls]))
    await asyncio.sleep(0)
    released.set()
    return (await asyncio.gather(*tasks, return_exceptions=True))[1:]


@pytest.mark.parametrize(
    ("server_name", "path", "long_inputs", "short_input"),
    [
        ("english", "/extract", LONG_TEXT, SHORT_TEXT),
        ("english", "/", [FIRE + " It was late." * 25] * 256, FIRE),
        ("extraction", "/extract", LONG_TEXT, SHORT_TEXT),
    ],
    ids=["pairs", "tagged", "windows"],
)
def test_short_request_overtakes_a_long_one_which_a_disconnect_cancels(
    request, server_log, server_name, path, long_inputs, short_input
):
    server = request.getfixturevalue(server_name)
    job_scheduler, blocker = server.service.scheduler, server.blocker
    with blocker.block(timeout=2 * TIME_SLICE_SECONDS):
        with open_request(server.url + path, {"inputs": long_inputs}):
            wait_until(lambda: blocker.call_count)
            assert send_request(server.url + path, {"inputs": short_input}).status == 200
            assert job_scheduler.job_count == 1
        wait_until(lambda: job_scheduler.job_count == 0)
    # A job that was not cancelled would take its time slices between these.
    asyncio.run(job_scheduler.run_job(list))
    call_count = blocker.call_count
    for _ in range(10):
        asyncio.run(job_scheduler.run_job(list))
    assert blocker.call_count == call_count
    assert server_log.text == ""


def test_disconnect_during_the_body_logs_nothing(english, server_log):
    with open_request(f"{english.url}/extract", {"inputs": SHORT_TEXT}, content_length=5000):
        send_request(f"{english.url}/health")
    send_request(english.url, {"inputs": FIRE})
    assert server_log.text == ""


def test_full_queue_gives_503_and_then_recovers(without_negative_label):
    server, body = without_negative_label, {"inputs": FIRE}
    with ThreadPoolExecutor(2) as clients, server.blocker.block():
        accepted = [clients.submit(send_request, server.url, body) for _ in range(2)]
        wait_until(lambda: server.service.scheduler.job_count == 2)
        refused = send_request(server.url, body)
        assert send_request(f"{server.url}/health").status == 200
    assert (refused.status, refused.headers["Retry-After"]) == (503, "5")
    assert [future.result().status for future in accepted] == [200, 200]
    assert send_request(server.url, body).status == 200


def test_shutdown_answers_an_unfinished_request_with_503(english, monkeypatch):
    monkeypatch.setattr("indicator_bert.serving.server.SHUTDOWN_TIMEOUT_SECONDS", 0.01)
    with ThreadPoolExecutor(1) as client, english.blocker.block(), run_server_thread(english.service) as url:
        future = client.submit(send_request, url, {"inputs": FIRE})
        wait_until(lambda: english.blocker.call_count)
    assert (future.result().status, future.result().content) == (503, {"error": "The server is shutting down."})


def test_sixteen_clients_get_their_own_results(english):
    texts = [write_markup(example) for example in read_sample()[:160]]
    bodies = [{"inputs": text, "parameters": {"top_k": 1}} for text in texts]
    with ThreadPoolExecutor(16) as clients:
        results = [response.content[0][0] for response in clients.map(send_request, [english.url] * 160, bodies)]
    assert results == [pytest.approx(result, abs=1e-4) for result in english.pipeline(texts)]


def test_new_job_waits_for_one_time_slice_however_many_jobs_are_suspended(monkeypatch):
    monkeypatch.setattr(scheduler, "TIME_SLICE_SECONDS", 0)
    monkeypatch.setattr(scheduler, "FIRST_TIME_SLICE_SECONDS", 0)
    job_scheduler, steps = Scheduler(), []

    def run_long_job(name):
        for _ in range(3):
            steps.append(name)
            job_scheduler.yield_if_due()

    calls = [job_scheduler.run_job(lambda name=name: run_long_job(name)) for name in "abc"]
    asyncio.run(run_while_busy(job_scheduler, *calls, job_scheduler.run_job(lambda: steps.append("-"))))
    assert "".join(steps) == "abc-abcabc"


def test_slow_detector_gets_one_sentence_at_a_time(monkeypatch):
    monkeypatch.setattr(slicing, "TIME_SLICE_SECONDS", 0)
    job_scheduler, batch_sizes = Scheduler(), []

    class Detector:
        def detect_entities(self, texts):
            batch_sizes.append(len(texts))
            return [Mentions([text]) for text in texts]

    texts = [str(index) * 100 for index in range(6)]
    detector = slicing.SlicedDetector(job_scheduler, Detector())
    results = asyncio.run(job_scheduler.run_job(lambda: detector.detect_entities(texts)))
    assert results == [Mentions([text]) for text in texts]
    assert batch_sizes == [3, 1, 1, 1]


def predict_concurrently(predictor, examples):
    """Return the result of one request per example, and the size of each batch."""
    job_scheduler, batch_sizes = Scheduler(), []

    def predict(batch):
        batch_sizes.append(len(batch := list(batch)))
        if any(example.id == "invalid" for example in batch):
            raise InputError("invalid")
        return predictor(batch)

    batcher = DynamicBatcher(job_scheduler, predict)
    calls = [batcher.predict([example]) for example in examples]
    return asyncio.run(run_while_busy(job_scheduler, *calls)), batch_sizes


def test_waiting_requests_share_a_batch(english):
    examples = read_sample()[:6]
    results, batch_sizes = predict_concurrently(english.pipeline.predictor, examples)
    assert [prediction.example for [prediction] in results] == examples
    assert batch_sizes == [6]


def test_invalid_request_in_a_batch_fails_alone(english):
    example = read_sample()[0]
    ([prediction], error), _ = predict_concurrently(
        english.pipeline.predictor, [example, replace(example, id="invalid")]
    )
    assert prediction.example == example
    assert isinstance(error, InputError)
