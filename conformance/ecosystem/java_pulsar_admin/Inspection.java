import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.Set;
import org.apache.pulsar.client.admin.PulsarAdminException.NotFoundException;
import org.apache.pulsar.client.api.CompressionType;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.MessageIdAdv;
import org.apache.pulsar.client.api.SubscriptionType;

/** Stats and stored messages. The counts are of single messages, since Pulsar's backlog counts a batch as one. */
final class Inspection {
  static void stats() throws Exception {
    var topics = Main.admin.topics();
    String topic = Pulsar.topic("counted");
    var consumer = Pulsar.consumer(topic).subscriptionType(SubscriptionType.Shared).consumerName("reader").subscribe();
    Pulsar.send(Pulsar.producer(topic).producerName("writer").create(), Pulsar.series(0, 10));
    for (var message : Pulsar.take(consumer, 10).subList(2, 6)) {
      consumer.acknowledge(message);
    }
    Check.eventually("the unacknowledged", 6L,
        () -> topics.getStats(topic).getSubscriptions().get("subscription").getUnackedMessages());
    var stats = topics.getStats(topic, true);
    var subscription = stats.getSubscriptions().get("subscription");
    Check.expect("the messages in and out", List.of(10L, 10L),
        List.of(stats.getMsgInCounter(), stats.getMsgOutCounter()));
    Check.expect("it takes space", true, stats.getStorageSize() >= 40 && stats.getBytesInCounter() >= 40);
    Check.expect("the producers", List.of("writer"),
        stats.getPublishers().stream().map(each -> each.getProducerName()).toList());
    Check.expect("the subscription's type and backlog", List.of("Shared", 6L),
        List.of(subscription.getType(), subscription.getMsgBacklog()));
    Check.expect("its consumers", List.of("reader has 6"),
        subscription.getConsumers().stream().map(each -> each.getConsumerName() + " has " + each.getUnackedMessages())
            .toList());
  }

  static void partitionedStats() throws Exception {
    var topics = Main.admin.topics();
    String topic = Pulsar.partitionedTopic("split", 2);
    topics.createSubscription(topic, "subscription", MessageId.earliest);
    Pulsar.send(Pulsar.producer(topic + "-partition-0").create(), Pulsar.series(0, 3));
    Pulsar.send(Pulsar.producer(topic + "-partition-1").create(), Pulsar.series(0, 4));
    var stats = topics.getPartitionedStats(topic, true);
    Check.expect("the partitions, messages and backlog", List.of(2, 7L, 7L), List.of(stats.getMetadata().partitions,
        stats.getMsgInCounter(), stats.getSubscriptions().get("subscription").getMsgBacklog()));
    Check.expect("the partitions' names", Set.of(topic + "-partition-0", topic + "-partition-1"),
        stats.getPartitions().keySet());
    Check.expect("one partition's messages", 4L, stats.getPartitions().get(topic + "-partition-1").getMsgInCounter());
    Check.expect("the same, asked by its name", 4L, topics.getStats(topic + "-partition-1").getMsgInCounter());
    Check.expectFailure("an unknown topic", NotFoundException.class,
        () -> topics.getPartitionedStats(topic + "-absent", true));
  }

  static void internalStats() throws Exception {
    String topic = Pulsar.topic("internal");
    var consumer = Pulsar.consumer(topic).subscribe();
    var ids = Pulsar.send(Pulsar.producer(topic).create(), Pulsar.series(0, 5));
    consumer.acknowledgeCumulative(Pulsar.take(consumer, 5).get(2));
    var stats = Main.admin.topics().getInternalStats(topic);
    Check.expect("the entries", 5L, stats.numberOfEntries);
    Check.expect("the last entry", position(ids.get(4)), stats.lastConfirmedEntry);
    Check.expect("the last ledger", ((MessageIdAdv) ids.get(4)).getLedgerId(),
        stats.ledgers.get(stats.ledgers.size() - 1).ledgerId);
    Check.expect("the cursor", position(ids.get(2)), stats.cursors.get("subscription").markDeletePosition);
  }

  static void messages() throws Exception {
    var topics = Main.admin.topics();
    String topic = Pulsar.topic("stored");
    var consumer = Pulsar.consumer(topic).subscribe();
    var producer = Pulsar.producer(topic).compressionType(CompressionType.LZ4).compressionMinMsgBodySize(0).create();
    producer.send("acknowledged");
    long middle = Pulsar.timeBetweenMessages();
    var id = (MessageIdAdv) producer.newMessage().key("key").property("colour", "blå").eventTime(5000)
        .value("second").send();
    MessageId last = producer.send("third");
    consumer.acknowledge(Pulsar.take(consumer));
    long published = Pulsar.take(consumer).getPublishTime();

    Check.expect("the last id", last, topics.getLastMessageId(topic));
    Check.expect("the id at a time", position(id), position(topics.getMessageIdByTimestamp(topic, middle)));
    Check.expect("a peek at the backlog", List.of("second", "third"),
        texts(topics.peekMessages(topic, "subscription", 5)));
    var got = topics.getMessagesById(topic, id.getLedgerId(), id.getEntryId()).get(0);
    Check.expect("the message with an id", List.of(position(id), "second", "key", "blå", 5000L, published),
        List.of(position(got.getMessageId()), text(got), got.getKey(), got.getProperty("colour"), got.getEventTime(),
            got.getPublishTime()));
  }

  static void batches() throws Exception {
    var topics = Main.admin.topics();
    String topic = Pulsar.topic("batched");
    topics.createNonPartitionedTopic(topic);
    topics.createSubscription(topic, "subscription", MessageId.earliest);
    var ids = Pulsar.send(Pulsar.batchingProducer(topic, 3).compressionType(CompressionType.ZSTD)
        .compressionMinMsgBodySize(0).create(), Pulsar.series(0, 6));
    var last = (MessageIdAdv) ids.get(5);
    Check.expect("a peek", Pulsar.series(0, 6), texts(topics.peekMessages(topic, "subscription", 6)));
    Check.expect("an entry", Pulsar.series(3, 6),
        texts(topics.getMessagesById(topic, last.getLedgerId(), last.getEntryId())));
    Check.expect("the last id", position(last), position(topics.getLastMessageId(topic)));
  }

  private static String position(MessageId id) {
    return ((MessageIdAdv) id).getLedgerId() + ":" + ((MessageIdAdv) id).getEntryId();
  }

  private static String text(Message<byte[]> message) {
    return new String(message.getData(), UTF_8);
  }

  private static List<String> texts(List<Message<byte[]>> messages) {
    return messages.stream().map(Inspection::text).toList();
  }
}
