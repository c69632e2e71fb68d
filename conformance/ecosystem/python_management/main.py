"""RabbitMQ's management API, with pika to see what its calls do."""

import os
import subprocess
import sys
from typing import Any

import pika
from broker import (
    CLEANUP,
    PREFIX,
    USER,
    VHOST,
    call,
    eventually,
    expect,
    fields,
    get,
    make,
    make_queue,
    open_channel,
    path,
    publish,
    request,
    shows,
    yields,
)


def policy(pattern: str, definition: dict[str, object], apply_to: str = "all", priority: int = 0) -> dict[str, object]:
    return {"pattern": f"^{PREFIX}-{pattern}", "definition": definition, "apply-to": apply_to, "priority": priority}


def dead_letters_to(queue: str) -> dict[str, object]:
    return {"dead-letter-exchange": "", "dead-letter-routing-key": queue}


def queues() -> None:
    name = make_queue("a/b c%", {"x-max-length": 9})
    target = path("queues", VHOST, name)
    call(204, "PUT", target, {"durable": True, "arguments": {"x-max-length": 9}})
    expect("the error", "bad_request", call(400, "PUT", target, {"durable": True})["error"])
    call(401, "PUT", path("queues", VHOST, "amq.mine"), {"durable": True})
    call(404, "PUT", path("queues", PREFIX, name), {"durable": True})
    channel = open_channel()
    publish(channel, name, "123")
    channel.basic_qos(prefetch_count=1)
    next(channel.consume(name))
    shows(target, messages=3, messages_ready=2, messages_unacknowledged=1, consumers=1, state="running")
    arguments = {"x-max-length": 9, "x-queue-type": "classic"}
    shows(target, vhost=VHOST, type="classic", durable=True, auto_delete=False, exclusive=False, arguments=arguments)
    for listing in (path("queues"), path("queues", VHOST)):
        expect(f"the lengths in {listing}", [3], [each["messages"] for each in get(listing) if each["name"] == name])
    call(400, "DELETE", f"{target}?if-empty=true")
    call(400, "DELETE", f"{target}?if-unused=true")
    call(204, "DELETE", f"{target}/contents")
    shows(target, messages=1, messages_ready=0)
    call(204, "DELETE", target)
    expect("the error", {"error": "Object Not Found", "reason": "Not Found"}, call(404, "GET", target))
    call(404, "DELETE", target)


def pages() -> None:
    names = [make_queue(suffix) for suffix in ("job.1", "job.2", "job.3", "jobs")]
    publish(open_channel(), names[1], "12")
    shows(path("queues", VHOST, names[1]), messages=2)

    def page(number: int, **query: object) -> Any:
        return get(path("queues", VHOST, page=number, pagination="false", **query))

    first = page(1, use_regex="true", name=rf"^{PREFIX}-JOB\.\d$", page_size=2)
    counts = {"filtered_count": 3, "item_count": 2, "page": 1, "page_count": 2, "page_size": 2}
    expect("the counts", counts, fields(first, counts))
    expect("the first page", names[:2], [item["name"] for item in first["items"]])
    expect("the second queue's length", 2, first["items"][1]["messages"])
    plain = {"name": f"{PREFIX}-job.", "columns": "name"}
    expect("the last page", [{"name": names[2]}], page(2, page_size=2, **plain)["items"])
    longest = page(1, page_size=1, sort="messages", sort_reverse="true", **plain)
    expect("the longest queue", [{"name": names[1]}], longest["items"])
    expect("a page without matches", [], page(1, name=f"{PREFIX}-none")["items"])
    expect("the error", "page_out_of_range", call(400, "GET", path("queues", VHOST, page=2, name=PREFIX))["error"])
    call(400, "GET", path("queues", VHOST, page=1, page_size=501))
    call(400, "GET", path("queues", VHOST, page=1, use_regex="true", name="("))


