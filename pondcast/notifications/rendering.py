"""Renders messages for farmers: the pond, the value, the trend, the local time and what to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from pondcast.domain.alerting.lifecycle import Alert, AlertKind, Severity
from pondcast.domain.alerting.pond_state import classify_trend
from pondcast.domain.risk import NightRisk
from pondcast.notifications import templates
from pondcast.notifications.catalog import N_, translate_message, translate_plural

# An SMS or a call must stay short, however many ponds there are.
MAX_DESCRIBED_ALERTS = 8
MAX_LISTED_NAMES = 100
_OUTLOOK_TITLE = N_("Tonight's outlook")


@dataclass(frozen=True, kw_only=True)
class RenderedMessage:
    title: str
    text: str
    level: str = "info"  # or a key of `templates.LEVELS`


def describe_alert(alert: Alert, pond: str | None, zone: tzinfo, language: str) -> str:
    evidence = alert.evidence
    where = (
        translate_message("Pond {pond}", language, pond=pond)
        if pond
        else translate_message("The farm", language)
    )
    if probe := evidence.get("probe"):
        where = translate_message("{pond}, probe {probe}", language, pond=where, probe=probe)
    values = {**evidence, "where": where, "trend": ""}
    if "expected_at" in evidence:
        values["expected_at"] = _format_time(evidence["expected_at"], zone)
    if "time" in evidence:
        values["time"] = _format_time(evidence["time"], zone)
        values["day_time"] = _format_time(evidence["time"], zone, "%m-%d %H:%M")
    if "quantity" in evidence:
        values["quantity"] = translate_message(templates.QUANTITIES[evidence["quantity"]], language)
    if (trend := evidence.get("trend")) is not None:
        values["trend"] = translate_message(
            templates.TRENDS[classify_trend(trend)], language, rate=abs(trend)
        )
    is_gateway = alert.kind is AlertKind.SILENT and alert.pond_id is None
    if "closed" in evidence:
        template = templates.CLOSED_ALERTS[evidence["closed"]]
    elif alert.cleared_at is not None:
        template = templates.CLEARED_ALERTS["silent_gateway" if is_gateway else alert.kind]
    elif is_gateway:
        return translate_plural(templates.SILENT_GATEWAY, evidence["ponds"], language, **values)
    elif alert.kind is AlertKind.UNCONFIRMED:
        template = templates.OPEN_ALERTS["unconfirmed_on" if evidence["on"] else "unconfirmed_off"]
    else:
        template = templates.OPEN_ALERTS[evidence.get("fault") or evidence.get("gap") or alert.kind]
    return translate_message(template, language, **values)


def render_alerts(
    farm: str,
    alerts: Sequence[Alert],
    pond_names: Mapping[int | None, str],
    zone: tzinfo,
    language: str,
    link: str | None,
    overdue: bool,
) -> RenderedMessage:
    alerts = sorted(alerts, key=get_urgency_key)
    lines = _render_alert_lines([(pond_names.get(alert.pond_id), alert) for alert in alerts], zone, language)
    open_alerts = [alert for alert in alerts if alert.cleared_at is None]
    if any(alert.acknowledged_at is None for alert in open_alerts):
        if overdue:
            lines.append(translate_message("Nobody has answered yet.", language))
        if link:
            lines.append(translate_message("Acknowledge: {link}", language, link=link))
    level = _get_level(alerts[0])
    title = _render_title(farm, templates.LEVELS[level], language)
    return RenderedMessage(title=title, text="\n".join(lines), level=level)


def render_evening_outlook(
    language: str,
    zone: tzinfo,
    at_risk: Sequence[tuple[str, NightRisk, float]],
    safe_count: int,
    unknown_names: Sequence[str],
) -> str:
    """`at_risk` holds each pond's name, risk and critical level. The lowest expected value is listed first."""
    lines = [translate_message(_OUTLOOK_TITLE, language)]
    template = N_("{where}: down to about {low:.1f} mg/L, at risk from {time} ({risk:.0%} under {level:g}).")
    for name, night, level in sorted(at_risk, key=lambda entry: entry[1].low):
        where, time = (
            translate_message("Pond {pond}", language, pond=name),
            _format_time(night.risk_from, zone),
        )
        values = {"low": night.low, "risk": night.risk, "level": level}
        lines.append(translate_message(template, language, where=where, time=time, **values))
    if safe_count:
        lines.append(translate_plural(templates.SAFE_PONDS, safe_count, language))
    if names := _join_names(unknown_names, language):
        lines.append(translate_message("No forecast for: {names}.", language, names=names))
    return "\n".join(lines)


