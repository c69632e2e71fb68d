import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.ConsumerBuilder;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClientException.TransactionConflictException;
import org.apache.pulsar.client.api.SubscriptionType;
import org.apache.pulsar.client.api.transaction.Transaction;
import org.apache.pulsar.client.api.transaction.TransactionCoordinatorClientException.InvalidTxnStatusException;

/** Sends and acknowledgements that take effect together or not at all. */
final class Transactions {
  static void commitAndAbort() throws Exception {
    enable();
    String input = Pulsar.topic("input");
    String output = Pulsar.topic("output");
    Pulsar.send(Pulsar.batchingProducer(input, 4).create(), Pulsar.series(0, 10));
    var producer = Pulsar.producer(output).enableBatching(true).create();
    var results = Pulsar.consumer(output).subscribe();
    try (var consumer = shared(input).subscribe()) {
      var messages = Pulsar.take(consumer, 10);
      // The two transactions share the second batch.
      Pulsar.await(copy(messages.subList(0, 6), consumer, producer).commit());
      Pulsar.await(copy(messages.subList(6, 10), consumer, producer).abort());
      Pulsar.expectOnly("the output after a commit and an abort", Pulsar.series(0, 6), results);

      var again = Pulsar.take(consumer, 4);
      again.sort((a, b) -> a.getValue().compareTo(b.getValue()));
      Pulsar.await(copy(again, consumer, producer).commit());
      Pulsar.expectOnly("the output of the second attempt", Pulsar.series(6, 10), results);
    }
    Pulsar.expectOnly("the input left", List.of(), shared(input).subscribe());
  }

  static void partitions() throws Exception {
    enable();
    String topic = Pulsar.partitionedTopic("split", 3);
    var consumer = Pulsar.consumer(topic).subscribe();
    var producer = Pulsar.producer(topic).create();
    Transaction aborted = begin(60);
    Transaction committed = begin(60);
    for (String value : Pulsar.series(0, 9)) {
      producer.newMessage(aborted).value("aborted").send();
      producer.newMessage(committed).value(value).send();
    }
    Pulsar.await(committed.commit());
    Pulsar.await(aborted.abort());
    Check.expect("the messages", Pulsar.series(0, 9),
        Pulsar.values(Pulsar.take(consumer, 9)).stream().sorted().toList());
  }

  static void cumulative() throws Exception {
    enable();
    String topic = Pulsar.topic("cumulative");
    Pulsar.send(Pulsar.producer(topic).create(), Pulsar.series(0, 10));
    for (boolean commit : List.of(false, true)) {
      try (var consumer = Pulsar.consumer(topic).subscribe()) {
        var messages = Pulsar.expectNext("the messages before any commit", Pulsar.series(0, 10), consumer);
        Transaction transaction = begin(60);
        Pulsar.await(consumer.acknowledgeCumulativeAsync(messages.get(5).getMessageId(), transaction));
        Pulsar.await(commit ? transaction.commit() : transaction.abort());
      }
    }
    Pulsar.expectOnly("what the commit left", Pulsar.series(6, 10), Pulsar.consumer(topic).subscribe());
  }

  static void conflict() throws Exception {
    enable();
    String topic = Pulsar.topic("conflict");
    Pulsar.producer(topic).create().send("contested");
    try (var consumer = shared(topic).subscribe()) {
      var id = Pulsar.take(consumer).getMessageId();
      Transaction first = begin(60);
      Transaction second = begin(60);
      Pulsar.await(consumer.acknowledgeAsync(id, first));
      Check.expectFailure("a second transaction's acknowledgement", TransactionConflictException.class,
          () -> Pulsar.await(consumer.acknowledgeAsync(id, second)));
      Pulsar.await(second.abort());
      Pulsar.await(first.commit());
    }
    Pulsar.expectOnly("what is left", List.of(), shared(topic).subscribe());
  }

  static void timeout() throws Exception {
    enable();
    String input = Pulsar.topic("slow-input");
    String output = Pulsar.topic("slow-output");
    Pulsar.producer(input).create().send("input");
    var consumer = shared(input).subscribe();
    var producer = Pulsar.producer(output).create();
    var results = Pulsar.consumer(output).subscribe();
    var id = Pulsar.take(consumer).getMessageId();
    long started = System.currentTimeMillis();
    Transaction transaction = begin(3);
    producer.newMessage(transaction).value("abandoned").send();
    Pulsar.await(consumer.acknowledgeAsync(id, transaction));
    Pulsar.expectOnly("the output", List.of(), results);
    Check.expect("a later message passed the open transaction", false, System.currentTimeMillis() < started + 2500);
    Pulsar.expectNext("the input, again", List.of("input"), consumer);
    Check.expectFailure("a late commit", InvalidTxnStatusException.class, () -> Pulsar.await(transaction.commit()));
  }

  static void acrossKill() throws Exception {
    enable();
    String input = Pulsar.topic("input");
    String output = Pulsar.topic("output");
    Pulsar.send(Pulsar.producer(input).create(), Pulsar.series(0, 20));
    var producer = Pulsar.producer(output).create();
    try (var consumer = shared(input).subscribe()) {
      var messages = Pulsar.take(consumer, 20);
      Pulsar.await(copy(messages.subList(0, 5), consumer, producer).commit());
      Pulsar.await(copy(messages.subList(15, 20), consumer, producer).abort());
      Transaction toCommit = copy(messages.subList(5, 10), consumer, producer);
      Transaction toAbort = copy(messages.subList(10, 15), consumer, producer);

      var restart = new ProcessBuilder("sh", "-c", Check.setting("RESTART", "")).inheritIO().start();
      Check.expect("the restart's exit status", 0, restart.waitFor());
      Check.eventually("the clients are back", true, () -> producer.isConnected() && consumer.isConnected());
      toCommit.commit().get(Check.PATIENCE.toSeconds(), TimeUnit.SECONDS);
      Pulsar.await(toAbort.abort());
    }
    try (var consumer = Pulsar.consumer(input).subscribe()) {
      var rest = Pulsar.expectNext("the input of the aborted transactions", Pulsar.series(10, 20), consumer);
      Pulsar.await(copy(rest, consumer, producer).commit());
      Pulsar.expectOnly("the input left", List.of(), consumer);
    }
    Pulsar.expectOnly("the output", Pulsar.series(0, 20), Pulsar.consumer(output).subscribe());
  }

  /** Returns the transaction, still open. */
  private static Transaction copy(List<Message<String>> messages, Consumer<String> from, Producer<String> to)
      throws Exception {
    Transaction transaction = begin(300);
    var steps = new ArrayList<CompletableFuture<?>>();
    for (var message : messages) {
      steps.add(to.newMessage(transaction).value(message.getValue()).sendAsync());
      steps.add(from.acknowledgeAsync(message.getMessageId(), transaction));
    }
    Pulsar.await(CompletableFuture.allOf(steps.toArray(CompletableFuture<?>[]::new)));
    return transaction;
  }

  private static Transaction begin(int seconds) throws Exception {
    return Pulsar.await(Pulsar.client.newTransaction().withTransactionTimeout(seconds, TimeUnit.SECONDS).build());
  }

  private static ConsumerBuilder<String> shared(String topic) {
    return Pulsar.consumer(topic).subscriptionType(SubscriptionType.Shared);
  }

  private static void enable() throws Exception {
    Pulsar.connect(Pulsar.builder().enableTransaction(true).maxBackoffInterval(1, TimeUnit.SECONDS));
  }
}
