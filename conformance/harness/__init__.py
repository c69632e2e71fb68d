"""What the suites in Python share: cases, a Braid of their own, and each protocol's client."""

import runner  # noqa: F401  It puts the packages `brokers` and `frames` on the path.
