"""What a broker's change from open to secured leaves behind, and that there is no change back."""

import json
import socket
import struct
import unittest

from process import OPS, PATIENCE, SECURED, Broker


def short(text: bytes) -> bytes:
    return bytes([len(text)]) + text


def connection_method(number: int, fields: bytes) -> bytes:
    return struct.pack(">BHIHH", 1, 0, 4 + len(fields), 10, number) + fields + b"\xce"


class Securing(unittest.TestCase):
    def test_a_name_claimed_on_the_open_broker_is_no_login_afterwards(self) -> None:
        broker = Broker(self)
        peer = self.enterContext(socket.create_connection(("127.0.0.1", broker.ports["amqp"]), PATIENCE))
        answers = self.enterContext(peer.makefile("rb"))

        def exchange(request: bytes) -> int | None:
            """The number of the AMQP method that answers, unless the broker hangs up."""
            peer.sendall(request)
            head = answers.read(7)
            return answers.read(int.from_bytes(head[3:]) + 1)[3] if head else None

        start, start_ok, tune, tune_ok, opening, open_ok = 10, 11, 30, 31, 40, 41
        claim = b"\0ops\0a guess"
        login = bytes(4) + short(b"PLAIN") + len(claim).to_bytes(4) + claim + short(b"en_US")
        self.assertEqual(exchange(b"AMQP\0\0\x09\x01"), start)
        self.assertEqual(exchange(connection_method(start_ok, login)), tune)

        broker.operate("PUT", "users/ops", {"superuser": True, "password": OPS[1]})
        rest = connection_method(tune_ok, bytes(8)) + connection_method(opening, short(b"/") + bytes(2))
        self.assertNotEqual(exchange(rest), open_ok)

    def test_permissions_hold_when_the_superusers_settings_are_lost(self) -> None:
        broker = Broker(self, *SECURED, "allow_anonymous=true")
        grant = {"user": "anonymous", "namespace": "public/default", "actions": ["consume"]}
        broker.operate("POST", "permissions/grant", grant)
        broker.start(["allow_anonymous=true"])
        self.assertEqual(broker.ask("PUT", "/admin/v2/tenants/mine", {})[0], 403)
        broker.await_log("no superuser has a password")

    def test_the_last_user_does_not_leave_the_broker_open(self) -> None:
        broker = Broker(self, *SECURED)
        broker.operate("PUT", "users/robot", {"superuser": True})
        token = json.loads(broker.operate("POST", "tokens", {"user": "robot"}))["token"]
        broker.start()
        self.assertEqual(broker.ask("DELETE", "/braid/v1/users/robot", login=token)[0], 204)
        self.assertEqual(broker.ask("GET", "/braid/v1/users")[0], 401)
        broker.start(SECURED)
        broker.operate("GET", "users")
