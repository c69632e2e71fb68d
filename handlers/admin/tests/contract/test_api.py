"""The routes of openapi.json, against the executable and stock clients."""

import base64
import json
import unittest
from concurrent.futures import ThreadPoolExecutor

import confluent_kafka
import pulsar
from support import DESCRIPTION, OPERATIONS, PATIENCE, SUCCEEDED, BrokerTest

DEFAULT = "namespaces/public/default"
ORDERS = "topics/public/default/orders"


def values(page):
    return [message["value"]["text"] for message in page["messages"]]


def texts(numbers):
    return [str(number) for number in numbers]


class Tenancy(BrokerTest):
    def test_tenants_and_namespaces_come_and_go(self):
        self.api("PUT", "tenants/acme", {"admins": ["ann"]})
        self.refused(409, "acme", "PUT", "tenants/acme")
        self.api("PATCH", "tenants/acme", {"admins": ["bob"]})
        self.api("PUT", "namespaces/acme/prod", {"policies": {"max_topics": 5}})
        self.api("PUT", "namespaces/acme-2/prod")
        self.api("PUT", "topics/acme/prod/t", {"partitions": 3})
        self.assertEqual(self.get("tenants/acme"), {"name": "acme", "admins": ["bob"], "namespaces": 1})
        self.assertEqual([each["name"] for each in self.get("tenants?search=ACM")["tenants"]], ["acme", "acme-2"])
        described = {"name": "acme/prod", "topics": 1, "partitions": 3, "policies": {"max_topics": 5}}
        self.assertEqual(self.get("namespaces/acme/prod"), described)
        self.assertEqual(self.get("namespaces?tenant=acme"), {"namespaces": [described], "total": 1})
        self.refused(409, "namespace", "DELETE", "tenants/acme")
        self.refused(409, "force", "DELETE", "namespaces/acme/prod")
        self.api("DELETE", "namespaces/acme/prod?force=true")
        self.api("DELETE", "tenants/acme")
        self.refused(404, "acme", "GET", "tenants/acme")

    def test_a_policy_comes_from_the_nearest_level(self):
        self.api("PUT", ORDERS, {"policies": {"retention_ms": 5000}})
        self.api("PATCH", f"{DEFAULT}/policies", {"retention_ms": 9000, "backlog_ms_action": "evict"})

        def seen(path, name):
            view = self.get(f"{path}/policies")
            return view["own"].get(name), view["in_force"][name], view["sources"][name]

        self.assertEqual(seen(ORDERS, "retention_ms"), (5000, 5000, "topic"))
        self.assertEqual(seen(ORDERS, "backlog_ms_action"), (None, "evict", "namespace"))
        self.api("PATCH", f"{ORDERS}/policies", {"retention_ms": None})
        self.assertEqual(seen(ORDERS, "retention_ms"), (None, 9000, "namespace"))
        self.api("PATCH", f"{DEFAULT}/policies", {"retention_ms": None})
        self.assertEqual(seen(ORDERS, "retention_ms"), (None, 7 * 86_400_000, "broker"))
        self.assertEqual(seen(DEFAULT, "auto_create_topics"), (None, True, "broker"))

    def test_every_described_policy_is_stored(self):
        self.api("PUT", ORDERS)
        described = DESCRIPTION["components"]["schemas"]["Policies"]["properties"]
        others = {"boolean": True, "string": "refuse"}
        every = {name: others.get(each["type"], 1000 + n) for n, (name, each) in enumerate(described.items())}
        lacks = {DEFAULT: ["max_message_bytes"], ORDERS: ["auto_create_topics", "max_connections", "max_topics"]}
        for path, missing in lacks.items():
            own = {name: value for name, value in every.items() if name not in missing}
            self.api("PATCH", f"{path}/policies", own)
            self.assertEqual(self.get(f"{path}/policies")["own"], own)
            for name in missing:
                self.refused(400, name, "PATCH", f"{path}/policies", {name: every[name]})

    def test_a_bad_policy_changes_nothing(self):
        for status, cause, policies in [
            (400, "retention_ms", {"retention": 1}),
            (400, "whole number", {"retention_ms": "7d"}),
            (412, "above zero", {"message_ttl_ms": 5, "publish_bytes_per_second": 0}),
            (400, "hold, refuse, evict", {"backlog_ms_action": "drop"}),
        ]:
            self.refused(status, cause, "PATCH", f"{DEFAULT}/policies", policies)
            self.refused(status, cause, "PUT", "namespaces/public/new", {"policies": policies})
        self.assertEqual(self.get(f"{DEFAULT}/policies")["own"], {})
        self.refused(404, "public/new", "GET", "namespaces/public/new")