def exchanges() -> None:
    body = {"type": "topic", "durable": True, "internal": True, "arguments": {"note": ["a", {"b": 1.5}]}}
    name = make("exchanges", "x", body)
    target = path("exchanges", VHOST, name)
    shows(target, name=name, vhost=VHOST, auto_delete=False, **body)
    call(204, "PUT", target, body)
    call(400, "PUT", target, body | {"type": "direct"})
    call(400, "PUT", f"{target}2", {"type": "unheard-of"})
    shows(path("exchanges", VHOST, "amq.default"), name="", type="direct")
    listed = {each["name"] for each in get(path("exchanges", VHOST))}
    expect("the exchanges that are not listed", set(), {"", "amq.topic", name} - listed)
    call(401, "DELETE", path("exchanges", VHOST, "amq.direct"))
    call(204, "DELETE", target)
    call(404, "GET", target)


def bindings() -> None:
    queue = make_queue("q")
    outer, inner = (make("exchanges", suffix, {"type": "topic", "durable": True}) for suffix in ("outer", "inner"))
    between = path("bindings", VHOST, "e", inner, "q", queue)
    call(201, "POST", path("bindings", VHOST, "e", outer, "e", inner), {"routing_key": "#"})
    call(201, "POST", between, {"routing_key": "a b.*"})
    call(201, "POST", between, {"routing_key": "c", "arguments": {"n": 1}})
    call(404, "POST", f"{between}-missing", {})
    channel = open_channel()
    publish(channel, "a b.c", "1", outer)
    yields(channel, queue, "1")

    def listed(*segments: str) -> list[tuple[str, str, str]]:
        return sorted((each["source"], each["destination_type"], each["routing_key"]) for each in get(path(*segments)))

    own = [(inner, "queue", "a b.*"), (inner, "queue", "c")]
    expect("the queue's", [("", "queue", queue), *own], listed("queues", VHOST, queue, "bindings"))
    expect("the source's", own, listed("exchanges", VHOST, inner, "bindings", "source"))
    incoming = listed("exchanges", VHOST, inner, "bindings", "destination")
    expect("the destination's", [(outer, "exchange", "#")], incoming)
    expect("the vhost's", own, [each for each in listed("bindings", VHOST) if each[0] == inner])
    call(400, "DELETE", path("exchanges", VHOST, inner, **{"if-unused": "true"}))
    shows(f"{between}/{path('a+b.%2A')}", routing_key="a b.*", arguments={})
    for binding in get(between):
        call(204, "DELETE", f"{between}/{path(binding['properties_key'])}")
    expect("what is left", [], get(between))
    publish(channel, "c", "2", outer)
    yields(channel, queue, "")


def connections() -> None:
    channel = open_channel(connection_name=PREFIX)

    def listed() -> list[Any]:
        return [each for each in get("connections/") if each["client_properties"].get("connection_name") == PREFIX]

    eventually("the connections of that name", 1, lambda: len(listed()))
    target = path("connections", listed()[0]["name"])
    shows(target, vhost=VHOST, user_provided_name=PREFIX, protocol="AMQP 0-9-1", frame_max=131072)
    call(204, "DELETE", target)

    def close_code() -> int | None:
        try:
            channel.connection.process_data_events()
        except pika.exceptions.ConnectionClosedByBroker as closed:
            return closed.reply_code
        return None

    eventually("the code with which it is closed", 320, close_code)
    eventually("the status of a closed connection", 404, lambda: request("GET", target)[0])


def probes() -> None:
    for check in ("alarms", "local-alarms", "virtual-hosts", "is-in-service", "ready-to-serve-clients"):
        shows(path("health", "checks", check), status="ok")
    shows(path("aliveness-test", VHOST), status="ok")
    shows("whoami", name=USER)
    shows(path("vhosts", VHOST), name=VHOST)
    call(404, "GET", path("vhosts", PREFIX))
    publish(open_channel(), make_queue("q"), "12345")

    def counted() -> bool:
        overview = get("overview")
        return bool(overview["queue_totals"].get("messages_ready", 0) >= 5 and overview["object_totals"]["queues"] >= 1)

    eventually("whether the overview counts the queue", True, counted)


