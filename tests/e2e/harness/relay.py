"""A TCP relay that can lose a replica's replies, to put a fault at an exact point of a request."""

import contextlib
import select
import socket
import threading


class Relay:
    """Passes connections on to `target`.

    While `lose_replies` is set, a new connection gets its TLS handshake and nothing after it.
    """

    def __init__(self, target, lose_replies):
        self.target, self.lose_replies = target, lose_replies
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = "127.0.0.1:%d" % self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        lose_replies = self.lose_replies
        host, port = self.target.rsplit(":", 1)
        with contextlib.suppress(OSError), client, socket.create_connection((host, port)) as server:
            # In TLS 1.3, the handshake is over when the client speaks after the server has.
            greeted = shaken = False
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                if source is client:
                    shaken = greeted
                    server.sendall(data)
                elif not (shaken and lose_replies):
                    greeted = True
                    client.sendall(data)
