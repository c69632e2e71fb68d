"""The suite `security`: who can log in, and what one tenant cannot do to another."""

import sys

from harness.cases import main

from security import audit, imports, logins, placeholders, revocation, strangers, tls  # noqa: F401
from security.wrong_tenant import admin_api, amqp, kafka, management_api, mqtt, native, own_api, registry  # noqa: F401

sys.exit(main(sys.argv[1:]))
