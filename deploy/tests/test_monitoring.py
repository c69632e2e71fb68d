"""/metrics as real clients move it, and the files and the page that name its metrics."""

import json
import re
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

import confluent_kafka
import pulsar
from certificates import issue
from example import run
from process import OPS, SECURED, Broker, wait_for

ROOT = Path(__file__).resolve().parents[2]
SAMPLE = re.compile(r'(braid_[a-z_]+)(\{[a-z]+="[^"\\]*"(,[a-z]+="[^"\\]*")*\})? -?[0-9][0-9.e+-]*')


def queries():
    rules = (ROOT / "deploy/monitoring/alerts.yml").read_text()
    dashboard = json.loads((ROOT / "deploy/monitoring/grafana.json").read_text())
    targets = [target for panel in dashboard["panels"] for target in panel.get("targets", [])]
    alerts = re.findall(r"expr: (.*)\n(?:.*\n)+? +summary: (.*)", rules)
    assert len(alerts) == rules.count("- alert:") and targets
    return [*alerts, *((target["expr"], target["legendFormat"]) for target in targets)]


def labels_by_name(metrics):
    served = {}
    for series in metrics:
        served.setdefault(series.partition("{")[0], []).append(dict(re.findall(r'(\w+)="(.*?)"', series)))
    return served


class Names(unittest.TestCase):
    def setUp(self):
        files = Path(self.enterContext(tempfile.TemporaryDirectory()))
        issue(files, "own", None)
        tls = [f"mqtt.tls.certificate={files / 'own.crt'}", f"mqtt.tls.key={files / 'own.key'}"]
        self.broker = Broker(self, *SECURED, *tls)
        self.assertEqual(self.broker.ask("GET", "/metrics", login=(OPS[0], "wrong"))[0], 401)
        self.served = labels_by_name(self.broker.metrics())

    def test_alerts_and_panels_use_only_metrics_and_labels_that_are_served(self):
        for query, text in queries():
            with self.subTest(query):
                known = {"instance"}
                for name, matchers in re.findall(r"(braid_\w+)(\{.*?\})?", query):
                    self.assertIn(name, self.served)
                    known |= set(self.served[name][0])
                    for label, values in re.findall(r'(\w+)=~?"([^$].*?)"', matchers):
                        self.assertLessEqual(set(values.split("|")), {each[label] for each in self.served[name]})
                grouped = ", ".join(re.findall(r"(?:by|without) \((.*?)\)", query))
                used = re.findall(r"\w+", grouped) + re.findall(r"\{\{(?: \$labels\.)?(\w+)", text)
                self.assertLessEqual(set(used), known)

    def test_the_manual_lists_exactly_the_metrics_and_the_reasons_for_drops(self):
        page = (ROOT / "docs/monitoring.md").read_text()
        self.assertEqual(set(re.findall(r"`(braid_\w+)`", page)), set(self.served))
        reasons = re.findall(r"^\| `(\w+)` \|", page.split("### Dropped messages")[1].split("\n## ")[0], re.MULTILINE)
        self.assertCountEqual(reasons[1:], [each["reason"] for each in self.served["braid_messages_dropped_total"]])

    def test_each_family_is_declared_once_before_its_samples(self):
        before, *families = self.broker.ask("GET", "/metrics", login=OPS)[1].split("# HELP ")
        self.assertEqual((before, len(families)), ("", len(self.served)))
        for family in families:
            explanation, kind, *samples = family.splitlines()
            name = explanation.split()[0]
            self.assertEqual(kind, f"# TYPE {name} {'counter' if name.endswith('_total') else 'gauge'}")
            self.assertEqual({SAMPLE.fullmatch(sample)[1] for sample in samples}, {name})
            self.assertEqual(len({sample.rpartition(" ")[0] for sample in samples}), len(samples))


class Values(unittest.TestCase):
    def test_traffic_lag_and_drops_of_four_protocols(self):
        broker = Broker(self)
        amqp = f"--url=amqp://{broker.address('amqp')}"
        mqtt = ["-h", "127.0.0.1", "-p", str(broker.ports["mqtt"]), "-q", "1", "-t", "orders"]
        run("amqp-declare-queue", amqp, "-d", "-q", "orders")
        quiet = pulsar.ConsoleLogger(pulsar.LoggerLevel.Error)
        client = self.enterContext(closing(pulsar.Client(f"pulsar://{broker.address('native')}", logger=quiet)))
        client.subscribe("orders", "attended")
        run("mosquitto_pub", *mqtt, "-m", "a", "--repeat", "3")
        client.subscribe("orders", "abandoned").close()
        client.create_producer("orders").send(b"b")
        run("mosquitto_sub", *mqtt, "-c", "-i", "tracker", "-E")
        run("amqp-publish", amqp, "-r", "orders", "-b", "c")
        run("amqp-publish", amqp, "-r", "nowhere", "-b", "d")
        run("amqp-get", amqp, "-q", "orders")
        with closing(
            confluent_kafka.Consumer({"bootstrap.servers": broker.address("kafka"), "group.id": "billing"})
        ) as group:
            group.commit(offsets=[confluent_kafka.TopicPartition("orders", 0, 2)], asynchronous=False)

        expected = {
            'braid_messages_in_total{protocol="mqtt"}': 3,
            'braid_messages_in_total{protocol="native"}': 1,
            'braid_messages_in_total{protocol="kafka"}': 0,
            'braid_messages_out_total{protocol="amqp"}': 1,
            'braid_messages_dropped_total{reason="unroutable"}': 1,
            'braid_messages_dropped_total{reason="expired"}': 0,
            'braid_lag_messages{kind="amqp_queue"}': 4,
            'braid_lag_messages{kind="kafka_group"}': 3,
            'braid_lag_messages{kind="mqtt_session"}': 1,
            'braid_lag_messages{kind="pulsar_subscription"}': 7,
            'braid_lag_max_messages{kind="pulsar_subscription"}': 5,
            'braid_lag_unattended_messages{kind="pulsar_subscription"}': 2,
            'braid_subscriptions{kind="pulsar_subscription"}': 2,
            'braid_namespace_lag_messages{namespace="public/default"}': 15,
            "braid_lag_known": 1,
            "braid_disk_full": 0,
            "braid_secured": 0,
        }
        wait_for("the acknowledgement", lambda: broker.metrics()['braid_lag_messages{kind="amqp_queue"}'] < 5)
        metrics = broker.metrics()
        self.assertEqual({series: metrics[series] for series in expected}, expected)
        self.assertTrue(0 < metrics["braid_disk_free_bytes"] <= metrics["braid_disk_bytes"])
        self.assertTrue(
            0 < metrics['braid_namespace_stored_bytes{namespace="public/default"}'] < metrics["braid_data_bytes"]
        )

    def test_only_a_monitor_may_scrape_and_anyone_may_probe(self):
        broker = Broker(self, *SECURED, "storage.min_free=1000TiB")
        broker.add_user("app", "app-password")
        broker.add_user("prometheus", "prometheus-password", namespace="*", kind="broker", actions=["describe"])
        logins = [None, ("app", "app-password"), ("prometheus", "prometheus-password")]
        answers = [broker.ask("GET", "/metrics", login=login) for login in logins]
        self.assertEqual([status for status, _ in answers], [401, 403, 200])
        for line in (
            "braid_disk_full 1",
            "braid_secured 1",
            'braid_namespace_stored_bytes{namespace="public/default"} 0',
        ):
            self.assertIn(line, answers[2][1].splitlines())
        self.assertEqual([broker.ask("GET", path) for path in ("/health", "/ready")], [(200, "ok")] * 2)
