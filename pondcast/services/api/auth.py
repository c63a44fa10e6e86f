"""Authentication and roles. A token gives access to its own farm only."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, NoReturn

from fastapi import Depends, HTTPException, Path, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from pondcast.application.auth import authenticate_gateway, authenticate_token
from pondcast.application.context import FarmContext
from pondcast.domain.auth import Gateway, Role
from pondcast.domain.errors import NotFoundError, UnavailableError
from pondcast.services.api.state import AppState, State, set_credential

COOKIE = "pondcast"
# A cross-site request cannot send this header together with the cookie.
CSRF_HEADER = "X-Requested-With"
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestContext(FarmContext):
    role: Role


async def require_token(request: Request, state: State, bearer: Bearer) -> RequestContext:
    secret = bearer.credentials if bearer else request.cookies.get(COOKIE)
    if not secret or (login := await run_in_threadpool(authenticate_token, state.database, secret)) is None:
        await _reject_login(request, state, "token", has_credentials=bool(secret))
    if not bearer and request.method not in ("GET", "HEAD") and CSRF_HEADER not in request.headers:
        raise HTTPException(403, f"a request that is authenticated by cookie needs the header {CSRF_HEADER}")
    token, farm = login
    set_credential(request, f"token {token.id}")
    return RequestContext(
        database=state.database,
        farm=farm,
        now=int(state.clock()),
        actor=token.name,
        trusted=state.allow_private_channels,
        role=token.role,
    )


async def require_gateway(request: Request, state: State, bearer: Bearer) -> Gateway:
    secret = bearer.credentials if bearer else None
    if not secret or not (gateway := await run_in_threadpool(_find_gateway, state, secret)):
        await _reject_login(request, state, "gateway secret", has_credentials=bool(bearer))
    set_credential(request, f"gateway {gateway.id}")
    return gateway


def _find_gateway(state: AppState, secret: str) -> Gateway | None:
    try:
        return authenticate_gateway(state.database, secret)
    except UnavailableError:
        # The request will fail, but its readings can still be checked for a critical value.
        if state.notifier and (gateway := state.notifier.cache.find_gateway(secret)):
            return gateway
        raise


async def _reject_login(request: Request, state: AppState, kind: str, has_credentials: bool) -> NoReturn:
    if has_credentials:
        await asyncio.sleep(
            state.login_throttle.record_failure(request.client.host if request.client else "")
        )
    detail = f"invalid {kind}" if has_credentials else f"send a {kind} as `Authorization: Bearer …`"
    raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


SignedIn = Annotated[RequestContext, Depends(require_token)]


def _require_role(role: Role) -> Callable[..., Awaitable[RequestContext]]:
    async def check_role(farm: Annotated[str, Path()], context: SignedIn) -> RequestContext:
        # The response does not reveal whether another farm exists.
        if farm != context.farm.name:
            raise NotFoundError(f"this token has no farm {farm[:80]!r}")
        if not context.role.includes(role):
            raise HTTPException(403, f"this needs the role {role}, and the token has the role {context.role}")
        return context

    return check_role


Viewer = Annotated[RequestContext, Depends(_require_role(Role.VIEWER))]
Operator = Annotated[RequestContext, Depends(_require_role(Role.OPERATOR))]
Admin = Annotated[RequestContext, Depends(_require_role(Role.ADMIN))]
