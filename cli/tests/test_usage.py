"""Help, mistakes in a command line, and brokers that are not there."""

import http.server
import re
import shlex
import socket
import threading
from pathlib import Path

from support import BRAID, CHECKOUT, BrokerCase, reserve_port


class NotBraid(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"<html>\x1b[2J")

    def log_message(self, *_):
        pass


class Usage(BrokerCase):
    def commands(self, *words):
        listed = re.search(r"\nCommands:\n((?:  .*\n)+)", self.braid(*words, "--help"))
        if not listed:
            return [words]
        return [each for line in listed[1].splitlines() for each in self.commands(*words, line.split()[0])]

    def nowhere(self):
        return {"BRAID_URL": f"http://127.0.0.1:{self.enterContext(reserve_port()).getsockname()[1]}"}

    def test_every_command_is_documented_and_its_examples_are_understood(self):
        manual = (CHECKOUT / "docs/cli.md").read_text()
        environment = self.nowhere() | {"BRAID_PASSWORD": "unused"}
        for name in ("logo.png", "definitions.json", "passwords.txt", "acl.txt"):
            self.write(name, b"x")
        commands = self.commands()
        self.assertIn(("subscriptions", "seek"), commands)
        for command in commands:
            with self.subTest(command):
                self.assertIn("`" + " ".join(command), manual)
                examples = re.search(r"\nExamples:\n((?:  .*\n)+)", self.braid(*command, "--help"))[1]
                calls = [
                    shlex.split(each) for each in re.findall(r"braid (.*?)(?= [|<>] |\)?$)", examples, re.MULTILINE)
                ]
                self.assertIn(command, [tuple(call[: len(command)]) for call in calls])
                for call in calls:
                    if command[0] not in ("serve", "plugins", "config", "completion"):
                        self.assertIn("cannot reach", self.refusal(3, *call, stdin=b"{}\n", environment=environment))

    def test_a_slip_is_named_with_its_likely_mend(self):
        for words, part in (
            ("topic list", "did you mean topics?"),
            ("topics lst", "did you mean list?"),
            ("subscriptions rewind a b", "did you mean seek?"),
            ("quotas set a/b", "did you mean policies?"),
            ("topics rewind", "see braid topics --help"),
            ("users create ops --superuser --password-file f", "a new password is read from stdin"),
            ("users create a:b --superuser", "may have no colon"),
            ("topics create a --partition 2", "did you mean --partitions?"),
            ("topics describe", "TOPIC is missing; see braid topics describe --help"),
            ("topics describe a b", 'unexpected argument "b"'),
            ("topics create a --partitions 0", "a whole number from 1"),
            ("topics create a --partitions", "--partitions"),
            ("topics list --sort size", "one of name, bytes"),
            ("topics delete a --yes=maybe", "--yes takes no value"),
            ("topics list -n acme", "TENANT/NAME"),
            ("subscriptions seek a b", "--to is missing"),
            ("subscriptions seek a b --to 2026-03-01T09:30:00", "with its zone"),
            ("subscriptions seek a b --to 2026-02-30T09:30:00Z", "with its zone"),
            ("subscriptions skip a b", "either --count N or --all"),
            ("policies set a/b --retention 7", "such as 250ms"),
            ("policies set a/b --publish-bytes 1.5MB", "whole units"),
            ("policies set a/b --publish-rate 0", "write unlimited"),
            ("policies set a/b --max-topics -1", "write unlimited"),
            ("policies set a/b/c --max-topics 1", "a policy of namespaces"),
            ("policies unset a/b max-message-bytes", "a policy of topics"),
            ("consume a --format %x", "a % must be followed"),
            ("consume a --format %", "a % must be followed"),
            ("permissions grant u a/b read", 'no action "read"'),
            ("status --url kafka://127.0.0.1:1", "http://HOST:PORT"),
        ):
            with self.subTest(words):
                self.assertIn(part, self.refusal(2, *words.split()))

    def test_a_bad_namespace_is_told_what_a_name_may_hold(self):
        for name in ("Acme Corp/prod", "acme/münchen"):
            self.assertIn("ASCII letters, digits and -_=:.", self.refusal(1, "namespaces", "create", name))

    def test_an_empty_value_never_stands_for_all(self):
        for words in (
            ["subscriptions", "list", ""],
            ["topics", "list", "--namespace", ""],
            ["permissions", "grant", "u", "a/b", "consume", "--topic", ""],
            ["permissions", "revoke", "u", "a/b", ""],
            ["consume", "orders", "--subscription", ""],
            ["users", "passwd", ""],
        ):
            with self.subTest(words):
                self.refusal(2, *words)

    def test_a_secret_on_the_command_line_is_refused_and_not_repeated(self):
        with_login = f"http://ops:sesame@{self.addresses['http']}"
        for words in (
            ["status", "--password", "sesame"],
            ["--password", "sesame", "status"],
            ["status", "--token=sesame"],
            ["status", "--url", with_login],
        ):
            message = self.refusal(2, *words)
            self.assertNotIn("sesame", message)
            self.assertIn("-file", message)

    def test_common_options_go_anywhere_and_beat_the_environment(self):
        url = self.addresses["http"]
        for words in (["--url", url, "--json", "topics", "list"], ["topics", f"--url={url}/", "list", "--json"]):
            self.assertEqual(self.braid(*words, environment=self.nowhere()), "[]\n")
        self.assertEqual(self.braid("help", "topics", "list"), self.braid("topics", "list", "-h"))
        self.assertIn("Commands:", self.run_command(BRAID, "topics", status=2)[1])

    def test_what_is_no_broker_is_told_apart(self):
        self.assertIn("--url or BRAID_URL", self.refusal(3, "status", environment=self.nowhere()))
        self.assertIn("use http://", self.refusal(3, "status", "--url", f"https://{self.addresses['http']}"))
        self.assertIn("check --url", self.refusal(3, "status", "--url", f"{self.addresses['http']}/braid/v1"))
        other = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), NotBraid))
        threading.Thread(target=other.handle_request, daemon=True).start()
        message = self.refusal(3, "status", "--url", f"127.0.0.1:{other.server_port}")
        self.assertIn(r'"<html>\x1b[2J", which is not from Braid', message)

    def test_a_long_wait_shows_progress_on_a_terminal_only(self):
        silent = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        url = f"127.0.0.1:{silent.getsockname()[1]}"
        self.assertIn("raise --timeout", self.refusal(3, "doctor", "--url", url, "--timeout", "1s"))
        terminal = self.terminal(BRAID, "doctor", "--url", url)
        terminal.expect("Checking every topic")
        terminal.type("\x03")
        self.assertEqual(terminal.finish(), -2)
        self.assertTrue(terminal.screen.endswith(b"\r\x1b[K"), terminal.screen)

    def test_a_serving_broker_does_not_load_libcurl(self):
        mapped = Path(f"/proc/{self.broker.pid}/maps").read_text()
        self.assertIn("libbraid-admin", mapped)
        self.assertNotIn("libcurl", mapped)

    def test_config_check_reports_without_starting(self):
        self.write("good.toml", b"\xef\xbb\xbf[storage]\r\nsync = false\r\n")
        report = self.json("config", "check", "good.toml", "--data-dir", "untouched")
        self.assertTrue(report["valid"])
        self.assertIn("storage.sync", report["changed"])
        self.assertIn("power cut", "".join(report["warnings"]))
        self.assertFalse((self.directory / "untouched").exists())
        self.assertIn('did you mean "storage.sync"', self.braid("config", "check", "--set", "storage.sinc=1", status=7))
