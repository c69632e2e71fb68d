"""Logging in, users, permissions, tokens, imports and TLS."""

import base64
import hashlib
import json
import subprocess

from support import BRAID, BrokerCase

NOBODY = {"BRAID_USER": "", "BRAID_PASSWORD": ""}


def login(user, password):
    return {"BRAID_USER": user, "BRAID_PASSWORD": password}


class Access(BrokerCase):
    @classmethod
    def settings(cls):
        for name in ("localhost", "ops"):
            command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={name}"
            command += f" -addext subjectAltName=DNS:{name} -keyout {name}.key -out {name}.crt"
            subprocess.run(command.split(), cwd=cls.directory, check=True, capture_output=True)
        secure = {
            "listen": "127.0.0.1:0",
            "tls.certificate": cls.directory / "localhost.crt",
            "tls.key": cls.directory / "localhost.key",
            "tls.client_ca": cls.directory / "ops.crt",
        }
        return ["auth.superuser=ops", "auth.superuser_password=open sesame"] + [
            f"http.listeners.secure.{key}={value}" for key, value in secure.items()
        ]

    def setUp(self):
        self.environment = self.environment | login("ops", "open sesame")
        super().setUp()

    def name(self, *words, environment=NOBODY):
        return self.json("whoami", *words, environment=environment)["name"]

    def test_a_password_file_reads_the_same_however_it_was_saved(self):
        for saved in (b"open sesame", b"open sesame\n", b"\xef\xbb\xbfopen sesame\r\n\r\n"):
            self.assertEqual(self.name("-u", "ops", "--password-file", self.write("password", saved)), "ops")
        for saved, cause in ((b"", "empty"), (b"a\nb\n", "several lines"), ("open".encode("utf-16"), "UTF-16")):
            self.assertIn(cause, self.refusal(1, "whoami", "--password-file", self.write("password", saved)))

    def test_a_failed_login_says_what_is_missing(self):
        self.assertIn("needs a login", self.refusal(4, "status", environment=NOBODY))
        self.assertIn("login was refused", self.refusal(4, "status", environment=login("ops", "wrong")))
        self.assertIn("no password for", self.refusal(2, "status", "--user", "other"))

    def test_passwords_are_asked_for_and_not_shown(self):
        terminal = self.terminal(BRAID, "-u", "ops", "users", "create", "asked", environment=NOBODY)
        for prompt, answer in (
            ("Password of ops: ", "open sesame"),
            ("New password of asked: ", "hüsh"),
            ("more: ", "hüsh"),
        ):
            terminal.expect(prompt)
            terminal.type(answer + "\n")
        self.assertEqual(terminal.finish(), 0, terminal.screen)
        self.assertNotRegex(terminal.screen.decode(), "sesame|hüsh")

        terminal = self.terminal(BRAID, "users", "passwd", "asked")
        for prompt, answer in (("New password of asked: ", "one"), ("more: ", "two")):
            terminal.expect(prompt)
            terminal.type(answer + "\n")
        self.assertEqual(terminal.finish(), 1)
        self.assertEqual(self.name(environment=login("asked", "hüsh")), "asked")

    def test_a_user_from_creation_to_deletion(self):
        self.braid("users", "create", "app", stdin=b"first\n")
        self.assertEqual(self.json("users", "describe", "app")["namespace"], "", "BRAID_NAMESPACE is the operator's")
        self.refusal(6, "users", "create", "app", stdin=b"other\n")
        self.braid("users", "passwd", stdin=b"second\n", environment=login("app", "first"))
        self.refusal(4, "whoami", environment=login("app", "first"))
        self.refusal(4, "users", "update", "app", "--superuser", environment=login("app", "second"))
        self.braid("users", "update", "app", "--superuser", "--namespace", self.space)
        self.assertIn(["app", self.space, "yes", "yes"], [row[:4] for row in self.rows("users", "list")])
        self.braid("produce", "t", "v", environment=login("app", "second") | {"BRAID_NAMESPACE": ""})
        self.assertEqual(self.braid("consume", f"{self.space}/t"), "v\n")
        self.braid("users", "delete", "app", "--yes")
        self.refusal(4, "whoami", environment=login("app", "second"))

    def test_permissions_take_effect_as_they_are_listed(self):
        self.braid("users", "create", "reports", "--no-password")
        reports = {"BRAID_TOKEN": self.braid("tokens", "create", "reports", "--life", "1h").strip()}
        for topic in ("orders-eu", "orders-secret", "payments"):
            self.braid("produce", topic, "v")
        self.braid("permissions", "grant", "reports", self.space, "consume", "--topic", "orders*")
        self.braid("permissions", "grant", "reports", self.space, "consume", "--topic", "orders-secret", "--deny")
        self.assertCountEqual(
            [row[2:] for row in self.rows("permissions", "list", "reports")[1:]],
            [["allow", "consume", "topic orders* (glob)"], ["deny", "consume", "topic orders-secret"]],
        )
        self.assertEqual(self.braid("consume", "orders-eu", environment=reports), "v\n")
        for words in (["consume", "orders-secret"], ["consume", "payments"], ["produce", "orders-eu", "v"]):
            self.refusal(4, *words, environment=reports)
        self.assertIn(
            "no such permission", self.refusal(5, "permissions", "revoke", "reports", self.space, "--topic", "x")
        )
        self.braid("permissions", "revoke", "reports", self.space, "--topic", "orders*")
        self.refusal(4, "consume", "orders-eu", environment=reports)

    def test_a_grant_that_names_what_is_not_there_gets_a_warning(self):
        terminal = self.terminal(BRAID, "permissions", "grant", "opps", "tests/absent", "consume")
        terminal.expect('warning: user "opps" does not exist yet')
        terminal.expect('warning: namespace "tests/absent" does not exist yet')
        self.assertEqual(terminal.finish(), 0)

    def test_a_users_namespace_or_a_tenants_administrator_that_is_not_there_gets_a_warning(self):
        for words, absent in (
            ("users create early --no-password --namespace tests/prd", 'namespace "tests/prd"'),
            ("users update early --namespace tests/prdo", 'namespace "tests/prdo"'),
            ("tenants create slip --admin opps", 'user "opps"'),
            ("tenants update slip --admin early --admin late", 'user "late"'),
        ):
            terminal = self.terminal(BRAID, *words.split())
            terminal.expect(f"warning: {absent} does not exist yet")
            self.assertEqual((terminal.finish(), terminal.screen.count(b"warning")), (0, 1))

    def test_a_token_stays_inside_its_header(self):
        self.assertEqual(self.name("--token-file", self.write("jwt", self.braid("tokens", "create").encode())), "ops")
        self.assertIn("no JWT has", self.refusal(2, "whoami", environment={"BRAID_TOKEN": "a\r\nX-More: b"}))

    def test_imported_users_keep_their_passwords(self):
        salt = b"salt"
        digest = base64.b64encode(salt + hashlib.sha256(salt + b"carrot").digest()).decode()
        user = {
            "name": "rabbit",
            "password_hash": digest,
            "hashing_algorithm": "rabbit_password_hashing_sha256",
            "tags": [],
        }
        rights = {"user": "rabbit", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}
        self.write("definitions.json", json.dumps({"users": [user], "permissions": [rights]}).encode())
        self.assertIn("Would import 1 user", self.braid("import", "rabbitmq", "definitions.json", "--dry-run"))
        self.refusal(5, "users", "describe", "rabbit")
        self.braid("import", "rabbitmq", "definitions.json")
        self.braid("produce", "t", "v", environment=login("rabbit", "carrot"))

        salt = b"twelve bytes"
        parts = [base64.b64encode(each) for each in (salt, hashlib.pbkdf2_hmac("sha512", b"buzz", salt, 101))]
        self.braid("import", "mosquitto-passwords", "-", stdin=b"gnat:$7$101$" + b"$".join(parts) + b"\n")
        self.braid("import", "mosquitto-acl", "-", stdin=b"user gnat\ntopic write t/#\n")
        self.assertEqual(self.name(environment=login("gnat", "buzz")), "gnat")
        self.assertEqual({row[-1] for row in self.rows("permissions", "list", "gnat")[1:]}, {"subject t/#"})

    def test_tls_is_verified_and_a_certificate_logs_in(self):
        port = self.addresses["http.secure"].split(":")[1]
        url, trust = ["--url", f"https://localhost:{port}"], ["--tls-ca", "localhost.crt"]
        certificate = ["--tls-cert", "ops.crt", "--tls-key", "ops.key"]
        self.assertEqual(self.name(*url, *trust, *certificate), "ops")
        self.assertIn("cannot trust", self.refusal(3, "whoami", *url, *certificate))
        self.assertIn(
            "cannot trust", self.refusal(3, "whoami", "--url", f"https://127.0.0.1:{port}", *trust, *certificate)
        )
        self.assertIn("--tls-cert", self.refusal(3, "whoami", *url, *trust, "--tls-cert", "absent.crt"))
        self.assertIn("https://", self.refusal(3, "whoami", "--url", f"http://localhost:{port}"))