class PulsarPolicies(BrokerTest):
    NAMESPACE = f"/admin/v2/{DEFAULT}"
    TOPIC = "/admin/v2/persistent/public/default/orders"

    def test_each_is_one_of_braids(self):
        self.api("PUT", ORDERS)
        publish = {"publishThrottlingRateInMsg": 10, "publishThrottlingRateInByte": -1}
        dispatch = {"dispatchThrottlingRateInMsg": -1, "dispatchThrottlingRateInByte": 2048}
        dispatch |= {"relativeToPublishRate": False, "ratePeriodInSecond": 1}
        retention = {"retentionTimeInMinutes": 2, "retentionSizeInMB": -1}
        common = [
            ("retention", retention, {"retention_ms": 120_000, "retention_bytes": -1}),
            ("messageTTL", 7, {"message_ttl_ms": 7000}),
            ("publishRate", publish, {"publish_messages_per_second": 10, "publish_bytes_per_second": -1}),
            ("dispatchRate", dispatch, {"dispatch_messages_per_second": -1, "dispatch_bytes_per_second": 2048}),
        ]
        never = {"allowAutoTopicCreation": False, "topicType": "non-partitioned"}
        of_namespaces = [
            ("deduplication", True, {"deduplication": True}),
            ("autoTopicCreation", never, {"auto_create_topics": False}),
            ("maxTopicsPerNamespace", 3, {"max_topics": 3}),
        ]
        of_topics = [
            ("deduplicationEnabled", False, {"deduplication": False}),
            ("maxMessageSize", 99, {"max_message_bytes": 99}),
        ]
        for base, ours, cases in [(self.NAMESPACE, DEFAULT, of_namespaces), (self.TOPIC, ORDERS, of_topics)]:
            for name, value, own in common + cases:
                self.api("POST", f"{base}/{name}", value)
                self.assertEqual(self.get(f"{base}/{name}"), value)
                self.assertEqual(self.get(f"{ours}/policies")["own"], own)
                self.api("DELETE", f"{base}/{name}")
                self.assertEqual(self.get(f"{ours}/policies")["own"], {})

    def test_the_two_backlog_quotas_are_apart(self):
        self.api("PUT", ORDERS)
        size = {"limitSize": 4096, "limitTime": -1, "policy": "producer_exception"}
        age = {"limitSize": -1, "limitTime": 60, "policy": "consumer_backlog_eviction"}
        for base, ours in [(self.NAMESPACE, DEFAULT), (self.TOPIC, ORDERS)]:
            self.api("POST", f"{base}/backlogQuota", size)
            self.api("POST", f"{base}/backlogQuota?backlogQuotaType=message_age", age)
            self.assertEqual(self.get(f"{base}/backlogQuotaMap"), {"destination_storage": size, "message_age": age})
            self.api("DELETE", f"{base}/backlogQuota?backlogQuotaType=destination_storage")
            self.assertEqual(self.get(f"{ours}/policies")["own"], {"backlog_ms": 60_000, "backlog_ms_action": "evict"})
        self.api("DELETE", f"{self.TOPIC}/backlogQuota?backlogQuotaType=message_age")
        self.assertEqual(self.get(f"{self.TOPIC}/backlogQuotaMap"), {})
        self.assertEqual(self.get(f"{self.TOPIC}/backlogQuotaMap?applied=true"), {"message_age": age})

    def test_what_cannot_be_honoured_is_refused(self):
        partitioned = {"allowAutoTopicCreation": True, "topicType": "partitioned", "defaultNumPartitions": 2}
        for status, cause, name, body in [
            (501, "unsupported", "dispatchRate", {"dispatchThrottlingRateInMsg": 5, "ratePeriodInSecond": 60}),
            (501, "unsupported", "dispatchRate", {"dispatchThrottlingRateInMsg": 5, "relativeToPublishRate": True}),
            (501, "unsupported", "autoTopicCreation", partitioned),
            (400, "unknown member", "publishRate", {"publishRateInMsg": 5}),
            (400, "policy", "backlogQuota", {"limitSize": 5}),
            (412, "above zero", "backlogQuota", {"limitSize": 0, "policy": "producer_exception"}),
        ]:
            self.refused(status, cause, "POST", f"{self.NAMESPACE}/{name}", body)
        self.assertEqual(self.get(f"{DEFAULT}/policies")["own"], {})


