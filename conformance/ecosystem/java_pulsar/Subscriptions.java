import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.ConsumerBuilder;
import org.apache.pulsar.client.api.ConsumerEventListener;
import org.apache.pulsar.client.api.PulsarClientException.ConsumerBusyException;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.client.api.SubscriptionType;

/** Exclusive, Failover and Shared subscriptions. */
final class Subscriptions {
  /** Whether each consumer is active, by "NAME PARTITION". */
  private record Roles(Map<String, Boolean> active) implements ConsumerEventListener {
    Roles() {
      this(new ConcurrentHashMap<>());
    }

    @Override
    public void becameActive(Consumer<?> consumer, int partition) {
      active.put(consumer.getConsumerName() + " " + partition, true);
    }

    @Override
    public void becameInactive(Consumer<?> consumer, int partition) {
      active.put(consumer.getConsumerName() + " " + partition, false);
    }
  }

  static void exclusive() throws Exception {
    String topic = Pulsar.topic("exclusive");
    var producer = Pulsar.producer(topic).create();
    producer.send("before");
    var latest = Pulsar.consumer(topic).subscriptionInitialPosition(SubscriptionInitialPosition.Latest);
    try (var consumer = latest.subscribe()) {
      Check.expectFailure("a second consumer", ConsumerBusyException.class, latest::subscribe);
      Check.expectFailure("one of another type", ConsumerBusyException.class,
          () -> Pulsar.consumer(topic).subscriptionType(SubscriptionType.Shared).subscribe());
      Pulsar.expectOnly("a subscription at the latest message", List.of(), consumer);
    }
    producer.send("meanwhile");
    var returned = latest.subscribe();
    Pulsar.expectNext("what came while it was away", List.of("meanwhile"), returned);
    returned.unsubscribe();
    Pulsar.expectNext("a new subscription of that name", List.of("before"), Pulsar.consumer(topic).subscribe());
  }

  static void failover() throws Exception {
    String topic = Pulsar.topic("failover");
    var roles = new Roles();
    var first = failover(topic, "a", roles).priorityLevel(0).subscribe();
    var second = failover(topic, "b", roles).priorityLevel(1).subscribe();
    Check.eventually("who is active", Map.of("a -1", true, "b -1", false), roles::active);
    Pulsar.send(Pulsar.producer(topic).create(), Pulsar.series(0, 10));
    first.acknowledgeCumulative(Pulsar.expectNext("the active one's messages", Pulsar.series(0, 10), first).get(3));
    first.close();
    Pulsar.expectOnly("what its successor gets", Pulsar.series(4, 10), second);
    Check.eventually("the successor is told", true, () -> roles.active().get("b -1"));
  }

  static void failoverByPartition() throws Exception {
    String topic = Pulsar.partitionedTopic("failover-split", 2);
    var roles = new Roles();
    var second = failover(topic, "b", roles).subscribe();
    var first = failover(topic, "a", roles).subscribe();
    Check.eventually("who is active", Map.of("a 0", true, "a 1", false, "b 0", false, "b 1", true), roles::active);
    Pulsar.send(Pulsar.producer(topic + "-partition-0").create(), Pulsar.series(0, 5));
    Pulsar.send(Pulsar.producer(topic + "-partition-1").create(), Pulsar.series(5, 10));
    Pulsar.expectNext("partition 0", Pulsar.series(0, 5), first);
    Pulsar.expectNext("partition 1", Pulsar.series(5, 10), second);
  }

  static void shared() throws Exception {
    String topic = Pulsar.topic("shared");
    // With no queue, a consumer asks for each message by itself.
    var subscription = Pulsar.consumer(topic).subscriptionType(SubscriptionType.Shared).receiverQueueSize(0);
    var staying = subscription.subscribe();
    var leaving = subscription.subscribe();
    Pulsar.send(Pulsar.producer(topic).create(), Pulsar.series(0, 20));
    var done = new ArrayList<String>();
    for (int i = 0; i < 20; i++) {
      if (i < 5) {
        Pulsar.await(leaving.receiveAsync());
      } else if (i == 5) {
        leaving.close();
      }
      var message = Pulsar.await(staying.receiveAsync());
      staying.acknowledge(message);
      done.add(message.getValue());
    }
    Check.expect("one's share beside the other", List.of("0001", "0003", "0005", "0007", "0009"), done.subList(0, 5));
    Check.expect("with what the other left", Pulsar.series(0, 20), done.stream().sorted().toList());
  }

  private static ConsumerBuilder<String> failover(String topic, String name, Roles roles) {
    return Pulsar.consumer(topic).subscriptionType(SubscriptionType.Failover).consumerName(name)
        .consumerEventListener(roles);
  }
}
