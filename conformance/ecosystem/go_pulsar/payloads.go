package main

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/crypto"
)

func place(id pulsar.MessageID) string {
	// A message that was sent alone has no index in one of its two ids.
	return fmt.Sprintf("%d:%d:%d", id.LedgerID(), id.EntryID(), max(id.BatchIdx(), 0))
}

func codecs() {
	topic := topicCalled("codecs")
	consumer := subscribe(topic)
	all := []pulsar.CompressionType{pulsar.NoCompression, pulsar.LZ4, pulsar.ZLib, pulsar.ZSTD, pulsar.SNAPPY}
	for _, codec := range all {
		for _, single := range []bool{false, true} {
			options := batching(topic, 16)
			options.CompressionType, options.DisableBatching = codec, single
			var sent []pulsar.ProducerMessage
			for i, text := range series(0, 40) {
				sent = append(sent, pulsar.ProducerMessage{
					Payload:    bytes.Repeat([]byte(text), 50),
					Key:        "key " + text,
					Properties: map[string]string{"number": text},
					EventTime:  time.UnixMilli(int64(1000 + i)),
				})
			}
			ids := sendAll(must(client.CreateProducer(options)), sent)
			for i, got := range take(consumer, len(sent)) {
				expect(fmt.Sprintf("message %d in codec %d", i, codec),
					[]any{place(ids[i]), sent[i].Key, sent[i].Properties, sent[i].EventTime.UnixMilli(),
						sent[i].Payload},
					[]any{place(got.ID()), got.Key(), got.Properties(), got.EventTime().UnixMilli(), got.Payload()})
			}
		}
	}
}

func chunks() {
	topic := topicCalled("chunks")
	options := pulsar.ProducerOptions{Topic: topic, DisableBatching: true, EnableChunking: true}
	large := string(bytes.Repeat([]byte(rand.Text()), 700_000)) // More than the broker takes in one frame.
	send(must(client.CreateProducer(options)), large)
	options.ChunkMaxMessageSize = 1000
	values := []string{large, large[1:5000], large[2:7000]}
	send(must(client.CreateProducer(options)), values[1:]...)

	consumer := subscribe(topic)
	messages := expectNext("the messages, put together", values, consumer)
	check(consumer.Ack(messages[0]))
	check(consumer.Ack(messages[2]))
	consumer.Close()
	expectOnly("the unacknowledged one", values[1:2], subscribe(topic), topic)
}

func encryption() {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	directory := must(os.MkdirTemp("", ""))
	defer os.RemoveAll(directory)
	write := func(kind string, data []byte) string {
		path := filepath.Join(directory, kind)
		check(os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}), 0o600))
		return path
	}
	keys := crypto.NewFileKeyReader(
		write("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(&key.PublicKey))),
		write("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)))

	topic := topicCalled("encrypted")
	producing := batching(topic, 10)
	producing.Encryption = &pulsar.ProducerEncryptionInfo{KeyReader: keys, Keys: []string{"key"}}
	send(must(client.CreateProducer(producing)), series(0, 25)...)
	consuming := subscription(topic, pulsar.Shared)
	consuming.Decryption = &pulsar.MessageDecryptionInfo{KeyReader: keys}
	expectNext("the decrypted messages", series(0, 25), must(client.Subscribe(consuming)))
}