class Topics(BrokerTest):
    def test_a_topic_from_creation_to_deletion(self):
        self.api("PUT", ORDERS, {"partitions": 2})
        self.refused(409, "exists", "PUT", ORDERS)
        self.refused(412, "only grow", "PATCH", ORDERS, {"partitions": 1})
        self.api("PATCH", ORDERS, {"partitions": 3})
        self.publish(ORDERS, range(5), partition=2)
        consumer = self.pulsar().subscribe("orders", "s", initial_position=pulsar.InitialPosition.Earliest)
        topic = self.get(ORDERS)
        self.assertEqual([topic[name] for name in ("messages", "subscriptions", "consumers", "lag")], [5, 1, 1, 5])
        self.assertEqual([each["end"] for each in topic["partition_details"]], [0, 0, 5])
        self.assertEqual(self.api("POST", f"{ORDERS}/purge"), {"purged": 5})
        self.assertEqual(self.api("POST", f"{ORDERS}/purge"), {"purged": 0})
        self.assertEqual(self.get(ORDERS)["lag"], 0)
        self.refused(409, "in use", "DELETE", ORDERS)
        consumer.close()
        self.eventually(204, lambda: self.exchange("DELETE", ORDERS)[0])
        self.refused(404, "orders", "GET", ORDERS)

    def test_pages_hold_each_topic_once_in_any_order(self):
        for number in range(7):
            self.publish(f"topics/public/default/t{number}", range(1 + number % 3))
        for order, expected in [("name", "0123456"), ("messages", "2514036")]:
            names, page = [], {"next": ""}
            while "next" in page:
                page = self.get(f"topics?sort={order}&limit=3&after={page['next']}")
                names += [topic["name"][1] for topic in page["topics"]]
                self.assertEqual(page["total"], 7)
            self.assertEqual("".join(names), expected)
        self.refused(400, "sort", "GET", "topics?sort=size")
        self.refused(400, "after", "GET", "topics?after=t3")
        self.refused(404, "no/such", "GET", "topics?namespace=no/such")

    def test_any_name_can_be_reached_by_its_encoded_name(self):
        for encoded in ["a%2Fb%20c%2Bd%3F%25", "%FF%00", "%2E%2E"]:
            self.api("PUT", f"topics/public/default/{encoded}")
            (topic,) = self.get("topics")["topics"]
            self.assertEqual(topic["encoded_name"], encoded)
            self.api("DELETE", f"topics/public/default/{encoded}")

    def test_a_private_topic_shows_only_when_asked_for(self):
        self.amqp("declare-queue", "-q", "plain")
        self.api("PUT", "topics/public/default/live?private_to=native")
        listed = [(each["name"], each.get("private_to")) for each in self.get("topics?private=true")["topics"]]
        self.assertEqual(listed, [("live", "native"), ("plain", None)])
        self.assertEqual(self.get("topics")["total"], 1)
        self.refused(405, "amqp", "PUT", "topics/public/default/x?private_to=amqp")

    def test_a_large_measurement_is_reused_unless_a_fresh_one_is_asked_for(self):
        self.api("PUT", ORDERS, {"partitions": 300})
        first = self.get("topics")
        self.publish(ORDERS, ["x"])
        second = self.get("topics")
        self.assertEqual(second["topics"][0]["messages"], int(second["as_of"] != first["as_of"]))
        self.assertEqual(self.get("topics?fresh=true")["topics"][0]["messages"], 1)


