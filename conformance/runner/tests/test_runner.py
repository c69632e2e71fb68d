"""Runs conformance/run on specimens.cpp, which stands in for the MQTT suite."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

RUN = Path(__file__).resolve().parents[2] / "run"

# Listens, says that it is ready, and waits for a signal.
STAND_IN_BROKER = """#!{python}
import json, os, signal, socket, sys
from pathlib import Path
port = next(word for word in sys.argv if word.startswith("mqtt.listen=")).rpartition(":")[2]
listener = socket.create_server(("127.0.0.1", int(port)))
print("started", flush=True)
signal.signal(signal.SIGTERM, lambda *_: sys.exit({stop_status}))
Path("{directory}/broker.pid").write_text(f"{{os.getpid()}}\\n")
Path("{directory}/draft").write_text(json.dumps({{"mqtt": f"127.0.0.1:{{listener.getsockname()[1]}}"}}))
os.rename("{directory}/draft", sys.argv[sys.argv.index("--ready-file") + 1])
signal.pause()
"""


class RunnerTest(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in ("bin", "tests", "tmp"):
            (self.directory / name).mkdir()
        (self.directory / "tests/conformance_mqtt").symlink_to(os.environ["SPECIMENS"])
        self.install_broker()

    def install_broker(self, script=STAND_IN_BROKER, stop_status=0):
        broker = self.directory / "bin/braid"
        broker.write_text(script.format(python=sys.executable, directory=self.directory, stop_status=stop_status))
        broker.chmod(0o755)

    def start(self, *words, suite="mqtt"):
        command = [RUN, suite, "--jobs=1", "--build-dir", self.directory, "--report-dir", self.directory, *words]
        more = {"CONFORMANCE_PID_FILE": f"{self.directory}/case.pid", "TMPDIR": f"{self.directory}/tmp"}
        runner = subprocess.Popen(command, env=os.environ | more, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.enterContext(runner)
        self.addCleanup(runner.terminate)
        return runner

    def expect(self, runner, status, last_line):
        output = runner.communicate(timeout=120)[0].decode()
        self.assertEqual(runner.returncode, status, output)
        self.assertIn(last_line, output.splitlines()[-1], output)
        self.assertEqual(list((self.directory / "tmp").iterdir()), [])
        return output

    def pid_of(self, name):
        path, deadline = self.directory / f"{name}.pid", time.monotonic() + 60
        while not (path.exists() and path.read_text().endswith("\n")):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)
        return int(path.read_text())

    def assert_gone(self, name):
        self.assertFalse(Path(f"/proc/{self.pid_of(name)}").exists())

    def failures(self):
        cases = ElementTree.parse(self.directory / "junit.xml").iter("testcase")
        return {case.get("name"): case.findtext("failure") for case in cases if case.find("failure") is not None}

    def test_passes_and_stops_its_broker(self):
        output = self.expect(self.start("--filter=good"), 0, "1 passed, 0 failed, 1 skipped")
        self.assertRegex(output, r"mqtt/Good +1 +0 +1")
        self.assert_gone("broker")

    def test_skips_alone_are_no_success(self):
        self.expect(self.start("--filter=Skips"), 1, "0 passed, 0 failed, 1 skipped")

    def test_each_bad_end_fails_its_own_case_and_the_rest_run(self):
        self.expect(self.start("--filter=Bad.*", "--filter=Later"), 1, "1 passed, 4 failed, 0 skipped")
        failures = self.failures()
        self.assertIn("Expected: <b>one</b>\n  Actual: two\nRequired by: clause <3> & more", failures["Fails"])
        self.assertRegex(failures["Crashes"], "(?s)said before the crash.*killed by SIGKILL")
        self.assertIn("exited with status 0", failures["ExitsWithZero"])
        self.assertIn("it stayed", failures["LeavesSomethingBehind"])

    def test_the_page_escapes_all_text(self):
        self.expect(self.start("--filter=Fails"), 1, "0 passed, 1 failed")
        page = (self.directory / "report.html").read_text()
        for escaped in ("&lt;b&gt;one", "clause &lt;3&gt; &amp; more", "printed &lt;script&gt;\\x01"):
            self.assertIn(escaped, page)
        self.assertNotRegex(page, "<b>|<3>|<script>")

    def test_a_hang_fails(self):
        self.expect(self.start("--filter=Hangs", "--timeout=1"), 1, "0 passed, 1 failed")
        self.assertIn("hung", self.failures()["Hangs"])

    def test_an_interrupt_stops_everything(self):
        runner = self.start("--filter=Hangs", "--filter=Later")
        self.pid_of("case")
        runner.send_signal(signal.SIGINT)
        self.expect(runner, 130, "0 passed, 0 failed, 2 skipped")
        self.assert_gone("case")
        self.assert_gone("broker")

    def test_a_broker_that_dies_fails_the_rest(self):
        runner = self.start("--filter=Hangs", "--filter=Later")
        self.pid_of("case")
        os.kill(self.pid_of("broker"), signal.SIGKILL)
        self.expect(runner, 1, "0 passed, 3 failed")
        self.assertIn("The broker was killed by SIGKILL", self.failures()["StillRuns"])

    def test_a_broker_that_does_not_start_fails_every_case(self):
        self.install_broker("#!/bin/sh\necho no such setting; exit 1")
        self.assertIn("no such setting", self.expect(self.start("--filter=Good"), 1, "0 passed, 2 failed"))

    def test_a_broker_that_stops_badly_fails_the_run(self):
        self.install_broker(stop_status=3)
        self.expect(self.start("--filter=Passes"), 1, "1 passed, 1 failed")

    def test_a_case_can_have_the_broker_restarted(self):
        self.expect(self.start("--filter=Restart.", "--filter=Passes"), 0, "2 passed, 0 failed")
        self.assertEqual((self.directory / "mqtt.log").read_text(), "started\n" * 2)
        self.assert_gone("broker")

    def test_another_broker_is_restarted_only_by_a_command(self):
        with socket.create_server(("127.0.0.1", 0)) as port:
            words = ("--filter=Restart.", f"--mqtt=127.0.0.1:{port.getsockname()[1]}")
            self.expect(self.start(*words), 1, "0 passed, 0 failed, 1 skipped")
            self.expect(self.start(*words, "--restart-command=true"), 0, "1 passed, 0 failed")
            self.expect(self.start(*words, "--restart-command=false"), 1, "0 passed, 1 failed")

    def test_another_broker_must_be_reachable(self):
        with socket.socket() as port:
            port.bind(("127.0.0.1", 0))
            words = ("--filter=Later", f"--mqtt=127.0.0.1:{port.getsockname()[1]}")
            self.assertIn("cannot be reached", self.expect(self.start(*words), 1, "0 passed, 1 failed"))
            port.listen()
            self.expect(self.start(*words), 0, "1 passed, 0 failed")

    def test_a_reference_that_cannot_be_had_fails_every_case(self):
        (self.directory / "bin/python3").symlink_to(os.path.realpath(sys.executable))
        (self.directory / "tests/conformance_native").symlink_to(os.environ["SPECIMENS"])
        with mock.patch.dict(os.environ, PATH=str(self.directory / "bin"), CONFORMANCE_DIFFERENCES=os.devnull):
            runner = self.start("--reference", "--filter=native/Good", suite="native")
        self.assertIn("Pulsar is not available: cannot find java", self.expect(runner, 1, "0 passed, 2 failed"))

    def test_faults_that_no_case_catches_fail(self):
        output = self.expect(self.start("--faults", "--filter=Passes", "--filter=Crashes"), 1, "0 passed, 5 failed")
        self.assertRegex(output, "mqtt +Dropped +NONE")

    def test_mistakes_on_the_command_line_are_named(self):
        self.expect(self.start("--filter=nothing"), 2, "no case matches")
        self.expect(self.start("--mqtt=1883"), 2, "is not HOST:PORT")
        self.expect(self.start("kafak"), 2, "there is no suite 'kafak'")
        self.expect(self.start("cross", "--reference"), 2, "cross has no reference")
        self.expect(self.start("--keep"), 2, "--keep needs --reference")
        self.expect(self.start("--faults", "--reference"), 2, "--faults runs suites on a scratch Braid")
        self.expect(self.start("kafka"), 2, "cannot run")
