package main

import (
	"fmt"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsaradmin/pkg/utils"
)

func position(id pulsar.MessageID) string {
	return fmt.Sprintf("%d:%d", id.LedgerID(), id.EntryID())
}

func storedPosition(id utils.MessageID) string {
	return fmt.Sprintf("%d:%d", id.LedgerID, id.EntryID)
}

func texts(messages []*utils.Message) (values []string) {
	for _, message := range messages {
		values = append(values, string(message.Payload))
	}
	return values
}

// The counts are of single messages, since Pulsar's backlog counts a batch as one.
func stats() {
	topic := topicCalled("counted")
	options := subscription(topic, pulsar.Failover)
	options.Name = "reader"
	consumer := must(client.Subscribe(options))
	producer := must(client.CreateProducer(pulsar.ProducerOptions{Topic: topic, Name: "writer", DisableBatching: true}))
	ids := send(producer, series(0, 10)...)
	check(consumer.AckCumulative(take(consumer, 10)[3]))

	stats := must(admin.Topics().GetStats(parsed(topic)))
	expect("the messages in", 10, stats.MsgCounterIn)
	expect("the producer", "writer", stats.Publishers[0].ProducerName)
	own := stats.Subscriptions["subscription"]
	expect("the subscription", []any{"Failover", "reader", "reader", int64(6)},
		[]any{own.SubType, own.ActiveConsumerName, own.Consumers[0].ConsumerName, own.MsgBacklog})

	internal := must(admin.Topics().GetInternalStats(parsed(topic)))
	expect("the entries", 10, internal.NumberOfEntries)
	expect("the last entry", position(ids[9]), internal.LastConfirmedEntry)
	expect("the cursor", position(ids[3]), internal.Cursors["subscription"].MarkDeletePosition)
}

func partitionedStats() {
	topic := createTopic("split", 2)
	check(admin.Subscriptions().Create(parsed(topic), "subscription", utils.Earliest))
	send(newProducer(topic), series(0, 6)...)
	stats := must(admin.Topics().GetPartitionedStats(parsed(topic), true))
	expect("the partitions", 2, stats.Metadata.Partitions)
	expect("the backlog", 6, stats.Subscriptions["subscription"].MsgBacklog)
	expect("one partition's messages", 3, stats.Partitions[topic+"-partition-1"].MsgCounterIn)
}

func storedMessages() {
	topic := createTopic("stored", 0)
	api := admin.Subscriptions()
	check(api.Create(parsed(topic), "subscription", utils.Earliest))
	message := pulsar.ProducerMessage{Payload: []byte("single"), Properties: map[string]string{"colour": "blue"}}
	single := must(newProducer(topic).Send(ctx, &message))
	middle := timeBetweenMessages()
	options := batching(topic, 3)
	options.CompressionType = pulsar.LZ4
	batch := send(must(client.CreateProducer(options)), series(0, 3)...)[0]

	expect("the last id", position(batch), storedPosition(must(admin.Topics().GetLastMessageID(parsed(topic)))))
	expect("the id at a time", position(batch),
		storedPosition(must(admin.Topics().GetMessageID(parsed(topic), middle.UnixMilli()))))
	peeked := must(api.PeekMessages(parsed(topic), "subscription", 4))
	expect("a peek", append([]string{"single"}, series(0, 3)...), texts(peeked))
	expect("the first one's id and property", []string{position(single), "blue"},
		[]string{storedPosition(peeked[0].MessageID), peeked[0].Properties["colour"]})
	expect("an entry", series(0, 3), texts(must(api.GetMessagesByID(parsed(topic), batch.LedgerID(), batch.EntryID()))))
}
