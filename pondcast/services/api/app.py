"""The HTTP application."""

from collections.abc import Collection

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.middleware.gzip import GZipMiddleware
from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY, RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pondcast import __version__
from pondcast.services.api.errors import PROBLEM_RESPONSES, add_error_handlers, build_problem_response
from pondcast.services.api.requests import decode_routing_path
from pondcast.services.api.routes import monitoring
from pondcast.services.api.state import AppState
from pondcast.services.api.static import add_dashboard, get_cache_control
from pondcast.services.api.uploads import UploadLimitMiddleware
lazy from pondcast.services.api.routes import (
    ack_link,
    actuators,
    alerts,
    channels,
    farms,
    files,
    forecasts,
    gateways,
    ingest,
    ponds,
    readings,
    tokens,
)

MAX_BODY_BYTES = 2**16  # unless a route sets its own
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; object-src 'none'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def create_app(state: AppState, *, with_api: bool = True, allowed_origins: Collection[str] = ()) -> FastAPI:
    """Without the API, it serves only health and metrics."""
    # FastAPI's own documentation pages load scripts from other hosts.
    app = FastAPI(title="pondcast", version=__version__, docs_url=None, redoc_url=None)
    app.state.shared = state
    add_error_handlers(app)
    app.include_router(monitoring.router)
    if with_api:
        # A pond's own path matches all the paths below it, so `ponds` follows those routers.
        resources = alerts, farms, files, actuators, channels, gateways, tokens
        for module in (ingest, readings, forecasts, ponds, *resources):
            app.include_router(module.router, responses=PROBLEM_RESPONSES)
        app.include_router(ack_link.router)
        add_dashboard(app)
    app.add_middleware(UploadLimitMiddleware)
    # As middleware rather than FastAPI's `max_body_size`, so that its plain-text 413 can be replaced.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(_ApiConventionsMiddleware)
    app.add_middleware(GZipMiddleware, minimum_size=1000, compresslevel=3)
    if allowed_origins:
        # Without credentials: another origin sends a token, and can never use the dashboard's cookie.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.rstrip("/") for origin in allowed_origins],
            allow_methods=["*"],
            allow_headers=["Authorization", "If-None-Match"],
            expose_headers=["ETag"],
        )
    return app


class _ApiConventionsMiddleware:
    """Routes on escaped slashes, adds security and cache headers, and makes a 413 a problem document."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = decode_routing_path(scope["raw_path"])
        is_replaced = False

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"Cache-Control": get_cache_control(scope["path"], message["status"])}
                MutableHeaders(scope=message).update(_SECURITY_HEADERS | caching)
            await send(message)

        async def send_response(message: Message) -> None:
            nonlocal is_replaced
            if message.get("status") == 413:
                is_replaced, limit_kib = True, scope[MAX_BODY_SIZE_SCOPE_KEY] // 1024
                limit = f"{limit_kib // 1024} MiB" if limit_kib >= 1024 else f"{limit_kib} KiB"
                response = build_problem_response(413, f"the body is over the limit of {limit}; split it")
                await response(scope, receive, send_with_headers)
            elif not is_replaced:
                await send_with_headers(message)

        await self._app(scope, receive, send_response)
