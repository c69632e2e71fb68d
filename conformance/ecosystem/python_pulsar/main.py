"""Apache's Python client for Pulsar, which wraps the C++ one."""

import sys
import traceback
from collections.abc import Callable
from typing import Any

import consuming
import producing
import pulsar
import schemas
from broker import NAMESPACE, admin, connect, remove_namespace

CASES: dict[str, list[Callable[[Any], None]]] = {
    "Payloads": [producing.codecs, producing.chunks, producing.encryption],
    "Producers": [producing.access_modes, producing.deduplication],
    "Topics": [producing.routing, producing.non_persistent, producing.lists_and_patterns, producing.http_lookup],
    "Subscriptions": [consuming.exclusive_and_failover, consuming.shared, consuming.key_shared],
    "Acknowledgements": [consuming.batch_indexes, consuming.cumulative, consuming.dead_letters, consuming.delays],
    "Readers": [consuming.reader_starts, consuming.seeks, consuming.compacted_reads],
    "Schemas": [schemas.avro_evolution, schemas.other_schemas],
}


def succeeds(part: Callable[[Any], None]) -> bool:
    client = connect()
    try:
        part(client)
    except (AssertionError, OSError, pulsar.PulsarException):
        traceback.print_exc()
        return False
    finally:
        client.close()
    return True


def main(name: str) -> None:
    parts = CASES[name]
    admin("PUT", f"namespaces/{NAMESPACE}", {})
    try:
        # Every part runs, so that one failure does not hide the next.
        outcomes = [succeeds(part) for part in parts]
    finally:
        remove_namespace()
    if not all(outcomes):
        sys.exit(1)
    print("passed", name)


if __name__ == "__main__":
    main(sys.argv[1])
