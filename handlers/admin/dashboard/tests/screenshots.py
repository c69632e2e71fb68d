"""Photographs the dashboard of a scratch broker while real clients of all four protocols use it."""

import argparse
import itertools
import json
import math
import threading
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from broker import ROOT, in_background, scratch_broker
from browser import Dashboard, chromium

PASSWORD = "for the picture"
ORDERS = {"namespace": "acme/prod", "topic": "orders"}
# Each is a page, its parameters, and the button to press there.
VIEWS = {
    "overview": ("overview", {}, None),
    "topics": ("topics", {}, None),
    "topic": ("topic", ORDERS, None),
    "messages": ("topic", {**ORDERS, "tab": "messages"}, None),
    "partitions": ("topic", {**ORDERS, "tab": "partitions"}, None),
    "policies": ("topic", {**ORDERS, "tab": "policies"}, None),
    "message": ("message", {**ORDERS, "partition": 0, "offset": 0}, None),
    "readers": ("readers", {}, None),
    "reader": ("reader", {**ORDERS, "name": "billing"}, None),
    "connections": ("connections", {}, None),
    "tenants": ("tenants", {}, None),
    "namespace": ("namespace", {"name": "acme/prod"}, None),
    "users": ("users", {}, None),
    "publish": ("topic", ORDERS, "Publish"),
    "purge": ("topic", ORDERS, "Purge"),
    "rewind": ("readers", {}, "Rewind tracker"),
    "edit-policies": ("namespace", {"name": "acme/prod"}, "Edit policies"),
    "new-user": ("users", {}, "New user"),
    "grant": ("users", {}, "Grant to acme-app"),
    "missing": ("topic", {**ORDERS, "topic": "missing"}, None),
}
LOOKS = {
    "light": {},
    "dark": {"color_scheme": "dark"},
    "narrow": {"viewport": {"width": 390, "height": 800}},
}


def add_tenants(broker):
    broker.api("PUT", "users/ops", {"password": PASSWORD, "superuser": True})
    ops = broker.as_user("ops", PASSWORD)
    for tenant in ("acme", "globex"):
        user, namespace = f"{tenant}-app", f"{tenant}/prod"
        policies = {"publish_messages_per_second": 5000, "backlog_bytes": 100 << 20}
        ops.api("PUT", f"namespaces/{namespace}", {"policies": policies})
        ops.api("PUT", f"users/{user}", {"password": PASSWORD, "namespace": namespace})
        actions = ["produce", "consume", "create"]
        ops.api("POST", "permissions/grant", {"user": user, "namespace": namespace, "actions": actions})


def order(number):
    return json.dumps({"order": 1000 + number, "item": "anvil", "quantity": number % 7 + 1, "paid": True}).encode()


@contextmanager
def traffic(broker):
    acme, globex = broker.as_user("acme-app", PASSWORD), broker.as_user("globex-app", PASSWORD)
    acme.amqp("declare-queue", "--queue", "emails", "--durable")
    acme.mosquitto("sub", "-i", "tracker", "-c", "-t", "sensors/#", "-E")
    acme.mosquitto("pub", "-t", "sensors/hall", "-m", "{}")
    acme.kcat("-P", "-t", "orders", "-k", "eu-7", "-H", "content-type=application/json", stdin=order(0))

    with ExitStack() as stack:

        def start(command):
            return stack.enter_context(in_background(command))

        def lines_to(command):
            pipe = start(command).stdin
            return lambda value: pipe.write(value + b"\n")

        client = stack.enter_context(globex.pulsar())
        invoices = "persistent://globex/prod/invoices"
        client.subscribe(invoices, "ledger", message_listener=lambda consumer, message: consumer.acknowledge(message))
        producer = client.create_producer(invoices)
        start(acme.kcat_command("-G", "billing", "-Xauto.offset.reset=earliest", "orders"))
        start(acme.kcat_command("-G", "analytics", "-Xauto.commit.interval.ms=500", "sensors"))
        start(acme.mosquitto_command("sub", "-i", "wall-display", "-t", "sensors/#"))
        start(acme.amqp_command("consume", "--queue", "emails", "--prefetch-count", "20", "cat"))
        rates = [
            (lines_to(acme.kcat_command("-P", "-t", "orders")), 420),
            (lines_to(acme.amqp_command("publish", "--routing-key", "emails", "--line-buffered")), 50),
            (lines_to(acme.mosquitto_command("pub", "-i", "gateway", "-t", "sensors/hall", "-l")), 240),
            (lambda value: producer.send_async(value, None), 130),
        ]
        done = threading.Event()

        def publish():
            numbers = itertools.count(1)
            for tick in itertools.takewhile(lambda _: not done.wait(0.1), itertools.count()):
                for index, (send, rate) in enumerate(rates):
                    for _ in range(round(rate / 10 * (1 + 0.3 * math.sin(tick / (70 - 12 * index) + 2 * index)))):
                        send(order(next(numbers)))

        publisher = threading.Thread(target=publish)
        publisher.start()
        stack.callback(publisher.join)
        stack.callback(done.set)
        yield


def photograph_all(ui, directory, look):
    ui.open()
    ui.page.screenshot(path=directory / f"login-{look}.png")
    ui.sign_in("ops", PASSWORD)
    for name, (page, params, button) in VIEWS.items():
        ui.open(page, **params)
        if button:
            ui.press(button)
        ui.page.wait_for_timeout(6000 if ui.main.locator(".chart").count() and not button else 500)
        ui.page.screenshot(path=directory / f"{name}-{look}.png", full_page=not button)
        ui.page.keyboard.press("Escape")


def photograph_overview(ui, path):
    ui.open()
    ui.sign_in("ops", PASSWORD)
    ui.page.wait_for_timeout(64_000)  # The charts fill.
    ui.page.screenshot(path=path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="DIR", help="every page in each look, not the docs' one picture")
    directory = parser.parse_args().all
    with scratch_broker() as broker, chromium() as browser:
        add_tenants(broker)
        with traffic(broker):
            if directory:
                for look, options in LOOKS.items():
                    with closing(Dashboard(browser, broker.url, **options)) as ui:
                        photograph_all(ui, directory, look)
            else:
                with closing(Dashboard(browser, broker.url, viewport={"width": 1280, "height": 770})) as ui:
                    photograph_overview(ui, ROOT / "docs/images/dashboard.png")


if __name__ == "__main__":
    main()
