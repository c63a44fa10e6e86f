"""`python -m tests.upgrade.kill_migration KILL_POINT ARGUMENT...` runs pondcast and SIGKILLs it in a migration."""

import os
import re
import runpy
import signal
import sqlite3
import sys

from sqlalchemy import Engine, event

KILL_POINTS = ("after-first-change", "before-commit")
WRITE_STATEMENT = re.compile(r"\s*(ALTER|CREATE|DROP|INSERT|UPDATE|DELETE)\b", re.IGNORECASE)


def install_kill_hooks(kill_point):
    statements = []

    def kill_process():
        print(*statements, sep="\n", flush=True)
        os.kill(os.getpid(), signal.SIGKILL)

    @event.listens_for(Engine, "connect")
    def shrink_page_cache(connection, _):
        # Uncommitted pages then spill to disk, as they do in the migration of a large store.
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA cache_size=1")

    @event.listens_for(Engine, "after_cursor_execute", named=True)
    def record_statement(statement, **_):
        if WRITE_STATEMENT.match(statement):
            statements.append(statement)
            if kill_point == "after-first-change":
                kill_process()

    @event.listens_for(Engine, "commit")
    def kill_before_commit(_):
        if statements:
            kill_process()


if __name__ == "__main__":
    install_kill_hooks(sys.argv.pop(1))
    runpy.run_module("pondcast", run_name="__main__")
