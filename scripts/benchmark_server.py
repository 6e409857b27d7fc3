"""Measure `serve`: short requests beside a 100,000-character extraction, and throughput under 16 clients."""

import json
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle, islice
from typing import Any

import numpy as np
import psutil

from indicator_bert import load_pipeline, read_examples
from indicator_bert.model.markup import write_markup
from indicator_bert.serving.service import MAX_CHARACTERS
from processes import COMMAND, print_header, print_row

CLIENT_COUNT = 16
MAX_SHORT_WORDS = 20
IDLE_REQUEST_COUNT = 50
# The pause between short requests, which leaves the extraction most of the model's time.
REQUEST_INTERVAL_SECONDS = 0.1
TIMEOUT_SECONDS = 600


@contextmanager
def run_server(model: str) -> Iterator[tuple[int, psutil.Process]]:
    """Serve `model` on a free loopback port, and yield the port and the process."""
    with subprocess.Popen([*COMMAND, "serve", model, "--port=0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr or ():
                if line.startswith("Serving on"):
                    yield int(line.rpartition(":")[2]), psutil.Process(server.pid)
                    return
                print(line, end="", file=sys.stderr)
            sys.exit("The server did not start.")
        finally:
            server.terminate()


def send_requests(port: int, path: str, texts: Sequence[str]) -> list[float]:
    """Send one request per text over one connection, and return the latency of each that gets status 200."""
    latencies = []
    with closing(HTTPConnection("127.0.0.1", port, TIMEOUT_SECONDS)) as connection:
        for text in texts:
            start = time.perf_counter()
            connection.request("POST", path, json.dumps({"inputs": text}).encode())
            response = connection.getresponse()
            body = response.read()
            if response.status == 200:
                latencies.append(time.perf_counter() - start)
            else:
                print(f"Status {response.status}: {body.decode():.200}", file=sys.stderr)
    return latencies


def measure_latency(port: int, short_texts: dict[str, list[str]], long_text: str) -> None:
    """Print the latency of each route's short requests, alone and beside the extraction of `long_text`."""
    print_header(
        "Route", "Beside", "Requests", "Answered", "Median ms", "95th percentile ms", "Maximum ms", label_count=2
    )
    for path, texts in short_texts.items():
        latencies = send_requests(port, path, list(islice(cycle(texts), IDLE_REQUEST_COUNT)))
        _print_latencies(path, "nothing", IDLE_REQUEST_COUNT, latencies)
        with ThreadPoolExecutor(1) as pool:
            extraction = pool.submit(send_requests, port, "/extract", [long_text])
            latencies, request_count = [], 0
            while not extraction.done():
                latencies += send_requests(port, path, [texts[request_count % len(texts)]])
                request_count += 1
                time.sleep(REQUEST_INTERVAL_SECONDS)
        if not extraction.result():
            sys.exit("The server refused the long text.")
        description = f"{len(long_text):,} characters, in {extraction.result()[0]:.1f} s"
        _print_latencies(path, description, request_count, latencies)


def measure_throughput(
    port: int, server: psutil.Process, pipeline: Any, path: str, texts: list[str], round_count: int
) -> None:
    """Print the rate at which concurrent clients get `texts` answered, beside the rate of one call of `pipeline`."""
    pipeline(texts[:CLIENT_COUNT])
    print_header("Requests", "Answered", "Per second", "In one call", "Ratio", "Server MB", label_count=0)
    for _ in range(round_count):
        start = time.perf_counter()
        pipeline(texts)
        batch_rate = len(texts) / (time.perf_counter() - start)
        start = time.perf_counter()
        with ThreadPoolExecutor(CLIENT_COUNT) as pool:
            clients = [pool.submit(send_requests, port, path, texts[i::CLIENT_COUNT]) for i in range(CLIENT_COUNT)]
        answered_count = sum(len(client.result()) for client in clients)
        rate, megabytes = answered_count / (time.perf_counter() - start), server.memory_info().rss / 2**20
        print_row(
            len(texts),
            answered_count,
            f"{rate:.0f}",
            f"{batch_rate:.0f}",
            f"{rate / batch_rate:.2f}",
            f"{megabytes:.0f}",
        )


def _print_latencies(path: str, description: str, request_count: int, latencies: list[float]) -> None:
    if not latencies:
        sys.exit(f"The server refused every request to {path}.")
    milliseconds = (f"{1000 * seconds:.0f}" for seconds in np.percentile(latencies, [50, 95, 100]))
    print_row(f"`POST {path}`", description, request_count, len(latencies), *milliseconds)


def main() -> None:
    """Run both measurements on one server."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a classifier or an extraction model")
    parser.add_argument("file", metavar="FILE", help="tagged sentences, which are repeated as needed")
    parser.add_argument("--requests", type=int, default=1000, help="per round of the 16 clients (default: 1000)")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    args = parser.parse_args()
    examples, pipeline = read_examples(args.file), load_pipeline(args.model)
    short_examples = [example for example in examples if len(example.text.split()) <= MAX_SHORT_WORDS]
    short_texts = {"/extract": [example.text for example in short_examples]}
    if pipeline.predictor.config.task == "classification":
        short_texts = {"/": list(map(write_markup, short_examples))} | short_texts
    long_text = "".join(islice(cycle("".join(f"{example.text} " for example in examples)), MAX_CHARACTERS))
    with run_server(args.model) as (port, server):
        measure_latency(port, short_texts, long_text)
        print()
        path, texts = next(iter(short_texts.items()))
        measure_throughput(port, server, pipeline, path, list(islice(cycle(texts), args.requests)), args.rounds)


if __name__ == "__main__":
    main()
