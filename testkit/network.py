"""Loopback ports, and a TCP proxy that injects network faults."""

import atexit
import socket
import threading
from contextlib import ExitStack, suppress


def reserve_port():
    """Reserves a TCP port for a server that restarts on it or cannot report its own. Others bind port 0.

    The port is below the kernel's ephemeral range, so no outgoing connection takes it during a restart.
    A UDP socket on the same number excludes other test processes until this one exits.
    """
    for port in range(12000, 32768):
        with ExitStack() as cleanup, socket.socket() as probe, suppress(OSError):
            reservation = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            reservation.bind(("127.0.0.1", port))
            probe.bind(("127.0.0.1", port))
            atexit.register(cleanup.pop_all().close)
            return port
    raise RuntimeError("no free port in 12000..32767")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class TcpProxy:
    """While it is disconnected, its clients see the same errors as if the server had stopped.

    `create_observer` is called for each new connection. Its result receives all data that the client sends.
    """

    def __init__(self, host, port):
        self.create_observer = lambda: None
        self._server_address, self._sockets, self._is_connected = (host, port), [], True
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def disconnect(self):
        self._is_connected = False
        while self._sockets:
            with suppress(OSError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    def reconnect(self):
        self._is_connected = True

    def close(self):
        self._sockets.append(self._listener)
        self.disconnect()

    def _accept_connections(self):
        with suppress(OSError), self._listener:
            while True:
                client = self._listener.accept()[0]
                try:
                    if not self._is_connected:
                        raise ConnectionRefusedError
                    server = socket.create_connection(self._server_address)
                except OSError:
                    client.close()
                    continue
                self._sockets += [client, server]
                for source, sink, observer in (
                    (client, server, self.create_observer()),
                    (server, client, None),
                ):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=_forward_data, args=(source, sink, observer), daemon=True).start()


def _forward_data(source, sink, observer):
    with suppress(OSError):
        while data := source.recv(65536):
            if observer:
                observer(data)
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
    source.close()
