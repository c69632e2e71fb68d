"""The proxy's faults, with the bytes before and after spelt out."""

import gc
import socket
import unittest

from frames.encoding import crc32c

from runner.proxy.relay import WIRES, Framer, proxy
from runner.proxy.wire import LARGEST_FRAME, Fault

hexed = bytes.fromhex


def sized(content):
    return len(content).to_bytes(4) + content


def amqp(body, consumer=b"c"):
    return (
        hexed("01 0001 00000011 003c003c 01") + consumer + hexed("0000000000000001 00 00 00 ce")
        + hexed("02 0001 0000000e 003c 0000 0000000000000001 0000 ce")
        + hexed("03 0001 00000001") + body + hexed("ce")
    )  # fmt: skip


def mqtt(body, topic=b"t"):
    return hexed("32 06 0001") + topic + hexed("0007") + body


def native(body, consumer=b"\x01", metadata=b"\x0a\x01p"):
    checked = sized(metadata) + body
    command = hexed("0809 4a02 08") + consumer
    return sized(sized(command) + hexed("0e02") + sized(hexed("1005")) + hexed("0e01") + crc32c(checked) + checked)


def produce(values, flexible=False, producer=-1, attributes=0):
    records = b"".join(bytes([14, 0, 0, 2 * delta, 1, 2, value, 0]) for delta, value in enumerate(values))
    checked = attributes.to_bytes(2) + (len(values) - 1).to_bytes(4) + bytes(16) + producer.to_bytes(8, signed=True)
    checked += hexed("ffff ffffffff") + len(values).to_bytes(4) + records
    batch = bytes(8) + sized(hexed("00000000 02") + crc32c(checked) + checked)
    if flexible:
        head = hexed("0000 0009 00000005 0001 63 00  00 ffff 00001000 02 0274 02 00000000")
        return sized(head + bytes([len(batch) + 1]) + batch + bytes(3))
    return sized(
        hexed("0000 0007 00000005 0001 63  ffff ffff 00001000 00000001 000174 00000001 00000000") + sized(batch)
    )


def produced(code):
    return sized(hexed("00000005 00000001 000174 00000001 00000000") + code.to_bytes(2) + bytes(28))


