"""What the routes of one application share."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request
from starlette.types import Scope

from pondcast.application.outage import OutageNotifier
from pondcast.runtime.health import Clock, Health
from pondcast.runtime.rate_limit import LoginThrottle, RateLimit
from pondcast.store.database import Database


@dataclass(slots=True, kw_only=True)
class AppState:
    database: Database
    health: Health
    notifier: OutageNotifier | None = None
    clock: Clock = time.time
    allow_private_channels: bool = False
    login_throttle: LoginThrottle = field(default_factory=LoginThrottle)
    rate_limit: RateLimit = field(default_factory=RateLimit)
    # One request per gateway at a time, so that a flood occupies one thread.
    gateway_locks: defaultdict[int, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    # One import at a time: each needs memory and a thread, and so do live readings.
    import_lock: asyncio.Lock = field(default_factory=asyncio.Lock)


async def get_state(request: Request) -> AppState:
    state: AppState = request.app.state.shared
    return state


def set_credential(request: Request, credential: str) -> None:
    """Record which gateway or token sent `request`, for the limits on connections and uploads."""
    request.state.credential = credential


def get_credential(scope: Scope) -> str | None:
    credential: str | None = scope.get("state", {}).get("credential")
    return credential


State = Annotated[AppState, Depends(get_state)]
