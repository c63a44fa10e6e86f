"""Health and metrics. They need no token, and name no farm."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import create_model

from pondcast import __version__
from pondcast.runtime import metrics
from pondcast.runtime.health import HealthStatus
from pondcast.services.api.responses import build_json_response
from pondcast.services.api.state import State

router = APIRouter(tags=["monitoring"])
HealthView = create_model("HealthView", ok=bool, services=dict[str, HealthStatus], version=str)


@router.get("/healthz", response_model=HealthView, responses={503: {"model": HealthView}})
async def get_health(state: State) -> Response:
    """200 only while every service of this process does its work."""
    parts = state.health.get_report()
    ok = all(status.ok for status in parts.values())
    return build_json_response({"ok": ok, "services": parts, "version": __version__}, 200 if ok else 503)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def get_metrics(state: State) -> Response:
    for part, status in state.health.get_report().items():
        metrics.HEALTHY.labels(part).set(status.ok)
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
