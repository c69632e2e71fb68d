import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageRouter;
import org.apache.pulsar.client.api.MessageRoutingMode;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.TopicMetadata;

/** How clients find topics and partitions. */
final class Topics {
  static void routing() throws Exception {
    String topic = Pulsar.partitionedTopic("routed", 3);
    var consumer = Pulsar.consumer(topic).subscribe();

    var roundRobin = Pulsar.producer(topic).messageRoutingMode(MessageRoutingMode.RoundRobinPartition).create();
    Pulsar.send(roundRobin, Pulsar.series(0, 30));
    Check.expect("round robin", Map.of(0, 10L, 1, 10L, 2, 10L), countByPartition(consumer, 30));

    Pulsar.send(Pulsar.producer(topic).messageRoutingMode(MessageRoutingMode.SinglePartition).create(),
        Pulsar.series(0, 30));
    Check.expect("a single partition", List.of(30L), List.copyOf(countByPartition(consumer, 30).values()));

    MessageRouter toLast = new MessageRouter() {
      @Override
      public int choosePartition(Message<?> message, TopicMetadata metadata) {
        return metadata.numPartitions() - 1;
      }
    };
    Pulsar.send(Pulsar.producer(topic).messageRouter(toLast).create(), Pulsar.series(0, 30));
    Check.expect("a custom router", Map.of(2, 30L), countByPartition(consumer, 30));

    for (String key : Pulsar.series(0, 12)) {
      roundRobin.newMessage().key(key).value(key).send();
      Check.expect("the partition of key " + key, key.hashCode() % 3, partition(Pulsar.take(consumer)));
    }
  }

  static void growth() throws Exception {
    String topic = Pulsar.partitionedTopic("growing", 2);
    var consumer = Pulsar.consumer(topic).autoUpdatePartitionsInterval(1, TimeUnit.SECONDS).subscribe();
    var producer = Pulsar.producer(topic).autoUpdatePartitionsInterval(1, TimeUnit.SECONDS).create();
    Pulsar.send(producer, Pulsar.series(0, 10));
    Check.expect("before it grew", Map.of(0, 5L, 1, 5L), countByPartition(consumer, 10));
    Pulsar.admin("POST", Pulsar.path(topic) + "/partitions", "4");
    Check.eventually("the producer's partitions", 4, producer::getNumOfPartitions);
    Pulsar.send(producer, Pulsar.series(0, 20));
    Check.expect("after it grew", Map.of(0, 5L, 1, 5L, 2, 5L, 3, 5L), countByPartition(consumer, 20));
  }

  static void nonPersistent() throws Exception {
    String topic = "non-" + Pulsar.topic("fleeting");
    var producer = Pulsar.producer(topic).create();
    producer.send("to nobody");
    var consumers = List.of(Pulsar.consumer(topic).subscribe(),
        Pulsar.consumer(topic).subscriptionName("2").subscribe());
    Pulsar.producer(Pulsar.topic("fleeting")).create().send("to the persistent topic of that name");
    for (String value : Pulsar.series(0, 20)) {
      producer.send(value);
    }
    for (var consumer : consumers) {
      Pulsar.expectNext("what was sent while it listened", Pulsar.series(0, 20), consumer);
    }
  }

  static void several() throws Exception {
    var topics = List.of(Pulsar.topic("plain"), Pulsar.partitionedTopic("split", 2));
    var subscription = Pulsar.consumer(Pulsar.client, Schema.STRING).topics(topics);
    for (String topic : topics) {
      Pulsar.send(Pulsar.producer(topic).create(), List.of(topic, topic));
    }
    try (var consumer = subscription.subscribe()) {
      for (var message : Pulsar.take(consumer, 4)) {
        Check.expect("the topic", message.getValue(), message.getTopicName().replaceAll("-partition-\\d$", ""));
        if (!message.getTopicName().endsWith("-1")) {
          consumer.acknowledge(message);
        }
      }
    }
    Pulsar.expectOnly("the acknowledged topic", List.of(), Pulsar.consumer(topics.get(0)).subscribe());
    Check.expect("the partition left unacknowledged", 1,
        partition(Pulsar.take(Pulsar.consumer(topics.get(1)).subscribe())));
  }

  static void pattern() throws Exception {
    Pulsar.producer(Pulsar.topic("log-old")).create().send("old");
    // The client would not ask again for an hour, so only the broker's notices can show it the new topics.
    var consumer = Pulsar.consumer(Pulsar.client, Schema.STRING).topicsPattern(Pulsar.topic("log-.*"))
        .patternAutoDiscoveryPeriod(1, TimeUnit.HOURS).subscribe();
    Pulsar.expectNext("from a topic that was there", List.of("old"), consumer);
    Pulsar.producer(Pulsar.topic("catalog-new")).create().send("unmatched");
    Pulsar.producer(Pulsar.topic("log-new")).create().send("new");
    Pulsar.expectNext("from a new topic", List.of("new"), consumer);
    Pulsar.send(Pulsar.producer(Pulsar.partitionedTopic("log-split", 2)).create(), Pulsar.series(0, 4));
    Check.expect("from a new partitioned topic", Map.of(0, 2L, 1, 2L), countByPartition(consumer, 4));
    Check.expect("the subscriptions of an unmatched topic", List.of(),
        Pulsar.adminList(Pulsar.path(Pulsar.topic("catalog-new")) + "/subscriptions"));
  }

  static void httpLookup() throws Exception {
    String topic = Pulsar.partitionedTopic("http-split", 2);
    try (var client = Pulsar.builder().serviceUrl(Pulsar.HTTP_URL).build()) {
      Check.expect("the partitions", List.of(topic + "-partition-0", topic + "-partition-1"),
          Pulsar.await(client.getPartitionsForTopic(topic, true)));
      client.newProducer(Schema.STRING).topic(topic).create().send("a");
      client.newProducer(Schema.STRING).topic(Pulsar.topic("http-new")).create().send("b");
      // This fetches the namespace's topics and their schemas over HTTP too.
      var consumer = Pulsar.consumer(client, Schema.AUTO_CONSUME()).topicsPattern(Pulsar.topic("http-.*")).subscribe();
      Check.expect("the messages", List.of("a", "b"),
          Pulsar.values(Pulsar.take(consumer, 2)).stream().map(value -> value.getNativeObject()).sorted().toList());
    }
  }

  static int partition(Message<?> message) {
    return Integer.parseInt(message.getTopicName().replaceAll(".*-partition-", ""));
  }

  private static Map<Integer, Long> countByPartition(Consumer<String> consumer, int count) throws Exception {
    return Pulsar.take(consumer, count).stream().collect(groupingBy(Topics::partition, counting()));
  }
}
