"""The suite `policies`: each policy, of a namespace and of a topic, as each protocol's clients meet it."""

import sys

from harness.cases import main

from policies import backlog, connections, creation, deduplication, expiry, rates  # noqa: F401

sys.exit(main(sys.argv[1:]))
