"""Pulsar's WebSocket API through websocket-client, beside Apache's binary client."""

import base64
import contextlib
import json
import os
import select
import sys
import time
import urllib.parse
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, Self

import pulsar
import websocket

PATIENCE = 30
QUIET = 1  # How long nothing must come, for it to count as not coming.
TOPIC = f"public/default/ws{uuid.uuid4().hex[:16]}"
TOKEN = os.environ.get("CONFORMANCE_NATIVE_TOKEN")


def expect(what: str, expected: object, actual: object) -> None:
    if expected != actual:
        sys.exit(f"{what}\nExpected: {expected}\n  Actual: {actual}")


def address(variable: str) -> str:
    return os.environ.get(variable) or sys.exit(f"There is no address in {variable}.")


def admin(method: str, path: str, body: object = None) -> None:
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("CONFORMANCE_HTTP_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    url = f"http://{address('CONFORMANCE_HTTP')}/admin/v2/persistent/{TOPIC}/{path}"
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(), headers, method=method)
    urllib.request.urlopen(request, timeout=PATIENCE).close()


@contextlib.contextmanager
def binary_client() -> Iterator[Any]:
    client = pulsar.Client(
        f"pulsar://{address('CONFORMANCE_NATIVE')}",
        authentication=pulsar.AuthenticationToken(TOKEN) if TOKEN else None,
        logger=pulsar.ConsoleLogger(pulsar.LoggerLevel.Error),
    )
    try:
        yield client
    finally:
        client.close()


