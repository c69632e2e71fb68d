"""Topics, readers, tenants, policies and connections."""

import subprocess

from support import BRAID, BrokerCase, wait_until


class Operations(BrokerCase):
    def lag(self, topic, name, *more):
        return self.json("subscriptions", "describe", topic, name, *more)["lag"]

    def test_a_topic_from_creation_to_deletion(self):
        self.braid("topics", "create", "t", "--partitions", "2", "--retention", "36h")
        self.refusal(6, "topics", "create", "t")
        self.braid("topics", "grow", "t", "--partitions", "3")
        self.assertEqual(self.json("produce", "t", "v", "--partition", "2"), {"partition": 2, "offset": 0})
        self.assertEqual(self.rows("topics", "list")[1][:3], [f"{self.space}/t", "3", "1"])
        self.assertIn(
            ["Own policies", "retention=36h"], self.rows("topics", "describe", f"persistent://{self.space}/t")
        )
        self.assertIn("needs --partition", self.refusal(2, "peek", "t", "--offset", "0"))
        self.assertEqual(self.json("topics", "purge", "t", "--yes"), {"purged": 1})
        self.braid("topics", "delete", "t", "--yes")
        self.refusal(5, "topics", "describe", "t")

    def test_names_reach_the_broker_unchanged(self):
        names = ["a b", "a?b=c&d#e", "50%25", "x/y/z", "+", "ü"]
        for name in names:
            self.braid("produce", f"{self.space}/{name}", name)
            self.braid("subscriptions", "create", f"{self.space}/{name}", name, "--from", "earliest")
            self.assertEqual(self.braid("consume", f"{self.space}/{name}", "--subscription", name), name + "\n")
        self.assertCountEqual([topic["name"] for topic in self.json("topics", "list")], names)
        self.assertEqual([topic["name"] for topic in self.json("topics", "list", "--search", "&")], ["a?b=c&d#e"])

    def test_a_list_goes_on_past_its_first_page(self):
        self.braid("namespaces", "create", "many/topics")
        url = f"{self.environment['BRAID_URL']}/braid/v1/topics/many/topics/t[0000-1009]"
        self.run_command("curl", "--silent", "--fail", "--parallel", "--request", "PUT", url)
        names = [topic["name"] for topic in self.json("topics", "list", "-n", "many/topics")]
        self.assertEqual(names, [f"t{number:04}" for number in range(1010)])
        self.assertEqual(len(self.json("topics", "list", "-n", "many/topics", "--limit", "1001")), 1001)
        self.assertIn("1010 topics", self.refusal(2, "namespaces", "delete", "many/topics", "--force"))
        self.braid("namespaces", "delete", "many/topics", "--force", "--yes")

    def test_what_discards_messages_asks_first(self):
        self.braid("produce", "t", "a", "b")
        self.braid("subscriptions", "create", "t", "s", "--from", "earliest")
        for words in ("topics purge t", "topics delete t", "subscriptions skip t s --all", "subscriptions delete t s"):
            self.assertRegex(self.refusal(2, *words.split(), stdin=b"y\n"), " 2 (waiting )?messages.*--yes")
        for answer, status, left in (("\n", 1, "a\nb\n"), ("y\n", 0, "")):
            terminal = self.terminal(BRAID, "topics", "purge", "t")
            terminal.expect("which has 2 messages and 1 reader? [y/N]")
            terminal.type(answer)
            self.assertEqual(terminal.finish(), status)
            self.assertEqual(self.braid("consume", "t"), left)

    def test_a_reader_is_skipped_and_rewound(self):
        self.braid("produce", "t", *"abcde")
        self.braid("subscriptions", "create", "t", "audit")
        self.assertIn("did you mean audit?", self.refusal(5, "subscriptions", "describe", "t", "adit"))
        self.assertIn("Would move", self.braid("subscriptions", "seek", "t", "audit", "--to", "1h", "--dry-run"))
        self.assertEqual(self.lag("t", "audit"), 0)
        for position, lag in (("1h", 5), ("3", 2), ("latest", 0), ("earliest", 5)):
            self.braid("subscriptions", "seek", "t", "audit", "--to", position)
            self.assertEqual(self.lag("t", "audit"), lag, position)
        self.assertEqual(self.json("subscriptions", "skip", "t", "audit", "--count", "2", "--yes")["skipped"], 2)
        self.assertEqual(self.braid("consume", "t", "-s", "audit", "-c", "1"), "c\n")
        self.assertEqual(self.json("subscriptions", "skip", "t", "audit", "--all", "--yes")["skipped"], 2)
        self.braid("subscriptions", "delete", "t", "audit", "--yes")
        self.assertEqual(self.json("subscriptions", "list"), [])

    def test_kind_tells_readers_of_one_name_apart(self):
        topic = "public/default/shared"
        host, port = self.addresses["mqtt"].split(":")
        self.run_command("amqp-declare-queue", "--url", f"amqp://{self.addresses['amqp']}", "--durable", "-q", "shared")
        self.run_command("mosquitto_sub", "-h", host, "-p", port, "-i", "shared", "-c", "-q", "1", "-t", "shared", "-E")
        self.braid("produce", topic, "a", "b")
        wait_until(
            lambda: [each["lag"] for each in self.json("subscriptions", "list", topic)] == [2, 2], "both readers"
        )
        self.assertIn("--kind", self.refusal(6, "subscriptions", "describe", topic, "shared"))
        self.braid("subscriptions", "skip", topic, "shared", "--kind", "amqp_queue", "--count", "1", "--yes")
        rows = [row[1:4] for row in self.rows("subscriptions", "list", topic)[1:]]
        self.assertEqual(rows, [["shared", "mqtt_session", "2"], ["shared", "amqp_queue", "1"]])

    def test_every_policy_shows_as_it_was_typed(self):
        typed = {
            "retention": "90m",
            "retention-bytes": "unlimited",
            "message-ttl": "1500ms",
            "deduplication": "on",
            "auto-create-topics": "off",
            "publish-rate": "1000",
            "publish-bytes": "10MB",
            "dispatch-rate": "2000",
            "dispatch-bytes": "1536KiB",
            "backlog-bytes": "1GiB",
            "backlog-bytes-action": "evict",
            "backlog-age": "2d",
            "backlog-age-action": "refuse",
            "max-connections": "7",
            "max-topics": "9",
        }
        self.braid("policies", "set", self.space, *(f"--{name}={value}" for name, value in typed.items()))
        self.assertEqual(
            {row[0]: row[1] for row in self.rows("policies", "show", self.space) if row[2] == "namespace"}, typed
        )
        own = self.json("policies", "show", self.space)["own"]
        self.assertEqual(
            (own["retention_ms"], own["retention_bytes"], own["dispatch_bytes_per_second"]), (5_400_000, -1, 1_572_864)
        )

        self.braid("topics", "create", "t", "--max-message-bytes", "1KiB", "--message-ttl", "unlimited")
        self.assertIn(["message-ttl", "unlimited", "topic"], self.rows("policies", "show", "t"))
        self.refusal(1, "produce", "t", "x" * 2000)
        self.braid("policies", "unset", "t", "message-ttl", "max-message-bytes")
        self.assertIn(["message-ttl", "1500ms", "namespace"], self.rows("policies", "show", "t"))

    def test_a_tenant_from_creation_to_deletion(self):
        self.braid("tenants", "create", "acme", "--admin", "a", "--admin", "b")
        self.braid("namespaces", "create", "acme/prod", "--max-topics", "5")
        self.assertIn(["acme", "1", "a,b"], self.rows("tenants", "list"))
        self.assertIn(["acme/prod", "0", "0", "max-topics=5"], self.rows("tenants", "describe", "acme"))
        self.assertIn(["max-topics", "5", "namespace"], self.rows("namespaces", "describe", "acme/prod"))
        self.braid("tenants", "update", "acme", "--no-admins")
        self.assertEqual(self.json("tenants", "describe", "acme")["admins"], [])
        self.refusal(6, "tenants", "delete", "acme")
        self.braid("namespaces", "delete", "acme/prod")
        self.braid("tenants", "delete", "acme")
        self.assertEqual(self.json("tenants", "list", "--search", "acme"), [])

    def test_a_connection_is_found_and_closed(self):
        url = f"amqp://{self.addresses['amqp']}"
        self.run_command("amqp-declare-queue", "--url", url, "-q", "held")
        consumer = self.start("amqp-consume", "--url", url, "-q", "held", "cat", stderr=subprocess.DEVNULL)
        listing = ("connections", "list", "-n", "public/default", "--protocol", "amqp")
        wait_until(lambda: self.json("topics", "describe", "public/default/held")["consumers"] == 1, "the consumer")
        self.assertIn("--force", self.refusal(6, "topics", "delete", "public/default/held", "--yes"))
        self.assertIn(["amqp", "1"], [row[:2] for row in self.rows("status")])
        self.braid("connections", "close", self.rows(*listing)[1][0])
        wait_until(lambda: consumer.poll() is not None and self.json(*listing) == [], "its end")

    def test_the_doctor_fails_only_for_a_problem_and_its_command_runs(self):
        self.assertIn("no problems", self.braid("doctor"))
        self.braid("produce", "t", stdin=b"x\n" * 2000)
        self.braid("subscriptions", "create", "t", "idle one", "--from", "earliest")
        self.assertRegex(self.braid("doctor", status=7), 'warning: .*"idle one".* 2,000 messages behind')
        command = self.json("doctor", status=7)["findings"][0]["command"]
        self.assertIn(b"2000 messages", self.run_command("bash", "-c", command)[0])


class NearlyFullDisk(BrokerCase):
    @classmethod
    def settings(cls):
        return ["storage.min_free=1000TiB"]

    def test_only_amqp_publishers_are_said_to_be_blocked(self):
        self.braid("produce", "t", "stored")
        self.assertEqual(self.braid("consume", "t"), "stored\n")
        self.assertIn("AMQP publishers are blocked", self.braid("status"))
        self.assertIn("AMQP publishers are blocked; others go on", self.braid("doctor", status=7))
