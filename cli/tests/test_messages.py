"""produce, consume and peek."""

import json
import signal
import subprocess

from support import BRAID, PATIENCE, BrokerCase

# Clears the screen, sets the title, starts a C1 sequence, and reverses what follows.
STEERING = "\x1b[2J\x1b]0;x\x07\u009b1m\u202e"


class Messages(BrokerCase):
    def messages(self, *words):
        return [json.loads(line) for line in self.braid("consume", *words, "--json").splitlines()]

    def test_arguments_are_stored_as_they_are(self):
        values = ["[1,2]", "{}", "", "a,b", "-5", "topics", "é", "--json"]
        self.braid("produce", "t", "--key", "[k]", "-H", "a=[1,2]", "-H", "b=c=d", *values[:-1], "--", values[-1])
        self.assertEqual(self.braid("consume", "t").split("\n")[:-1], values)
        self.assertEqual(
            self.braid("consume", "t", "-c", "1", "--format", r"%p\t%o %k %h 1%%\n"), "0\t0 [k] a=[1,2],b=c=d 1%\n"
        )

    def test_lines_read_the_same_however_they_were_saved(self):
        for number, saved in enumerate((b"a\nb\n", b"a\nb", b"\xef\xbb\xbfa\r\n\r\nb\r\n\r\n")):
            self.braid("produce", f"t{number}", "--file", self.write("lines", saved))
            self.assertEqual(self.braid("consume", f"t{number}"), "a\nb\n")
        self.assertIn("UTF-16", self.refusal(1, "produce", "t", stdin="a\n".encode("utf-16")))
        self.assertIn("CR alone", self.refusal(1, "produce", "t", stdin=b"a\rb\r"))
        self.assertIn("No such file", self.refusal(1, "produce", "t", "--file", "absent"))
        self.assertIn("Is a directory", self.refusal(1, "produce", "t", "--file", "."))

    def test_any_bytes_come_back_whole(self):
        content = bytes(range(256)) * 20_000
        self.braid("produce", "t", "--input", "whole", stdin=content)
        self.assertTrue(self.run_command(BRAID, "consume", "t", "--format", "%v")[0] == content)
        self.assertIn("... (4.9 MiB)", self.braid("peek", "t"))

    def test_many_batches_and_pages_keep_their_order(self):
        lines = "".join(f"{number}\n" for number in range(6000))
        self.assertEqual(
            self.braid("produce", "t", stdin=lines.encode()), f"Produced 6000 messages to {self.space}/t.\n"
        )
        self.assertTrue(self.braid("consume", "t") == lines)
        self.assertEqual(self.braid("consume", "t", "--from", "5998"), "5998\n5999\n")
        self.assertEqual([row[-1] for row in self.rows("peek", "t", "-c", "2")], ["VALUE", "5998", "5999"])

    def test_a_topic_of_small_messages_takes_many_at_once(self):
        self.braid("topics", "create", "t", "--max-message-bytes", "200")
        self.write("lines", (b"x" * 200 + b"\n") * 3000)
        self.assertIn("Produced 3000", self.braid("produce", "t", "--file", "lines", "--header", "h=" + "y" * 100))

    def test_what_consume_prints_as_json_produce_reads(self):
        self.braid("topics", "create", "from", "--partitions", "3")
        self.braid("produce", "from", "--key-separator", ":", "-H", "h=1", stdin=b"a:1\nb:\xff:\nc:\n")
        self.braid("produce", "from", "--input", "json", stdin=b'{"key": "gone", "timestamp": 1000}\n')
        self.braid("produce", "to", "--input", "json", stdin=self.braid("consume", "from", "--json").encode())
        before, after = (
            [
                [message.get(field) for field in ("key", "value", "headers", "timestamp")]
                for message in self.messages(topic)
            ]
            for topic in ("from", "to")
        )
        self.assertEqual(before, after)
        self.assertCountEqual([each[1] and each[1]["size"] for each in after], [1, 2, 0, None])

    def test_a_time_is_read_in_its_zone(self):
        lines = [{"value": str(hour), "timestamp": 4102444800000 + hour * 3_600_000} for hour in range(3)]
        self.braid("produce", "t", "--input", "json", stdin="\n".join(map(json.dumps, lines)).encode())
        self.assertEqual(self.braid("consume", "t", "--from", "2100-01-01T03:00:00+02:00"), "1\n2\n")
        self.assertEqual(
            self.braid("consume", "t", "--from", "2100-01-01T01:00:00.001Z", "--format", "%t"), "2100-01-01T02:00:00Z"
        )

    def test_a_slow_writer_is_followed_and_a_failure_says_what_was_stored(self):
        self.braid("topics", "create", "t")
        pipe = subprocess.PIPE
        consumer = self.start(BRAID, "consume", "t", "--follow", stdout=pipe)
        producer = self.start(BRAID, "produce", "t", "--key-separator", "=", stdin=pipe, stderr=pipe, bufsize=0)
        for value in (b"one\n", b"two\n"):
            producer.stdin.write(b"k=" + value)
            self.assertEqual(consumer.stdout.readline(), value)
        self.assertIn(
            b"after 2 stored messages: line 3 of standard input", producer.communicate(b"three\n", PATIENCE)[1]
        )
        self.assertEqual(producer.returncode, 1)
        consumer.stdout.close()
        self.assertEqual(consumer.wait(PATIENCE), -signal.SIGPIPE)

    def test_only_what_was_printed_is_acknowledged(self):
        self.braid("produce", "t", "a", "b", "c")
        self.braid("subscriptions", "create", "t", "audit", "--from", "earliest")
        with open("/dev/full", "wb") as full:
            failing = self.start(BRAID, "consume", "t", "-s", "audit", stdout=full, stderr=subprocess.PIPE)
        self.assertIn(b"cannot write to standard output", failing.communicate(timeout=PATIENCE)[1])
        self.assertEqual(self.braid("consume", "t", "-s", "audit", "-c", "2"), "a\nb\n")
        self.assertEqual([row[-1] for row in self.rows("peek", "t", "-s", "audit")], ["VALUE", "c"])
        self.assertEqual(self.braid("consume", "t", "-s", "audit"), "c\n")
        self.assertEqual(self.braid("consume", "t", "-s", "audit"), "")

    def test_reading_makes_no_topic(self):
        for words in (["consume", "t"], ["peek", "t"], ["produce", "t", "v", "--no-create"]):
            self.refusal(5, *words)
        self.assertEqual(self.json("topics", "list"), [])

    def test_no_text_of_a_user_can_steer_a_terminal(self):
        self.braid("produce", "t", STEERING, "--key", STEERING, "--header", f"{STEERING}={STEERING}")
        self.braid("subscriptions", "create", "t", "\u009b1m\u202e")
        for words in (
            ["consume", "t", "--format", r"%k %h %v\n"],
            ["consume", "t", "--json"],
            ["peek", "t"],
            ["peek", "t", "--offset", "0"],
            ["peek", "t", "--json"],
            ["subscriptions", "list"],
            ["topics", "describe", "t"],
            ["topics", "describe", STEERING],
        ):
            with self.subTest(words):
                terminal = self.terminal(BRAID, *words)
                terminal.finish()
                screen = terminal.screen.decode().replace("\r\x1b[K", "")
                self.assertRegex(screen, r"\\u\{?202e")
                self.assertNotRegex(screen, "[\x1b\x07\u009b\u202e]")
        self.assertEqual(self.braid("consume", "t"), STEERING + "\n")

    def test_columns_align_by_what_is_seen(self):
        self.braid("produce", "t", "--key-separator", "=", "日本語=a", "abcdef=b", "e\u0301=c")
        ends = [line.split("admin   ")[1] for line in self.braid("peek", "t").splitlines()[1:]]
        self.assertEqual(ends, ["日本語  a", "abcdef  b", "e\u0301       c"])
