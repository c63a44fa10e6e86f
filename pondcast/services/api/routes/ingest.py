"""The MQTT payload over HTTP."""

import math
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from pondcast.application.ingestion import InboundMessage, ingest_messages
from pondcast.domain.auth import Gateway
from pondcast.domain.errors import InvalidInputError, UnavailableError
from pondcast.domain.validation import sanitize_text
from pondcast.protocols.mqtt.topics import READINGS, build_gateway_topic
from pondcast.protocols.payloads.lenient_json import MAX_PAYLOAD_BYTES
from pondcast.services.api.auth import require_gateway
from pondcast.services.api.responses import build_json_response
from pondcast.services.api.state import State

router = APIRouter(prefix="/api/v1", tags=["ingest"])
_JSON_BODY = {"requestBody": {"required": True, "content": {"application/json": {"schema": {}}}}}


@dataclass(slots=True)
class Ingested:
    readings: int
    waiting: int
    rejected: int
    reasons: list[str]  # the first 10
    unknown_fields: list[str]  # the first 10 numeric fields that were not read


@router.post("/ingest", response_model=Ingested, openapi_extra=_JSON_BODY, max_body_size=MAX_PAYLOAD_BYTES)
async def ingest_readings(
    request: Request, state: State, gateway: Annotated[Gateway, Depends(require_gateway)]
) -> Response:
    """Takes a gateway's secret as the token, and responds after the commit."""
    if delay := state.rate_limit.consume_tokens(gateway.name, 0):
        headers = {"Retry-After": str(math.ceil(delay))}
        raise HTTPException(429, "this gateway is over its message rate", headers)
    state.rate_limit.consume_tokens(gateway.name, 1)
    topic = build_gateway_topic(gateway.name, READINGS)
    message = InboundMessage(topic, await request.body(), state.clock(), gateway.name)
    async with state.gateway_locks[gateway.id]:
        try:
            (result,) = await run_in_threadpool(ingest_messages, state.database, [message])
        except UnavailableError:
            if state.notifier:
                state.notifier.submit_messages([message])
            raise
    reasons = [sanitize_text(reason) for reason, _ in result.rejections[:10]]
    if reasons and not result.readings and not result.is_network_event:
        raise InvalidInputError(f"the message was rejected: {reasons[0]}")
    counts = len(result.readings), len(result.pending_reports), len(result.rejections)
    return build_json_response(Ingested(*counts, reasons, result.list_unknown_paths()))
