import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.StringWriter;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.apache.pulsar.client.api.CompressionType;
import org.apache.pulsar.client.api.ConsumerCryptoFailureAction;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.MessageIdAdv;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionType;
import org.bouncycastle.openssl.jcajce.JcaPEMWriter;

/** What a message holds comes back, however it was packed. */
final class Payloads {
  private static final int BATCH = 16;

  static void codecs() throws Exception {
    String topic = Pulsar.topic("codecs");
    var consumer = Pulsar.consumer(topic).subscribe();
    for (CompressionType codec : CompressionType.values()) {
      for (boolean batching : List.of(true, false)) {
        var producer = Pulsar.batchingProducer(topic, BATCH).enableBatching(batching).compressionType(codec)
            .compressionMinMsgBodySize(0).create();
        var receipts = new ArrayList<CompletableFuture<MessageId>>();
        for (int i = 0; i < 40; i++) {
          receipts.add(producer.newMessage().value(("välue " + i).repeat(50)).key("key " + i)
              .orderingKey(new byte[] {(byte) i}).property("number", "" + i).eventTime(1000 + i).sendAsync());
        }
        producer.flush();
        for (int i = 0; i < receipts.size(); i++) {
          Message<String> got = Pulsar.take(consumer);
          Check.expect(
              "message " + i + " in " + codec + (batching ? ", batched" : ""),
              List.of(Pulsar.await(receipts.get(i)), batching ? i % BATCH : -1, producer.getProducerName(), (long) i,
                  "key " + i, (byte) i, Map.of("number", "" + i), 1000L + i, ("välue " + i).repeat(50)),
              List.of(got.getMessageId(), ((MessageIdAdv) got.getMessageId()).getBatchIndex(), got.getProducerName(),
                  got.getSequenceId(), got.getKey(), got.getOrderingKey()[0], got.getProperties(), got.getEventTime(),
                  got.getValue()));
        }
      }
    }
  }

  static void emptyValues() throws Exception {
    String topic = Pulsar.topic("empty");
    var consumer = Pulsar.consumer(topic).subscribe();
    List<String> values = Arrays.asList("", null, "last");
    for (boolean batching : List.of(true, false)) {
      Pulsar.send(Pulsar.batchingProducer(topic, BATCH).enableBatching(batching).create(), values);
      Pulsar.expectNext("an empty value and a null one", values, consumer);
    }
  }

  static void largeChunks() throws Exception {
    String topic = Pulsar.topic("large-chunks");
    byte[] value = new byte[20 << 20]; // More than the broker takes in one frame.
    new Random(1).nextBytes(value);
    var consumer = Pulsar.consumer(Pulsar.client, Schema.BYTES).topic(topic).subscribe();
    Pulsar.client.newProducer().topic(topic).enableBatching(false).enableChunking(true).create().send(value);
    Check.expect("the first byte that differs", -1, Arrays.mismatch(value, Pulsar.take(consumer).getValue()));
  }

  /** Two producers' chunks interleave. */
  static void smallChunks() throws Exception {
    String topic = Pulsar.topic("small-chunks");
    var chunking = Pulsar.producer(topic).enableChunking(true).chunkMaxMessageSize(1000);
    var producers = List.of(chunking.create(), chunking.clone().compressionType(CompressionType.LZ4).create());
    var random = new Random(2);
    var values = new ArrayList<String>();
    var receipts = new ArrayList<CompletableFuture<MessageId>>();
    for (String number : Pulsar.series(0, 8)) {
      byte[] noise = new byte[6000];
      random.nextBytes(noise);
      String value = number + Base64.getEncoder().encodeToString(noise);
      receipts.add(producers.get(values.size() % 2).sendAsync(value));
      values.add(value);
    }
    Pulsar.await(CompletableFuture.allOf(receipts.toArray(CompletableFuture<?>[]::new)));

    for (SubscriptionType type : List.of(SubscriptionType.Shared, SubscriptionType.Exclusive)) {
      var subscription = Pulsar.consumer(topic).subscriptionName(type.name()).subscriptionType(type);
      String kept;
      try (var consumer = subscription.subscribe()) {
        var messages = Pulsar.take(consumer, values.size());
        var sorted = Pulsar.values(messages).stream().sorted().toList();
        Check.expect("the messages, put together on " + type, values, sorted);
        kept = messages.remove(3).getValue();
        for (var message : messages) {
          consumer.acknowledge(message);
        }
      }
      try (var consumer = subscription.subscribe()) {
        consumer.acknowledge(Pulsar.expectNext("the unacknowledged one on " + type, List.of(kept), consumer).get(0));
        if (type == SubscriptionType.Exclusive) {
          Pulsar.expectOnly("the acknowledged chunks", List.of(), consumer);
        }
      }
    }

    var reader = Pulsar.client.newReader(Schema.STRING).topic(topic).startMessageIdInclusive()
        .startMessageId(receipts.get(4).get()).create();
    Check.expect("the message at a receipt's id", values.get(4), Pulsar.await(reader.readNextAsync()).getValue());
  }

  static void encryption() throws Exception {
    String topic = Pulsar.topic("encrypted");
    var generator = KeyPairGenerator.getInstance("RSA");
    generator.initialize(2048);
    KeyPair keys = generator.generateKeyPair();
    var encrypting = Pulsar.batchingProducer(topic, 10).addEncryptionKey("key")
        .defaultCryptoKeyReader(dataUrl(keys.getPublic()));
    Pulsar.send(encrypting.clone().enableBatching(false).create(), List.of("a secret"));
    Pulsar.send(encrypting.compressionType(CompressionType.ZSTD).compressionMinMsgBodySize(0).create(),
        Pulsar.series(0, 30));

    var decrypting = Pulsar.consumer(topic).defaultCryptoKeyReader(dataUrl(keys.getPrivate()));
    try (var consumer = decrypting.subscribe()) {
      consumer.acknowledge(Pulsar.expectNext("the single message", List.of("a secret"), consumer).get(0));
      for (var message : Pulsar.expectNext("the batches", Pulsar.series(0, 30), consumer).subList(0, 15)) {
        consumer.acknowledge(message);
      }
    }
    Pulsar.expectOnly("what was not acknowledged", Pulsar.series(15, 30), decrypting.subscribe());

    Message<String> sealed = Pulsar.take(Pulsar.consumer(topic).subscriptionName("keyless")
        .cryptoFailureAction(ConsumerCryptoFailureAction.CONSUME).subscribe());
    Check.expect("the keys named", Set.of("key"), sealed.getEncryptionCtx().orElseThrow().getKeys().keySet());
    Check.expect("it can be read without the key", false, new String(sealed.getData(), UTF_8).contains("secret"));
  }

  private static String dataUrl(Object key) throws Exception {
    var text = new StringWriter();
    try (var writer = new JcaPEMWriter(text)) {
      writer.writeObject(key);
    }
    return "data:application/x-pem-file;base64," + Base64.getEncoder().encodeToString(text.toString().getBytes(UTF_8));
  }
}
