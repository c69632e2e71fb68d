package main

import (
	"reflect"

	"github.com/apache/pulsar-client-go/pulsar"
)

func drain(reader pulsar.Reader) (values []string) {
	for reader.HasNext() {
		values = append(values, string(must(reader.Next(ctx)).Payload()))
	}
	return values
}

func readerStarts() {
	topic := topicCalled("starts")
	read := func(start pulsar.MessageID, inclusive bool) []string {
		options := pulsar.ReaderOptions{Topic: topic, StartMessageID: start, StartMessageIDInclusive: inclusive}
		return drain(must(client.CreateReader(options)))
	}
	expect("an empty topic", nil, read(pulsar.EarliestMessageID(), false))
	ids := send(must(client.CreateProducer(batching(topic, 5))), series(0, 20)...)
	stored := must(pulsar.DeserializeMessageID(ids[7].Serialize()))
	expect("from the earliest", series(0, 20), read(pulsar.EarliestMessageID(), false))
	expect("after an id", series(8, 20), read(stored, false))
	expect("from an id", series(7, 20), read(stored, true))
	expect("after the latest", nil, read(pulsar.LatestMessageID(), false))
}

func seeks() {
	topic := topicCalled("seeks")
	producer := newProducer(topic)
	ids := send(producer, series(0, 5)...)
	middle := timeBetweenMessages()
	last := send(producer, series(5, 10)...)[4]

	options := subscription(topic, pulsar.Exclusive)
	options.StartMessageIDInclusive = true
	first := must(client.Subscribe(options))
	check(first.AckCumulative(take(first, 10)[9]))
	first.Close()
	consumer := must(client.Subscribe(options))
	expect("the last id", place(last), place(must(consumer.GetLastMessageIDs())[0]))
	check(consumer.Seek(ids[2]))
	expectNext("from an id", series(2, 10), consumer)

	reader := must(client.CreateReader(pulsar.ReaderOptions{Topic: topic, StartMessageID: pulsar.EarliestMessageID()}))
	check(reader.SeekByTime(middle))
	expect("from a time", series(5, 10), drain(reader))
}

func compactedReads() {
	topic := topicCalled("compacted")
	schema := pulsar.NewBytesSchema(nil)
	producer := must(client.CreateProducer(pulsar.ProducerOptions{Topic: topic, Schema: schema, DisableBatching: true}))
	sendPairs(producer, "a=1", "b=1", "c=1", "c=", "a=2")
	compact(topic)
	options := pulsar.ReaderOptions{Topic: topic, StartMessageID: pulsar.EarliestMessageID(), ReadCompacted: true}
	expect("a compacted read", []string{"b=1", "a=2"}, drain(must(client.CreateReader(options))))

	table := must(client.CreateTableView(pulsar.TableViewOptions{
		Topic:           topic,
		Schema:          schema,
		SchemaValueType: reflect.TypeFor[[]byte](),
	}))
	defer table.Close()
	expect("the table", map[string]any{"a": []byte("a=2"), "b": []byte("b=1")}, table.Entries())
	sendPairs(producer, "b=", "d=1")
	eventually("the table, updated", map[string]any{"a": []byte("a=2"), "d": []byte("d=1")}, table.Entries)
}