def delivery_limit() -> None:
    overview = get("overview")
    expect("the major version", "4", overview["rabbitmq_version"].split(".")[0])
    expect("the type of disable_stats", bool, type(overview["disable_stats"]))
    expect("streams", ["enabled"], [flag["state"] for flag in get("feature-flags") if flag["name"] == "stream_queue"])
    name = make_queue("q", {"x-queue-type": "quorum"})
    target = path("queues", VHOST, name)
    shows(target, type="quorum", delivery_limit=20, policy=None, effective_policy_definition={})
    lifted = make("policies", "p", policy("q", {"delivery-limit": -1}, "quorum_queues", 100))
    shows(target, delivery_limit="unlimited", policy=lifted, effective_policy_definition={"delivery-limit": -1})
    channel = open_channel()
    publish(channel, name, "1")
    for attempt, (delivery, _, body) in zip(range(25), channel.consume(name, inactivity_timeout=10), strict=False):
        expect(f"delivery {attempt}", b"1", body)
        channel.basic_reject(delivery.delivery_tag)


def policies() -> None:
    body = policy("q", {"max-length": 1}, "queues", 3)
    name = make("policies", "p", body)
    target = path("policies", VHOST, name)
    expected = body | {"name": name, "vhost": VHOST}
    call(204, "PUT", target, body)
    mistakes: list[dict[str, object]] = [
        {"pattern": "("},
        {"apply-to": "topics"},
        {"definition": {}},
        {"definition": {"ha-mode": "all"}},
        {"definition": {"max-length": "1"}},
        {"definition": {"expires": 0}},
    ]
    for mistake in mistakes:
        call(400, "PUT", target, body | mistake)
    call(400, "PUT", path("operator-policies", VHOST, name), policy("q", dead_letters_to("x")))
    expect("the policy", expected, get(target))
    expect("the list", [expected], [each for each in get("policies") if each["name"] == name])
    call(204, "DELETE", target)
    call(404, "DELETE", target)


def live_policy() -> None:
    queue, first, second = (make_queue(suffix) for suffix in ("q", "first", "second"))
    channel = open_channel()
    publish(channel, queue, "1234")
    name = make("policies", "p", policy("q", {"max-length": 3} | dead_letters_to(first)))
    yields(channel, first, "1")
    call(204, "PUT", path("policies", VHOST, name), policy("q", {"max-length": 1} | dead_letters_to(second)))
    yields(channel, second, "23")
    call(204, "DELETE", path("policies", VHOST, name))
    shows(path("queues", VHOST, queue), policy=None)
    publish(channel, queue, "56")
    yields(channel, queue, "456")


