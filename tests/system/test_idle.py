"""Services wait for change events instead of polling the store."""

import time
from collections import Counter

from pondcast.server.settings import SERVICES
from testkit.sql_trace import SqlTrace

MAX_STATEMENTS_PER_SECOND = 2
WINDOW_SECONDS = 10
MAX_STARTUP_SECONDS = 10
# psycopg wraps each read in a transaction, and the pool first pings the connection with an empty statement.
UNCOUNTED_PREFIXES = ("BEGIN", "COMMIT", "ROLLBACK", ";")


def list_counted_statements(trace):
    return [
        statement for statement in trace.list_statements() if not statement.startswith(UNCOUNTED_PREFIXES)
    ]


def sample_statements(trace):
    """Returns the statements of the first window under the limit, or else of the last window.

    The window advances by one second at a time, until the statements of the startup have left it.
    """
    offsets = [len(list_counted_statements(trace))]
    for second in range(1, WINDOW_SECONDS + MAX_STARTUP_SECONDS):
        time.sleep(1)  # The sampling interval.
        statements = list_counted_statements(trace)
        offsets.append(len(statements))
        window = statements[offsets[max(0, second - WINDOW_SECONDS)] :]
        if second >= WINDOW_SECONDS and len(window) < MAX_STATEMENTS_PER_SECOND * WINDOW_SECONDS:
            break
    return window


def test_idle_server_runs_under_two_statements_per_second(stack):
    trace = SqlTrace(stack)
    server = stack.start_server(",".join(SERVICES), env=trace.environment).wait_until_healthy()
    assert trace.list_statements(), "the trace recorded none of the startup statements"
    counts = Counter(sample_statements(trace))
    print(*(f"{count:4} {statement[:160]}" for statement, count in counts.most_common()), sep="\n")
    assert counts.total() / WINDOW_SECONDS < MAX_STATEMENTS_PER_SECOND
    assert server.get_health()["ok"]
