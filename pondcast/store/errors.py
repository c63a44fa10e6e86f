"""Classifies driver errors by whether the same statement can succeed later."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from pondcast.domain.errors import ConflictError, PondcastError, UnavailableError


class DataRefusedError(ConflictError):
    """The database works, but refuses the content or the size of this transaction."""


class TransactionTooCostlyError(UnavailableError):
    """A statement timeout or a lack of memory. Either a smaller transaction or a retry may succeed."""


# The first matching SQLSTATE prefix applies. An unlisted state is a bug in the statement, and is not translated.
_ERRORS_BY_SQLSTATE: dict[tuple[str, ...], type[PondcastError]] = {
    # Invalid data, constraint, configuration limit, program limit, exception in a trigger.
    ("22", "23", "53400", "54", "P0"): DataRefusedError,
    ("53200", "57014"): TransactionTooCostlyError,
    # Connection, transaction timeout or read-only replica, login, missing database, deadlock, missing privilege.
    ("08", "25", "28", "3D", "40", "42501"): UnavailableError,
    # Full disk, lock timeout, shutdown, I/O error, corrupt data or index.
    ("53", "55", "57", "58", "XX001", "XX002"): UnavailableError,
}
_SQLITE_DATA_CODES = (sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_MISMATCH)


@contextmanager
def translate_errors() -> Iterator[None]:
    try:
        yield
    except (DBAPIError, PoolTimeoutError) as error:
        cause = getattr(error, "orig", error)
        if (error_type := _classify_error(error, cause)) is None:
            raise
        prefix = "refused the data" if error_type is DataRefusedError else "is unavailable"
        raise error_type(f"the database {prefix}: {str(cause).partition('\n')[0]}") from error


def _classify_error(error: Exception, cause: object) -> type[PondcastError] | None:
    if sqlstate := getattr(cause, "sqlstate", None):
        return next(
            (type_ for states, type_ in _ERRORS_BY_SQLSTATE.items() if sqlstate.startswith(states)), None
        )
    if code := getattr(cause, "sqlite_errorcode", 0) & 0xFF:
        # SQLITE_ERROR is an invalid statement, such as one with a missing column.
        if code == sqlite3.SQLITE_ERROR:
            return None
        return DataRefusedError if code in _SQLITE_DATA_CODES else UnavailableError
    return (
        UnavailableError if isinstance(error, OperationalError | InterfaceError | PoolTimeoutError) else None
    )