class Socket:
    def __init__(self, kind: str, suffix: str = "", scheme: str = "persistent", **query: object) -> None:
        if TOKEN:
            query["token"] = TOKEN
        url = (
            f"ws://{address('CONFORMANCE_HTTP')}/ws/v2/{kind}/{scheme}/{TOPIC}{suffix}?{urllib.parse.urlencode(query)}"
        )
        self.raw = websocket.create_connection(url, timeout=PATIENCE, skip_utf8_validation=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.raw.close()

    def send(self, **fields: object) -> None:
        self.raw.send(json.dumps(fields))

    def receive(self) -> Any:
        return json.loads(self.raw.recv())

    def take(self, count: int) -> list[Any]:
        return [self.receive() for _ in range(count)]

    def drain(self) -> list[Any]:
        came = []
        self.raw.settimeout(QUIET)
        with contextlib.suppress(websocket.WebSocketTimeoutException):
            while True:
                came.append(self.receive())
        self.raw.settimeout(PATIENCE)
        return came

    def publish(self, text: str, **fields: object) -> Any:
        self.send(payload=base64.b64encode(text.encode()).decode(), **fields)
        receipt = self.receive()
        expect(f"the result in {receipt}", "ok", receipt["result"])
        return receipt

    def ack(self, message: Any) -> None:
        self.send(messageId=message["messageId"])

    def nack(self, message: Any) -> None:
        self.send(type="negativeAcknowledge", messageId=message["messageId"])


def consumer(**query: Any) -> Socket:
    return Socket("consumer", "/sub", **query)


def publish(*texts: str, **query: Any) -> list[Any]:
    with Socket("producer", **query) as producer:
        return [producer.publish(text) for text in texts]


def texts(messages: list[Any]) -> list[str]:
    return [base64.b64decode(message["payload"]).decode() for message in messages]


def milliseconds(text: str) -> int:
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def parts(message_id: Any) -> tuple[int, int, int, int]:
    return message_id.ledger_id(), message_id.entry_id(), message_id.partition(), message_id.batch_index()


def id_in(message: Any) -> tuple[int, int, int, int]:
    return parts(pulsar.MessageId.deserialize(base64.b64decode(message["messageId"])))


def round_trip() -> None:
    text, properties = "é" * 200_000, {"colour": "grün", "quote": '"\n'}
    with binary_client() as client, consumer() as socket, Socket("producer", producerName="web") as producer:
        binary = client.subscribe(f"persistent://{TOPIC}", "binary")
        receipt = producer.publish(
            text, key="k", properties=properties, eventTime="2020-01-02T03:04:05.1+01:00", context=5
        )
        expect("a context that was a number", "5", receipt["context"])
        message, same = socket.receive(), binary.receive(PATIENCE * 1000)
        expect("whether both got the payload", True, texts([message]) == [text] == [same.data().decode()])
        expect("the consumer's id", receipt["messageId"], message["messageId"])
        expect("the binary client's id", id_in(receipt), parts(same.message_id()))
        sent = ("k", properties, 1577930645100, 0)
        times = [milliseconds(message[name]) for name in ("eventTime", "publishTime")]
        expect("the fields", sent, (message["key"], message["properties"], times[0], message["redeliveryCount"]))
        expect(
            "the binary client's fields",
            (*sent, times[1], "web"),
            (
                *(same.partition_key(), same.properties(), same.event_timestamp(), same.redelivery_count()),
                *(same.publish_timestamp(), same.producer_name()),
            ),
        )
        producer.publish("")
        bare = ["messageId", "payload", "properties", "publishTime", "redeliveryCount"]
        expect("the members of a bare message", bare, sorted(socket.receive()))


def from_binary_client() -> None:
    with binary_client() as client, consumer() as socket:
        binary = client.subscribe(f"persistent://{TOPIC}", "binary")
        producer = client.create_producer(
            f"persistent://{TOPIC}",
            batching_enabled=True,
            batching_max_publish_delay_ms=60_000,
            compression_type=pulsar.CompressionType.ZSTD,
        )
        for n in range(5):
            producer.send_async(str(n).encode(), None, partition_key=f"k{n}", properties={"n": str(n)})
        producer.flush()
        came = socket.take(5)
        expect("the payloads", list("01234"), texts(came))
        fields = [(message["key"], message["properties"], message.get("eventTime")) for message in came]
        expect("the fields", [(f"k{n}", {"n": str(n)}, None) for n in range(5)], fields)
        expect("the ids", [parts(binary.receive(PATIENCE * 1000).message_id()) for _ in came], list(map(id_in, came)))
        with Socket("reader", messageId=came[2]["messageId"]) as reader:
            expect("what follows an id inside the batch", ["3", "4"], texts(reader.take(2)))


def chunks() -> None:
    text = os.urandom(9 << 20).hex()
    with binary_client() as client, consumer() as socket:
        client.create_producer(f"persistent://{TOPIC}", chunking_enabled=True).send(text.encode())
        expect("whether the message is whole", True, texts(socket.take(1)) == [text])


def reader() -> None:
    receipts = publish("a", "b", "c")
    with Socket("reader", messageId=receipts[0]["messageId"]) as after, Socket("reader") as latest:
        publish("d")
        expect("after an id", ["b", "c", "d"], texts(after.take(3)))
        expect("from the end", ["d"], texts(latest.take(1)))
    with Socket("reader", messageId="earliest", receiverQueueSize=2) as socket:
        first = socket.take(2)
        expect("before any answer", ["a", "b"], texts(first + socket.drain()))
        socket.ack(first[0])
        expect("after one answer", ["c"], texts(socket.take(1) + socket.drain()))


def window() -> None:
    publish("a", "b", "c", "d")
    with consumer(receiverQueueSize=2, subscriptionInitialPosition="Earliest", subscriptionType="Shared") as socket:
        first = socket.take(2)
        expect("before any answer", ["a", "b"], texts(first + socket.drain()))
        socket.ack(first[1])
        expect("after one answer", ["c"], texts(socket.take(1) + socket.drain()))
    with consumer(subscriptionType="Shared") as socket:
        expect("over the next connection", ["a", "c", "d"], sorted(texts(socket.take(3) + socket.drain())))


def pull_mode() -> None:
    with consumer(pullMode="true") as socket:
        publish("a", "b", "c")
        expect("without a permit", [], socket.drain())
        socket.send(type="permit", permitMessages=2)
        came = socket.take(2)
        socket.ack(came[0])
        expect("with two permits", ["a", "b"], texts(came + socket.drain()))


def redelivery() -> None:
    for query in ({"negativeAckRedeliveryDelay": 1500}, {"ackTimeoutMillis": 1500}):
        with Socket("consumer", f"/{next(iter(query))}", "persistent", subscriptionType="Shared", **query) as socket:
            start = time.monotonic()
            publish("again", "done")
            first, second = socket.take(2)
            socket.ack(second)
            if "negativeAckRedeliveryDelay" in query:
                socket.nack(first)
            again = socket.receive()
            expect(f"with {query}, whether it waited", True, time.monotonic() - start > 1)
            expect(f"with {query}, what came again", {**first, "redeliveryCount": 1}, again)


def dead_letters() -> None:
    query = {"subscriptionType": "Shared", "maxRedeliverCount": 2, "negativeAckRedeliveryDelay": 100}
    with Socket("consumer", "-sub-DLQ/audit") as letters, consumer(**query) as socket, Socket("producer") as producer:
        ledger, entry, _, _ = id_in(producer.publish("poison", key="k", properties={"n": "1"}))
        for count in range(3):
            message = socket.receive()
            expect("the redelivery count", count, message["redeliveryCount"])
            socket.nack(message)
        letter = letters.receive()
        expect("the dead letter", (["poison"], "k"), (texts([letter]), letter["key"]))
        origin = {
            "REAL_TOPIC": f"persistent://{TOPIC}",
            "REAL_SUBSCRIPTION": "sub",
            "ORIGIN_MESSAGE_ID": f"{ledger}:{entry}:-1",
        }
        expect(
            "its properties", {"n": "1", **origin}, {name: letter["properties"].get(name) for name in ("n", *origin)}
        )
        expect("what the consumer still gets", [], socket.drain())


def delays() -> None:
    with consumer(subscriptionType="Shared") as socket, Socket("producer") as producer:
        start = time.time()
        producer.publish("at", deliverAt=round(start * 1000) + 5000)
        producer.publish("after", deliverAfterMs=3000)
        producer.publish("now")
        # Pulsar may be early by its tick of a second.
        for text, seconds in (("now", 0), ("after", 1.5), ("at", 3.5)):
            expect("the next message", [text], texts(socket.take(1)))
            expect(f"whether {text!r} waited {seconds} s", True, time.time() - start >= seconds)


def key_shared() -> None:
    with consumer(subscriptionType="Key_Shared") as one, consumer(subscriptionType="Key_Shared") as two:
        with Socket("producer") as producer:
            for n in range(120):
                producer.publish(str(n), key=f"key{n % 40}")
        shares = [[int(text) for text in texts(socket.take(1) + socket.drain())] for socket in (one, two)]
        expect("all that came", list(range(120)), sorted(shares[0] + shares[1]))
        for share in shares:
            for key in {n % 40 for n in share}:
                expect("a key's messages", [key, key + 40, key + 80], [n for n in share if n % 40 == key])


def failover() -> None:
    with consumer(subscriptionType="Failover") as one, consumer(subscriptionType="Failover") as two:
        time.sleep(2)  # Pulsar may choose the second, and takes a second to hand over.
        publish("done", "open")
        ready, _, _ = select.select([one.raw, two.raw], [], [], PATIENCE)
        active, spare = (one, two) if one.raw in ready else (two, one)
        active.ack(active.take(2)[0])
        expect("what the spare gets", [], spare.drain())
        active.raw.close()
        expect("what it takes over", ["open"], texts(spare.take(1)))


def routing() -> None:
    admin("PUT", "partitions", 7)
    keys = ["hello", "polygenelubricants", "grün", "\N{GRINNING FACE}"]
    for scheme, partitions in (("JavaStringHash", [0, 0, 4, 2]), ("Murmur3_32Hash", [6, 3, 3, 2])):
        with consumer(subscriptionType="Shared") as socket, Socket("producer", hashingScheme=scheme) as producer:
            receipts = [producer.publish(key, key=key) for key in keys]
            expect(f"the partitions under {scheme}", partitions, [id_in(receipt)[2] for receipt in receipts])
            came = socket.take(len(keys))
            expect("the ids", sorted(map(id_in, receipts)), sorted(map(id_in, came)))
            for message in came:
                socket.ack(message)
            expect("what else came", [], socket.drain())
    for mode, used in (("SinglePartition", 1), ("RoundRobinPartition", 7)):
        receipts = publish(*"abcdefg", messageRoutingMode=mode)
        expect(f"how many partitions {mode} used", used, len({id_in(receipt)[2] for receipt in receipts}))


def non_persistent() -> None:
    publish("before", scheme="non-persistent")
    with consumer(scheme="non-persistent", subscriptionInitialPosition="Earliest") as socket:
        socket.drain()  # Pulsar drops what comes before its consumer's first permits.
        publish("persistent")
        publish("during", scheme="non-persistent")
        expect("what came", ["during"], texts(socket.take(1) + socket.drain()))
    with consumer(scheme="non-persistent") as socket:
        expect("what came again", [], socket.drain())


def end_of_topic() -> None:
    def ended() -> object:
        socket.send(type="isEndOfTopic")
        return socket.receive()["endOfTopic"]

    with consumer() as socket:
        publish("last")
        last = socket.receive()
        admin("POST", "terminate")
        expect("before the last acknowledgement", False, ended())
        socket.ack(last)
        deadline = time.monotonic() + PATIENCE
        while not ended() and time.monotonic() < deadline:
            time.sleep(0.1)
        expect("after it", True, ended())


def errors() -> None:
    def status(connect: Callable[[], Socket]) -> object:
        try:
            with connect():
                return 101
        except websocket.WebSocketBadStatusException as refusal:
            return refusal.status_code

    expect("an unknown subscription type", 400, status(lambda: consumer(subscriptionType="Mine")))
    expect("a bad start", 400, status(lambda: Socket("reader", messageId="!!")))
    with consumer() as socket, Socket("producer", producerName="p") as producer:
        expect("a second exclusive consumer", 409, status(consumer))
        expect("a second producer of one name", 409, status(lambda: Socket("producer", producerName="p")))
        producer.raw.send("{")
        expect("the answer to bad JSON", "send-error:3", producer.receive()["result"])
        producer.send(payload="!", context="c")
        answer = producer.receive()
        expect("the answer to bad base64", ("send-error:7", "c"), (answer["result"], answer["context"]))
        producer.publish("good")
        expect("what was stored", ["good"], texts(socket.take(1)))


CASES: dict[str, Callable[[], None]] = {
    "RoundTrip": round_trip,
    "FromBinaryClient": from_binary_client,
    "Chunks": chunks,
    "Reader": reader,
    "Window": window,
    "PullMode": pull_mode,
    "Redelivery": redelivery,
    "DeadLetters": dead_letters,
    "Delays": delays,
    "KeyShared": key_shared,
    "Failover": failover,
    "Routing": routing,
    "NonPersistent": non_persistent,
    "EndOfTopic": end_of_topic,
    "Errors": errors,
}

if __name__ == "__main__":
    CASES[sys.argv[1]]()
    print("passed", sys.argv[1])
