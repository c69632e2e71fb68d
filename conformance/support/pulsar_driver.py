"""Runs Apache's Pulsar client on behalf of native.cpp, which is at the other end of standard input."""

import itertools
import json
import os
import queue
import re
import socket
import traceback
import urllib.error
import urllib.request
from typing import Any

import pulsar

Json = dict[str, Any]

ENUMERATIONS = {
    "access_mode": pulsar.ProducerAccessMode,
    "batching_type": pulsar.BatchingType,
    "compression_type": pulsar.CompressionType,
    "consumer_type": pulsar.ConsumerType,
    "initial_position": pulsar.InitialPosition,
    "message_routing_mode": pulsar.PartitionsRoutingMode,
}


def keywords(options: Json) -> Json:
    return {key: getattr(ENUMERATIONS[key], value) if key in ENUMERATIONS else value for key, value in options.items()}


def describe_id(message_id: Any) -> Json:
    return {
        "ledger": message_id.ledger_id(),
        "entry": message_id.entry_id(),
        "batch_index": message_id.batch_index(),
        "partition": message_id.partition(),
        "serialized": message_id.serialize().hex(),
    }


def parse_id(text: str) -> Any:
    if text in ("earliest", "latest"):
        return getattr(pulsar.MessageId, text)
    return pulsar.MessageId.deserialize(bytes.fromhex(text))


class Driver:
    """Each public method is an operation. `values` holds the message values that came, and then those that go."""

    def __init__(self) -> None:
        self.values = b""
        self._handles = itertools.count(1)
        self._objects: dict[int, Any] = {}
        self._received: dict[int, list[Any]] = {}

    def _keep(self, thing: Any) -> int:
        handle = next(self._handles)
        self._objects[handle] = thing
        return handle

    def client(self, url: str, token: str, options: Json) -> int:
        authentication = pulsar.AuthenticationToken(token) if token else None
        logger = pulsar.ConsoleLogger(pulsar.LoggerLevel.Warn)
        return self._keep(pulsar.Client(url, authentication, logger=logger, **options))

    def partitions(self, handle: int, topic: str) -> Any:
        return self._objects[handle].get_topic_partitions(topic)

    def producer(self, handle: int, topic: str, options: Json) -> int:
        options = {"block_if_queue_full": True, "max_pending_messages": 100_000} | keywords(options)
        return self._keep(self._objects[handle].create_producer(topic, **options))

    def consumer(self, handle: int, topic: str, subscription: str, options: Json) -> int:
        topics = re.compile(topic) if options.pop("pattern", False) else topic
        if "max_redeliver_count" in options:
            options["dead_letter_policy"] = pulsar.ConsumerDeadLetterPolicy(
                options.pop("max_redeliver_count"), options.pop("dead_letter_topic", None)
            )
        return self._keep(self._objects[handle].subscribe(topics, subscription, **keywords(options)))

    def reader(self, handle: int, topic: str, start: str, options: Json) -> int:
        return self._keep(self._objects[handle].create_reader(topic, parse_id(start), **keywords(options)))

    def send(self, handle: int, sends: list[Json]) -> list[Json]:
        producer = self._objects[handle]
        outcomes: list[queue.SimpleQueue[Json]] = []
        end = 0
        for send in sends:
            start, end = end, end + send.pop("size")
            outcomes.append(queue.SimpleQueue())

            def report(result: Any, message_id: Any, outcome: queue.SimpleQueue[Json] = outcomes[-1]) -> None:
                outcome.put({"result": result.name, "id": describe_id(message_id) if result.name == "Ok" else None})

            producer.send_async(self.values[start:end], report, **send)
        try:
            producer.flush()
        except pulsar.PulsarException:
            pass  # Each send reports its own error.
        self.values = b""
        return [outcome.get() for outcome in outcomes]

    def receive(self, handle: int, count: int, millis: int) -> list[Json]:
        source = self._objects[handle]
        receive = source.read_next if isinstance(source, pulsar.Reader) else source.receive
        kept = self._received.setdefault(handle, [])
        described: list[Json] = []
        values = []
        while len(described) < count:
            try:
                message = receive(max(millis, 1))
            except pulsar.Timeout:
                break
            values.append(message.data())
            described.append(
                {
                    "size": len(values[-1]),
                    "key": message.partition_key(),
                    "properties": message.properties(),
                    "event_time": message.event_timestamp(),
                    "ordering_key": message.ordering_key(),
                    "id": describe_id(message.message_id()),
                    "topic": message.topic_name(),
                    "producer_name": message.producer_name(),
                    "publish_time": message.publish_timestamp(),
                    "redelivery_count": message.redelivery_count(),
                    "handle": len(kept),
                }
            )
            kept.append(message)
        self.values = b"".join(values)
        return described

    def settle(self, handle: int, method: str, messages: list[int]) -> None:
        for message in messages:
            getattr(self._objects[handle], method)(self._received[handle][message])

    def seek(self, handle: int, position: str | int) -> None:
        self._objects[handle].seek(parse_id(position) if isinstance(position, str) else position)

    def last_message_id(self, handle: int) -> Json:
        return describe_id(self._objects[handle].get_last_message_id())

    def invoke(self, handle: int, method: str) -> Any:
        return getattr(self._objects[handle], method)()

    def close(self, handle: int) -> None:
        self._received.pop(handle, None)
        self._objects.pop(handle).close()

    def http(self, method: str, url: str, token: str, body: str) -> Json:
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        request = urllib.request.Request(url, body.encode(), headers, method=method)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as response:
                return {"status": response.status, "body": response.read().decode()}
        except urllib.error.HTTPError as error:
            return {"status": error.code, "body": error.read().decode(errors="replace")}


def serve() -> None:
    driver = Driver()
    channel = socket.socket(fileno=0).makefile("rwb")
    while line := channel.readline():
        request = json.loads(line)
        driver.values = channel.read(request["size"])
        try:
            reply = {"result": getattr(driver, request["operation"])(**request["arguments"])}
        except pulsar.PulsarException as error:
            reply, driver.values = {"refused": type(error).__name__}, b""
        except Exception:
            reply, driver.values = {"error": traceback.format_exc()}, b""
        channel.write(json.dumps(reply | {"size": len(driver.values)}).encode() + b"\n" + driver.values)
        channel.flush()


if __name__ == "__main__":
    serve()
    # The client's threads can block an orderly exit while a broker is away.
    os._exit(0)
