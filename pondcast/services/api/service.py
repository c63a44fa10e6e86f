"""Uvicorn on a thread."""

import os
import socket
import threading
from pathlib import Path
from typing import Any, cast

import uvicorn
from fastapi import FastAPI
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from pondcast.domain.errors import PondcastError
from pondcast.runtime.periodic import PeriodicTask
from pondcast.services.api.connections import LimitedListener
from pondcast.services.api.state import AppState
from pondcast.store.installation import get_installation_key

HEALTH_CHECK_INTERVAL_SECONDS = 10


class HttpService:
    def __init__(
        self,
        app: FastAPI,
        state: AppState,
        listener: socket.socket,
        tls_cert: Path | None,
        tls_key: Path | None,
    ) -> None:
        self._listener = listener = LimitedListener(listener)
        # Uvicorn would add this middleware outermost, and hide the peer's address from the listener.
        proxied_app: Any = ProxyHeadersMiddleware(
            cast(Any, app), os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1,::1")
        )
        config = uvicorn.Config(
            listener.track_requests(proxied_app),
            proxy_headers=False,
            loop="asyncio",  # Other event loops do not call the listener's `accept`.
            log_config=None,
            access_log=False,  # Acknowledgement links are secrets.
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=2,
            ssl_certfile=tls_cert,
            ssl_keyfile=tls_key,
        )
        self._server, self._database = uvicorn.Server(config), state.database
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="http", daemon=True)
        self._health_task = PeriodicTask(
            "api", self._check_health, HEALTH_CHECK_INTERVAL_SECONDS, state.health
        )

    def start(self) -> None:
        self._thread.start()
        self._health_task.start()

    def stop(self) -> None:
        self._health_task.stop()
        self._server.should_exit = True
        self._thread.join(5)
        self._listener.close()

    def _check_health(self) -> None:
        if not self._thread.is_alive():
            raise PondcastError("the HTTP server has stopped")
        with self._database.connect() as connection:
            get_installation_key(connection)
