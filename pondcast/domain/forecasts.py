"""A model's forecast of one quantity in one pond."""

from dataclasses import dataclass

from pondcast.domain.readings.series import Times, Values

HORIZON_SECONDS = 24 * 3600


@dataclass(frozen=True, slots=True)
class Outlook:
    """The lowest DO of the next 12 hours, predicted directly, and the risk to the pond."""

    minimum: tuple[float, float, float]  # q10, q50 and q90, in mg/L
    minimum_time: int
    threshold: float  # the risks are the probabilities of falling under this level
    risk_6h: float
    risk_12h: float


@dataclass(frozen=True, slots=True)
class Forecast:
    pond: str
    metric: str
    model: str
    issued_at: int
    times: Times
    quantiles: Values  # a row of q10, q50 and q90 for each time: finite and ordered
    interval95: Values | None = None  # a row of low and high for each time
    outlook: Outlook | None = None


@dataclass(frozen=True, slots=True)
class NoForecast:
    pond: str
    metric: str
    model: str
    reason: str  # shown to the user: which input is missing, and how much
