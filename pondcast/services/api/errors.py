"""Every error is returned as an RFC 9457 problem document."""

from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from pondcast.domain.errors import ConflictError, NotFoundError, PondcastError, UnavailableError
from pondcast.domain.validation import sanitize_text

MEDIA_TYPE = "application/problem+json"
_STATUS = {NotFoundError: 404, ConflictError: 409, UnavailableError: 503}


@dataclass(slots=True)
class Problem:
    type: str
    title: str
    status: int
    detail: str


PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {
        "description": "A problem document.",
        "content": {MEDIA_TYPE: {"schema": msgspec.json.schema_components([Problem])[1]["Problem"]}},
    }
    for status in ("4XX", "5XX")
}


def build_problem_response(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    body = Problem("about:blank", HTTPStatus(status).phrase, status, sanitize_text(detail))
    return Response(msgspec.json.encode(body), status, headers, MEDIA_TYPE)


def add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(PondcastError)
    async def handle_pondcast_error(_: Request, error: PondcastError) -> Response:
        status = next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 422)
        return build_problem_response(status, str(error), {"Retry-After": "5"} if status == 503 else None)

    @app.exception_handler(HTTPException)
    async def handle_http_error(_: Request, error: HTTPException) -> Response:
        return build_problem_response(error.status_code, error.detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def handle_disconnect(_: Request, __: ClientDisconnect) -> Response:
        return build_problem_response(400, "the upload was interrupted, and nothing was stored")

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(_: Request, error: RequestValidationError) -> Response:
        causes = (
            f"{'.'.join(map(str, cause['loc'][1:] or cause['loc']))}: {cause['msg']}"
            for cause in error.errors()[:5]
        )
        return build_problem_response(422, "; ".join(causes)[:1000])

    @app.exception_handler(Exception)
    async def handle_internal_error(_: Request, __: Exception) -> Response:
        return build_problem_response(500, "an internal error; the server's log has the cause")
