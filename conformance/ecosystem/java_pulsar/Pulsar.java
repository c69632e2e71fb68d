import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.apache.pulsar.client.api.AuthenticationFactory;
import org.apache.pulsar.client.api.ClientBuilder;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.ConsumerBuilder;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.ProducerBuilder;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;

/** The broker under test, through Apache's Java client. A case has a namespace, which is deleted when it ends. */
final class Pulsar {
  static final int SECONDS = 30;
  // Short, because Pulsar watches no topic pattern of more than 50 characters.
  static final String NAME = "java-" + UUID.randomUUID().toString().substring(0, 8);
  static final String NAMESPACE = "public/" + NAME;
  static final String HTTP_URL = "http://" + Check.setting("HTTP", "");
  private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  static PulsarClient client;

  /** Runs every part of the case, so that one failure does not hide the next. */
  static void runCase(String[] arguments, Map<String, List<Check.Action>> cases) {
    Check.Action whole = () -> {
      admin("PUT", "namespaces/" + NAMESPACE, "{}");
      var failures = new ArrayList<Throwable>();
      for (Check.Action part : cases.get(arguments[0])) {
        try {
          connect(builder());
          part.run();
        } catch (Exception | AssertionError error) {
          failures.add(error);
        }
      }
      client.close();
      failures.forEach(Pulsar::report);
      Check.expect("the parts that failed", 0, failures.size());
    };
    Check.runCase(arguments[0], Map.of(arguments[0], whole), () -> removeNamespace(NAMESPACE));
  }

  /** Has the address and the credentials. */
  static ClientBuilder builder() {
    ClientBuilder builder = PulsarClient.builder().serviceUrl("pulsar://" + Check.setting("NATIVE", ""));
    String token = Check.setting("NATIVE_PASSWORD", "");
    return token.isEmpty() ? builder : builder.authentication(AuthenticationFactory.token(token));
  }

  /** Replaces `client`, which closes all that was made with it. */
  static void connect(ClientBuilder builder) throws Exception {
    if (client != null) {
      client.close();
    }
    client = builder.build();
  }

  static String topic(String name) {
    return "persistent://" + NAMESPACE + "/" + name;
  }

  static String partitionedTopic(String name, int partitions) throws Exception {
    admin("PUT", path(topic(name)) + "/partitions", String.valueOf(partitions));
    return topic(name);
  }

  /** It makes an entry of each message. */
  static ProducerBuilder<String> producer(String topic) {
    return client.newProducer(Schema.STRING).topic(topic).enableBatching(false);
  }

  /** It sends only full batches, until it is flushed. */
  static ProducerBuilder<String> batchingProducer(String topic, int batchSize) {
    return producer(topic).enableBatching(true).batchingMaxMessages(batchSize)
        .batchingMaxPublishDelay(SECONDS, TimeUnit.SECONDS);
  }

  /** It starts at the earliest message, and the broker confirms its acknowledgements. */
  static <T> ConsumerBuilder<T> consumer(PulsarClient owner, Schema<T> schema) {
    return owner.newConsumer(schema).subscriptionName("subscription")
        .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest)
        .isAckReceiptEnabled(true).acknowledgmentGroupTime(0, TimeUnit.SECONDS);
  }

  static ConsumerBuilder<String> consumer(String topic) {
    return consumer(client, Schema.STRING).topic(topic);
  }

  static List<String> series(int from, int to) {
    return IntStream.range(from, to).mapToObj(number -> String.format("%04d", number)).toList();
  }

  static <T> T await(CompletableFuture<T> future) throws Exception {
    return future.get(SECONDS, TimeUnit.SECONDS);
  }

  /** Returns the id in each receipt. */
  static <T> List<MessageId> send(Producer<T> producer, List<T> values) throws Exception {
    var receipts = values.stream().map(producer::sendAsync).toList();
    producer.flush();
    var ids = new ArrayList<MessageId>();
    for (var receipt : receipts) {
      ids.add(await(receipt));
    }
    return ids;
  }

  static <T> List<Message<T>> take(Consumer<T> consumer, int count) throws Exception {
    var messages = new ArrayList<Message<T>>();
    while (messages.size() < count) {
      Message<T> message = consumer.receive(SECONDS, TimeUnit.SECONDS);
      if (message == null) {
        Check.expect("the messages from " + consumer.getTopic() + ": " + values(messages), count, messages.size());
      }
      messages.add(message);
    }
    return messages;
  }

  static <T> Message<T> take(Consumer<T> consumer) throws Exception {
    return take(consumer, 1).get(0);
  }

  static <T> List<T> values(List<Message<T>> messages) {
    return messages.stream().map(Message::getValue).toList();
  }

  static <T> List<Message<T>> expectNext(String what, List<T> expected, Consumer<T> consumer) throws Exception {
    List<Message<T>> messages = take(consumer, expected.size());
    Check.expect(what, expected, values(messages));
    return messages;
  }

  /** A marker sent behind them shows that there is no more. */
  static void expectOnly(String what, List<String> expected, Consumer<String> consumer) throws Exception {
    try (Producer<String> producer = producer(consumer.getTopic()).create()) {
      producer.send("marker");
    }
    expectNext(what, expected, consumer);
    consumer.acknowledge(expectNext("what follows " + what, List.of("marker"), consumer).get(0));
  }

  /** A time later than every message sent so far, and earlier than any to come. */
  static long timeBetweenMessages() throws Exception {
    long time = System.currentTimeMillis() + 20;
    Check.eventually("the clock has moved on", true, () -> System.currentTimeMillis() > time + 20);
    return time;
  }

  static String path(String topic) {
    return topic.replace("://", "/");
  }

  static String admin(String method, String path, String body) throws Exception {
    var request = HttpRequest.newBuilder(URI.create(HTTP_URL + "/admin/v2/" + path))
        .timeout(Duration.ofSeconds(SECONDS))
        .header("Content-Type", "application/json")
        .method(method, HttpRequest.BodyPublishers.ofString(body));
    String token = Check.setting("HTTP_PASSWORD", "");
    if (!token.isEmpty()) {
      request.header("Authorization", "Bearer " + token);
    }
    var response = HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
    if (response.statusCode() / 100 != 2) {
      Check.expect(method + " " + path, "success", response.statusCode() + " " + response.body());
    }
    return response.body();
  }

  /** The strings of a JSON array. */
  static List<String> adminList(String path) throws Exception {
    return Pattern.compile("\"([^\"]*)\"").matcher(admin("GET", path, "")).results().map(m -> m.group(1)).toList();
  }

  private static void removeNamespace(String namespace) throws Exception {
    for (String domain : List.of("persistent/", "non-persistent/")) {
      removeTopics(domain + namespace + "/partitioned", "/partitions");
      removeTopics(domain + namespace, "");
    }
    admin("DELETE", "namespaces/" + namespace, "");
  }

  private static void removeTopics(String list, String suffix) throws Exception {
    for (String topic : adminList(list)) {
      if (!topic.contains("__")) { // Pulsar's system topics go with their namespace.
        admin("DELETE", path(topic) + suffix + "?force=true", "");
      }
    }
  }

  /** Leaves out the client's own frames, since the runner shows only so much of the output. */
  private static void report(Throwable error) {
    System.err.println(error);
    for (StackTraceElement frame : error.getStackTrace()) {
      if (!frame.getClassName().contains(".") && !frame.getClassName().equals("Check")) {
        System.err.println("\tat " + frame);
      }
    }
  }
}
