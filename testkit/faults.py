"""A stack with fault injection. It needs root, to mount small file systems and to run its own TimescaleDB."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import psycopg

from pondcast.server.settings import SERVICES
from testkit.fake_clock import FakeClock
from testkit.gateway import Gateway
from testkit.network import TcpProxy, reserve_port
from testkit.processes import Process
from testkit.stack import Stack
from testkit.waiting import wait_until

TIMESCALE_ROOT = os.environ.get("PONDCAST_TEST_TIMESCALE_ROOT")
CLOCK_FAULT, BROKER_KILL_FAULT = "step the clock", "kill the broker"
_DISK_SIZE = "1g"


class FaultInjector:
    """`faults` maps each fault's name to a context manager, within which the fault is active."""

    def __init__(self, directory, is_company, rng, environment):
        self._directory, self._rng, self._cleanup = directory, rng, ExitStack()
        self._clock = FakeClock(directory, environment)
        self._mount_points, self._processes, self._stopped_processes = [], [], set()
        self.broker_kill_times, self.clock_step_seconds, self._is_disk_full = [], 0, False
        try:
            self._start_stack(is_company)
        except BaseException:
            self.close()
            raise

    def close(self):
        self._cleanup.close()

    def restart_exited_processes(self):
        """Acts as a supervisor, such as systemd or Docker."""
        for process in self._processes:
            if process not in self._stopped_processes and not process.is_running:
                process.start()

    def check_health(self):
        self.restart_exited_processes()
        return all(server.is_running and server.get_health()["ok"] for server in self.servers.values())

    def _start_stack(self, is_company):
        self._mount_tmpfs(self._directory / "data")
        if is_company:
            self._mount_tmpfs(self._directory / "mosquitto/data")
        database_url = self._start_postgres() if is_company else None
        self.stack = stack = Stack(self._directory, database_url, proxy_database=True)
        self._cleanup.callback(stack.close)
        proxies = {"gateway": self._start_proxy(stack.mqtt_port)}
        if is_company:
            proxies |= {"broker": self._start_proxy(stack.mqtt_port), "database": stack.database_proxy}
            stack.broker_options[1] = f"{stack.broker_options[1].rpartition(':')[0]}:{proxies['broker'].port}"
        self.servers = {
            name: stack.start_server(name, "--workers", "1", port=reserve_port(), env=self._clock.environment)
            for name in SERVICES
        }
        self._processes += self.servers.values()
        wait_until(self.check_health, 120)
        self.gateway = Gateway(proxies["gateway"].port, "gw", stack.secrets["gw"]).wait_until_connected()
        self._cleanup.callback(self.gateway.close)
        self.faults = {
            **{
                f"kill {name}": partial(self._stop_processes, server) for name, server in self.servers.items()
            },
            **{
                f"disconnect the {name}": partial(_disconnect_proxy, proxy) for name, proxy in proxies.items()
            },
            "fill the disk": self._fill_disks,
            CLOCK_FAULT: self._step_clock,
        }
        if is_company:
            self._processes.append(stack.mosquitto)
            self.faults |= {
                "kill the database": self._kill_database,
                "restart the broker": partial(self._stop_processes, stack.mosquitto, is_graceful=True),
                BROKER_KILL_FAULT: partial(self._stop_processes, stack.mosquitto),
            }
        else:
            self.faults["kill all services"] = partial(self._stop_processes, *self.servers.values())

    def _start_postgres(self):
        cluster, port = f"/tmp/faults-{os.getpid()}", reserve_port()
        self._mount_tmpfs(Path(f"{TIMESCALE_ROOT}{cluster}"))
        chroot = ["env", "LC_ALL=C.UTF-8", "chroot", "--userspec=postgres:postgres", TIMESCALE_ROOT]
        bin_directory, data_option = "/usr/lib/postgresql/17/bin", ["-D", f"{cluster}/data"]
        initdb = [*chroot, f"{bin_directory}/initdb", "-A", "trust", *data_option]
        subprocess.run(initdb, check=True, capture_output=True)
        settings = ["--shared_preload_libraries=timescaledb", "--timescaledb.telemetry_level=off"]
        settings += ["--max_wal_size=128MB", "--dynamic_shared_memory_type=mmap", "-h", "127.0.0.1", "-k", ""]
        command = [*chroot, f"{bin_directory}/postgres", *data_option, "-p", str(port), *settings]
        self._postgres = Process(command, self._directory / "postgres.log")
        self._processes.append(self._postgres)
        self._cleanup.callback(self._postgres.stop, signal.SIGQUIT)
        url = f"postgresql://postgres@127.0.0.1:{port}/postgres"

        def can_connect():
            with suppress(psycopg.OperationalError), psycopg.connect(url):
                return True
            return False

        wait_until(can_connect)
        return url

    def _mount_tmpfs(self, path):
        path.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={_DISK_SIZE}", "pondcast", path], check=True)
        self._cleanup.callback(path.rmdir)
        self._cleanup.callback(subprocess.run, ["umount", "--lazy", path], check=True)
        self._mount_points.append(path)

    def _start_proxy(self, port):
        proxy = TcpProxy("127.0.0.1", port)
        self._cleanup.callback(proxy.close)
        return proxy

    @contextmanager
    def _stop_processes(self, *processes, is_graceful=False):
        for process in processes:
            process.stop(signal.SIGTERM if is_graceful else signal.SIGKILL)
        # On a full disk the broker cannot persist its queue at shutdown, which equals a kill.
        if self.stack.mosquitto in processes and (not is_graceful or self._is_disk_full):
            self.broker_kill_times.append(time.monotonic())
        self._stopped_processes.update(processes)
        yield
        self._stopped_processes.difference_update(processes)

    @contextmanager
    def _kill_database(self):
        pid = self._postgres.popen.pid
        with suppress(OSError):
            for child_pid in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                with suppress(ProcessLookupError):
                    os.kill(int(child_pid), signal.SIGKILL)
        with self._stop_processes(self._postgres):
            yield

    @contextmanager
    def _fill_disks(self):
        for path in self._mount_points:
            # The remount fails if a concurrent write has exceeded the new size.
            wait_until(lambda path=path: _resize_tmpfs(path, max(shutil.disk_usage(path).used, 4096)))
        self._is_disk_full = True
        yield
        self._is_disk_full = False
        assert all(_resize_tmpfs(path, _DISK_SIZE) for path in self._mount_points)

    @contextmanager
    def _step_clock(self):
        self.clock_step_seconds = self._rng.choice([-1, 1]) * self._rng.choice([90, 3 * 3600, 3 * 86400])
        self._clock.set_offset(self.clock_step_seconds)
        yield
        self._clock.set_offset(0)


@contextmanager
def _disconnect_proxy(proxy):
    proxy.disconnect()
    yield
    proxy.reconnect()


def _resize_tmpfs(path, size):
    """Returns whether the remount succeeded."""
    return not subprocess.run(["mount", "-o", f"remount,size={size}", path], capture_output=True).returncode
