import java.util.ArrayList;
import java.util.List;
import org.apache.pulsar.client.admin.PulsarAdminException.ConflictException;
import org.apache.pulsar.client.admin.PulsarAdminException.NotFoundException;
import org.apache.pulsar.client.admin.PulsarAdminException.PreconditionFailedException;
import org.apache.pulsar.client.api.MessageId;

/** Making, moving and deleting subscriptions. */
final class Subscriptions {
  private static final String NAME = "subscription";

  static void lifeCycle() throws Exception {
    var topics = Main.admin.topics();
    String topic = Pulsar.topic("subscribed");
    var ids = Pulsar.send(Pulsar.producer(topic).create(), Pulsar.series(0, 5));
    topics.createSubscription(topic, "earliest", MessageId.earliest);
    topics.createSubscription(topic, "latest one/ü", MessageId.latest);
    topics.createSubscription(topic, NAME, ids.get(3));
    Check.expect("the list", List.of("earliest", "latest one/ü", NAME),
        topics.getSubscriptions(topic).stream().sorted().toList());
    Check.expect("their backlogs", List.of(5L, 0L, 2L),
        List.of(backlog(topic, "earliest"), backlog(topic, "latest one/ü"), backlog(topic, NAME)));
    Check.expectFailure("creating one again", ConflictException.class,
        () -> topics.createSubscription(topic, NAME, MessageId.latest));
    try (var consumer = Pulsar.consumer(topic).subscribe()) {
      Pulsar.expectNext("from an id", Pulsar.series(3, 5), consumer);
      Check.expectFailure("deleting one in use", PreconditionFailedException.class,
          () -> topics.deleteSubscription(topic, NAME));
    }
    topics.deleteSubscription(topic, NAME);
    topics.deleteSubscription(topic, "latest one/ü");
    Check.expect("the list after deletions", List.of("earliest"), topics.getSubscriptions(topic));
    Check.expectFailure("deleting it again", NotFoundException.class, () -> topics.deleteSubscription(topic, NAME));
    Check.expectFailure("clearing it", NotFoundException.class, () -> topics.skipAllMessages(topic, NAME));
    Check.expectFailure("resetting it", NotFoundException.class, () -> topics.resetCursor(topic, NAME, 0));
  }

  static void skipAndReset() throws Exception {
    var topics = Main.admin.topics();
    String topic = Pulsar.topic("moved");
    var producer = Pulsar.producer(topic).create();
    topics.createSubscription(topic, NAME, MessageId.earliest);
    var ids = new ArrayList<>(Pulsar.send(producer, Pulsar.series(0, 5)));
    long middle = Pulsar.timeBetweenMessages();
    ids.addAll(Pulsar.send(producer, Pulsar.series(5, 10)));

    topics.skipMessages(topic, NAME, 3);
    expectBacklog("after a skip", Pulsar.series(3, 10), topic);
    topics.skipAllMessages(topic, NAME);
    expectBacklog("after clearing", List.of(), topic);
    topics.resetCursor(topic, NAME, middle);
    expectBacklog("after a reset to a time", Pulsar.series(5, 10), topic);
    topics.resetCursor(topic, NAME, ids.get(7), true);
    expectBacklog("after a reset past an id", Pulsar.series(8, 10), topic);

    var consumer = Pulsar.consumer(topic).subscribe();
    Pulsar.take(consumer, 2);
    topics.resetCursor(topic, NAME, ids.get(1));
    Pulsar.expectOnly("a connected consumer after a reset to an id", Pulsar.series(1, 10), consumer);
  }

  static void expire() throws Exception {
    String topic = Pulsar.topic("expired");
    var producer = Pulsar.producer(topic).create();
    Main.admin.topics().createSubscription(topic, NAME, MessageId.earliest);
    Pulsar.send(producer, Pulsar.series(0, 3));
    long old = System.currentTimeMillis();
    Check.eventually("they have aged", true, () -> System.currentTimeMillis() > old + 4000);
    Pulsar.send(producer, Pulsar.series(3, 5));
    Main.admin.topics().expireMessages(topic, NAME, 3);
    expectBacklog("after expiry", Pulsar.series(3, 5), topic);
  }

  static void partitioned() throws Exception {
    var topics = Main.admin.topics();
    String topic = Pulsar.partitionedTopic("split", 2);
    String partition = topic + "-partition-1";
    topics.createSubscription(topic, NAME, MessageId.latest);
    Pulsar.send(Pulsar.producer(topic).create(), Pulsar.series(0, 6));
    Check.expect("a partition's backlog", 3L, backlog(partition, NAME));
    topics.skipAllMessages(topic, NAME);
    Check.expect("after clearing", 0L, backlog(partition, NAME));
    topics.resetCursor(topic, NAME, 1);
    Check.expect("after a reset", 3L, backlog(partition, NAME));
    topics.updatePartitionedTopic(topic, 3);
    Check.expect("a new partition's subscriptions", List.of(NAME), topics.getSubscriptions(topic + "-partition-2"));
    topics.deleteSubscription(topic, NAME);
    Check.expect("the subscriptions left", List.of(), topics.getSubscriptions(topic));
  }

  private static long backlog(String topic, String name) throws Exception {
    return Main.admin.topics().getStats(topic, true).getSubscriptions().get(name).getMsgBacklog();
  }

  private static void expectBacklog(String when, List<String> expected, String topic) throws Exception {
    Check.eventually("the backlog " + when, (long) expected.size(), () -> backlog(topic, NAME));
    try (var consumer = Pulsar.consumer(topic).subscribe()) {
      Pulsar.expectNext("the messages " + when, expected, consumer);
    }
  }
}
