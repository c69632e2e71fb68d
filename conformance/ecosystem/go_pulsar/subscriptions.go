package main

import (
	"maps"
	"slices"

	"github.com/apache/pulsar-client-go/pulsar"
)

func exclusiveAndFailover() {
	topic := topicCalled("single")
	exclusive := subscribe(topic)
	expectRefusal("a second consumer", "ConsumerBusy", failure(client.Subscribe(subscription(topic, pulsar.Exclusive))))
	exclusive.Close()

	// On a partition, the consumers take turns by name.
	topic = createTopic("failover", 1)
	options := subscription(topic, pulsar.Failover)
	options.Name = "a"
	first := must(client.Subscribe(options))
	options.Name = "b"
	second := must(client.Subscribe(options))
	send(newProducer(topic), series(0, 6)...)
	check(first.Ack(expectNext("the active one's messages", series(0, 6), first)[0]))
	first.Close()
	expectOnly("what its successor gets", series(1, 6), second, topic)
}

func shared() {
	topic := topicCalled("shared")
	options := subscription(topic, pulsar.Shared)
	options.ReceiverQueueSize = 1
	staying, leaving := must(client.Subscribe(options)), must(client.Subscribe(options))
	send(newProducer(topic), series(0, 20)...)
	done := take(leaving, 3)[:2]
	for _, message := range done {
		check(leaving.Ack(message))
	}
	leaving.Close()
	expect("the messages, once each", series(0, 20), sortedPayloads(append(done, take(staying, 18)...)))
}

// shareKeys sends three values of each of 40 keys to one consumer for each policy, and returns who had each key.
func shareKeys(topic string, policies map[string]*pulsar.KeySharedPolicy) map[string]string {
	deliveries := make(chan pulsar.ConsumerMessage, 120)
	for name, policy := range policies {
		options := subscription(topic, pulsar.KeyShared)
		options.Name, options.KeySharedPolicy, options.MessageChannel = name, policy, deliveries
		must(client.Subscribe(options))
	}
	var pairs []string
	for _, value := range series(0, 3) {
		for _, key := range series(0, 40) {
			pairs = append(pairs, key+"="+value)
		}
	}
	options := batching(topic, 100)
	options.BatcherBuilderType = pulsar.KeyBasedBatchBuilder
	sendPairs(must(client.CreateProducer(options)), pairs...)

	eventually("the deliveries", len(pairs), func() int { return len(deliveries) })
	owners, counts := map[string]string{}, map[string]int{}
	for range pairs {
		delivery := <-deliveries
		key := delivery.Key()
		if counts[key] == 0 {
			owners[key] = delivery.Name()
		}
		expect("the consumer of key "+key, owners[key], delivery.Name())
		expect("the next value", key+"="+series(0, 4)[counts[key]], string(delivery.Payload()))
		counts[key]++
	}
	return owners
}

func keyShared() {
	owners := shareKeys(topicCalled("auto-split"), map[string]*pulsar.KeySharedPolicy{"a": nil, "b": nil})
	expect("the consumers with keys", []string{"a", "b"}, slices.Compact(slices.Sorted(maps.Values(owners))))
}

func stickyRanges() {
	owners := shareKeys(topicCalled("sticky"), map[string]*pulsar.KeySharedPolicy{
		"narrow": must(pulsar.NewKeySharedPolicySticky([]int{0, 1})),
		"wide":   must(pulsar.NewKeySharedPolicySticky([]int{2, 65535})),
	})
	expect("the consumers with keys", []string{"wide"}, slices.Compact(slices.Sorted(maps.Values(owners))))
}
