import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Predicate;
import org.apache.pulsar.client.api.BatcherBuilder;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.KeySharedPolicy;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClientException.ConsumerAssignException;
import org.apache.pulsar.client.api.Range;
import org.apache.pulsar.client.api.SubscriptionType;
import org.apache.pulsar.common.util.Murmur3_32Hash;

/** Key_Shared subscriptions. Each object is one, with all that its consumers have been given. */
final class KeyShared {
  private record Delivery(Consumer<String> consumer, Message<String> message) {
    String name() {
      return consumer.getConsumerName();
    }

    String key() {
      return message.getKey();
    }
  }

  private final String topic;
  private final Producer<String> producer;
  private final Queue<Delivery> deliveries = new ConcurrentLinkedQueue<>();

  private KeyShared(String name) throws Exception {
    topic = Pulsar.topic(name);
    producer = Pulsar.batchingProducer(topic, 100).batcherBuilder(BatcherBuilder.KEY_BASED).create();
  }

  static void autoSplit() throws Exception {
    var subscription = new KeyShared("auto-split");
    for (String name : List.of("a", "b", "c")) {
      subscription.join(name, KeySharedPolicy.autoSplitHashRange());
    }
    List<String> keys = Pulsar.series(0, 60);
    subscription.send(keys, Pulsar.series(0, 5));
    subscription.awaitDeliveries(300);
    for (String key : keys) {
      subscription.expectValues(key, Pulsar.series(0, 5));
      Check.expect("the consumers of key " + key, 1, subscription.names(each -> each.key().equals(key)).size());
    }
    Check.expect("the consumers with keys", List.of("a", "b", "c"), subscription.names(each -> true));
  }

  static void stickyRanges() throws Exception {
    var subscription = new KeyShared("sticky");
    subscription.join("low", KeySharedPolicy.stickyHashRange().ranges(Range.of(0, 19999)));
    Check.expectFailure("a range that overlaps", ConsumerAssignException.class,
        () -> subscription.join("late", KeySharedPolicy.stickyHashRange().ranges(Range.of(19999, 30000))));
    subscription.join("high", KeySharedPolicy.stickyHashRange().ranges(Range.of(20000, 65535)));
    subscription.send(Pulsar.series(0, 60), List.of("value"));
    subscription.awaitDeliveries(60);
    for (Delivery delivery : subscription.deliveries) {
      int slot = Murmur3_32Hash.getInstance().makeHash(delivery.key().getBytes(UTF_8)) % 65536;
      Check.expect("the consumer of slot " + slot, slot < 20000 ? "low" : "high", delivery.name());
    }
  }

  static void joining() throws Exception {
    var subscription = new KeyShared("joining");
    List<String> held = Pulsar.series(0, 30);
    List<String> fresh = Pulsar.series(30, 60);
    subscription.join("old", KeySharedPolicy.autoSplitHashRange());
    subscription.send(held, List.of("first"));
    subscription.awaitDeliveries(30);

    subscription.join("new", KeySharedPolicy.autoSplitHashRange());
    subscription.send(held, List.of("second"));
    subscription.send(fresh, List.of("first"));
    Check.eventually("the deliveries of other keys, while some are held", 30L,
        () -> subscription.deliveries.stream().filter(each -> fresh.contains(each.key())).count());
    Check.expect("who got the other keys", List.of("new", "old"),
        subscription.names(each -> fresh.contains(each.key())));
    Check.expect("who has the held keys", List.of("old"), subscription.names(each -> held.contains(each.key())));

    for (Delivery delivery : new ArrayList<>(subscription.deliveries)) {
      delivery.consumer().acknowledge(delivery.message());
    }
    subscription.awaitDeliveries(90);
    Check.expect("who has them once released", List.of("new", "old"),
        subscription.names(each -> held.contains(each.key())));
    for (String key : held) {
      subscription.expectValues(key, List.of("first", "second"));
    }
  }

  private void join(String name, KeySharedPolicy policy) throws Exception {
    Pulsar.consumer(topic).subscriptionType(SubscriptionType.Key_Shared).keySharedPolicy(policy).consumerName(name)
        .messageListener((consumer, message) -> deliveries.add(new Delivery(consumer, message))).subscribe();
  }

  private void send(List<String> keys, List<String> values) throws Exception {
    for (String value : values) {
      keys.forEach(key -> producer.newMessage().key(key).value(value).sendAsync());
    }
    producer.flush();
  }

  private void awaitDeliveries(int count) throws Exception {
    Check.eventually("the deliveries", count, deliveries::size);
  }

  private void expectValues(String key, List<String> expected) {
    Check.expect("the values of key " + key, expected,
        deliveries.stream().filter(each -> each.key().equals(key)).map(each -> each.message().getValue()).toList());
  }

  private List<String> names(Predicate<Delivery> filter) {
    return deliveries.stream().filter(filter).map(Delivery::name).distinct().sorted().toList();
  }
}
