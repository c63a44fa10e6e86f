"""API tokens."""

from fastapi import APIRouter, Response
from pydantic import create_model

from pondcast.application import tokens
from pondcast.domain.auth import Role
from pondcast.services.api.auth import Admin
from pondcast.services.api.requests import FARM_PATH, Body
from pondcast.services.api.responses import build_json_response
from pondcast.services.api.routes.gateways import Secret

router = APIRouter(prefix=f"{FARM_PATH}/tokens", tags=["tokens"])
Tokens = create_model("Tokens", tokens=list[tokens.TokenView])


class TokenChanges(Body):
    role: Role


class NewToken(TokenChanges):
    name: str


@router.get("", response_model=Tokens)
def list_tokens(context: Admin) -> Response:
    return build_json_response({"tokens": tokens.list_tokens(context)})


@router.post("", response_model=Secret, status_code=201)
def create_token(context: Admin, body: NewToken) -> Response:
    secret = tokens.create_token(context, body.name, body.role)
    return build_json_response(Secret(body.name.strip(), secret), 201)


@router.patch("/{name}", response_model=tokens.TokenView)
def update_token(context: Admin, name: str, changes: TokenChanges) -> Response:
    return build_json_response(tokens.update_token(context, name, changes.role))


@router.post("/{name}/rotate", response_model=Secret)
def rotate_token_secret(context: Admin, name: str) -> Response:
    return build_json_response(Secret(name, tokens.rotate_token_secret(context, name)))


@router.delete("/{name}", status_code=204)
def delete_token(context: Admin, name: str) -> None:
    tokens.delete_token(context, name)
