"""A pond's readings, the farm's weather, and lab samples."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import create_model

from pondcast.application import readings
from pondcast.application.context import FarmContext
from pondcast.domain.quantities import POND_QUANTITIES, QUANTITIES
from pondcast.domain.times import MAX_TIME, parse_duration
from pondcast.services.api.auth import Operator, Viewer
from pondcast.services.api.requests import FARM_PATH, POND_PATH, Body, End, Start, parse_query_time
from pondcast.services.api.responses import build_json_response, build_page_url

router = APIRouter(tags=["readings"])
MAX_ROWS = 10_000
_OPTIONAL: Any = (float | None, None)
Row: Any = create_model(
    "Reading",
    time=(str, ...),
    probe=(str | None, None),
    count=(int | None, None),
    flags=(dict[str, list[str]] | None, None),
    **{f"{name}{suffix}": _OPTIONAL for name in QUANTITIES for suffix in ("", "_min", "_max")},
)
_SAMPLE_FIELDS = {quantity.name: _OPTIONAL for quantity in POND_QUANTITIES}
Sample: Any = create_model("Sample", __base__=Body, time=(str | None, None), **_SAMPLE_FIELDS)
Page = create_model("Page", readings=list[Row], next=str | None)


@dataclass(frozen=True, slots=True)
class PageRequest:
    request: Request
    start: Start = None
    end: End = None
    bucket: Annotated[str | None, Query(description="Such as 10m, 1h or 1d.")] = None
    limit: Annotated[int, Query(ge=1, description=f"A page has at most {MAX_ROWS} rows.")] = 1000


@router.get(f"{POND_PATH}/readings", response_model=Page)
def list_readings(context: Viewer, pond: str, query: Annotated[PageRequest, Depends()]) -> Response:
    """Oldest first. Raw rows include faulty values, with their flags; buckets exclude them."""
    return _build_page_response(context, pond, query)


@router.get(f"{FARM_PATH}/weather", response_model=Page)
def list_weather(context: Viewer, query: Annotated[PageRequest, Depends()]) -> Response:
    return _build_page_response(context, None, query)


@router.post(f"{POND_PATH}/samples", response_model=Row, status_code=201)
def add_sample(context: Operator, pond: str, sample: Sample) -> Response:
    """A manual measurement. Sending the same time again overwrites it."""
    values = sample.model_dump(exclude_none=True)
    time = parse_query_time(context, values.pop("time", None), context.now)
    return build_json_response(readings.save_sample(context, pond, time, values), 201)


def _build_page_response(context: FarmContext, pond: str | None, query: PageRequest) -> Response:
    start, end = parse_query_time(context, query.start, 0), parse_query_time(context, query.end, MAX_TIME)
    seconds = parse_duration("bucket", query.bucket) if query.bucket else None
    rows, next_start = readings.list_readings(context, pond, start, end, seconds, min(query.limit, MAX_ROWS))
    next_url = next_start and build_page_url(query.request, **{"from": next_start})
    return build_json_response({"readings": rows, "next": next_url})
