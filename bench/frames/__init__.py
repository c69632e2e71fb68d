"""The protocols' bytes, for the benchmark and the conformance suites."""
