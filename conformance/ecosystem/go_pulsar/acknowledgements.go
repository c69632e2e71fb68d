package main

import (
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
)

func batchIndexes() {
	topic := topicCalled("indexes")
	send(must(client.CreateProducer(batching(topic, 16))), series(0, 40)...)
	options := subscription(topic, pulsar.Exclusive)
	options.EnableBatchIndexAcknowledgment = true
	consumer := must(client.Subscribe(options))
	var left []string
	for i, message := range expectNext("the messages", series(0, 40), consumer) {
		if i%2 == 0 {
			check(consumer.Ack(message))
		} else {
			left = append(left, string(message.Payload()))
		}
	}
	consumer.Close()
	expectOnly("what was not acknowledged", left, must(client.Subscribe(options)), topic)
}

func cumulative() {
	topic := topicCalled("cumulative")
	send(must(client.CreateProducer(batching(topic, 10))), series(0, 30)...)
	consumer := subscribe(topic)
	check(consumer.AckCumulative(take(consumer, 30)[14]))
	consumer.Close()
	expectOnly("what follows the last whole batch acknowledged", series(10, 30), subscribe(topic), topic)
}

func deadLetters() {
	topic := topicCalled("nacked")
	options := subscription(topic, pulsar.Shared)
	options.NackRedeliveryDelay = 100 * time.Millisecond
	options.DLQ = &pulsar.DLQPolicy{MaxDeliveries: 3, DeadLetterTopic: topic + "-dead"}
	consumer := must(client.Subscribe(options))
	send(newProducer(topic), "poison")
	for count := range uint32(3) {
		message := take(consumer, 1)[0]
		expect("the redelivery count", count, message.RedeliveryCount())
		consumer.Nack(message)
	}
	expectNext("the dead letter", []string{"poison"}, subscribe(topic+"-dead"))
	expectOnly("what is left", nil, consumer, topic)
}

func retries() {
	topic := topicCalled("retried")
	options := subscription(topic, pulsar.Shared)
	options.RetryEnable = true
	options.AckWithResponse = false // With it, ReconsumeLater stalls on Pulsar too.
	options.DLQ = &pulsar.DLQPolicy{MaxDeliveries: 2, RetryLetterTopic: topic + "-retry",
		DeadLetterTopic: topic + "-dead"}
	consumer := must(client.Subscribe(options))
	send(newProducer(topic), "flaky")
	for _, source := range []string{topic, topic + "-retry", topic + "-retry"} {
		message := take(consumer, 1)[0]
		expect("where it came from", source, message.Topic())
		consumer.ReconsumeLater(message, 200*time.Millisecond)
	}
	expectNext("the dead letter", []string{"flaky"}, subscribe(topic+"-dead"))
}

func delays() {
	topic := topicCalled("delayed")
	consumer := must(client.Subscribe(subscription(topic, pulsar.Shared)))
	due := time.Now().Add(3 * time.Second)
	sendAll(newProducer(topic), []pulsar.ProducerMessage{
		{Payload: []byte("in an hour"), DeliverAfter: time.Hour},
		{Payload: []byte("soon"), DeliverAt: due},
		{Payload: []byte("now")},
	})
	expectNext("the order", []string{"now", "soon"}, consumer)
	// Pulsar's timer may be early by its tick of one second.
	expect("it came early", false, time.Until(due) > 1100*time.Millisecond)
}
