import java.util.List;
import org.apache.pulsar.client.api.MessageIdAdv;
import org.apache.pulsar.client.api.ProducerAccessMode;
import org.apache.pulsar.client.api.ProducerBuilder;
import org.apache.pulsar.client.api.PulsarClientException.ProducerBusyException;
import org.apache.pulsar.client.api.PulsarClientException.ProducerFencedException;
import org.apache.pulsar.client.api.Schema;

/** Who may write to a topic, and which writes count. */
final class Producers {
  static void exclusive() throws Exception {
    String topic = Pulsar.topic("exclusive");
    var exclusive = producer(topic, ProducerAccessMode.Exclusive);
    var shared = producer(topic, ProducerAccessMode.Shared).producerName("name");
    try (var producer = shared.create()) {
      producer.send("shared");
      Check.expectFailure("a name in use", ProducerBusyException.class, shared::create);
      Check.expectFailure("exclusive beside shared", ProducerFencedException.class, exclusive::create);
    }
    try (var producer = exclusive.create()) {
      Check.expectFailure("exclusive beside exclusive", ProducerFencedException.class, exclusive::create);
      Check.expectFailure("shared beside exclusive", ProducerBusyException.class, shared::create);
      producer.send("exclusive");
    }
    Pulsar.expectOnly("the messages", List.of("shared", "exclusive"), Pulsar.consumer(topic).subscribe());
  }

  static void waiting() throws Exception {
    String topic = Pulsar.topic("waiting");
    var leader = producer(topic, ProducerAccessMode.WaitForExclusive).create();
    var queued = producer(topic, ProducerAccessMode.WaitForExclusive).createAsync();
    for (String value : Pulsar.series(0, 10)) {
      leader.send(value);
    }
    Check.expect("the second was answered while the first held the topic", false, queued.isDone());
    leader.close();
    try (var successor = Pulsar.await(queued)) {
      Pulsar.send(successor, Pulsar.series(10, 20));
    }
    Pulsar.expectOnly("the messages", Pulsar.series(0, 20), Pulsar.consumer(topic).subscribe());
  }

  static void fencing() throws Exception {
    String topic = Pulsar.topic("fencing");
    // Pulsar fences a producer by closing its connection, so this one has its own.
    try (var other = Pulsar.builder().build()) {
      var fenced = other.newProducer(Schema.STRING).topic(topic).accessMode(ProducerAccessMode.Exclusive).create();
      fenced.send("before");
      try (var usurper = producer(topic, ProducerAccessMode.ExclusiveWithFencing).create()) {
        Check.expectFailure("the old producer's send", ProducerFencedException.class, () -> fenced.send("late"));
        usurper.send("after");
      }
    }
    Pulsar.expectOnly("the messages", List.of("before", "after"), Pulsar.consumer(topic).subscribe());
  }

  static void deduplication() throws Exception {
    String policy = "namespaces/" + Pulsar.NAMESPACE + "/deduplication";
    Pulsar.admin("POST", policy, "true");
    Check.eventually("the policy", "true", () -> Pulsar.admin("GET", policy, ""));
    String topic = Pulsar.topic("deduplicated");
    try (var producer = Pulsar.batchingProducer(topic, 4).producerName("writer").create()) {
      Check.expect("a new name's last sequence id", -1L, producer.getLastSequenceId());
      Pulsar.send(producer, Pulsar.series(0, 10));
    }
    try (var producer = Pulsar.producer(topic).producerName("writer").create()) {
      Check.expect("the last sequence id", 9L, producer.getLastSequenceId());
      var id = (MessageIdAdv) producer.newMessage().sequenceId(7).value("repeated").send();
      Check.expect("a duplicate's id", "-1:-1", id.getLedgerId() + ":" + id.getEntryId());
      Pulsar.send(producer, Pulsar.series(10, 12));
    }
    Pulsar.send(Pulsar.producer(topic).producerName("another").create(), Pulsar.series(12, 14));
    Pulsar.expectOnly("the messages", Pulsar.series(0, 14), Pulsar.consumer(topic).subscribe());
  }

  private static ProducerBuilder<String> producer(String topic, ProducerAccessMode mode) {
    return Pulsar.producer(topic).accessMode(mode);
  }
}