def render_outlook_message(farm: str, text: str, language: str) -> RenderedMessage:
    return RenderedMessage(title=_render_title(farm, _OUTLOOK_TITLE, language), text=text)


def render_outage_message(
    farm: str, alerts: Sequence[tuple[str, Alert]], is_failing: bool, zone: tzinfo, language: str
) -> RenderedMessage:
    """`alerts` holds critical readings that could not be stored, each with its pond's name."""
    lines = _render_alert_lines(sorted(alerts, key=lambda entry: get_urgency_key(entry[1])), zone, language)
    level = "critical" if is_failing else "cleared"
    lines.append(translate_message(templates.OUTAGE[level], language))
    title = _render_title(farm, templates.LEVELS[level], language)
    return RenderedMessage(title=title, text="\n".join(lines), level=level)


def render_test_message(farm: str, language: str) -> RenderedMessage:
    template = N_("This is a test message from pondcast. Alerts for {farm} will arrive here.")
    title = _render_title(farm, N_("Test"), language)
    return RenderedMessage(title=title, text=translate_message(template, language, farm=farm))


def get_urgency_key(alert: Alert) -> tuple[bool, bool, bool, float]:
    """Sorts open before cleared, critical before warning, and then measured low oxygen first, by value."""
    is_low_do = alert.kind is AlertKind.LOW_DO
    value = alert.evidence["value"] if is_low_do else 0
    return alert.cleared_at is not None, alert.level is Severity.WARNING, not is_low_do, value


def _render_alert_lines(alerts: Sequence[tuple[str | None, Alert]], zone: tzinfo, language: str) -> list[str]:
    """Describes the first alerts, names the rest, and gives advice. Each alert comes with its pond's name."""
    lines = []
    for pond, alert in alerts[:MAX_DESCRIBED_ALERTS]:
        label = translate_message(templates.LEVELS[_get_level(alert)], language)
        text = describe_alert(alert, pond, zone, language)
        lines.append(translate_message("{label}: {text}", language, label=label, text=text))
    if omitted := [pond or alert.subject for pond, alert in alerts[MAX_DESCRIBED_ALERTS:]]:
        names = _join_names(omitted, language)
        lines.append(
            translate_message("And {count} more: {names}.", language, count=len(omitted), names=names)
        )
    advice = (templates.ADVICE[alert.kind] for _, alert in alerts if alert.cleared_at is None)
    return [*lines, *dict.fromkeys(translate_message(template, language) for template in advice)]


def _get_level(alert: Alert) -> str:
    return "cleared" if alert.cleared_at is not None else alert.level.value


def _render_title(farm: str, label: str, language: str) -> str:
    return translate_message("{label}: {text}", language, label=farm, text=translate_message(label, language))


def _format_time(time: int, zone: tzinfo, pattern: str = "%H:%M") -> str:
    return datetime.fromtimestamp(time, zone).strftime(pattern)


def _join_names(names: Sequence[str], language: str) -> str:
    names = list(dict.fromkeys(names))
    return translate_message(", ", language).join(
        names[:MAX_LISTED_NAMES] + ["…"] * (len(names) > MAX_LISTED_NAMES)
    )