class Readers(BrokerTest):
    NAMES = {
        "kafka_group": "billing",
        "amqp_queue": "orders",
        "mqtt_session": "tracker",
        "pulsar_subscription": "audit",
    }

    def setUp(self):
        """Each has read none of 10 messages, but for the group, which has read 2."""
        super().setUp()
        self.amqp("declare-queue", "-d", "-q", "orders")
        self.mosquitto("sub", "-c", "-i", "tracker", "-t", "orders/#", "-E")
        self.act("create", name="audit")
        for number in range(10):
            self.publish(ORDERS, [number], timestamp=1000 * number)
        self.assertEqual(self.read("kafka_group", 2), ["0", "1"])

    def act(self, verb, **body):
        return self.api("POST", f"{ORDERS}/subscriptions/{verb}", body)

    def lags(self):
        return {each["kind"]: each["lag"] for each in self.get("subscriptions")["subscriptions"]}

    def read(self, kind, count):
        if kind == "kafka_group":
            options = ["-X", "auto.offset.reset=earliest", "-X", "fetch.wait.max.ms=20"]
            return self.kcat(*options, "-c", str(count), "-G", "billing", "orders")
        if kind == "amqp_queue":
            return [value for _ in range(count) for value in self.amqp("get", "-q", "orders")]
        if kind == "mqtt_session":
            return self.mosquitto("sub", "-c", "-i", "tracker", "-t", "orders/#", "-C", str(count))
        consumer = self.pulsar().subscribe("orders", "audit")
        return [consumer.receive(60_000).data().decode() for _ in range(count)]

    def test_all_protocols_are_in_one_list(self):
        listed = self.get("subscriptions?namespace=public/default&topic=orders&details=true")["subscriptions"]
        self.assertEqual({each["kind"]: each["short_name"] for each in listed}, self.NAMES)
        self.assertEqual([each["lag"] for each in listed], [10, 10, 10, 8])
        self.assertEqual([each["positions"][0]["position"] for each in listed], [0, 0, 0, 2])
        self.assertEqual(self.get("subscriptions?name=tracker")["total"], 1)
        self.assertEqual(self.get("subscriptions?kind=share_group")["total"], 0)

    def test_each_kind_skips_and_rewinds_and_its_client_goes_on_from_there(self):
        for kind, name in self.NAMES.items():
            with self.subTest(kind):
                before = self.lags()[kind]
                self.assertEqual(self.act("skip", name=name, count=3)["skipped"], 3)
                page = self.get(f"{ORDERS}/messages?subscription={name}")
                self.assertEqual(values(page), texts(range(13 - before, 10)))
                self.assertEqual(self.act("skip", name=name, all=True)["skipped"], before - 3)
                self.assertEqual(self.act("seek", name=name, to="earliest", dry_run=True)["lag"], 10)
                self.assertEqual(self.lags()[kind], 0)
                self.assertEqual(self.act("seek", name=name, to="offset", offset=1)["lag"], 9)
                moved = self.act("seek", name=name, to="time", time=6500)
                self.assertEqual((moved["lag_before"], moved["lag"]), (9, 3))
                self.assertEqual(moved["positions"], [{"partition": 0, "from": 1, "to": 7}])
                self.assertEqual(self.read(kind, 3), ["7", "8", "9"])

    def test_acknowledging_never_goes_back_or_past_the_end(self):
        path = f"{ORDERS}/subscriptions/acknowledge"

        def through(name, offset):
            return {"name": name, "through": [{"partition": 0, "offset": offset}]}

        for name in ("billing", "orders", "audit"):
            self.api("POST", path, through(name, 5))
            self.api("POST", path, through(name, 3))
            self.refused(412, "offset 10", "POST", path, through(name, 10))
        self.refused(405, "tracker", "POST", path, through("tracker", 5))
        self.assertEqual(self.lags(), {"mqtt_session": 10, "kafka_group": 4, "amqp_queue": 4, "pulsar_subscription": 4})

    def test_an_unclear_request_moves_nobody(self):
        self.act("create", name="billing", **{"from": "earliest"})
        before = self.get("subscriptions")["subscriptions"]
        for status, cause, verb, body in [
            (409, "kind", "skip", {"name": "billing", "all": True}),
            (404, "nobody", "skip", {"name": "nobody", "all": True}),
            (400, "count or all", "skip", {"name": "audit"}),
            (400, "offset", "seek", {"name": "audit", "to": "latest", "offset": 3}),
            (412, "0 to 10", "seek", {"name": "audit", "to": "offset", "offset": 11}),
            (400, "dryrun", "seek", {"name": "audit", "to": "latest", "dryrun": True}),
            (405, "own protocol", "delete", {"name": "orders"}),
            (409, "exists", "create", {"name": "audit"}),
            (412, "another protocol", "create", {"name": "kafka-group://x"}),
        ]:
            self.refused(status, cause, "POST", f"{ORDERS}/subscriptions/{verb}", body)
        self.assertEqual(self.get("subscriptions")["subscriptions"], before)
        self.act("delete", name="billing", kind="pulsar_subscription")
        self.assertEqual(self.get("subscriptions?name=billing")["subscriptions"][0]["kind"], "kafka_group")

    def test_a_group_with_members_moves_only_by_force(self):
        settings = {"bootstrap.servers": self.addresses["kafka"], "group.id": "billing", "enable.auto.commit": False}
        consumer = confluent_kafka.Consumer(settings | {"heartbeat.interval.ms": 100, "log_level": 0})
        self.addCleanup(consumer.close)
        consumer.subscribe(["orders"])
        self.assertEqual([message.offset() for message in consumer.consume(8, PATIENCE)], list(range(2, 10)))
        self.refused(409, "force", "POST", f"{ORDERS}/subscriptions/seek", {"name": "billing", "to": "earliest"})
        self.act("seek", name="billing", to="earliest", force=True)
        self.assertEqual(consumer.poll(PATIENCE).value(), b"0")

    def test_shared_readers_go_by_their_own_names(self):
        self.mosquitto("sub", "-c", "-i", "member", "-t", "$share/team/orders/#", "-E")
        self.publish(ORDERS, ["x"])
        settings = {"bootstrap.servers": self.addresses["kafka"], "group.id": "a/b", "log_level": 0}
        consumer = confluent_kafka.ShareConsumer(settings)
        self.addCleanup(consumer.close)
        consumer.subscribe(["orders"])

        def further():
            consumer.poll(0.05)
            listed = self.get("subscriptions")["subscriptions"]
            return {(each["kind"], each["short_name"]) for each in listed} - set(self.NAMES.items())

        self.eventually({("share_group", "a/b"), ("mqtt_session", "$share/team/orders/#")}, further)

    def test_a_subscription_with_a_consumer_goes_only_by_force(self):
        self.pulsar().subscribe("orders", "audit", consumer_name="worker")
        (listed,) = self.get("subscriptions?name=audit&details=true")["subscriptions"]
        self.assertEqual([(each["name"], each["protocol"]) for each in listed["members"]], [("worker", "native")])
        self.refused(409, "force", "POST", f"{ORDERS}/subscriptions/delete", {"name": "audit"})
        self.act("delete", name="audit", force=True)


