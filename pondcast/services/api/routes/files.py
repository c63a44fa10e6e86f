"""File import and export."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect

from pondcast.application.file_export import export_csv
from pondcast.application.file_import import ImportReport, import_file
from pondcast.domain.times import MAX_TIME
from pondcast.files.options import DateOrder, DecimalMark, FileOptions
from pondcast.services.api.auth import Operator, Viewer
from pondcast.services.api.requests import FARM_PATH, End, Start, parse_query_time
from pondcast.services.api.responses import build_json_response
from pondcast.services.api.state import State

router = APIRouter(prefix=FARM_PATH, tags=["files"])
MAX_UPLOAD_BYTES = 256 * 2**20
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_FILE_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": _BINARY}}}
_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}


@router.post("/import", response_model=ImportReport, openapi_extra=_FILE_BODY, max_body_size=MAX_UPLOAD_BYTES)
async def import_readings(
    request: Request,
    context: Operator,
    state: State,
    pond: Annotated[str | None, Query(description="Of rows that name none.")] = None,
    probe: Annotated[str | None, Query(description="Of rows that name none.")] = None,
    timezone: Annotated[str | None, Query(description="Of times without an offset.")] = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    column: Annotated[list[str] | None, Query(description="HEADING=MEANING. Repeatable.")] = None,
    replace: Annotated[bool, Query(description="Overwrite stored values with the file's.")] = False,
    dry_run: Annotated[bool, Query(description="Report what would be imported, and store nothing.")] = False,
) -> Response:
    """The body is the file itself. A rejected file stores nothing."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the file itself as the body, as `curl --data-binary @FILE` does")
    options = FileOptions(pond, probe, timezone, date_order, decimal, encoding, sheet or None, column or ())
    with TemporaryDirectory(prefix="pondcast-") as directory:
        await _save_body(request, path := Path(directory, "upload"))
        arguments = context.database, context.farm, path, options, context.now
        async with state.import_lock:
            report = await run_in_threadpool(import_file, *arguments, replace=replace, dry_run=dry_run)
    return build_json_response(report)


@router.get("/export", response_class=StreamingResponse, responses=_CSV)
def export_readings(
    context: Viewer,
    pond: Annotated[str | None, Query(description="Only this pond, without the weather.")] = None,
    start: Start = None,
    end: End = None,
) -> StreamingResponse:
    """Raw readings and their flags, as CSV that an import reads back."""
    first, last = parse_query_time(context, start, 0), parse_query_time(context, end, MAX_TIME)
    chunks = export_csv(context.database, context.farm, pond or None, first, last)
    disposition = f"attachment; filename*=UTF-8''{quote(context.farm.name, safe='')}.csv"
    return StreamingResponse(chunks, media_type="text/csv", headers={"Content-Disposition": disposition})


async def _save_body(request: Request, path: Path) -> None:
    with path.open("wb") as file:
        try:
            async for chunk in request.stream():
                await run_in_threadpool(file.write, chunk)
        except ClientDisconnect:
            raise HTTPException(400, "the upload was interrupted, and nothing was stored") from None
