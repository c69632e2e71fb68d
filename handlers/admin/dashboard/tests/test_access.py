"""Signing in, and the forms for users, permissions, tenants and policies."""

import base64
import hashlib
import re

from browser import DashboardCase
from playwright.sync_api import expect


class Access(DashboardCase):
    def setUp(self):
        super().setUp()
        self.broker.api("PUT", "users/ops", {"password": "ops secret", "superuser": True})
        self.ops = self.broker.as_user("ops", "ops secret")
        self.ops.api("PUT", "namespaces/acme/prod")
        self.ops.api("PUT", "users/app", {"password": "app secret", "namespace": "acme/prod"})
        self.app = self.broker.as_user("app", "app secret")

    def open_as_ops(self, page, **params):
        self.ui.open(page, **params)
        self.ui.sign_in("ops", "ops secret")

    def test_a_login_outlasts_a_reload_and_keeps_no_password(self):
        ui = self.ui
        ui.open("namespace", name="acme/prod")
        ui.fill({"User": "ops", "Password": "wrong"})
        ui.press("Sign in")
        expect(ui.main.get_by_role("alert")).to_be_visible()
        ui.sign_in("ops", "ops secret")
        ui.page.reload()
        expect(ui.main.get_by_role("heading", level=1)).to_have_text("acme/prod")
        self.assertRegex(ui.page.evaluate("Object.values(sessionStorage).join()"), r"^eyJ[\w.-]+$")
        self.assertEqual((ui.context.cookies(), ui.page.evaluate("localStorage.length")), ([], 0))
        ui.press("Sign out")
        ui.page.reload()
        expect(ui.main).to_contain_text("Sign in to Braid")

    def test_a_token_signs_in_until_its_user_is_deleted(self):
        ui, other = self.ui, self.dashboard()
        self.open_as_ops("users")
        ui.press("Token for app")
        ui.press("Issue")
        token = ui.dialog.get_by_label("Token", exact=True).input_value()
        ui.press("Close")

        other.open()
        other.press("Use a token")
        other.fill({"Token": f"Bearer {token} "})
        other.press("Sign in")
        expect(other.page.locator(".account")).to_contain_text("app")
        ui.press("Delete app")
        ui.confirm("Delete", "Deleted app.")
        expect(other.main).to_contain_text("Your login has expired or was withdrawn.")

    def test_changing_ones_password_keeps_one_signed_in(self):
        ui = self.ui
        self.open_as_ops("users")
        ui.press("Password")
        ui.fill({"New password": "new secret", "The same again": "new secrte"})
        ui.refused("Change", "The two passwords differ.")
        ui.fill({"The same again": "new secret"})
        ui.confirm("Change", "Changed your password.")
        ui.press("Edit app")
        ui.fill({"New password": "other secret", "The same again": "other secret"})
        ui.confirm("Save", "Saved app.")
        self.assertTrue(self.broker.as_user("ops", "new secret").api("GET", "me")["superuser"])
        self.assertEqual(self.broker.as_user("app", "other secret").api("GET", "me")["namespace"], "acme/prod")

    def test_a_users_namespace_that_is_not_there_is_remarked_on(self):
        ui = self.ui
        self.open_as_ops("users")
        ui.press("New user")
        ui.fill({"Name": "early", "Default namespace": "acme/prd"})
        ui.confirm("Create", "Created early. The namespace acme/prd does not exist yet.")
        ui.press("Edit early")
        ui.fill({"Default namespace": "acme/prod"})
        ui.confirm("Save", re.compile(r"^Saved early\.$"))

    def test_a_grant_covers_its_pattern_until_it_is_revoked(self):
        ui = self.ui
        for topic in ("orders-eu", "payroll"):
            self.ops.api("PUT", f"topics/acme/prod/{topic}")

        def visible():
            return [topic["name"] for topic in self.app.api("GET", "topics")["topics"]]

        self.open_as_ops("users")
        ui.press("Grant to app")
        ui.fill({"Covers": ["Some topics or queues"], "Pattern": "orders-*"})
        ui.confirm("Grant", "Saved the permission of app.")
        self.assertEqual(visible(), ["orders-eu"])
        ui.press("Revoke from app")
        ui.confirm("Revoke", "Revoked the permission of app.")
        self.assertEqual(visible(), [])

    def test_a_mosquitto_password_file_is_checked_and_then_imported(self):
        ui = self.ui
        salt = b"twelve bytes"
        digest = hashlib.pbkdf2_hmac("sha512", b"old secret", salt, 101)
        line = b"sensor:$7$101$%s$%s\n" % (base64.b64encode(salt), base64.b64encode(digest))
        file = {"name": "passwords", "mimeType": "text/plain", "buffer": line}
        self.open_as_ops("users")
        ui.press("Import")
        ui.fill({"From": ["A Mosquitto password file"], "Into namespace": "acme/prod"})
        ui.dialog.get_by_label("File").set_input_files(file)
        ui.press("Check")
        expect(ui.dialog).to_contain_text("The file gives 1 user")
        self.assertEqual(len(self.ops.api("GET", "users")["users"]), 2)
        ui.confirm("Import", "Imported 1 user")
        self.assertEqual(self.broker.as_user("sensor", "old secret").api("GET", "me")["name"], "sensor")

    def test_policies_are_read_in_units_inherited_and_unset(self):
        ui = self.ui
        self.ops.api("PUT", "topics/acme/prod/orders")
        self.open_as_ops("namespace", name="acme/prod")
        ui.press("Edit policies")
        for unclear in ("7", "1.000 d", "soon"):
            ui.fill({"Retention time": unclear})
            ui.refused("Save", f'needs a duration, such as 30 s, 15 min, 12 h or 7 d, not "{unclear}".')
        ui.fill({"Retention time": "", "Messages published per second": "0"})
        ui.refused("Save", '"Messages published per second" cannot be 0. For no limit, write unlimited.')
        ui.fill({"Messages published per second": ""})
        ui.fill({"Retention time": "1.5 h", "Topics": "10,000", "Create topics on first use": ["Off"]})
        ui.confirm("Save", "Saved")
        self.assertEqual(
            self.ops.api("GET", "namespaces/acme/prod/policies")["own"],
            {"retention_ms": 5_400_000, "max_topics": 10_000, "auto_create_topics": False},
        )

        ui.open("topic", namespace="acme/prod", topic="orders", tab="policies")
        retention = ui.main.locator("dt:text-is('Retention time') + dd")
        for typed, shown in [("unlimited", "unlimited"), ("", "90 min namespace")]:
            ui.press("Edit policies")
            ui.fill({"Retention time": typed})
            ui.confirm("Save", "Saved")
            expect(retention).to_have_text(shown)

    def test_a_tenants_administrator_makes_namespaces_but_sets_no_quota(self):
        ui = self.ui
        self.open_as_ops("tenants")
        ui.press("Edit acme")
        ui.fill({"Administrators": " app \n"})
        ui.confirm("Save", "Saved acme.")
        ui.press("Delete acme")
        ui.refused("Delete", "namespace")
        ui.press("Cancel")
        ui.press("Sign out")

        ui.sign_in("app", "app secret")
        ui.press("New namespace")
        ui.fill({"Name": "test"})
        ui.confirm("Create", "Created acme/test.")
        ui.press("Edit policies")
        expect(ui.dialog.get_by_role("group")).to_have_text([re.compile("^Messages")])
        ui.press("Cancel")
        ui.press("Delete")
        ui.confirm("Delete", "Deleted acme/test.")
        expect(ui.column(1, "Namespaces")).to_have_text(["acme/prod"])
