"""Peers that have not logged in, and web pages of other origins."""

from contextlib import suppress
from functools import partial

from frames.encoding import varint
from harness import native
from harness.broker import SUPERUSER, Braid, shared_braid
from harness.cases import add_case, case
from harness.checks import Refused, expect, refusal_of
from harness.web import Web
from harness.wire import Wire

CLAUSE = "docs/configuration.md: a peer that has not logged in gets a small buffer and a short time"
LARGE = 4 << 20
FOREIGN = "https://elsewhere.example"

# The start of a first request of LARGE bytes, which is less than a user may send.
OPENINGS = {
    "kafka": LARGE.to_bytes(4) + b"\0\0\0\3",
    "amqp": b"AMQP\0\0\x09\x01\1\0\0" + LARGE.to_bytes(4),
    "mqtt": b"\x10" + varint(LARGE),
    "native": LARGE.to_bytes(4) + (LARGE - 4).to_bytes(4),
}


def await_the_end(wire: Wire) -> None:
    """The socket's timeout fails the case if the broker keeps the connection."""
    with suppress(Refused):
        while True:
            wire.read(1)


def impatient_braid() -> Braid:
    return shared_braid("auth.login_timeout=300ms", "mqtt.connect_timeout=1h", "amqp.handshake_timeout=1h")


def is_dropped_when_slow(listener: str) -> None:
    wire = Wire(impatient_braid().ports[listener])
    wire.socket.settimeout(8)  # Less than the default, so that it is the setting that counts.
    wire.socket.sendall(OPENINGS[listener][:2])
    await_the_end(wire)


def is_dropped_when_large(listener: str) -> None:
    wire = Wire(shared_braid().ports[listener])
    wire.socket.settimeout(8)  # Less than the time for a login, so that it is the size that counts.
    with suppress(ConnectionError):
        wire.socket.sendall(OPENINGS[listener] + bytes(LARGE // 2))
    await_the_end(wire)


for each in OPENINGS:
    add_case("Strangers", f"slow_on_{each}", CLAUSE, partial(is_dropped_when_slow, each))
    add_case("Strangers", f"large_on_{each}", CLAUSE, partial(is_dropped_when_large, each))


@case("Strangers", "docs/configuration.md: a page of another origin cannot drive the API, even with cached credentials")
def a_foreign_page_changes_nothing() -> None:
    braid = shared_braid()
    namespace = braid.add_namespace()
    braid.ops.v1("PUT", f"topics/{namespace}/orders", {})
    braid.publish(namespace, "orders", [b"kept"])
    login = {"Authorization": SUPERUSER.basic()}
    own_origin = f"http://{braid.address('http')}"
    calls: tuple[tuple[str, str, object], ...] = (
        ("POST", f"/braid/v1/topics/{namespace}/orders/purge", None),
        ("POST", f"/admin/v2/persistent/{namespace}/orders/terminate", None),
        ("POST", "/api/definitions", {}),
        ("POST", "/subjects/foreign-value/versions", {"schema": '"int"'}),
        ("GET", "/braid/v1/users", None),
    )
    for origin in (FOREIGN, "null"):
        page = Web(braid.ports["http"], login | {"Origin": origin})
        for call in calls:
            expect(f"the answer to {call[1]} from {origin}", 403, refusal_of(partial(page.call, *call)))
    path = f"producer/persistent/{namespace}/orders"
    expect("the answer to an upgrade", 403, refusal_of(lambda: native.WebSocket(braid, path, login, FOREIGN)))
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13", "Origin": FOREIGN}
    upgrade |= {"Sec-WebSocket-Key": "A" * 22 + "==", "Sec-WebSocket-Protocol": "mqtt"}
    expect(
        "the answer to MQTT's upgrade", 403, refusal_of(lambda: Web(braid.ports["http"], upgrade).call("GET", "/mqtt"))
    )

    native.WebSocket(braid, path, login, own_origin).produce(b"own")
    expect("what is stored", [b"kept", b"own"], braid.stored(namespace, "orders"))
    for call in calls:
        Web(braid.ports["http"], login | {"Origin": own_origin}).call(*call)
