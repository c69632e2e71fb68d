import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.Metric;
import org.apache.kafka.common.MetricName;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The settings with which clients log in. */
record Login(Map<String, Object> config) {
  static Login of(String user) throws Exception {
    return of("PLAIN", user, Braid.PASSWORD);
  }

  static Login of(String mechanism, String user, String password) throws Exception {
    String module = mechanism.equals("PLAIN") ? "plain.PlainLoginModule" : "scram.ScramLoginModule";
    return sasl(mechanism, "%s required username=\"%s\" password=\"%s\";".formatted(module, user, password));
  }

  static Login sasl(String mechanism, String module) throws Exception {
    return new Login(Map.of("bootstrap.servers", Braid.address("kafka")))
        .with("security.protocol", "SASL_PLAINTEXT")
        .with("sasl.mechanism", mechanism)
        .with("sasl.jaas.config", "org.apache.kafka.common.security." + module);
  }

  Login with(String key, Object value) {
    Map<String, Object> more = new HashMap<>(config);
    more.put(key, value);
    return new Login(more);
  }

  Admin admin() {
    return Admin.create(config);
  }

  KafkaProducer<String, String> producer() {
    return new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
  }

  KafkaConsumer<String, String> member(String group, String topic) {
    var settings = with("group.id", group).with("auto.offset.reset", "earliest").config;
    var member = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    member.subscribe(List.of(topic));
    return member;
  }

  /** On a new connection. Gives the record's offset. */
  long write(String topic, String value) throws Exception {
    try (var producer = producer()) {
      return producer.send(new ProducerRecord<>(topic, value)).get().offset();
    }
  }

  List<String> read(String group, String topic, int count) throws Exception {
    try (var member = member(group, topic)) {
      return take(member, count);
    }
  }

  static List<String> take(KafkaConsumer<String, String> member, int count) throws Exception {
    List<String> values = new ArrayList<>();
    Check.eventually("the number of records", count, () -> {
      member.poll(Duration.ofMillis(50)).forEach(record -> values.add(record.value()));
      return Math.min(count, values.size());
    });
    return values;
  }

  static double metric(Map<MetricName, ? extends Metric> metrics, String name) {
    var found = metrics.values().stream().filter(each -> each.metricName().name().equals(name)).findFirst();
    return (Double) found.orElseThrow().metricValue();
  }
}
