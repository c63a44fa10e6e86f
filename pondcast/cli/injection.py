"""Sharing a group of options among commands, which Typer has no feature for."""

from annotationlib import Format
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from inspect import Parameter, Signature, signature
from typing import Any

type Command = Callable[..., None]
type Provider = Callable[..., AbstractContextManager[Any]]


def inject_options(**providers: Provider) -> Callable[[Command], Command]:
    """Replace each named parameter of a command with the parameters of its provider.

    The command receives what the provider yields. A parameter that both declare is passed to both.
    """

    def decorate(command: Command) -> Command:
        own = {name: value for name, value in _get_parameters(command).items() if name not in providers}
        shared = {name: _get_parameters(provider) for name, provider in providers.items()}

        def run_command(**arguments: Any) -> None:
            def select(names: dict[str, Parameter]) -> dict[str, Any]:
                return {name: arguments[name] for name in names if name in arguments}

            with ExitStack() as stack:
                contexts = {name: providers[name](**select(shared[name])) for name in shared}
                command(**select(own), **{name: stack.enter_context(contexts[name]) for name in contexts})

        merged = [*own.values()]
        merged += [value for group in shared.values() for name, value in group.items() if name not in own]
        run_command.__doc__ = command.__doc__
        run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in merged}
        run_command.__dict__["__signature__"] = Signature(merged)
        return run_command

    return decorate


def _get_parameters(function: Callable[..., Any]) -> dict[str, Parameter]:
    parameters = signature(function, annotation_format=Format.FORWARDREF).parameters
    return {name: parameter.replace(kind=Parameter.KEYWORD_ONLY) for name, parameter in parameters.items()}
