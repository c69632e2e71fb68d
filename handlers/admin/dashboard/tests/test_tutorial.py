"""The tutorial of docs/dashboard.md, click by click and with its own commands."""

import re
from urllib.error import HTTPError

import pulsar
from broker import PATIENCE, ROOT, numbers, run
from browser import DashboardCase
from playwright.sync_api import expect

TUTORIAL = re.search(r"^## Tutorial\n(.*?)^## ", (ROOT / "docs/dashboard.md").read_text(), re.DOTALL | re.MULTILINE)[1]
TRAFFIC, READ_AGAIN = re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL)
KAFKA_FUNCTION = re.match(r".*?\n}\n", TRAFFIC, re.DOTALL)[0]
PASSWORDS = {"ops": "zwölf Boxkämpfer: 12", "acme-app": "an acme $ecret", "globex-app": "a globex secret"}


class Tutorial(DashboardCase):
    def as_user(self, name):
        return self.broker.as_user(name, PASSWORDS[name])

    def shell(self, script):
        ports = {"9092": "kafka", "5672": "amqp", "1883": "mqtt"}
        script = re.sub("|".join(ports), lambda port: self.broker.port(ports[port[0]]), script)
        return run("bash", "-euo", "pipefail", "-c", script, environment={"PASSWORD": PASSWORDS["acme-app"]})

    def test_from_an_open_broker_to_a_rewound_group(self):
        self.secure_the_broker()
        for tenant in ("acme", "globex"):
            self.add_tenant(tenant)
        self.shell(TRAFFIC)
        self.find_who_is_behind()
        self.rewind_billing()
        bold = {" ".join(label.split()) for label in re.findall(r"\*\*(.*?)\*\*", TUTORIAL, re.DOTALL)}
        self.assertEqual(bold - self.ui.labels_used, set())
        self.look_as_the_other_tenant()

    def secure_the_broker(self):
        ui = self.ui
        ui.open()
        ui.press("Secure this broker")
        ui.fill({"Password": PASSWORDS["ops"], "The same again": PASSWORDS["ops"]})
        ui.confirm("Create and sign in", "The broker is secured.")
        expect(ui.page.locator(".account")).to_contain_text("ops")
        expect(ui.main).not_to_contain_text("This broker is open")
        with self.assertRaisesRegex(HTTPError, "401"):
            self.broker.api("GET", "topics")

    def add_tenant(self, tenant):
        ui, namespace, user = self.ui, f"{tenant}/prod", f"{tenant}-app"
        ui.menu("Tenants")
        ui.press("New tenant")
        ui.fill({"Name": tenant, "First namespace": "prod"})
        ui.confirm("Create", f"Created {tenant}.")

        ui.follow(namespace)
        ui.press("Edit policies")
        ui.fill({"Messages published per second": "1000", "Backlog size": "100 MiB"})
        ui.confirm("Save", f"Saved the policies of {namespace}.")
        own = self.as_user("ops").api("GET", f"namespaces/{namespace}/policies")["own"]
        self.assertEqual((own["publish_messages_per_second"], own["backlog_bytes"]), (1000, 104_857_600))

        ui.menu("Users")
        ui.press("New user")
        password = PASSWORDS[user]
        ui.fill({"Name": user, "Password": password, "The same again": password, "Default namespace": namespace})
        ui.confirm("Create", f"Created {user}.")
        expect(ui.row(user, "Permissions").locator(".badge")).to_have_text(["produce", "consume", "create"])

    def find_who_is_behind(self):
        ui = self.ui
        ui.menu("Readers")
        expect(ui.column(1)).to_have_text(["trackerMQTT session", "ordersAMQP queue", "billingKafka group"])
        expect(ui.column(3)).to_have_text(["100", "40", "10"])
        ui.follow("tracker")
        expect(ui.card("Consumers")).to_contain_text("None is connected")
        ui.follow("Waiting messages")
        expect(ui.column(5)).to_have_text([str(number) for number in range(1, 26)])

    def rewind_billing(self):
        ui = self.ui
        ui.menu("Readers")
        ui.press("Rewind billing")
        expect(ui.dialog).to_contain_text("Its lag would go from 10 to 100 messages.")
        self.assertEqual(self.as_user("ops").api("GET", "subscriptions?name=billing")["subscriptions"][0]["lag"], 10)
        ui.confirm("Rewind", "Its lag is now 100 messages.")
        self.assertEqual(self.shell(KAFKA_FUNCTION + READ_AGAIN), numbers(1, 100))
        expect(ui.row("billing").locator(".lag")).to_have_text("0")

    def look_as_the_other_tenant(self):
        ui = self.ui
        with self.as_user("globex-app").pulsar() as client:
            topic = "persistent://globex/prod/invoices"
            consumer = client.subscribe(topic, "ledger")
            client.create_producer(topic).send(b"paid")
            self.assertEqual(consumer.receive(PATIENCE * 1000).data(), b"paid")
            with self.assertRaises(pulsar.AuthorizationError):
                client.subscribe("persistent://acme/prod/orders", "spy")

        ui.press("Sign out")
        ui.sign_in("globex-app", PASSWORDS["globex-app"])
        ui.menu("Readers")
        expect(ui.column(1)).to_have_text(["ledgerPulsar subscription"])
        for page, own in {
            "Overview": "ledger",
            "Topics": "invoices",
            "Connections": "Connections",
            "Tenants": "globex/prod",
            "Users": "globex-app",
        }.items():
            ui.menu(page)
            expect(ui.main).to_contain_text(own)
            expect(ui.main).not_to_contain_text(re.compile("acme|orders|tracker|may not see"))
        ui.open("topic", namespace="acme/prod", topic="orders")
        expect(ui.main).to_contain_text("You may not see this")
