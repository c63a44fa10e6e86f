"""Alerts, their history and their acknowledgement."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import create_model

from pondcast.application import alerts
from pondcast.application.schemas.alerts import AlertView
from pondcast.domain.alerting.lifecycle import AlertKind
from pondcast.services.api import responses
from pondcast.services.api.auth import Operator, Viewer
from pondcast.services.api.requests import FARM_PATH, Language, parse_query_time
from pondcast.services.api.responses import NOT_MODIFIED, build_json_response, build_page_url

router = APIRouter(prefix=f"{FARM_PATH}/alerts", tags=["alerts"])
MAX_ALERTS = 1000
Alerts = create_model("Alerts", alerts=list[AlertView], next=str | None)
AlertHistory = create_model("AlertHistory", history=list[alerts.EventView])


@router.get("", response_model=Alerts, responses=NOT_MODIFIED)
def list_alerts(
    context: Viewer,
    request: Request,
    state: Literal["open", "cleared"] | None = None,
    pond: str | None = None,
    kind: AlertKind | None = None,
    since: Annotated[str | None, Query(alias="from", description="Only those open at or after this.")] = None,
    before: Annotated[int | None, Query(ge=0, le=2**53, description="Only IDs under this.")] = None,
    limit: Annotated[int, Query(ge=1)] = 200,
    language: Language = None,
) -> Response:
    """Newest first, including cleared alerts."""
    limit = min(limit, MAX_ALERTS)
    is_open = None if state is None else state == "open"
    start = parse_query_time(context, since, None)
    views = alerts.list_alerts(
        context, limit + 1, language, is_open=is_open, pond=pond, kind=kind, since=start, before=before
    )
    next_url = build_page_url(request, before=views[limit - 1].id) if len(views) > limit else None
    return responses.build_conditional_response(request, {"alerts": views[:limit], "next": next_url})


@router.get("/{id}", response_model=AlertView)
def get_alert(context: Viewer, id: int, language: Language = None) -> Response:
    return build_json_response(alerts.get_alert(context, id, language))


@router.get("/{id}/history", response_model=AlertHistory)
def get_history(context: Viewer, id: int) -> Response:
    """Each notification, escalation and acknowledgement, oldest first."""
    return build_json_response({"history": alerts.list_alert_history(context, id)})


@router.post("/{id}/acknowledge", response_model=AlertView)
def acknowledge_alert(context: Operator, id: int) -> Response:
    """Stops the escalation. The alert notifies again if it worsens."""
    alerts.acknowledge_alerts(context, [id])
    return get_alert(context, id)
