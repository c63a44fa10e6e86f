"""Subprocesses that log to a file and can be killed and restarted."""

import os
import re
import signal
import subprocess
from pathlib import Path

import httpx

from testkit.waiting import wait_for_value, wait_until

STARTUP_HOOKS_DIRECTORY = Path(__file__).with_name("startup_hooks")
_WARNING_LINE = re.compile(r"^.*\b[A-Z]\w+Warning\b.*$", re.MULTILINE)


def find_warnings(output):
    """Returns the lines of a subprocess's `output` that name a Python warning class."""
    return _WARNING_LINE.findall(output)


def prepend_python_path(environment, directory):
    """Returns a copy of `environment` whose PYTHONPATH starts with `directory`."""
    paths = filter(None, [str(directory), environment.get("PYTHONPATH")])
    return {**environment, "PYTHONPATH": os.pathsep.join(paths)}


class Process:
    def __init__(self, command, log, **popen_options):
        self._command, self.log, self._popen_options = command, log, popen_options
        self.start()

    @property
    def is_running(self):
        return self.popen.poll() is None

    def start(self):
        with self.log.open("ab") as log:
            self._log_offset = log.tell()
            self.popen = subprocess.Popen(self._command, stdout=log, stderr=log, **self._popen_options)

    def wait_for_log(self, pattern):
        """Returns the first match of `pattern` in the output since the last start."""

        def search_log():
            exit_status = self.popen.poll()
            output = self.log.read_bytes()[self._log_offset :].decode(errors="replace")
            match = re.search(pattern, output)
            assert match or exit_status is None, f"exited with status {exit_status}:\n{output}"
            return match

        return wait_until(search_log, 120)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def stop(self, signal_number=signal.SIGTERM):
        self.popen.send_signal(signal_number)
        return self.popen.wait(30)


class Server(Process):
    """With `port` 0, `url` changes at every start. With None, `command` or the environment sets the address."""

    def __init__(self, command, log, port=0, **popen_options):
        http_options = [] if port is None else ["--http", f"127.0.0.1:{port}"]
        # Without keep-alive, the client has no connection to close, and none that a restart invalidates.
        self._http = httpx.Client(verify=False, limits=httpx.Limits(max_keepalive_connections=0))
        super().__init__([*command, *http_options], log, **popen_options)

    @property
    def url(self):
        return self.wait_for_log(r"HTTP is on (https?://[\d.]+:\d+)")[1]

    def get_health(self):
        assert self.is_running, self.log.read_text()
        try:
            return self._http.get(f"{self.url}/healthz").json()
        except httpx.TransportError:
            return {"ok": False, "services": {}}

    def wait_until_healthy(self):
        def get_failed_health():
            health = self.get_health()
            return None if health["ok"] else health

        wait_for_value(get_failed_health, None)
        return self

    def get_metric(self, name):
        """Returns the sum of the Prometheus samples that start with `name`."""
        lines = self._http.get(f"{self.url}/metrics", timeout=60).text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))