def precedence() -> None:
    own, common = make_queue("own"), make_queue("common")
    low = make("policies", "low", policy("q", {"max-length": 3} | dead_letters_to(common)))
    high = make("policies", "high", policy("q", {"delivery-limit": 5}, priority=1))
    cap = make("operator-policies", "cap", policy("q", {"max-length": 2}, "queues"))
    make("policies", "others", {"pattern": f"^(?!{PREFIX}-q){PREFIX}", "priority": 2, "definition": {"max-length": 7}})
    strict = make_queue("q1", {"x-max-length": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": own})
    lax = make_queue("q2", {"x-max-length": 5})
    quorum = make_queue("q3", {"x-queue-type": "quorum", "x-delivery-limit": -1})
    merged = {"max-length": 2} | dead_letters_to(common)
    shows(path("queues", VHOST, lax), policy=low, operator_policy=cap, effective_policy_definition=merged)
    shows(path("queues", VHOST, quorum), policy=high, delivery_limit=5)
    shows(path("queues", VHOST, own), effective_policy_definition={"max-length": 7})
    channel = open_channel()
    publish(channel, strict, "ab")
    publish(channel, lax, "123")
    yields(channel, own, "a")
    yields(channel, common, "1")


def alternate_and_expiry() -> None:
    waiting, dead = make_queue("waiting"), make_queue("dead")
    source, spare = (make("exchanges", suffix, {"type": "fanout", "durable": True}) for suffix in ("source", "spare"))
    call(201, "POST", path("bindings", VHOST, "e", spare, "q", waiting), {})
    name = make("policies", "alternate", policy("source", {"alternate-exchange": spare}, "exchanges"))
    shows(path("exchanges", VHOST, source), policy=name)
    make("policies", "ttl", policy("waiting", {"message-ttl": 50} | dead_letters_to(dead)))
    shows(path("queues", VHOST, waiting), policy=f"{PREFIX}-ttl")
    channel = open_channel()
    publish(channel, "", "1", source)
    yields(channel, dead, "1")
    make("policies", "expires", policy("dead", {"expires": 100}))
    eventually("the status of the unused queue", 404, lambda: request("GET", path("queues", VHOST, dead))[0])


def policy_after_crash() -> None:
    old, dead = make_queue("q-old"), make_queue("dead")
    make("policies", "p", policy("q", {"max-length": 1} | dead_letters_to(dead)))
    subprocess.run(["sh", "-c", os.environ["CONFORMANCE_RESTART"]], check=True)
    channel = open_channel()
    publish(channel, old, "12")
    yields(channel, dead, "1")
    publish(channel, make_queue("q-new"), "34")
    yields(channel, dead, "3")


def definitions() -> None:
    vhost, queue, exchange = "conformance", f"{PREFIX}-q", f"{PREFIX}-x"
    common = {"durable": True, "auto_delete": False}
    limit = policy("q", {"max-length": 2}, "queues")
    ends = {"source": exchange, "destination": queue, "destination_type": "queue"}
    contents: dict[str, dict[str, Any]] = {
        "queues": {"name": queue, **common, "arguments": {"x-queue-type": "classic", "x-max-priority": 3}},
        "exchanges": {"name": exchange, "type": "topic", **common, "internal": False, "arguments": {}},
        "bindings": {**ends, "routing_key": "a.*", "arguments": {"n": 1}},
        "policies": {"name": f"{PREFIX}-p", **limit},
        "parameters": {"name": f"{PREFIX}-o", "component": "operator_policy", "value": limit},
    }
    for kind, name in (("queues", "q"), ("exchanges", "x"), ("policies", "p"), ("operator-policies", "o")):
        CLEANUP.callback(request, "DELETE", path(kind, vhost, f"{PREFIX}-{name}"))
    file = {section: [item | {"vhost": vhost}] for section, item in contents.items()}
    for _ in range(2):
        call(204, "POST", "definitions", file | {"vhosts": [{"name": vhost}]})
    # RabbitMQ lets nobody into a new vhost.
    request("PUT", path("permissions", vhost, USER), dict.fromkeys(("configure", "write", "read"), ".*"))
    channel = open_channel(vhost)
    publish(channel, "a.b", "123", exchange)
    yields(channel, queue, "23")
    call(404, "GET", path("queues", VHOST, queue))
    expect("whether the vhost is listed", True, vhost in [each["name"] for each in get("vhosts")])

    single = get(path("definitions", vhost))
    call(204, "DELETE", path("queues", vhost, queue))
    call(204, "POST", path("definitions", vhost), single)
    exported = get("definitions")
    for section, items in file.items():
        expect(f"the exported {section}", items, [item for item in exported[section] if PREFIX in str(item)])


CASES = {
    "Queues": queues,
    "Pages": pages,
    "Exchanges": exchanges,
    "Bindings": bindings,
    "Connections": connections,
    "Probes": probes,
    "DeliveryLimit": delivery_limit,
    "Policies": policies,
    "LivePolicy": live_policy,
    "Precedence": precedence,
    "AlternateAndExpiry": alternate_and_expiry,
    "PolicyAfterCrash": policy_after_crash,
    "Definitions": definitions,
}

if __name__ == "__main__":
    with CLEANUP:
        CASES[sys.argv[1]]()
    print("passed", sys.argv[1])
