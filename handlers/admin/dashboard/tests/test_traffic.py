"""Watching and steering the messages, readers and connections of real clients."""

import re

import pulsar
from broker import PATIENCE, in_background, numbers
from browser import DashboardCase
from playwright.sync_api import expect

ORDERS = {"namespace": "public/default", "topic": "orders"}


def texts(first, last, step=1):
    return [str(number) for number in range(first, last + step, step)]


class Traffic(DashboardCase):
    def test_the_overview_counts_and_charts_each_protocol(self):
        ui, broker = self.ui, self.broker
        broker.amqp("declare-queue", "--queue", "orders", "--durable")
        ui.open()
        expect(ui.card("Published")).to_contain_text("0 messages/s")
        broker.fill("orders", 7)
        broker.amqp("publish", "--routing-key", "orders", "--line-buffered", stdin=numbers(1, 5))
        broker.mosquitto("pub", "-t", "orders", "-m", "x", "--repeat", "3")
        with broker.pulsar() as client:
            producer = client.create_producer("orders")
            producer.send(b"x")
            producer.send(b"x")
        broker.amqp("get", "--queue", "orders")

        expect(ui.column(1, "Protocols")).to_have_text(["Kafka", "AMQP", "MQTT", "Pulsar"])
        expect(ui.column(4, "Protocols")).to_have_text(["7", "5", "3", "2"])
        expect(ui.column(5, "Protocols")).to_have_text(["0", "1", "0", "0"])
        heights = "lines => lines.map(line => line.getBBox().height > 0)"
        # A line rises only from an earlier point, and the first came before the traffic.
        self.assertEqual(ui.card("Published").locator(".line").evaluate_all(heights), [True] * 4)
        self.assertEqual(ui.card("Delivered").locator(".line").evaluate_all(heights), [False, True, False, False])

    def test_rates_are_per_second_and_break_where_the_broker_restarts(self):
        self.ui.open()
        samples = self.ui.page.evaluate("""async () => {
            const traffic = new (await import("./ui/lib/history.mjs")).Traffic();
            for (const [now, uptime_ms, messages_in] of [[1e6, 1e5, 0], [1002e3, 102e3, 500], [1006e3, 106e3, 600],
                                                         [1008e3, 1e3, 9], [1010e3, 3e3, 29]]) {
                traffic.add({now, uptime_ms, protocols: [{protocol: "mqtt", messages_in}]});
            }
            return traffic.samples.map(({joined, values}) => [joined, values.get("messages_in mqtt")]);
        }""")
        self.assertEqual(samples, [[False, 250], [True, 25], [False, 10]])

    def test_create_publish_purge_and_delete(self):
        ui, broker = self.ui, self.broker
        ui.open("topics")
        ui.press("New topic")
        ui.fill({"Name": "orders", "Partitions": "2"})
        ui.confirm("Create", "Created orders.")

        ui.press("Publish")
        ui.fill({"Value": "ff 0", "Written as": ["Hex"], "Key": "k", "Headers": "a: b:c\n\n", "Partition": "1"})
        ui.refused("Publish", "pairs of the digits")
        ui.fill({"Value": "ff 00"})
        ui.confirm("Publish", "Published at offset 0 of partition 1.")
        self.assertEqual(broker.kcat("-C", "-t", "orders", "-e", "-f", "%p %k %h %s"), b"1 k a=b:c \xff\x00")

        ui.press("Publish")
        ui.fill({"Value": "grün", "MQTT topic name": "orders/eu", "Keep it as MQTT's retained message": True})
        ui.confirm("Publish", "Published at offset")
        self.assertEqual(broker.mosquitto("sub", "-t", "orders/+", "-v", "-C", "1").decode(), "orders/eu grün\n")

        ui.follow("Partitions")
        ui.press("Add partitions")
        ui.confirm("Add", "orders now has 3 partitions.")
        expect(ui.column(1)).to_have_text(["0", "1", "2"])

        ui.press("Purge")
        ui.press("Cancel")
        expect(ui.figure("Messages")).to_have_text("2")
        ui.press("Purge")
        ui.confirm("Purge", "Purged 2 messages.")
        self.assertEqual(broker.kcat("-C", "-t", "orders", "-e"), b"")
        ui.press("Delete")
        ui.confirm("Delete", "Deleted orders.")
        expect(ui.main).to_contain_text("No topics yet")

    def test_browsing_goes_both_ways_and_takes_nothing(self):
        ui, broker = self.ui, self.broker
        broker.amqp("declare-queue", "--queue", "orders", "--durable")
        broker.fill("orders", 60)
        ui.open("topic", **ORDERS, tab="messages")
        expect(ui.column(5)).to_have_text(texts(60, 36, -1))
        for step, first, last in [("Older", 35, 11), ("Older", 10, 1), ("Newer", 35, 11), ("Older", 10, 1)]:
            ui.follow(step)
            expect(ui.column(5)).to_have_text(texts(first, last, -1))
        expect(ui.main.get_by_role("link", name="Older")).to_be_disabled()

        ui.main.get_by_label("Start").select_option(label="From an offset")
        ui.main.get_by_role("spinbutton").fill("50")
        ui.page.keyboard.press("Enter")
        expect(ui.column(5)).to_have_text(texts(51, 60))
        self.assertEqual(broker.amqp("get", "--queue", "orders"), b"1")

    def test_a_reader_of_each_kind_is_skipped_and_rewound(self):
        ui, broker = self.ui, self.broker
        session = ("sub", "-i", "tracker", "-c", "-t", "orders")
        broker.amqp("declare-queue", "--queue", "orders", "--durable")
        broker.mosquitto(*session, "-E")
        ui.open("topic", **ORDERS)
        ui.press("New subscription")
        ui.fill({"Name": "audit"})
        ui.confirm("Create", "Created audit.")
        broker.fill("orders", 10)
        broker.kcat("-G", "billing", "-Xauto.offset.reset=earliest", "-c1", "orders")

        for name, skipped in {"billing": "9", "orders": "10", "tracker": "10", "audit": "10"}.items():
            ui.press(f"Skip {name}")
            ui.fill({"Skip": ["All that waits"]})
            ui.confirm("Skip", f"Skipped {skipped} messages for {name}.")
            ui.press(f"Rewind {name}")
            ui.fill({"Rewind to": ["An offset"], "Offset": "11"})
            ui.refused("Rewind", "must be from 0 to 10")
            ui.fill({"Offset": "6"})
            ui.confirm("Rewind", f"Moved {name}. Its lag is now 4 messages.")
        expect(ui.column(2)).to_have_text(["4"] * 4)
        expect(ui.card("Lag").locator(".legend b")).to_have_text(["4"] * 4)

        self.assertEqual(broker.kcat("-G", "billing", "-c1", "orders"), b"7\n")
        self.assertEqual(broker.amqp("get", "--queue", "orders"), b"7")
        self.assertEqual(broker.mosquitto(*session, "-C", "1"), b"7\n")
        with broker.pulsar() as client:
            consumer = client.subscribe("orders", "audit", pulsar.ConsumerType.Shared)
            self.assertEqual(consumer.receive(PATIENCE * 1000).data(), b"7")

    def test_a_group_with_members_is_rewound_only_by_force(self):
        ui, broker = self.ui, self.broker
        broker.fill("orders", 5)
        options = ("-Xauto.offset.reset=earliest", "-Xauto.commit.interval.ms=100", "-Xheartbeat.interval.ms=100")
        member = self.enterContext(in_background(broker.kcat_command("-G", "billing", *options, "-c10", "orders")))
        ui.open("readers")
        ui.follow("billing")
        expect(ui.figure("Lag")).to_have_text("0")
        ui.press("Rewind")
        ui.refused("Rewind", "has 1 member")
        ui.fill({"Force: if the group has members, make them join again": True})
        ui.confirm("Rewind", "Moved billing.")
        self.assertEqual(member.wait(PATIENCE), 0)  # It ends at the tenth message.

    def test_the_doctor_leads_to_the_reader_that_nobody_serves(self):
        ui = self.ui
        self.broker.amqp("declare-queue", "--queue", "orders", "--durable")
        self.broker.fill("orders", 20_000)
        ui.open()
        expect(ui.card("Doctor")).to_contain_text("has no consumer")
        ui.follow("Open the reader")
        expect(ui.figure("Lag")).to_have_text("20,000")

    def test_a_time_to_rewind_to_is_in_the_browsers_zone(self):
        noon_utc = 1_893_499_200_000  # 2030-01-01.
        messages = [{"value": "x", "timestamp": noon_utc + hour * 3_600_000} for hour in range(10)]
        self.broker.api("POST", "topics/public/default/orders/messages?create=true", {"messages": messages})
        self.broker.api("POST", "topics/public/default/orders/subscriptions/create", {"name": "audit"})
        ui = self.dashboard(timezone_id="Asia/Kolkata")
        ui.open("readers")
        ui.press("Rewind audit")
        ui.fill({"Rewind to": ["A time"], "Time": "2030-01-02T00:00"})
        ui.confirm("Rewind", "Its lag is now 3 messages.")

    def test_a_long_list_is_paged_searched_and_sorted(self):
        ui = self.ui
        for number in range(55):
            self.broker.api("PUT", f"topics/public/default/t{number:02}")
        self.broker.fill("t53", 2)
        names = ui.column(1).get_by_role("link")
        ui.open("topics")
        expect(names).to_have_count(50)
        ui.follow("Next")
        expect(names).to_have_text(["t50", "t51", "t52", "t53", "t54"])
        ui.follow("Previous")
        ui.follow("Messages")
        expect(names.first).to_have_text("t53")
        ui.page.keyboard.press("/")
        ui.page.keyboard.type("T07")
        expect(names).to_have_text(["t07"])

    def test_connections_are_listed_and_closed(self):
        ui, broker = self.ui, self.broker
        broker.amqp("declare-queue", "--queue", "orders", "--durable")
        worker = self.enterContext(in_background(broker.amqp_command("consume", "--queue", "orders", "cat")))
        self.enterContext(in_background(broker.mosquitto_command("sub", "-i", "tracker", "-t", "orders")))
        self.enterContext(in_background(broker.kcat_command("-C", "-t", "orders", "-Xclient.id=tail")))
        self.enterContext(broker.pulsar()).subscribe("orders", "audit")
        ui.open("connections")
        for protocol in ("tail.*Kafka", "tracker.*MQTT", "Pulsar", "AMQP"):
            expect(ui.row(re.compile(protocol)).first).to_be_visible()

        ui.main.get_by_label("Protocol").select_option(label="AMQP")
        expect(ui.column(2)).to_have_text(["AMQP"])
        ui.main.get_by_role("button", name="Close").click()
        ui.confirm("Close connection", "Closed the connection.")
        self.assertNotEqual(worker.wait(PATIENCE), 0)
        expect(ui.main).to_contain_text("Nothing matches")

    def test_it_works_under_a_proxys_path(self):
        self.broker.fill("orders", 3)
        ui = self.dashboard("/brokers/a")
        ui.context.route("**/*", lambda route: route.continue_(url=route.request.url.replace("/brokers/a", "")))
        ui.open("topic", **ORDERS)
        expect(ui.figure("Messages")).to_have_text("3")

    def test_it_says_when_the_broker_is_gone_and_recovers(self):
        ui = self.ui
        self.broker.fill("orders", 3)
        ui.open("topic", **ORDERS)
        ui.context.set_offline(True)
        expect(ui.main.get_by_role("alert")).to_contain_text("The broker does not answer. What you see is from")
        expect(ui.figure("Messages")).to_have_text("3")
        self.broker.restart()
        self.broker.fill("orders", 1)
        ui.context.set_offline(False)
        expect(ui.figure("Messages")).to_have_text("4")
        expect(ui.main.get_by_role("alert")).to_have_count(0)
