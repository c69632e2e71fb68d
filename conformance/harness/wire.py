"""A raw connection, for the requests that real clients hold back or cannot make."""

import socket
import ssl

from brokers.process import LOOPBACK
from frames.encoding import Reader

from harness.cases import after_case
from harness.checks import PATIENCE, Refused

CLOSED = "closed"  # The code of a refusal that is nothing but the end of the connection.


class Wire:
    def __init__(self, port: int, tls: ssl.SSLContext | None = None) -> None:
        plain = socket.create_connection((LOOPBACK, port), PATIENCE)
        self.socket = after_case.enter_context(tls.wrap_socket(plain, server_hostname=LOOPBACK) if tls else plain)

    def write(self, content: bytes) -> None:
        try:
            self.socket.sendall(content)
        except ConnectionError:
            raise Refused(CLOSED) from None

    def read(self, size: int) -> bytes:
        content = b""
        while len(content) < size:
            try:
                more = self.socket.recv(size - len(content))
            except ConnectionResetError:
                more = b""
            if not more:
                raise Refused(CLOSED)
            content += more
        return content

    def read_sized(self) -> Reader:
        return Reader(self.read(int.from_bytes(self.read(4))))