class FaultTest(unittest.TestCase):
    def check(self, protocol, fault, sent, expected, direction="reply", after=b""):
        """Whole, and a byte at a time."""
        for step in (len(sent), 1):
            injections = []
            wire = WIRES[protocol](fault, lambda injections=injections: injections.append(fault))
            if after:
                wire.request(after)
            framer = Framer(getattr(wire, f"{direction}_size"), getattr(wire, direction), wire.release)
            came = b"".join(framer.feed(sent[i : i + step]) for i in range(0, len(sent), step)) + framer.finish()
            self.assertEqual(came.hex(), expected.hex())
            self.assertEqual(len(injections), int(sent != expected))

    def test_the_checksum_is_crc32c(self):
        self.assertEqual(crc32c(b"123456789").hex(), "e3069283")

    def test_each_message_fault_strikes_once_in_each_protocol(self):
        outcomes = {
            None: b"bdf",
            Fault.WRONG_CODE: b"bdf",
            Fault.DROPPED: b"df",
            Fault.DOUBLED: b"bbdf",
            Fault.REORDERED: b"dbf",
            Fault.ALTERED: b"cdf",
        }
        for fault, outcome in outcomes.items():
            for message in (amqp, mqtt, native):
                with self.subTest(fault=fault, protocol=message.__name__):
                    sent, expected = (b"".join(message(bytes([b])) for b in bodies) for bodies in (b"bdf", outcome))
                    self.check(message.__name__, fault, sent, expected)
            for flexible in (False, True):
                with self.subTest(fault=fault, flexible=flexible):
                    self.check("kafka", fault, produce(b"bdf", flexible), produce(outcome, flexible), "request")

    def test_messages_with_no_order_between_them_are_not_swapped(self):
        for message in (amqp, mqtt, native):
            sent = message(b"b") + message(b"d", b"x")
            self.check(message.__name__, Fault.REORDERED, sent, sent)

    def test_a_held_message_is_overtaken_by_receipts_and_no_other_frames(self):
        puback = hexed("40 02 0001")
        self.check("mqtt", Fault.REORDERED, mqtt(b"b") + puback + mqtt(b"d"), puback + mqtt(b"d") + mqtt(b"b"))
        sent = mqtt(b"b") + hexed("b0 02 0001") + mqtt(b"d")
        self.check("mqtt", Fault.REORDERED, sent, sent)

    def test_in_a_native_batch_only_a_payload_is_altered(self):
        batch, single = hexed("0a0170 5801"), sized(hexed("1801"))
        self.check(
            "native", Fault.ALTERED, native(single + b"b", metadata=batch), native(single + b"c", metadata=batch)
        )

    def test_an_idempotent_batch_takes_the_faults_that_keep_its_count(self):
        self.check("kafka", Fault.REORDERED, produce(b"bd", producer=7), produce(b"db", producer=7), "request")

    def test_what_a_change_would_make_invalid_is_left_alone(self):
        for sent in (
            produce(b"b"),
            produce(b"bd", producer=7),
            produce(b"bd", attributes=1),
            produce(b"bd")[:-1] + b"x",
        ):
            self.check("kafka", Fault.DROPPED, sent, sent, "request")
        compressed = native(b"b", metadata=hexed("0a0170 4001"))
        self.check("native", Fault.ALTERED, compressed, compressed)
        empty_mqtt5 = hexed("20 03 000000  30 06 000174 020101")
        self.check("mqtt", Fault.ALTERED, empty_mqtt5, empty_mqtt5)

    def test_large_malformed_and_cut_frames_pass(self):
        for sent in (sized(b"\0"), sized(bytes(LARGEST_FRAME)), hexed("7fffffff 00"), produce(b"bd")[:30]):
            self.check("kafka", Fault.DROPPED, sent, sent, "request")

    def test_a_refusal_gets_another_code_and_a_success_keeps_its_own(self):
        for protocol, template, success, code, wrong in (
            ("amqp", "01 0001 0000000b 00140028 {} 00 00000000 ce", "00c8", "0194", "0196"),
            ("mqtt", "20 02 00 {}", "00", "02", "05"),
            ("native", "0000000c 00000008 080e 7204 0801 10{}", None, "05", "16"),
        ):
            self.check(protocol, Fault.WRONG_CODE, hexed(template.format(code)), hexed(template.format(wrong)))
            if success:
                self.check(protocol, Fault.WRONG_CODE, hexed(template.format(success)), hexed(template.format(success)))
        self.check("kafka", Fault.WRONG_CODE, produced(10), produced(44), after=produce(b"b"))
        self.check("kafka", Fault.WRONG_CODE, produced(0), produced(0), after=produce(b"b"))
        self.check("kafka", Fault.FALSE_REFUSAL, produced(0), produced(44), after=produce(b"b"))
        create, created = sized(hexed("0013 0004 00000005 ffff")), "00000005 00000000 00000001 000174 {} ffff"
        exists, policy = (sized(hexed(created.format(code))) for code in ("0024", "002c"))
        self.check("kafka", Fault.WRONG_CODE, exists, policy, after=create)


class RelayTest(unittest.TestCase):
    def test_a_lone_message_is_not_held_for_good_and_each_side_sees_the_other_close(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(60)
        relay = self.enterContext(proxy("mqtt", Fault.REORDERED))
        relay.broker_port = listener.getsockname()[1]
        client = self.enterContext(socket.create_connection(("127.0.0.1", relay.port), timeout=60))
        replies = self.enterContext(client.makefile("rb"))
        with listener.accept()[0] as broker, broker.makefile("rb") as requests:
            broker.settimeout(60)
            client.sendall(b"request")
            client.shutdown(socket.SHUT_WR)
            self.assertEqual(requests.read(), b"request")
            gc.collect()
            broker.sendall(mqtt(b"b"))
            self.assertEqual(replies.read(8), mqtt(b"b"))
        self.assertEqual(replies.read(), b"")
        self.assertEqual(relay.injections, 0)
