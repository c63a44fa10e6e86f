"""Errors whose message is shown to the user, without a traceback."""


class PondcastError(Exception):
    pass


class InvalidInputError(PondcastError):
    pass


class NotFoundError(PondcastError):
    pass


class ConflictError(PondcastError):
    pass


class UnavailableError(PondcastError):
    """A transient failure: the same request may succeed later."""
