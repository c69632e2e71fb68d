import static java.util.Map.entry;

import java.util.List;
import java.util.Map;

/** Apache's Java client for Pulsar. */
public final class Main {
  public static void main(String[] arguments) {
    Pulsar.runCase(
        arguments,
        Map.ofEntries(
            entry("Payloads", List.of(Payloads::codecs, Payloads::emptyValues, Payloads::largeChunks,
                Payloads::smallChunks, Payloads::encryption)),
            entry("Producers", List.of(Producers::exclusive, Producers::waiting, Producers::fencing,
                Producers::deduplication)),
            entry("Topics", List.of(Topics::routing, Topics::growth, Topics::nonPersistent, Topics::several,
                Topics::pattern, Topics::httpLookup)),
            entry("Subscriptions", List.of(Subscriptions::exclusive, Subscriptions::failover,
                Subscriptions::failoverByPartition, Subscriptions::shared)),
            entry("KeyShared", List.of(KeyShared::autoSplit, KeyShared::stickyRanges, KeyShared::joining)),
            entry("Acknowledgements", List.of(Acknowledgements::batchIndexes, Acknowledgements::cumulative,
                Acknowledgements::rewind, Acknowledgements::deadLetters, Acknowledgements::retries,
                Acknowledgements::delays)),
            entry("Readers", List.of(Readers::starts, Readers::readerSeeks, Readers::consumerSeeks,
                Readers::compacted, Readers::tableView)),
            entry("Schemas", List.of(Schemas::avroEvolution, Schemas::severalVersionsFromOneProducer, Schemas::json,
                Schemas::protobuf, Schemas::primitives, Schemas::keyValue)),
            entry("Transactions", List.of(Transactions::commitAndAbort, Transactions::partitions,
                Transactions::cumulative, Transactions::conflict, Transactions::timeout)),
            entry("TransactionsAcrossKill", List.of(Transactions::acrossKill))));
  }
}
