"""JSON responses."""

import hashlib
from typing import Any
from urllib.parse import quote

import msgspec
from fastapi import Request, Response

NOT_MODIFIED: dict[int | str, Any] = {304: {"description": "`If-None-Match` has the current `ETag`."}}


def build_json_response(content: Any, status: int = 200) -> Response:
    """Many times faster than FastAPI's own serialization. Tests check the responses against the schema."""
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def build_conditional_response(request: Request, content: Any) -> Response:
    """304 if the client already has this content, which saves traffic on metered links."""
    response = build_json_response(content)
    # Weak, since the same content is sent plain or compressed.
    etag = f'W/"{hashlib.blake2b(response.body, digest_size=12).hexdigest()}"'
    if etag in request.headers.get("if-none-match", ""):
        response = Response(status_code=304)
    response.headers["ETag"] = etag
    return response


def build_page_url(request: Request, **parameters: int) -> str:
    """The request's own URL, with its path still escaped, and `parameters` replaced."""
    path, query = quote(request.scope["raw_path"], safe="/%"), request.scope["query_string"].decode("latin-1")
    return str(request.base_url.replace(path=path, query=query).include_query_params(**parameters))
