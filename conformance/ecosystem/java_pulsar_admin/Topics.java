import java.util.List;
import org.apache.pulsar.client.admin.LongRunningProcessStatus.Status;
import org.apache.pulsar.client.admin.PulsarAdminException.ConflictException;
import org.apache.pulsar.client.admin.PulsarAdminException.NotFoundException;
import org.apache.pulsar.client.admin.PulsarAdminException.PreconditionFailedException;
import org.apache.pulsar.client.api.PulsarClientException.TopicTerminatedException;

/** Making, changing and deleting topics. */
final class Topics {
  static void plain() throws Exception {
    var topics = Main.admin.topics();
    String topic = Pulsar.topic("plain");
    topics.createNonPartitionedTopic(topic);
    Check.expect("the list", List.of(topic), listed("plain"));
    Check.expect("its partitions", 0, topics.getPartitionedTopicMetadata(topic).partitions);
    Check.expectFailure("creating it again", ConflictException.class, () -> topics.createNonPartitionedTopic(topic));
    Check.expectFailure("creating it with partitions", ConflictException.class,
        () -> topics.createPartitionedTopic(topic, 2));
    Check.expectFailure("one in an unknown namespace", NotFoundException.class,
        () -> topics.createNonPartitionedTopic("persistent://" + Pulsar.NAMESPACE + "-absent/topic"));
    try (var producer = Pulsar.producer(topic).create()) {
      producer.send("old");
      Check.expectFailure("deleting it in use", PreconditionFailedException.class, () -> topics.delete(topic));
    }
    topics.delete(topic);
    Check.expect("the list once it is deleted", List.of(), listed("plain"));
    Check.expectFailure("deleting it again", NotFoundException.class, () -> topics.delete(topic));
    Check.expectFailure("its stats", NotFoundException.class, () -> topics.getStats(topic));
    Pulsar.expectOnly("a new topic of that name", List.of(), Pulsar.consumer(topic).subscribe());
  }

  static void partitioned() throws Exception {
    var topics = Main.admin.topics();
    String topic = Pulsar.topic("split");
    topics.createPartitionedTopic(topic, 1);
    Check.expect("the partitioned topics", List.of(topic), topics.getPartitionedTopicList(Pulsar.NAMESPACE));
    Check.expect("its partitions", 1, topics.getPartitionedTopicMetadata(topic).partitions);
    Check.expectFailure("creating it again", ConflictException.class, () -> topics.createPartitionedTopic(topic, 1));
    topics.updatePartitionedTopic(topic, 3);
    Check.expect("its partitions once grown", 3, topics.getPartitionedTopicMetadata(topic).partitions);
    Check.expect("the list", List.of(topic + "-partition-0", topic + "-partition-1", topic + "-partition-2"),
        listed("split"));
    topics.deletePartitionedTopic(topic);
    Check.expect("the list once it is deleted", List.of(), listed("split"));
    Check.expectFailure("deleting it again", NotFoundException.class, () -> topics.deletePartitionedTopic(topic));
    Check.expectFailure("its metadata", NotFoundException.class, () -> topics.getPartitionedTopicMetadata(topic));
  }

  static void terminate() throws Exception {
    String topic = Pulsar.topic("terminated");
    var consumer = Pulsar.consumer(topic).subscribe();
    var producer = Pulsar.producer(topic).create();
    var last = producer.send("last");
    Check.expect("the last id", last, Main.admin.topics().terminateTopic(topic));
    Check.expectFailure("a send", TopicTerminatedException.class, () -> producer.send("late"));
    Check.expectFailure("a new producer", TopicTerminatedException.class, () -> Pulsar.producer(topic).create());
    consumer.acknowledge(Pulsar.expectNext("what it holds", List.of("last"), consumer).get(0));
    Check.eventually("the consumer is told of the end", true, consumer::hasReachedEndOfTopic);
  }

  static void unload() throws Exception {
    String topic = Pulsar.topic("unloaded");
    var consumer = Pulsar.consumer(topic).subscribe();
    var producer = Pulsar.producer(topic).create();
    producer.send("before");
    consumer.acknowledge(Pulsar.take(consumer));
    Main.admin.topics().unload(topic);
    producer.send("after");
    Pulsar.expectOnly("the clients carry on", List.of("after"), consumer);
  }

  static void compaction() throws Exception {
    var topics = Main.admin.topics();
    String topic = Pulsar.topic("compacted");
    var producer = Pulsar.producer(topic).create();
    for (String value : List.of("a1", "b1", "a2")) {
      producer.newMessage().key(value.substring(0, 1)).value(value).send();
    }
    Check.expect("the status at first", Status.NOT_RUN, topics.compactionStatus(topic).status);
    topics.triggerCompaction(topic);
    Check.eventually("the status", Status.SUCCESS, () -> topics.compactionStatus(topic).status);
    Pulsar.expectOnly("a compacted read", List.of("b1", "a2"), Pulsar.consumer(topic).readCompacted(true).subscribe());
  }

  private static List<String> listed(String name) throws Exception {
    return Main.admin.topics().getList(Pulsar.NAMESPACE).stream().filter(topic -> topic.contains(name)).sorted()
        .toList();
  }
}
