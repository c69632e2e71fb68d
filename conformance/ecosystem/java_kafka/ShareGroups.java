import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.kafka.clients.admin.ListShareGroupOffsetsSpec;
import org.apache.kafka.clients.admin.ShareGroupDescription;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.GroupState;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringDeserializer;

/** The share consumer of KIP-932. */
final class ShareGroups {
  private static final int COUNT = 30;
  private static final Duration POLL = Duration.ofMillis(100);

  /** By offset, a record is accepted, rejected, released once, or released every time. */
  static void acknowledgements() throws Exception {
    String topic = prepare();
    Kafka.write(topic, Kafka.values(0, COUNT));
    Map<Long, List<Integer>> expected = new TreeMap<>();
    for (long offset = 0; offset < COUNT; offset++) {
      expected.put(offset, List.of(1, 2, 3, 4, 5).subList(0, offset == 7 ? 5 : offset % 3 == 2 ? 2 : 1));
    }
    Map<Long, List<Integer>> deliveries = new TreeMap<>();
    try (var member = join(topic, Map.of("share.acknowledgement.mode", "explicit"))) {
      Check.eventually("each offset's delivery counts", expected, () -> {
        for (var record : member.poll(POLL)) {
          int count = record.deliveryCount().orElseThrow();
          deliveries.computeIfAbsent(record.offset(), offset -> new ArrayList<>()).add(count);
          member.acknowledge(record, verdict(record.offset(), count));
        }
        commit(member);
        return deliveries;
      });
      Kafka.write(topic, List.of("held"));
      Check.expect("what comes next", List.of("held"), Kafka.valuesOf(takeSome(member)));
    }
    try (var next = join(topic, Map.of())) {
      Check.expect("what the closed member left behind", List.of("held"), Kafka.valuesOf(takeSome(next)));
      commit(next);
    }
  }

  /** Two members hold different records of one partition at once; then the group's offset is moved back. */
  static void twoMembers() throws Exception {
    String topic = prepare();
    try (var first = join(topic, Map.of());
        var second = join(topic, Map.of("share.acquire.mode", "record_limit", "max.poll.records", 10))) {
      Kafka.write(topic, Kafka.values(0, COUNT));
      var received = takeSome(second);
      Check.expect("whether the member's limit held", true, received.size() <= 10);
      received.addAll(takeSome(first));
      // A client may have fetched ahead, and holds those records until it is polled.
      Check.eventually("what both members got", Kafka.values(0, COUNT), () -> {
        first.poll(POLL).forEach(received::add);
        second.poll(POLL).forEach(received::add);
        return Kafka.sortedValuesOf(received);
      });
      commit(first);
      commit(second);
      Check.expect("the number of members", 2, describe().members().size());
    }
    Check.eventually("the group's state", GroupState.EMPTY, () -> describe().groupState());

    var partition = new TopicPartition(topic, 0);
    Kafka.ADMIN.alterShareGroupOffsets(Kafka.NAME, Map.of(partition, COUNT - 1L)).all().get();
    var offsets = Kafka.ADMIN.listShareGroupOffsets(Map.of(Kafka.NAME, new ListShareGroupOffsetsSpec()));
    Check.expect("the start offset", COUNT - 1L, offsets.all().get().get(Kafka.NAME).get(partition).startOffset());
    try (var next = join(topic, Map.of())) {
      Check.expect("what comes again", Kafka.values(COUNT - 1, COUNT), Kafka.valuesOf(takeSome(next)));
    }
    Check.eventually("the group's state", GroupState.EMPTY, () -> describe().groupState());
    Kafka.ADMIN.deleteShareGroups(List.of(Kafka.NAME)).all().get();
    Check.expect("whether the deleted group is listed", false, Kafka.groups().contains(Kafka.NAME));
  }

  private static AcknowledgeType verdict(long offset, int deliveryCount) {
    if (offset == 7 || (offset % 3 == 2 && deliveryCount == 1)) {
      return AcknowledgeType.RELEASE;
    }
    return offset % 3 == 1 ? AcknowledgeType.REJECT : AcknowledgeType.ACCEPT;
  }

  private static String prepare() throws Exception {
    Kafka.setConfig(new ConfigResource(ConfigResource.Type.GROUP, Kafka.NAME), "share.auto.offset.reset", "earliest");
    return Kafka.createTopic("jobs", 1);
  }

  private static KafkaShareConsumer<String, String> join(String topic, Map<String, ?> settings) {
    Map<String, Object> config = Kafka.config(settings);
    config.put("group.id", Kafka.NAME);
    var member = new KafkaShareConsumer<>(config, new StringDeserializer(), new StringDeserializer());
    member.subscribe(List.of(topic));
    return member;
  }

  private static List<ConsumerRecord<String, String>> takeSome(KafkaShareConsumer<String, String> member)
      throws Exception {
    List<ConsumerRecord<String, String>> records = new ArrayList<>();
    Check.eventually("whether records have come", true, () -> {
      member.poll(POLL).forEach(records::add);
      return !records.isEmpty();
    });
    return records;
  }

  private static void commit(KafkaShareConsumer<String, String> member) {
    member.commitSync().values().forEach(error -> Check.expect("an acknowledgement's error", Optional.empty(), error));
  }

  private static ShareGroupDescription describe() throws Exception {
    return Kafka.ADMIN.describeShareGroups(List.of(Kafka.NAME)).all().get().get(Kafka.NAME);
  }
}
