import static java.util.concurrent.TimeUnit.HOURS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.ArrayList;
import java.util.List;
import org.apache.pulsar.client.api.ConsumerBuilder;
import org.apache.pulsar.client.api.DeadLetterPolicy;
import org.apache.pulsar.client.api.SubscriptionType;

/** What comes again, and when. */
final class Acknowledgements {
  static void batchIndexes() throws Exception {
    for (SubscriptionType type : SubscriptionType.values()) {
      String topic = Pulsar.topic("indexes-" + type);
      var subscription = Pulsar.consumer(topic).subscriptionType(type).enableBatchIndexAcknowledgment(true);
      Pulsar.send(Pulsar.batchingProducer(topic, 10).create(), Pulsar.series(0, 40));
      var left = new ArrayList<String>();
      try (var consumer = subscription.subscribe()) {
        for (var message : Pulsar.expectNext("the messages", Pulsar.series(0, 40), consumer)) {
          if (Integer.parseInt(message.getValue()) % 13 == 5) {
            left.add(message.getValue());
          } else {
            consumer.acknowledge(message);
          }
        }
      }
      Pulsar.expectOnly("what was not acknowledged on " + type, left, subscription.subscribe());
    }
  }

  static void cumulative() throws Exception {
    String topic = Pulsar.topic("cumulative");
    Pulsar.send(Pulsar.batchingProducer(topic, 10).create(), Pulsar.series(0, 30));
    for (boolean byIndex : List.of(true, false)) {
      var subscription = Pulsar.consumer(topic).subscriptionName("" + byIndex).enableBatchIndexAcknowledgment(byIndex);
      try (var consumer = subscription.subscribe()) {
        consumer.acknowledgeCumulative(Pulsar.take(consumer, 30).get(14));
      }
      Pulsar.expectNext("what follows an acknowledgement inside a batch", Pulsar.series(byIndex ? 15 : 10, 30),
          subscription.subscribe());
    }
  }

  static void rewind() throws Exception {
    String topic = Pulsar.topic("rewind");
    var consumer = Pulsar.consumer(topic).subscribe();
    Pulsar.send(Pulsar.producer(topic).create(), Pulsar.series(0, 4));
    consumer.acknowledge(Pulsar.take(consumer, 4).get(1));
    consumer.redeliverUnacknowledgedMessages();
    Pulsar.expectOnly("what was not acknowledged", List.of("0000", "0002", "0003"), consumer);
  }

  static void deadLetters() throws Exception {
    String topic = Pulsar.topic("nacked");
    var policy = DeadLetterPolicy.builder().maxRedeliverCount(2).initialSubscriptionName("undertaker").build();
    var consumer = shared(topic).negativeAckRedeliveryDelay(100, MILLISECONDS).deadLetterPolicy(policy).subscribe();
    Pulsar.producer(topic).create().newMessage().key("key").value("poison").send();
    for (int count = 0; count <= 2; count++) {
      var message = Pulsar.take(consumer);
      Check.expect("the redelivery count", count, message.getRedeliveryCount());
      consumer.negativeAcknowledge(message);
    }
    String letters = topic + "-subscription-DLQ";
    var dead = Pulsar.take(Pulsar.consumer(letters).subscribe());
    Check.expect("the dead letter", List.of("key", "poison", topic),
        List.of(dead.getKey(), dead.getValue(), dead.getProperty("REAL_TOPIC")));
    Check.expect("its topic's subscriptions", List.of("subscription", "undertaker"),
        Pulsar.adminList(Pulsar.path(letters) + "/subscriptions").stream().sorted().toList());
    Pulsar.expectOnly("what is left", List.of(), consumer);
  }

  static void retries() throws Exception {
    String topic = Pulsar.topic("retried");
    var consumer = shared(topic).enableRetry(true)
        .deadLetterPolicy(DeadLetterPolicy.builder().maxRedeliverCount(2).build()).subscribe();
    Pulsar.producer(topic).create().send("flaky");
    var route = new ArrayList<String>();
    for (int i = 0; i < 3; i++) {
      var message = Pulsar.take(consumer);
      route.add(message.getTopicName() + " " + message.getProperty("RECONSUMETIMES"));
      consumer.reconsumeLater(message, 200, MILLISECONDS);
    }
    String retry = topic + "-subscription-RETRY";
    Check.expect("where it came from", List.of(topic + " null", retry + " 1", retry + " 2"), route);
    Pulsar.expectOnly("the dead letters", List.of("flaky"), Pulsar.consumer(topic + "-subscription-DLQ").subscribe());
  }

  static void delays() throws Exception {
    String topic = Pulsar.topic("delayed");
    var consumer = shared(topic).subscribe();
    var producer = Pulsar.producer(topic).create();
    producer.newMessage().value("in an hour").deliverAfter(1, HOURS).send();
    long due = System.currentTimeMillis() + 3000;
    producer.newMessage().value("soon").deliverAt(due).send();
    producer.send("now");
    Pulsar.expectNext("a Shared subscription's order", List.of("now", "soon"), consumer);
    // Pulsar's timer may be early by its tick of one second.
    Check.expect("it came early", false, System.currentTimeMillis() < due - 1100);
    Pulsar.expectNext("an Exclusive subscription's order", List.of("in an hour", "soon", "now"),
        Pulsar.consumer(topic).subscriptionName("exclusive").subscribe());
  }

  private static ConsumerBuilder<String> shared(String topic) {
    return Pulsar.consumer(topic).subscriptionType(SubscriptionType.Shared);
  }
}
