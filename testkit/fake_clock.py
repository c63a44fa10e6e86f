"""Steps the wall clock of subprocesses with libfaketime. Their monotonic clock is unaffected."""

from pathlib import Path

from testkit.processes import STARTUP_HOOKS_DIRECTORY, prepend_python_path

FAKETIME_LIBRARY = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


class FakeClock:
    """Applies to the processes that are started with its `environment`."""

    def __init__(self, directory, environment):
        self._offset_path = directory / "clock-offset"
        self.environment = prepend_python_path(environment, STARTUP_HOOKS_DIRECTORY) | {
            "LD_PRELOAD": str(FAKETIME_LIBRARY),
            "FAKETIME_TIMESTAMP_FILE": str(self._offset_path),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            # A real clock step changes no file's modification time. Shifted times invalidate cached bytecode.
            "NO_FAKE_STAT": "1",
        }
        self.set_offset(0)

    def set_offset(self, seconds):
        temporary_path = self._offset_path.with_suffix(".new")
        temporary_path.write_text(f"{seconds:+d}\n")
        temporary_path.replace(self._offset_path)
