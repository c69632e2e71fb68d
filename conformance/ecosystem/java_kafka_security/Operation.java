import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;

/** What a client notices of an operator's doings. */
final class Operation {
  private static final String POLICIES = "namespaces/acme/prod/policies";
  private static final String SUBSCRIPTIONS = "topics/acme/prod/t/subscriptions/";

  static void quotas() throws Exception {
    Braid.start();
    Braid.call("PATCH", POLICIES, "{'publish_messages_per_second': 200, 'dispatch_messages_per_second': 200}");
    Login app = Login.of("app");
    List<String> values = IntStream.range(0, 800).mapToObj("value %05d"::formatted).toList();
    try (var producer = app.with("batch.size", 2000).producer()) {
      values.forEach(value -> producer.send(new ProducerRecord<>("t", value)));
      producer.flush();
      double told = Login.metric(producer.metrics(), "produce-throttle-time-max");
      Check.expect("whether the producer was told", true, told > 0);
    }
    try (var member = app.with("max.partition.fetch.bytes", 6000).member("g", "t")) {
      Check.expect("the records", values, Login.take(member, values.size()));
      double told = Login.metric(member.metrics(), "fetch-throttle-time-max");
      Check.expect("whether the consumer was told", true, told > 0);
    }

    Braid.call("POST", SUBSCRIPTIONS + "create", "{'name': 'idle'}");
    Braid.call("PATCH", POLICIES, "{'backlog_bytes': 1000, 'backlog_bytes_action': 'refuse'}");
    try (var producer = app.producer()) {
      Check.eventually("what a write to a full backlog gives", "PolicyViolationException", () -> write(producer));
      Braid.call("POST", SUBSCRIPTIONS + "delete", "{'name': 'idle'}");
      Check.eventually("what the same producer gets afterwards", "an offset", () -> write(producer));
    }
  }

  static void rewind() throws Exception {
    Braid.start("kafka.member_heartbeat_interval=200ms");
    Login app = Login.of("app").with("auto.commit.interval.ms", 50);
    for (String value : List.of("a", "b", "c")) {
      app.write("t", value);
    }
    for (String type : List.of("classic", "consumer")) {
      Login login = app.with("group.protocol", type);
      try (var member = (type.equals("classic") ? login.with("heartbeat.interval.ms", 200) : login).member(type, "t")) {
        Check.expect("the records", List.of("a", "b", "c"), Login.take(member, 3));
        member.commitSync();
        String seek = "{'name': '%s', 'to': 'offset', 'offset': 1, 'force': %s}";
        var refused = Braid.send("POST", SUBSCRIPTIONS + "seek", seek.formatted(type, false));
        Check.expect("the status without force", 409, refused.statusCode());
        Braid.call("POST", SUBSCRIPTIONS + "seek", seek.formatted(type, true));
        Check.expect("the records of a " + type + " group again", List.of("b", "c"), Login.take(member, 2));
      }
    }
  }

  private static String write(KafkaProducer<String, String> producer) throws InterruptedException {
    try {
      producer.send(new ProducerRecord<>("t", "x".repeat(500))).get();
      return "an offset";
    } catch (ExecutionException refusal) {
      return refusal.getCause().getClass().getSimpleName();
    }
  }
}
