"""Servers on a loopback port, in a thread or in a process, and a client for them."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from threading import Thread
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.request import Request, urlopen

TIMEOUT_SECONDS = 60


class Response(NamedTuple):
    status: int
    headers: dict
    text: str

    @property
    def content(self):
        return json.loads(self.text)


@contextmanager
def run_server_process(*argv, **environment):
    """Run `python *argv`, and yield the URL that it logs."""
    with subprocess.Popen(
        [sys.executable, *argv], stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as server:
        try:
            yield next(line for line in server.stderr if line.startswith("Serving on")).split()[-1]
        finally:
            server.terminate()


@contextmanager
def run_server_thread(service):
    """Serve `service` in a thread of this process, and yield its URL."""
    from indicator_bert.serving.server import create_server

    server = create_server(service, ["127.0.0.1"])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(TIMEOUT_SECONDS)


def send_request(url, body=None, **headers):
    """POST `body`, as JSON unless it is bytes. Without a body, send a GET."""
    data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    try:
        response = urlopen(Request(url, data, headers), timeout=TIMEOUT_SECONDS)
    except HTTPError as error:
        response = error
    with response:
        return Response(response.status, response.headers, response.read().decode())


def wait_until(condition):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"The condition is still false after {TIMEOUT_SECONDS} seconds."
        time.sleep(0.02)
    return value