class Messages(BrokerTest):
    def walk(self, query, start=""):
        page = self.get(f"{ORDERS}/messages?{query}&{start}")
        found = page["messages"]
        while page["more"]:
            page = self.get(f"{ORDERS}/messages?{query}&cursor={page['next']}")
            found += page["messages"]
        return {"messages": found}

    def test_pages_in_both_directions_hold_each_message_once(self):
        self.api("PUT", ORDERS, {"partitions": 3})
        for first in range(0, 35, 5):
            self.publish(ORDERS, range(first, first + 5), partition=first % 3, timestamp=first)
        forward = self.walk("limit=1000")
        self.assertEqual(sorted(map(int, values(forward))), list(range(35)))
        times = [message["stored_at"] for message in forward["messages"]]
        self.assertEqual(times, sorted(times))
        for limit in (1, 4, 5):
            self.assertEqual(self.walk(f"limit={limit}"), forward)
            self.assertEqual(values(self.walk(f"limit={limit}&direction=backward")), values(forward)[::-1])
        self.assertEqual(sorted(values(self.walk("limit=3", "time=25"))), texts(range(25, 35)))
        page = self.get(f"{ORDERS}/messages?partition=0&offset=3&limit=3")
        self.assertEqual(values(page), ["3", "4", "15"])
        self.assertEqual(
            values(self.walk("partition=0&direction=backward", f"cursor={page['previous']}")), ["2", "1", "0"]
        )
        self.api("POST", f"{ORDERS}/purge")
        self.assertEqual(values(self.walk("partition=0", f"cursor={page['next']}")), [])
        for query in ("cursor=1.2.3.4", "cursor=x", "cursor=-1", "from=latest&offset=1"):
            self.refused(400, "cursor", "GET", f"{ORDERS}/messages?{query}")

    def test_a_wait_ends_with_a_message_or_its_time(self):
        self.publish(ORDERS, ["old"])
        empty = self.get(f"{ORDERS}/messages?from=latest&wait_ms=20")
        self.assertEqual((empty["messages"], empty["more"]), ([], False))
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(self.get, f"{ORDERS}/messages?cursor={empty['next']}&wait_ms=30000")
            self.kcat("-P", "-t", "orders", stdin="new\n")
            self.assertEqual(values(waiting.result()), ["new"])

    def test_only_committed_messages_show_and_none_is_passed_over(self):
        self.api("PUT", ORDERS)
        settings = {"bootstrap.servers": self.addresses["kafka"], "transactional.id": "t", "log_level": 0}
        producer = confluent_kafka.Producer(settings)
        producer.init_transactions(PATIENCE)
        for value, end in [("aborted", producer.abort_transaction), ("committed", producer.commit_transaction)]:
            producer.begin_transaction()
            producer.produce("orders", value)
            producer.flush(PATIENCE)
            during = self.get(f"{ORDERS}/messages?from=latest")
            self.assertEqual(values(self.walk("limit=1")), [])
            end(PATIENCE)
        self.assertEqual(values(self.get(f"{ORDERS}/messages?cursor={during['next']}&wait_ms=30000")), ["committed"])
        self.assertEqual(values(self.walk("limit=1&direction=backward")), ["committed"])
        self.refused(404, "no committed message", "GET", f"{ORDERS}/messages/0/0")

    def test_large_messages_end_a_page_early(self):
        for digit in "123":
            self.publish(ORDERS, [digit * (5 << 20)])
        page = self.get(f"{ORDERS}/messages?max_bytes=16777216")
        self.assertEqual((len(page["messages"]), page["more"], page["next"]), (2, True, "2"))

    def test_bytes_come_back_as_they_went_in(self):
        binary = {"base64": base64.b64encode(b"\xff\x00\x01").decode()}
        headers = [{"name": "h", "value": binary}, {"name": "none"}]
        self.api(
            "POST", f"{ORDERS}/messages?create=true", {"messages": [{"key": "", "value": "aé"}, {"headers": headers}]}
        )
        first, second = self.get(f"{ORDERS}/messages")["messages"]
        self.assertEqual((first["key"], first["value"]), ({"text": "", "size": 0}, {"text": "aé", "size": 3}))
        self.assertEqual([each.get("value") for each in second["headers"]], [binary | {"size": 3}, None])
        self.assertFalse({"key", "value"} & set(second))
        cut = self.get(f"{ORDERS}/messages/0/0?max_bytes=2")["message"]["value"]
        self.assertEqual(cut, {"text": "a", "size": 3, "truncated": True})
        self.refused(412, "cut short", "POST", f"{ORDERS}/messages", {"messages": [{"value": cut}]})
        self.refused(404, "offset 2", "GET", f"{ORDERS}/messages/0/2")
        self.refused(404, "offset 9", "GET", f"{ORDERS}/messages/0/9")

    def test_one_record_shows_as_each_protocol_gets_it(self):
        self.mosquitto("pub", "-t", "orders/eu", "-m", "hello")
        shown = self.get(f"{ORDERS}/messages/0/0")
        self.assertEqual((shown["message"]["protocol"], shown["message"]["subject"]), ("mqtt", "orders/eu"))
        payloads = {view["protocol"]: view["payload"]["text"] for view in shown["views"]}
        self.assertEqual(payloads, dict.fromkeys(["amqp", "kafka", "mqtt", "native"], "hello"))

    def test_a_key_and_a_subject_work_as_a_clients_do(self):
        self.api("PUT", ORDERS, {"partitions": 8})
        self.kcat("-P", "-t", "orders", "-k", "customer-7", "-X", "partitioner=murmur2_random", stdin="first\n")
        (earlier,) = self.get(f"{ORDERS}/messages")["messages"]
        self.assertEqual(
            self.publish(ORDERS, ["x"], key="customer-7"), [{"partition": earlier["partition"], "offset": 1}]
        )
        self.publish(ORDERS, ["kept"], subject="orders/eu", retain=True)
        self.assertEqual(self.mosquitto("sub", "-t", "orders/+", "-v", "-C", "1"), ["orders/eu", "kept"])

    def test_one_bad_message_stores_none(self):
        self.refused(404, "orders", "POST", f"{ORDERS}/messages", {"messages": [{}]})
        self.api("PUT", ORDERS, {"policies": {"max_message_bytes": 10}})
        for status, cause, message in [
            (412, "limit of 10", {"value": "x" * 11}),
            (412, "not stored in", {"subject": "other/eu"}),
            (412, "no MQTT topic name", {"subject": "orders/#"}),
            (412, "partition", {"partition": 1}),
            (400, "base64", {"value": {"base64": "!"}}),
            (400, "message 2", {"payload": "x"}),
        ]:
            self.refused(status, cause, "POST", f"{ORDERS}/messages", {"messages": [{"value": "good"}, message]})
        self.refused(412, "10000", "POST", f"{ORDERS}/messages", {"messages": [{}] * 10_001})
        self.assertEqual(self.get(ORDERS)["messages"], 0)


