"""Prometheus metrics. They are served without a token, so no label names a farm, pond or gateway."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]
_LAG = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 300)

MESSAGES = Counter("pondcast_messages", "Messages committed.")
READINGS = Counter("pondcast_readings", "Readings received, by what became of them.", ["outcome"])
REJECTED = Counter("pondcast_rejected", "Messages, or items of a list, that were kept aside.")
FAILED_LOGINS = Counter("pondcast_failed_logins", "Refused logins, over MQTT and HTTP.")
INTAKE_BACKLOG = Gauge("pondcast_intake_backlog", "Messages received and not yet committed.")
INTAKE_LAG = Histogram(
    "pondcast_intake_lag_seconds", "From a batch's oldest arrival to its commit.", buckets=_LAG
)
FORECASTS = Counter("pondcast_forecasts", "Forecasts stored.", ["model"])
FORECAST_AGE = Gauge("pondcast_forecast_age_seconds", "Time since the last complete forecast round.")
FORECAST_ROUND = Gauge("pondcast_forecast_round_seconds", "How long the last forecast round took.")
ALERTS = Counter("pondcast_alerts", "Alerts raised.", ["kind"])
DELIVERIES = Counter("pondcast_deliveries", "Attempts to send a message to a channel.", ["outcome"])
DELIVERY_LAG = Histogram(
    "pondcast_delivery_lag_seconds", "From an alert's change to its delivery.", buckets=_LAG
)
OUTBOX = Gauge("pondcast_outbox", "Notices that wait to be sent.")
HEALTHY = Gauge("pondcast_healthy", "1 while a part of this process does its work.", ["part"])
