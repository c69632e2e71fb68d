"""The HTTP listener."""

import http.client
import json
import ssl
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from brokers.process import LOOPBACK

from harness.checks import PATIENCE, Refused


@dataclass(frozen=True)
class Web:
    """Calls give the answer's JSON, or else its text. A status from 400 up raises Refused."""

    port: int
    headers: Mapping[str, str] = field(default_factory=dict)
    tls: ssl.SSLContext | None = None

    def call(self, method: str, path: str, body: object = None) -> Any:
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        if self.tls:
            connection: http.client.HTTPConnection = http.client.HTTPSConnection(
                LOOPBACK, self.port, timeout=PATIENCE, context=self.tls
            )
        else:
            connection = http.client.HTTPConnection(LOOPBACK, self.port, timeout=PATIENCE)
        with closing(connection):
            connection.request(method, path, content, {"Content-Type": "application/json", **self.headers})
            response = connection.getresponse()
            text = response.read().decode(errors="replace")
        if response.status >= 400:
            raise Refused(response.status, text)
        return json.loads(text) if text and "json" in response.getheader("Content-Type", "") else text

    def v1(self, method: str, path: str, body: object = None) -> Any:
        return self.call(method, f"/braid/v1/{path}", body)