class Doctor(BrokerTest):
    settings = ("retention.check_interval=100ms",)

    def findings(self):
        return {each["code"]: each for each in self.get("doctor")["findings"] if each["code"] != "disk_low"}

    def subscribe(self, name):
        self.api("POST", f"{ORDERS}/subscriptions/create", {"name": name})

    def test_it_names_the_subscription_that_pins_the_disk(self):
        self.api("PUT", ORDERS)
        self.assertEqual(self.findings(), {})
        self.subscribe("old one")
        for _ in range(3):
            self.publish(ORDERS, ["x" * (6 << 20)])
        self.subscribe("current")
        self.assertEqual(list(self.findings()), ["no_consumers"])
        self.api("PATCH", f"{ORDERS}/policies", {"retention_ms": 0})
        pinned = self.findings()["pins_disk"]
        self.assertEqual(
            pinned["message"],
            'The Pulsar subscription "old one" of topic "public/default/orders" keeps 18.0 MiB on disk that retention '
            "would have removed, because 3 messages wait for it.",
        )
        self.assertEqual(
            pinned["command"],
            "braid subscriptions skip public/default/orders 'old one' --kind pulsar_subscription --all",
        )
        self.api("POST", f"{ORDERS}/subscriptions/skip", {"name": "old one", "all": True})
        self.eventually(0, lambda: self.get(ORDERS)["bytes"])
        self.assertEqual(self.findings(), {})

    def test_quotas_show_before_and_when_they_are_reached(self):
        quotas = {"max_topics": 1, "max_connections": 1, "backlog_bytes": 10_000, "backlog_bytes_action": "refuse"}
        self.api("PATCH", f"{DEFAULT}/policies", quotas)
        self.api("PUT", ORDERS)
        self.subscribe("it's")
        self.publish(ORDERS, ["x" * 9000])
        self.assertEqual(self.findings()["backlog_near_quota"]["severity"], "warning")
        self.publish(ORDERS, ["x" * 2000])
        self.refused(429, "quota", "POST", f"{ORDERS}/messages", {"messages": [{"value": "x"}]})
        self.pulsar().subscribe("orders", "another")
        found = self.findings()
        self.assertNotIn("command", found["backlog_at_quota"])
        critical = [code for code, each in found.items() if each["severity"] == "critical"]
        self.assertEqual(critical, ["backlog_at_quota", "connections_near_quota", "topics_near_quota"])
        self.assertEqual(list(found)[:3], critical)

    def test_a_group_that_retention_overtook(self):
        self.publish(ORDERS, range(5))
        self.kcat("-X", "auto.offset.reset=earliest", "-c", "2", "-G", "billing", "orders")
        self.api("POST", f"{ORDERS}/purge")
        self.assertIn("had not read 3 messages", self.findings()["group_missed_messages"]["message"])

    def test_findings_of_one_kind_are_bounded(self):
        self.api("PUT", ORDERS)
        for number in range(23):
            self.subscribe(f"s{number}")
        self.publish(ORDERS, ["x"])
        report = self.get("doctor")
        self.assertEqual(
            (report["omitted"], report["checked"]), (3, {"topics": 1, "subscriptions": 23, "broker": True})
        )

    def test_a_certificate_that_expires_and_a_disk_that_is_not_synced(self):
        key, certificate = self.directory / "key.pem", self.directory / "certificate.pem"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=test -days 10"
        self.tool(*request.split(), "-keyout", key, "-out", certificate)
        self.start(f"mqtt.tls.certificate={certificate}", f"mqtt.tls.key={key}", "storage.sync=false")
        found = self.findings()
        self.assertEqual(list(found), ["certificate_expiring", "sync_off"])
        self.assertRegex(found["certificate_expiring"]["message"], 'listener "mqtt" .* expires in (9|10) days')


