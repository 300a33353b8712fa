"""A network between the workers and the broker, on loopback, that can be cut."""

import contextlib
import socket
import threading


class Proxy(contextlib.AbstractContextManager):
    def __init__(self, port, target):
        self._target = ("127.0.0.1", target)
        self._listener = socket.create_server(("127.0.0.1", port))
        self._sockets = set()
        self._open = threading.Event()
        self._open.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def __exit__(self, *_):
        self._drop(self._listener)
        self.reset()

    @contextlib.contextmanager
    def cut(self):
        """Nothing passes and nobody is told, as when a cable is pulled."""
        self._open.clear()
        try:
            yield
        finally:
            self._open.set()

    def reset(self):
        """Close every connection, and lose what was on its way."""
        self._drop(*self._sockets)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                try:
                    far = socket.create_connection(self._target)
                except OSError:
                    near.close()
                    continue
                self._sockets |= {near, far}
                for source, sink in ((near, far), (far, near)):
                    threading.Thread(target=self._pump, args=(source, sink), daemon=True).start()

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**18):
                self._open.wait()
                sink.sendall(data)
        self._drop(source, sink)

    def _drop(self, *sockets):
        for each in sockets:
            self._sockets.discard(each)
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
