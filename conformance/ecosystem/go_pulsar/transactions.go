package main

import (
	"os"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
)

// This client names a transaction in SEND alone. Pulsar looks for it in the message, and so delivers aborted ones.
var dropsAborted = os.Getenv("CONFORMANCE_SHARED_TOPICS") != "" // The broker is a Braid.

func enableTransactions() {
	options := clientOptions()
	options.EnableTransaction = true
	client.Close()
	client = must(pulsar.NewClient(options))
}

// relay returns the transaction, still open.
func relay(messages []pulsar.Message, from pulsar.Consumer, to pulsar.Producer) pulsar.Transaction {
	transaction := must(client.NewTransaction(time.Minute))
	for _, message := range messages {
		must(to.Send(ctx, &pulsar.ProducerMessage{Payload: message.Payload(), Transaction: transaction}))
		check(from.AckWithTxn(message, transaction))
	}
	return transaction
}

func commitAndAbort() {
	enableTransactions()
	input, output := topicCalled("input"), topicCalled("output")
	send(newProducer(input), series(0, 10)...)
	consumer := must(client.Subscribe(subscription(input, pulsar.Shared)))
	producer, results := must(client.CreateProducer(pulsar.ProducerOptions{Topic: output})), subscribe(output)
	messages := take(consumer, 10)
	check(relay(messages[:6], consumer, producer).Commit(ctx))
	check(relay(messages[6:], consumer, producer).Abort(ctx))
	expectNext("the output of the commit", series(0, 6), results)
	if dropsAborted {
		expectOnly("the output of the abort", nil, results, output)
	}
	expect("the input, again", series(6, 10), sortedPayloads(take(consumer, 4)))
	consumer.Close()
	expectOnly("the input left", series(6, 10), subscribe(input), input)
}

func conflict() {
	enableTransactions()
	topic := topicCalled("conflict")
	send(newProducer(topic), "contested")
	consumer := must(client.Subscribe(subscription(topic, pulsar.Shared)))
	message := take(consumer, 1)[0]
	// The client cannot abort a transaction that has met an error, so the second is left to time out.
	first, second := must(client.NewTransaction(time.Minute)), must(client.NewTransaction(3*time.Second))
	check(consumer.AckWithTxn(message, first))
	expectRefusal("a second transaction's acknowledgement", "TransactionConflict", consumer.AckWithTxn(message, second))
	check(first.Commit(ctx))
	consumer.Close()
	expectOnly("what is left", nil, subscribe(topic), topic)
}

func timeout() {
	enableTransactions()
	topic := topicCalled("slow")
	producer, consumer := newProducer(topic), subscribe(topic)
	started := time.Now()
	transaction := must(client.NewTransaction(3 * time.Second))
	must(producer.Send(ctx, &pulsar.ProducerMessage{Payload: []byte("abandoned"), Transaction: transaction}))
	send(producer, "later")
	if first := payloads(take(consumer, 1))[0]; dropsAborted {
		expect("the first message", "later", first)
	}
	expect("a message came while the transaction was open", false, time.Since(started) < 2500*time.Millisecond)
	expect("a late commit is refused", true, transaction.Commit(ctx) != nil)
}