class Broker(BrokerTest):
    def test_it_serves_its_description_and_its_state(self):
        self.assertEqual(self.get("openapi.json"), DESCRIPTION)
        self.kcat("-P", "-t", "orders", stdin="1\n2\n3\n")
        overview = self.get("overview")
        self.assertEqual([overview["counts"][name] for name in ("tenants", "topics", "partitions")], [1, 1, 1])
        self.assertEqual({each["protocol"]: each["messages_in"] for each in overview["protocols"]}["kafka"], 3)
        self.assertEqual(
            {each["name"]: each["address"] for each in overview["listeners"]}["amqp"], self.addresses["amqp"]
        )
        for path in ("/health", "/ready", "/metrics"):
            self.assertTrue(self.get(path))

    def test_a_connection_is_listed_and_closed(self):
        self.pulsar().create_producer("orders").send(b"x")
        (connection,) = self.get("connections?protocol=native")["connections"]
        self.assertEqual((connection["namespace"], connection["messages_in"]), ("public/default", 1))
        self.assertEqual(self.get("connections?protocol=mqtt")["total"], 0)
        self.api("DELETE", f"connections/{connection['id']}")
        self.eventually(404, lambda: self.exchange("DELETE", f"connections/{connection['id']}")[0])


class Access(BrokerTest):
    def setUp(self):
        super().setUp()
        self.api("PUT", "users/ops", {"password": "first", "superuser": True})
        self.login = "ops:first"

    def test_a_tenant_sees_only_its_own(self):
        for tenant in ("acme", "globex"):
            self.api("PUT", f"tenants/{tenant}", {"admins": [f"{tenant}-admin"]})
            self.api("PUT", f"namespaces/{tenant}/prod")
            self.api("PUT", f"topics/{tenant}/prod/{tenant}-orders")
            self.api("POST", f"topics/{tenant}/prod/{tenant}-orders/subscriptions/create", {"name": "s"})
            self.publish(f"topics/{tenant}/prod/{tenant}-orders", ["x"])
        self.api("PUT", "users/acme-admin", {"password": "second", "namespace": "acme/prod"})
        self.login = "acme-admin:second"
        for path in ("tenants", "namespaces", "topics", "subscriptions", "doctor"):
            text = json.dumps(self.get(path))
            self.assertTrue("acme" in text and "globex" not in text, text)
        overview = self.get("overview")
        self.assertEqual((overview["counts"]["topics"], overview["monitors"], "disk" in overview), (1, False, False))
        for path in ("namespaces/globex/prod", "namespaces/globex/none", "topics?namespace=globex/prod"):
            self.refused(403, "acme-admin", "GET", path)
        self.refused(403, "", "PATCH", "namespaces/acme/prod/policies", {"max_topics": 9})
        self.refused(403, "quotas", "PUT", "namespaces/acme/test", {"policies": {"max_topics": 9}})
        self.api("PUT", "namespaces/acme/test", {"policies": {"retention_ms": 9}})
        self.login = None
        self.refused(401, "", "GET", "overview")

    def test_users_and_permissions_have_their_described_shapes(self):
        self.api("PUT", "users/app", {"password": "second"})
        self.api("PATCH", "users/app", {"namespace": "public/default"})
        self.assertEqual([user["name"] for user in self.get("users")["users"]], ["app", "ops"])
        self.assertEqual(self.get("users/app")["namespace"], "public/default")
        permission = {"user": "app", "namespace": "public/default", "actions": ["produce"]}
        self.api("POST", "permissions/grant", permission)
        self.assertEqual(len(self.get("permissions?user=app")["permissions"]), 1)
        self.assertEqual(self.api("POST", "permissions/revoke", permission), {"removed": 1})
        self.api("PUT", ORDERS)
        for base in (PulsarPolicies.NAMESPACE, PulsarPolicies.TOPIC):
            self.api("POST", f"{base}/permissions/app", ["consume"])
            self.assertEqual(self.get(f"{base}/permissions"), {"app": ["consume"]})
            self.api("DELETE", f"{base}/permissions/app")
        token = self.api("POST", "tokens", {"user": "app"})["token"]
        self.login = f"app:{token}"
        self.assertEqual(self.get("me")["name"], "app")
        self.login = "ops:first"
        self.api("DELETE", "users/app")
        definitions = {"permissions": [{"user": "ann", "vhost": "/", "configure": "", "write": "", "read": ".*"}]}
        salt, digest = (base64.b64encode(bytes(size)) for size in (12, 64))
        for kind, users, content in [
            ("rabbitmq", 0, json.dumps(definitions).encode()),
            ("mosquitto-passwords", 1, b"ann:$7$101$%s$%s\n" % (salt, digest)),
            ("mosquitto-acl", 0, b"user ann\ntopic read a/#\n"),
        ]:
            self.assertEqual(self.api("POST", f"imports/{kind}?dry_run=true", content)["users"], users)


class Coverage(unittest.TestCase):
    def test_every_described_route_was_seen_to_succeed(self):
        self.assertEqual(OPERATIONS - SUCCEEDED, set(), "these are described, but no test has seen them succeed")


def load_tests(loader, _found, _pattern):
    classes = [Tenancy, PulsarPolicies, Topics, Readers, Messages, Doctor, Broker, Access, Coverage]
    return unittest.TestSuite(map(loader.loadTestsFromTestCase, classes))
