"""What clients call things, and what they send, is shown as text."""

import re
from urllib.parse import quote

from broker import in_background
from browser import DashboardCase
from playwright.sync_api import Error, expect

MARKUP = "<img src=x onerror=alert(1)><i id=x>&amp;\"'"
SCRIPT = "</pre><script>alert(1)</script>"
PROTOCOLS = ["Kafka", "AMQP", "MQTT", "Pulsar"]


class Text(DashboardCase):
    def assert_shown(self, text, within=None):
        expect(within or self.ui.main).to_contain_text(text)
        expect(self.ui.page.locator("body :is(script, i, img:not([src='ui/logo.svg']))")).to_have_count(0)

    def test_names_that_look_like_markup(self):
        ui, broker = self.ui, self.broker
        queue = f"{MARKUP} a/b?c=%41#d+é"
        broker.amqp("declare-queue", "--queue", queue, "--durable")
        broker.amqp("publish", "--routing-key", queue, "--body", "one")
        broker.fill("plain", 2)
        broker.kcat("-G", f"group{MARKUP}", "-Xauto.offset.reset=earliest", "-c1", "plain")
        self.enterContext(in_background(broker.mosquitto_command("sub", "-i", f"id{MARKUP}", "-c", "-t", "plain")))
        client = self.enterContext(broker.pulsar())
        client.subscribe("plain", f"pulsar{MARKUP}", consumer_name=f"consumer{MARKUP}")
        producer = client.create_producer("plain", producer_name=f"producer{MARKUP}")
        producer.send(b"3")

        ui.open()
        self.assert_shown(f"group{MARKUP}", ui.card("Furthest behind"))
        ui.menu("Connections")
        self.assert_shown(f"id{MARKUP}")
        ui.menu("Readers")
        for name in (queue, f"group{MARKUP}", f"id{MARKUP}", f"pulsar{MARKUP}"):
            self.assert_shown(name)
        ui.follow(f"pulsar{MARKUP}")
        self.assert_shown(f"consumer{MARKUP}", ui.card("Consumers"))
        ui.follow("plain")
        ui.follow("Partitions")
        self.assert_shown(f"producer{MARKUP}")

        ui.menu("Topics")
        ui.main.get_by_role("searchbox").fill(MARKUP)
        expect(ui.column(1)).to_have_count(1)
        ui.follow(queue)
        ui.page.reload()
        expect(ui.main.get_by_role("heading", level=1)).to_have_text(queue)
        expect(ui.page).to_have_title(f"{queue} · Braid")
        ui.press(f"Skip {queue}")
        self.assert_shown(queue, ui.dialog)
        ui.confirm("Skip", f"Skipped 1 message for {queue}.")
        self.assertEqual(broker.api("GET", f"topics/public/default/{quote(queue, safe='')}")["lag"], 0)

        ui.open("topic", namespace="public/default", topic="<i id=x>absent")
        self.assert_shown("<i id=x>absent")

    def test_a_long_name_pushes_no_control_out_of_sight(self):
        self.broker.amqp("declare-queue", "--queue", "long" * 60, "--durable")
        for width in (1280, 390):
            ui = self.dashboard(viewport={"width": width, "height": 800})
            ui.open("readers")
            expect(ui.main.get_by_role("button", name="Skip")).to_be_in_viewport(ratio=1)

    def test_a_user_whose_name_looks_like_markup(self):
        ui = self.ui
        ui.open("users")
        ui.press("Secure this broker")
        ui.fill({"Name": MARKUP, "Password": SCRIPT, "The same again": SCRIPT})
        ui.confirm("Create and sign in", "secured")
        self.assert_shown(MARKUP, ui.card("Users"))
        self.assert_shown(MARKUP, ui.page.locator(".account"))

    def test_a_record_of_each_protocol_as_each_protocol_gets_it(self):
        ui, broker = self.ui, self.broker
        broker.amqp("declare-queue", "--queue", "mixed", "--durable")
        broker.kcat("-P", "-t", "mixed", "-k", MARKUP, "-H", f"<i>={MARKUP}", stdin=f"0{SCRIPT}".encode())
        broker.amqp("publish", "--routing-key", "mixed", "--header", f"<i>: {MARKUP}", "--body", f"1{SCRIPT}")
        user_property = ("-V", "5", "-D", "publish", "user-property", "<i>", MARKUP)
        broker.mosquitto("pub", "-t", "mixed/<i>", *user_property, "-m", f"2{SCRIPT}")
        with broker.pulsar() as client:
            client.create_producer("mixed").send(f"3{SCRIPT}".encode(), properties={"<i>": MARKUP})

        ui.open("topic", namespace="public/default", topic="mixed", tab="messages")
        expect(ui.column(3)).to_have_text(PROTOCOLS[::-1])
        self.assert_shown(f"0{SCRIPT}")
        ui.follow("Offset 0 of partition 0")
        for offset, writer in enumerate(PROTOCOLS):
            if offset > 0:
                ui.follow("Newer")
            expect(ui.card(writer)).to_contain_text("wrote it")
            for reader in PROTOCOLS:
                expect(ui.card(reader).locator("pre")).to_have_text(f"{offset}{SCRIPT}")
                self.assert_shown(f"<i>{MARKUP}", ui.card(reader))

    def test_values_that_a_careless_view_would_change(self):
        ui = self.ui
        binary = bytes(range(256)) * 300
        with self.broker.pulsar() as client:
            producer = client.create_producer("values")
            for value in (b'{"id":9007199254740993,"id":1.10}', "gpj.\u202eexe\x00".encode(), binary):
                producer.send(value)
        value = ui.card("Kafka").locator("pre")

        ui.open("message", namespace="public/default", topic="values", partition=0, offset=0)
        self.assertEqual(value.text_content(), '{\n  "id": 9007199254740993,\n  "id": 1.10\n}')
        ui.follow("Newer")
        expect(value).to_have_text(r"gpj.\u202eexe\u0000")
        ui.follow("Newer")
        expect(value).to_have_text(re.compile("^0000 00 01 02 03 04 05 06 07 "))
        expect(ui.card("Kafka")).to_contain_text("The first 64 KiB of 75 KiB.")
        with ui.page.expect_download() as download:
            ui.press("Download")
        self.assertEqual(download.value.path().read_bytes(), binary)

    def test_the_browser_would_refuse_markup_even_if_a_page_tried(self):
        self.ui.open()
        with self.assertRaisesRegex(Error, "TrustedHTML"):
            self.ui.page.evaluate("document.body.innerHTML = '<i>'")
        self.ui.faults[:] = [fault for fault in self.ui.faults if "TrustedHTML" not in fault]
