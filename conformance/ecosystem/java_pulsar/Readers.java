import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.Reader;
import org.apache.pulsar.client.api.ReaderBuilder;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.TableView;

/** Reading from a chosen place, and reading only each key's latest value. */
final class Readers {
  /** A topic with 20 messages in batches of 5, and the time between the tenth and the eleventh. */
  private record History(String topic, List<MessageId> ids, long middle) {
    static History write(String name) throws Exception {
      var producer = Pulsar.batchingProducer(Pulsar.topic(name), 5).create();
      var ids = new ArrayList<>(Pulsar.send(producer, Pulsar.series(0, 10)));
      long middle = Pulsar.timeBetweenMessages();
      ids.addAll(Pulsar.send(producer, Pulsar.series(10, 20)));
      return new History(producer.getTopic(), ids, middle);
    }
  }

  static void starts() throws Exception {
    Check.expect("an empty topic", List.of(), drain(reader(Pulsar.topic("empty"), MessageId.earliest).create()));
    var history = History.write("starts");
    String topic = history.topic();
    MessageId stored = MessageId.fromByteArray(history.ids().get(7).toByteArray());
    Check.expect("from the earliest", Pulsar.series(0, 20), drain(reader(topic, MessageId.earliest).create()));
    Check.expect("after an id", Pulsar.series(8, 20), drain(reader(topic, stored).create()));
    Check.expect("from an id", Pulsar.series(7, 20), drain(reader(topic, stored).startMessageIdInclusive().create()));
    Check.expect("after the last id", List.of(), drain(reader(topic, history.ids().get(19)).create()));
    Check.expect("from an hour ago", Pulsar.series(0, 20), drain(Pulsar.client.newReader(Schema.STRING).topic(topic)
        .startMessageFromRollbackDuration(1, TimeUnit.HOURS).create()));

    var latest = reader(topic, MessageId.latest).create();
    Check.expect("after the latest", List.of(), drain(latest));
    Pulsar.producer(topic).create().send("new");
    Check.expect("what comes then", "new", Pulsar.await(latest.readNextAsync()).getValue());
    Check.expect("from the latest", List.of("new"),
        drain(reader(topic, MessageId.latest).startMessageIdInclusive().create()));
  }

  static void readerSeeks() throws Exception {
    var history = History.write("reader-seeks");
    var reader = reader(history.topic(), MessageId.latest).create();
    reader.seek(history.middle());
    Check.expect("from a time", Pulsar.series(10, 20), drain(reader));
    reader.seek(history.ids().get(2));
    Check.expect("after an id", Pulsar.series(3, 20), drain(reader));
    reader.seek(Pulsar.timeBetweenMessages());
    Check.expect("from a time past the end", List.of(), drain(reader));
  }

  static void consumerSeeks() throws Exception {
    var history = History.write("consumer-seeks");
    var subscription = Pulsar.consumer(history.topic()).startMessageIdInclusive();
    // On Pulsar, a seek straight after the same consumer's acknowledgement sometimes delivers nothing.
    try (var first = subscription.subscribe()) {
      first.acknowledgeCumulative(Pulsar.take(first, 20).get(19));
    }
    var consumer = subscription.subscribe();
    Check.expect("the last id", 0, history.ids().get(19).compareTo(consumer.getLastMessageIds().get(0)));
    consumer.seek(history.ids().get(5));
    Pulsar.expectNext("from an id", Pulsar.series(5, 20), consumer);
    consumer.seek(history.middle());
    Pulsar.expectNext("from a time", Pulsar.series(10, 20), consumer);
    consumer.seek(MessageId.earliest);
    Pulsar.expectNext("from the earliest", Pulsar.series(0, 20), consumer);
  }

  static void compacted() throws Exception {
    String topic = Pulsar.topic("compacted");
    var producer = Pulsar.batchingProducer(topic, 3).create();
    write(producer, "a=1", "b=1", "c=1", "a=2", "d=1", "c=", "d=2");
    compact(topic);
    write(producer, "a=3");
    var expected = List.of("b=1", "a=2", "d=2", "a=3");
    Check.expect("a reader", expected, drain(reader(topic, MessageId.earliest).readCompacted(true).create()));
    Pulsar.expectOnly("a consumer", expected, Pulsar.consumer(topic).readCompacted(true).subscribe());
  }

  static void tableView() throws Exception {
    String topic = Pulsar.partitionedTopic("table", 2);
    var producer = Pulsar.producer(topic).create();
    write(producer, "a=1", "b=1", "c=1", "a=2", "c=");
    var table = Pulsar.client.newTableView(Schema.STRING).topic(topic).create();
    Check.expect("the table when it is made", Map.of("a", "a=2", "b", "b=1"), contents(table));
    write(producer, "b=", "d=1");
    Pulsar.await(table.refreshAsync());
    Check.expect("the table when it is refreshed", Map.of("a", "a=2", "d", "d=1"), contents(table));
  }

  /** Each is KEY=VALUE, or KEY= for a tombstone. */
  private static void write(Producer<String> producer, String... pairs) throws Exception {
    for (String pair : pairs) {
      producer.newMessage().key(pair.split("=")[0]).value(pair.endsWith("=") ? null : pair).sendAsync();
    }
    producer.flush();
  }

  private static void compact(String topic) throws Exception {
    String path = Pulsar.path(topic) + "/compaction";
    Pulsar.admin("PUT", path, "");
    Check.eventually("the compaction has succeeded", true, () -> Pulsar.admin("GET", path, "").contains("SUCCESS"));
  }

  private static Map<String, String> contents(TableView<String> table) {
    var contents = new HashMap<String, String>();
    table.forEach(contents::put);
    return contents;
  }

  private static ReaderBuilder<String> reader(String topic, MessageId start) {
    return Pulsar.client.newReader(Schema.STRING).topic(topic).startMessageId(start);
  }

  private static List<String> drain(Reader<String> reader) throws Exception {
    var values = new ArrayList<String>();
    while (reader.hasMessageAvailable()) {
      var message = reader.readNext(Pulsar.SECONDS, TimeUnit.SECONDS);
      Check.expect("the message said to be available after " + values + " came", true, message != null);
      values.add(message.getValue());
    }
    return values;
  }
}
