"""File modes of a SQLite store, which contains channel URLs and signing keys."""

import logging
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)
_OWNER_ONLY = 0o600


def restrict_to_owner(path: Path) -> None:
    """Call before connecting. SQLite gives new -wal and -shm files the mode of `path`."""
    # Never opens an existing file, since closing it would release this process's SQLite locks.
    with suppress(OSError):  # SQLite reports a path that it cannot create.
        path.touch(_OWNER_ONLY, exist_ok=False)
    for suffix in ("", "-wal", "-shm"):
        file = Path(f"{path.resolve()}{suffix}")
        try:
            if file.is_file() and file.stat().st_mode & 0o777 != _OWNER_ONLY:
                file.chmod(_OWNER_ONLY)
        except FileNotFoundError:
            pass  # Another process closed the store.
        except OSError as error:
            log.warning("cannot set the mode of %s to 600: %s", file, error.strerror)
