import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.admin.ConsumerGroupDescription;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.common.GroupState;
import org.apache.kafka.common.GroupType;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.FencedInstanceIdException;

/** Consumer groups, under the classic protocol and that of KIP-848. */
final class Groups {
  private static final int PARTITIONS = 4;
  private static final int WAVE = 40;

  /** What all members have been given. */
  private static final List<ConsumerRecord<String, String>> RECEIVED = new ArrayList<>();

  private static int written;

  private static final class Member implements ConsumerRebalanceListener, AutoCloseable {
    final KafkaConsumer<String, String> consumer;
    int revoked;

    Member(Map<String, ?> settings) {
      Map<String, Object> all = new HashMap<>(settings);
      all.put("group.id", Kafka.NAME);
      consumer = Kafka.consumer(all);
    }

    Member(String topic, Map<String, ?> settings) {
      this(settings);
      consumer.subscribe(List.of(topic), this);
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {}

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
      revoked += partitions.size();
    }

    @Override
    public void close() {
      consumer.close();
    }
  }

  static void resumes() throws Exception {
    String topic = Kafka.createTopic("work", 1);
    Kafka.write(topic, Kafka.values(0, 200));
    var settings = Map.of("enable.auto.commit", false);
    try (var first = new Member(topic, settings)) {
      Check.expect("the first member's records", Kafka.values(0, 200), Kafka.valuesOf(Kafka.take(first.consumer, 200)));
      first.consumer.commitSync(Map.of(new TopicPartition(topic, 0), new OffsetAndMetadata(100)));
    }
    try (var next = new Member(topic, settings)) {
      Check.expect("the next member's records", Kafka.values(100, 200), Kafka.valuesOf(Kafka.take(next.consumer, 100)));
    }
  }

  static void eager() throws Exception {
    rebalance(classic(RangeAssignor.class), GroupType.CLASSIC, PARTITIONS);
  }

  static void cooperative() throws Exception {
    rebalance(classic(CooperativeStickyAssignor.class), GroupType.CLASSIC, PARTITIONS / 2);
  }

  static void consumerProtocol() throws Exception {
    var settings = Map.of("group.protocol", "consumer");
    rebalance(settings, GroupType.CONSUMER, PARTITIONS / 2);

    String matching = Kafka.createTopic("extra-1", 1);
    Kafka.createTopic("extra-x", 1);
    try (var member = new Member(settings)) {
      member.consumer.subscribe(new SubscriptionPattern(Kafka.NAME + "-extra-[0-9]+"));
      Check.eventually("the partitions that the broker matched", Set.of(new TopicPartition(matching, 0)), () -> {
        poll(member);
        return member.consumer.assignment();
      });
    }
  }

  static void staticMembers() throws Exception {
    String topic = Kafka.createTopic("work", PARTITIONS);
    try (var stays = new Member(topic, instance("stays"))) {
      Set<TopicPartition> held;
      try (var restarts = new Member(topic, instance("restarts"))) {
        settle(stays, restarts);
        deliverWave(topic, stays, restarts);
        held = restarts.consumer.assignment();
      }
      int generation = stays.consumer.groupMetadata().generationId();
      try (var restarted = new Member(topic, instance("restarts"))) {
        settle(stays, restarted);
        deliverWave(topic, stays, restarted);
        Check.expect("the restarted member's partitions", held, restarted.consumer.assignment());
        Check.expect("its generation", generation, restarted.consumer.groupMetadata().generationId());
        try (var usurper = new Member(topic, instance("restarts"))) {
          settle(stays, usurper);
          Check.expectFailure("a commit by the id's former holder", FencedInstanceIdException.class, () -> {
            try {
              restarted.consumer.commitSync();
            } catch (CommitFailedException heartbeatWasFencedFirst) {
              // The client then keeps the cause for its next poll.
              restarted.consumer.poll(Duration.ZERO);
            }
          });
        }
      }
    }
  }

  /** A second member comes and goes. Each record must be delivered once, as members commit what they give up. */
  private static void rebalance(Map<String, ?> settings, GroupType type, int revoked) throws Exception {
    String topic = Kafka.createTopic("work", PARTITIONS);
    try (var first = new Member(topic, settings)) {
      settle(first);
      deliverWave(topic, first);
      try (var second = new Member(topic, settings)) {
        settle(first, second);
        Check.expect("how many partitions the first member had to give up", revoked, first.revoked);
        deliverWave(topic, first, second);
        expectDescription(type, first, second);
      }
      settle(first);
      deliverWave(topic, first);
    }
    Check.expect("the group's state at the end", GroupState.EMPTY, describe().groupState());
    long committed = Kafka.committed(Kafka.NAME).values().stream().mapToLong(Long::longValue).sum();
    Check.expect("the sum of the committed offsets", 3L * WAVE, committed);
  }

  private static void expectDescription(GroupType type, Member... members) throws Exception {
    Map<String, Set<TopicPartition>> expected = new HashMap<>();
    for (Member member : members) {
      expected.put(member.consumer.groupMetadata().memberId(), member.consumer.assignment());
    }
    Check.eventually("the group's description", List.of(type, GroupState.STABLE, expected), () -> {
      ConsumerGroupDescription group = describe();
      Map<String, Set<TopicPartition>> described = new HashMap<>();
      group.members().forEach(member -> described.put(member.consumerId(), member.assignment().topicPartitions()));
      return List.of(group.type(), group.groupState(), described);
    });
  }

  private static ConsumerGroupDescription describe() throws Exception {
    return Kafka.ADMIN.describeConsumerGroups(List.of(Kafka.NAME)).all().get().get(Kafka.NAME);
  }

  /** Polls until the members hold equal shares of all partitions. */
  private static void settle(Member... members) throws Exception {
    var expected = List.of(Set.of(PARTITIONS / members.length), PARTITIONS);
    Check.eventually("the sizes of the members' shares, and of their union", expected, () -> {
      poll(members);
      Set<Integer> shares = new HashSet<>();
      Set<TopicPartition> union = new HashSet<>();
      for (Member member : members) {
        shares.add(member.consumer.assignment().size());
        union.addAll(member.consumer.assignment());
      }
      return List.of(shares, union.size());
    });
  }

  private static void deliverWave(String topic, Member... members) throws Exception {
    int total = written + WAVE;
    Kafka.write(topic, Kafka.values(written, total));
    written = total;
    Check.eventually("whether the records have come", true, () -> {
      poll(members);
      return RECEIVED.size() >= total;
    });
    Check.expect("what the group has received", Kafka.values(0, total), Kafka.sortedValuesOf(RECEIVED));
  }

  private static void poll(Member... members) {
    for (Member member : members) {
      Kafka.poll(member.consumer, RECEIVED);
    }
  }

  private static Map<String, ?> classic(Class<?> assignor) {
    return Map.of("partition.assignment.strategy", assignor.getName(), "heartbeat.interval.ms", 200);
  }

  private static Map<String, ?> instance(String id) {
    return Map.of("group.instance.id", id, "heartbeat.interval.ms", 200);
  }
}
