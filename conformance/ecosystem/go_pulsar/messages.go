package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
)

func series(from, to int) (values []string) {
	for number := from; number < to; number++ {
		values = append(values, fmt.Sprintf("%04d", number))
	}
	return values
}

// newProducer's producer makes an entry of each message.
func newProducer(topic string) pulsar.Producer {
	return must(client.CreateProducer(pulsar.ProducerOptions{Topic: topic, DisableBatching: true}))
}

// batching gives the options of a producer that sends only full batches, until it is flushed.
func batching(topic string, size uint) pulsar.ProducerOptions {
	return pulsar.ProducerOptions{Topic: topic, BatchingMaxMessages: size, BatchingMaxPublishDelay: patience}
}

// subscription gives the options of a consumer that starts at the earliest message and has its acks confirmed.
func subscription(topic string, kind pulsar.SubscriptionType) pulsar.ConsumerOptions {
	return pulsar.ConsumerOptions{
		Topic:                       topic,
		Type:                        kind,
		SubscriptionName:            "subscription",
		SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest,
		AckWithResponse:             true,
	}
}

func subscribe(topic string) pulsar.Consumer {
	return must(client.Subscribe(subscription(topic, pulsar.Exclusive)))
}

// sendAll returns the id in each receipt.
func sendAll(producer pulsar.Producer, messages []pulsar.ProducerMessage) []pulsar.MessageID {
	ids := make([]pulsar.MessageID, len(messages))
	outcomes := make(chan error, len(messages))
	for i := range messages {
		producer.SendAsync(ctx, &messages[i], func(id pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
			ids[i] = id
			outcomes <- err
		})
	}
	check(producer.FlushWithCtx(ctx))
	for range messages {
		check(<-outcomes)
	}
	return ids
}

func send(producer pulsar.Producer, values ...string) []pulsar.MessageID {
	var messages []pulsar.ProducerMessage
	for _, value := range values {
		messages = append(messages, pulsar.ProducerMessage{Payload: []byte(value)})
	}
	return sendAll(producer, messages)
}

// sendPairs takes KEY=VALUE, which is also the payload, or KEY= for a tombstone.
func sendPairs(producer pulsar.Producer, pairs ...string) {
	var messages []pulsar.ProducerMessage
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		message := pulsar.ProducerMessage{Key: key}
		if value != "" {
			message.Payload = []byte(pair)
		}
		messages = append(messages, message)
	}
	sendAll(producer, messages)
}

func take(consumer pulsar.Consumer, count int) (messages []pulsar.Message) {
	for range count {
		message, err := consumer.Receive(ctx)
		if err != nil {
			expect(fmt.Sprintf("the messages after %.40s (%v)", payloads(messages), err), count, len(messages))
		}
		messages = append(messages, message)
	}
	return messages
}

func payloads(messages []pulsar.Message) (values []string) {
	for _, message := range messages {
		values = append(values, string(message.Payload()))
	}
	return values
}

func expectNext(what string, expected []string, consumer pulsar.Consumer) []pulsar.Message {
	messages := take(consumer, len(expected))
	expect(what, expected, payloads(messages))
	return messages
}

// expectOnly sends a marker behind the messages, which shows that there are no more.
func expectOnly(what string, expected []string, consumer pulsar.Consumer, topic string) {
	producer := newProducer(topic)
	defer producer.Close()
	send(producer, "marker")
	expectNext(what, expected, consumer)
	check(consumer.Ack(expectNext("what follows "+what, []string{"marker"}, consumer)[0]))
}

// timeBetweenMessages is later than every message sent so far, and earlier than any to come.
func timeBetweenMessages() time.Time {
	const margin = 20 * time.Millisecond
	moment := time.Now().Add(margin)
	eventually("the clock has moved on", true, func() bool { return time.Since(moment) > margin })
	return moment
}
