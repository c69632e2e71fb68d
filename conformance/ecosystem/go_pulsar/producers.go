package main

import "github.com/apache/pulsar-client-go/pulsar"

func accessModes() {
	topic := topicCalled("exclusive")
	create := func(mode pulsar.ProducerAccessMode) (pulsar.Producer, error) {
		return client.CreateProducer(pulsar.ProducerOptions{Topic: topic, ProducerAccessMode: mode})
	}
	leader := must(create(pulsar.ProducerAccessModeExclusive))
	expectRefusal("exclusive beside exclusive", "ProducerFenced", failure(create(pulsar.ProducerAccessModeExclusive)))
	expectRefusal("shared beside exclusive", "ProducerBusy", failure(create(pulsar.ProducerAccessModeShared)))

	outcome := make(chan error, 1)
	go func() {
		outcome <- attempt(func() { send(must(create(pulsar.ProducerAccessModeWaitForExclusive)), "successor") })
	}()
	for _, value := range series(0, 10) {
		send(leader, value)
	}
	leader.Close()
	expectNext("the messages", append(series(0, 10), "successor"), subscribe(topic))
	check(<-outcome)
}

func deduplication() {
	check(admin.Namespaces().SetDeduplicationStatus(namespace, true))
	topic := topicCalled("deduplicated")
	options := pulsar.ProducerOptions{Topic: topic, Name: "writer", DisableBatching: true}
	for _, numbers := range [][]int64{{0, 1, 2}, {1, 2, 3}} {
		producer := must(client.CreateProducer(options))
		for _, number := range numbers {
			message := pulsar.ProducerMessage{Payload: []byte(series(0, 4)[number]), SequenceID: &number}
			must(producer.Send(ctx, &message))
		}
		producer.Close()
	}
	expectOnly("the messages", series(0, 4), subscribe(topic), topic)
}
