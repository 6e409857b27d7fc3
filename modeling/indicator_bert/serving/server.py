"""The HTTP server: its socket, routes and status codes."""

import asyncio
import ipaddress
import json
import logging
import socket
from collections.abc import Awaitable, Callable
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect

from ..model.example import InputError
from .api import MAX_BODY_BYTES, classify_body, extract_body
from .openapi import create_openapi_document
from .page_results import analyze_body
from .scheduler import QueueFullError
from .service import Service
from .ui import mount_page

SHUTDOWN_TIMEOUT_SECONDS = 5
_RETRY_HEADERS = {"Retry-After": "5"}
# nginx's status for a request whose client has disconnected. It is never sent.
_CLIENT_CLOSED_REQUEST = 499
# Gradio's routes for storing, reading and fetching files. The page needs none.
_DISABLED_GRADIO_ROUTES = ("upload", "file", "proxy")

BodyHandler = Callable[[Service, bytes], Awaitable[str]]
logger = logging.getLogger(__name__)


def run_server(service: Service, host: str, port: int) -> None:
    """Serve until the process is interrupted. Port 0 selects a free port."""
    with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        # Otherwise each response's body waits 40 ms for its headers to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, port = listener.getsockname()[:2]
        host_name = f"[{host}]" if ":" in host else host
        # Checking the Host header prevents DNS rebinding.
        allowed_hosts = [host_name, "localhost", "127.0.0.1"] if ipaddress.ip_address(address).is_loopback else ["*"]
        server = create_server(service, allowed_hosts)
        logger.info("Serving on http://%s:%d", host_name, port)
        server.run([listener])


def create_server(service: Service, allowed_hosts: list[str]) -> uvicorn.Server:
    """Return the server of the API and the page. It refuses a Host header that is not in `allowed_hosts`."""
    # FastAPI's own documentation pages would load scripts from another host.
    app = FastAPI(openapi_url=None)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=allowed_hosts)
    for path, handler in {"/": classify_body, "/extract": extract_body, "/page/results": analyze_body}.items():
        app.add_route(path, _create_endpoint(service, handler), ["POST"])
    _add_constant_route(app, "/health", {"status": "ok"})
    _add_constant_route(app, "/openapi.json", create_openapi_document(service.config))
    for name in _DISABLED_GRADIO_ROUTES:
        _add_constant_route(app, f"/gradio_api/{name}{{rest:path}}", {"error": "Not found"}, 404, ("GET", "POST"))
    mount_page(app, service)
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS))


def _create_endpoint(service: Service, handler: BodyHandler) -> Callable[[Request], Awaitable[Response]]:
    async def respond(request: Request) -> Response:
        try:
            content = await _cancel_on_disconnect(request, handler(service, await request.body()))
        except ClientDisconnect:
            return Response(status_code=_CLIENT_CLOSED_REQUEST)
        except InputError as error:
            return _create_json_response({"error": str(error)}, 400)
        except QueueFullError as error:
            return _create_json_response({"error": str(error)}, 503, _RETRY_HEADERS)
        except asyncio.CancelledError:
            # uvicorn cancels what outlasts SHUTDOWN_TIMEOUT_SECONDS, and would log a traceback for it.
            return _create_json_response({"error": "The server is shutting down."}, 503, _RETRY_HEADERS)
        return Response(content, media_type="application/json")

    return respond


async def _cancel_on_disconnect(request: Request, work: Awaitable[str]) -> str:
    """Return the result of `work`, or cancel it and raise `ClientDisconnect` if the client disconnects first."""
    # The body has been read, so the next message is the disconnect.
    work_task, disconnect_task = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([work_task, disconnect_task], return_when=asyncio.FIRST_COMPLETED)
        if not work_task.done():
            raise ClientDisconnect
        return work_task.result()
    finally:
        work_task.cancel()
        disconnect_task.cancel()


def _add_constant_route(
    app: FastAPI, path: str, content: Any, status: int = 200, methods: tuple[str, ...] = ("GET",)
) -> None:
    async def respond(request: Request) -> Response:
        return _create_json_response(content, status)

    app.add_route(path, respond, list(methods))


def _create_json_response(content: Any, status: int, headers: dict[str, str] | None = None) -> Response:
    # ASCII, since an error message may quote a lone surrogate.
    return Response(json.dumps(content), status, headers, media_type="application/json")
