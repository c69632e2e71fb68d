"""A running broker, every exchange with which is held against openapi.json."""

import base64
import http.client
import json
import logging
import os
import re
import subprocess
import sys
import tempfile
import time
import unittest
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jsonschema
import pulsar

ROOT = Path(__file__).resolve().parents[4]
PROGRAM = Path(os.environ.get("BUILD_DIRECTORY", ROOT / "build/release"), "bin/braid")
DESCRIPTION = json.loads((ROOT / "handlers/admin/openapi.json").read_text())
PATIENCE = 60
METHODS = ("get", "put", "post", "patch", "delete")
OPERATIONS = {(method, path) for path, item in DESCRIPTION["paths"].items() for method in METHODS if method in item}
SUCCEEDED = set()

sys.path.append(str(ROOT / "conformance"))
from runner.scratch import scratch_braid  # noqa: E402


def resolved(node):
    if "$ref" not in node:
        return node
    _, _, section, name = node["$ref"].split("/")
    return DESCRIPTION["components"][section][name]


def check_schema(value, schema):
    jsonschema.Draft4Validator(schema | {"components": DESCRIPTION["components"]}).validate(value)


def without_nulls(value):
    return {k: without_nulls(v) for k, v in value.items() if v is not None} if isinstance(value, dict) else value


def check_exchange(method, target, body, status, media_type, text):
    url = urlsplit(target)
    (path,) = [
        path
        for verb, path in OPERATIONS
        if verb == method and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", path), url.path)
    ]
    item = DESCRIPTION["paths"][path]
    operation = item[method]
    response = resolved(operation["responses"]["default" if status >= 400 else str(status)])
    if "content" in response:
        check_schema(json.loads(text) if "json" in media_type else text, response["content"][media_type]["schema"])
    else:
        assert text == "", text
    if status >= 400:
        return
    SUCCEEDED.add((method, path))
    parameters = {resolved(each)["name"] for each in item.get("parameters", []) + operation.get("parameters", [])}
    assert set(parse_qs(url.query)) <= parameters, f"{target} has a parameter that is not described"
    if body is not None and not isinstance(body, bytes):
        check_schema(without_nulls(body), operation["requestBody"]["content"]["application/json"]["schema"])


class BrokerTest(unittest.TestCase):
    """Each test has a broker of its own."""

    settings = ()
    login = None
    maxDiff = None

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.start(*self.settings)

    def start(self, *settings):
        log = self.directory / f"{len(list(self.directory.iterdir()))}.log"
        self.addresses = self.enterContext(scratch_braid(PROGRAM, settings, log)).addresses

    def exchange(self, method, path, body=None):
        """`path` follows /braid/v1/ unless it starts with a slash."""
        target = path if path.startswith("/") else f"/braid/v1/{path}"
        headers = {"Authorization": "Basic " + base64.b64encode(self.login.encode()).decode()} if self.login else {}
        with closing(http.client.HTTPConnection(self.addresses["http"], timeout=PATIENCE)) as connection:
            content = body if body is None or isinstance(body, bytes) else json.dumps(body)
            connection.request(method, target, content, headers)
            response = connection.getresponse()
            text = response.read().decode()
        media_type = response.getheader("Content-Type", "").partition(";")[0]
        check_exchange(method.lower(), target, body, response.status, media_type, text)
        return response.status, json.loads(text) if text and "json" in media_type else text or None

    def api(self, method, path, body=None):
        status, answer = self.exchange(method, path, body)
        self.assertLess(status, 300, f"{method} {path}: {answer}")
        return answer

    def get(self, path):
        return self.api("GET", path)

    def refused(self, status, cause, method, path, body=None):
        actual, answer = self.exchange(method, path, body)
        self.assertEqual(actual, status, f"{method} {path}: {answer}")
        self.assertIn(cause, answer["reason"])

    def eventually(self, expected, look):
        deadline = time.monotonic() + PATIENCE
        while (seen := look()) != expected and time.monotonic() < deadline:
            time.sleep(0.02)
        self.assertEqual(seen, expected)

    def publish(self, topic, values, **fields):
        messages = [{"value": str(value), **fields} for value in values]
        return self.api("POST", f"{topic}/messages?create=true", {"messages": messages})["messages"]

    def port(self, listener):
        return self.addresses[listener].rpartition(":")[2]

    def tool(self, *command, stdin=""):
        done = subprocess.run(command, input=stdin, text=True, capture_output=True, timeout=PATIENCE)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.split()

    def kcat(self, *arguments, stdin=""):
        return self.tool("kcat", "-q", "-b", self.addresses["kafka"], *arguments, stdin=stdin)

    def amqp(self, verb, *arguments):
        return self.tool(f"amqp-{verb}", "--server", "127.0.0.1", "--port", self.port("amqp"), *arguments)

    def mosquitto(self, verb, *arguments):
        return self.tool(f"mosquitto_{verb}", "-h", "127.0.0.1", "-p", self.port("mqtt"), "-q", "1", *arguments)

    def pulsar(self):
        quiet = logging.Logger("pulsar", logging.CRITICAL + 1)
        return self.enterContext(closing(pulsar.Client(f"pulsar://{self.addresses['native']}", logger=quiet)))
