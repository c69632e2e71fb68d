package main

import (
	"slices"
	"strconv"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
)

func sortedPayloads(messages []pulsar.Message) []string {
	return slices.Sorted(slices.Values(payloads(messages)))
}

func routingAndGrowth() {
	topic := createTopic("growing", 2)
	options := subscription(topic, pulsar.Exclusive)
	options.AutoDiscoveryPeriod = 200 * time.Millisecond
	consumer := must(client.Subscribe(options))
	producer := must(client.CreateProducer(pulsar.ProducerOptions{
		Topic:                           topic,
		PartitionsAutoDiscoveryInterval: 200 * time.Millisecond,
		MessageRouter: func(message *pulsar.ProducerMessage, metadata pulsar.TopicMetadata) int {
			return must(strconv.Atoi(string(message.Payload))) % int(metadata.NumPartitions())
		},
	}))
	expectSpread := func(partitions int) {
		send(producer, series(0, 12)...)
		for _, message := range take(consumer, 12) {
			partition := must(strconv.Atoi(string(message.Payload()))) % partitions
			expect("the partition", topic+"-partition-"+strconv.Itoa(partition), message.Topic())
		}
	}
	expectSpread(2)
	check(admin.Topics().Update(parsed(topic), 4))
	eventually("the partition that a probe goes to", 3, func() int32 {
		partition := send(producer, "3")[0].PartitionIdx()
		take(consumer, 1)
		return partition
	})
	expectSpread(4)
}

func nonPersistent() {
	topic := "non-" + topicCalled("fleeting")
	producer := newProducer(topic)
	send(producer, "to nobody")
	options := subscription(topic, pulsar.Exclusive)
	options.AckWithResponse = false
	consumer := must(client.Subscribe(options))
	// Subscribe does not wait for the consumer's permits to reach the broker, which drops messages until then.
	eventually("the consumer has permits", true, func() bool {
		stats := must(admin.Topics().GetStats(parsed(topic)))
		return stats.Subscriptions["subscription"].Consumers[0].AvailablePermits > 0
	})
	send(producer, series(0, 10)...)
	expectNext("what was sent while it listened", series(0, 10), consumer)
}

func listsAndPatterns() {
	topics := []string{createTopic("log-plain", 0), createTopic("log-split", 2), createTopic("catalog", 0)}
	for _, topic := range topics {
		send(newProducer(topic), topic)
	}
	list := subscription("", pulsar.Shared)
	list.Topics, list.SubscriptionName = topics[1:], "list"
	expect("from a list", []string{topics[2], topics[1]}, sortedPayloads(take(must(client.Subscribe(list)), 2)))

	pattern := subscription("", pulsar.Shared)
	pattern.TopicsPattern, pattern.AutoDiscoveryPeriod = topicCalled("log-.*"), 200*time.Millisecond
	consumer := must(client.Subscribe(pattern))
	expect("from a pattern", topics[:2], sortedPayloads(take(consumer, 2)))
	send(newProducer(topicCalled("log-new")), "new")
	expectNext("from a new topic", []string{"new"}, consumer)
}

func httpLookup() {
	topic := createTopic("http", 2)
	options := clientOptions()
	options.URL = httpURL
	other := must(pulsar.NewClient(options))
	defer other.Close()
	expect("the partitions", []string{topic + "-partition-0", topic + "-partition-1"},
		must(other.TopicPartitions(topic)))
	send(must(other.CreateProducer(pulsar.ProducerOptions{Topic: topic, DisableBatching: true})), series(0, 4)...)
	consumer := must(other.Subscribe(subscription(topic, pulsar.Exclusive)))
	expect("the messages", series(0, 4), sortedPayloads(take(consumer, 4)))
}
