"""Polling for the state of another process, which a virtual clock cannot advance."""

import time

_MIN_INTERVAL_SECONDS, _MAX_INTERVAL_SECONDS = 0.02, 0.5


def wait_until(get_value, timeout=60):
    """Polls until `get_value()` is truthy, and returns that value."""
    return _poll_value(get_value, bool, timeout, "a truthy value")


def wait_for_value(get_value, expected, timeout=60, max_interval=_MAX_INTERVAL_SECONDS):
    """Polls until `get_value()` equals `expected`. A benchmark bounds its timing error with `max_interval`."""
    _poll_value(get_value, lambda value: value == expected, timeout, repr(expected), max_interval)


def wait_for_status(client, path, expected=200, timeout=60):
    """Polls until `client.get(path)` has the status code `expected`, and returns that response."""

    def get_response():
        response = client.get(path)
        return response.status_code, response.text, response

    return _poll_value(get_response, lambda value: value[0] == expected, timeout, f"{expected} from {path}")[
        2
    ]


def _poll_value(get_value, is_expected, timeout, description, max_interval=_MAX_INTERVAL_SECONDS):
    start = time.monotonic()
    while not is_expected(value := get_value()):
        elapsed = time.monotonic() - start
        assert elapsed < timeout, (
            f"timed out after {timeout} s; expected {description}, but the last value was {value!r}"
        )
        # Each poll takes CPU time from the polled process, so the interval grows with the wait.
        time.sleep(min(max(elapsed / 10, _MIN_INTERVAL_SECONDS), max_interval))
    return value
