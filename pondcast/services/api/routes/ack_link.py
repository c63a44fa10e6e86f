"""The page behind a notification's link. GET changes nothing, so a chat app's preview cannot acknowledge."""

from html import escape

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from pondcast.application.alerts import acknowledge_alerts, find_linked_alerts
from pondcast.domain.farms import LANGUAGES
from pondcast.notifications.catalog import translate_message
from pondcast.services.api.state import State

router = APIRouter(include_in_schema=False)
_PAGE = """<!doctype html><html lang="{language}"><meta charset="utf-8"><meta name="robots" content="noindex">
<meta name="viewport" content="width=device-width,initial-scale=1"><title>{title}</title>
<link rel="icon" href="../static/icon.svg"><link rel="stylesheet" href="../static/style.css">
<main class="answer"><h1>{title}</h1>{body}</main></html>"""
_FORM = '<form method="post"><button class="primary">{label}</button></form>'


@router.api_route("/ack/{message_id}", methods=["GET", "HEAD", "POST"])
def handle_ack_link(request: Request, state: State, message_id: str) -> Response:
    if (linked := find_linked_alerts(state.database, message_id, int(state.clock()))) is None:
        lines = [translate_message("This link has expired.", language) for language in LANGUAGES]
        return _render_page("en", "pondcast", lines, status=404)
    language, message = linked.language, linked.message
    if message is None:
        return _render_page(language, linked.context.farm.name, [])
    lines = message.text.splitlines()
    if alert_ids := [alert.id for alert in linked.open_alerts if alert.acknowledged_at is None]:
        if request.method != "POST":
            form = _FORM.format(label=translate_message("I am on it", language))
            return _render_page(language, message.title, lines, form)
        acknowledge_alerts(linked.context, alert_ids)
    if linked.open_alerts:
        lines.append(translate_message("Acknowledged. Nobody else will be called for this.", language))
    return _render_page(language, message.title, lines)


def _render_page(language: str, title: str, lines: list[str], form: str = "", status: int = 200) -> Response:
    body = "".join(f"<p>{escape(line)}</p>" for line in lines) + form
    return HTMLResponse(_PAGE.format(language=language, title=escape(title), body=body), status)
