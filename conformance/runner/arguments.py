"""The command line."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from runner.suites import DIRECTORY, ECOSYSTEM, PROTOCOLS, SUITES
from runner.target import FURTHER_LISTENERS, LISTENERS, split_address

BUILD = DIRECTORY.parent / "build"

# Flag, the setting that the cases read, and help.
CLIENT_FLAGS = (
    ("--kafka-user", "kafka_user", "SASL user"),
    ("--kafka-password", "kafka_password", "SASL password"),
    ("--kafka-mechanism", "kafka_mechanism", "SASL mechanism (default: PLAIN)"),
    ("--amqp-user", "amqp_user", "user (default: guest)"),
    ("--amqp-password", "amqp_password", "password"),
    ("--amqp-vhost", "amqp_vhost", "virtual host (default: /)"),
    ("--mqtt-user", "mqtt_user", "user name"),
    ("--mqtt-password", "mqtt_password", "password"),
    ("--native-token", "native_password", "Pulsar token"),
    ("--http-token", "http_password", "token for Pulsar's admin API"),
)


def address(text: str) -> str:
    try:
        split_address(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def assignment(text: str) -> str:
    if "=" not in text:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return text


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="conformance/run",
        description="Runs conformance suites on a scratch Braid, or on the broker whose addresses are given.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all that can run), or {ECOSYSTEM}")
    add("--filter", action="append", default=[], metavar="GLOB", help="only cases whose RUN/Area.Name contains this")
    add("--list", action="store_true", help="print the cases and their clauses, and run none")
    add("--jobs", type=positive, default=4, metavar="N", help="cases at a time (default: 4)")
    add("--timeout", type=positive, default=180, metavar="SECONDS", help="when a case counts as hung (default: 180)")
    add("--build-dir", type=Path, metavar="DIR", help="use what is built there (default: build build/release)")
    add("--report-dir", type=Path, default=BUILD / "reports", metavar="DIR", help="(default: build/reports)")
    add("--python", default=os.environ.get("CONFORMANCE_PYTHON"), help="one with the clients (default: build/venv's)")
    add("--set", type=assignment, action="append", default=[], metavar="KEY=VALUE", help="a scratch broker's setting")

    add = parser.add_argument_group("testing the suites").add_argument
    add("--reference", action="store_true", help="run on Kafka, RabbitMQ, Mosquitto and Pulsar, started unless given")
    add("--keep", action="store_true", help="with --reference: start them, print their addresses, and wait")
    add("--faults", action="store_true", help="check that each suite catches five faults that a proxy injects")

    add = parser.add_argument_group("another broker").add_argument
    for protocol in PROTOCOLS:
        add(f"--{protocol}", type=address, metavar="HOST:PORT")
    add("--http", type=address, metavar="HOST:PORT", help="Pulsar's admin API, or RabbitMQ's management API")
    add("--kafka-sasl", type=address, metavar="HOST:PORT", help="a listener that takes SASL PLAIN")
    add("--mqtt-websocket", type=address, metavar="HOST:PORT", help="a listener with MQTT over WebSocket at /mqtt")
    add("--restart-command", dest="restart", metavar="COMMAND", help="kills it, and returns once it serves again")
    add("--shared-topics", action="store_true", help="it is a Braid, so --kafka can delete any topic; cross implies it")
    for flag, setting, description in CLIENT_FLAGS:
        add(flag, dest=setting, metavar="TEXT", help=f"{description}; or CONFORMANCE_{setting.upper()}")
    return parser


def check_modes(parser: argparse.ArgumentParser, arguments: argparse.Namespace, has_addresses: bool) -> None:
    if arguments.keep and (not arguments.reference or has_addresses or arguments.ecosystem):
        parser.error("--keep needs --reference, and takes only the names of protocols")
    if arguments.reference and (arguments.set or arguments.shared_topics):
        parser.error("--set and --shared-topics are for a Braid, so they cannot go with --reference")
    if arguments.faults and (arguments.reference or has_addresses or arguments.ecosystem):
        parser.error(f"--faults runs suites on a scratch Braid, so it takes no address, --reference or {ECOSYSTEM}")


def unfit(name: str, arguments: argparse.Namespace) -> str | None:
    """Why the suite cannot run in the mode that is asked for."""
    if arguments.reference and name not in PROTOCOLS:
        return f"suite {name} has no reference broker"
    if arguments.faults and not SUITES[name].protocols:
        return f"suite {name} starts its own Braid, so no proxy can stand before it"
    return None


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    """Adds `addresses` and `settings`, which describe another broker, and `ecosystem`; turns `suites` into Suites."""
    parser = make_parser()
    arguments = parser.parse_intermixed_args(words)
    given = vars(arguments)
    addresses = {listener: given[listener] for listener in LISTENERS if given[listener]}
    known = [*FURTHER_LISTENERS, "restart", *(setting for _, setting, _ in CLIENT_FLAGS)]
    settings = {setting: given[setting] for setting in known if given[setting]}

    arguments.ecosystem = ECOSYSTEM in arguments.suites
    check_modes(parser, arguments, bool(addresses))
    if list(addresses) == ["http"]:
        parser.error("--http needs --native or --amqp")
    names = [name for name in dict.fromkeys(arguments.suites) if name != ECOSYSTEM]
    if not arguments.suites:
        fit = [name for name in SUITES if not unfit(name, arguments)]
        names = [n for n in fit if (n in addresses if addresses else arguments.keep or SUITES[n].has_cases())]
    for name in names:
        if name not in SUITES:
            parser.error(f"there is no suite {name!r}; choose from {', '.join(SUITES)}")
        if reason := unfit(name, arguments):
            parser.error(reason)
        if addresses and not SUITES[name].protocols:
            parser.error(f"suite {name} starts and kills its own Braid, so it takes no address")
        if addresses and (missing := [f"--{each}" for each in SUITES[name].protocols if each not in addresses]):
            parser.error(f"suite {name} also needs {', '.join(missing)}")
    if addresses and arguments.set:
        parser.error("--set is for a scratch broker, so it cannot go with an address")
    if settings and not addresses:
        parser.error("credentials, more listeners and --restart-command are for another broker; give its address too")
    if arguments.shared_topics and "kafka" not in addresses:
        parser.error("--shared-topics needs --kafka")
    if arguments.shared_topics or "cross" in names:
        settings["shared_topics"] = "yes"

    arguments.suites, arguments.addresses, arguments.settings = [SUITES[name] for name in names], addresses, settings
    return arguments
