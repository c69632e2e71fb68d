package main

import (
	"slices"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsaradmin/pkg/utils"
)

// listed gives the partitioned topics with this in their names, and then the others.
func listed(part string) (topics []string) {
	partitioned, plain, err := admin.Topics().List(*must(utils.GetNamespaceName(namespace)))
	check(err)
	slices.Sort(plain)
	for _, topic := range append(partitioned, plain...) {
		if strings.Contains(topic, part) {
			topics = append(topics, topic)
		}
	}
	return topics
}

func plainTopic() {
	api, topic := admin.Topics(), createTopic("plain", 0)
	expect("the list", []string{topic}, listed("plain"))
	expectStatus("creating it again", 409, api.Create(parsed(topic), 0))
	producer := newProducer(topic)
	expectStatus("deleting it in use", 412, api.Delete(parsed(topic), false, true))
	producer.Close()
	check(api.Delete(parsed(topic), false, true))
	expect("the list once it is deleted", nil, listed("plain"))
	expectStatus("its stats", 404, failure(api.GetStats(parsed(topic))))
}

func partitionedTopic() {
	api, topic := admin.Topics(), createTopic("split", 1)
	expectStatus("creating it again", 409, api.Create(parsed(topic), 1))
	check(api.Update(parsed(topic), 2))
	expect("its partitions once grown", 2, must(api.GetMetadata(parsed(topic))).Partitions)
	expect("the list", []string{topic, topic + "-partition-0", topic + "-partition-1"}, listed("split"))
	check(api.Delete(parsed(topic), false, false))
	expect("the list once it is deleted", nil, listed("split"))
	expectStatus("deleting it again", 404, api.Delete(parsed(topic), false, false))
}

func terminate() {
	topic := topicCalled("terminated")
	producer := newProducer(topic)
	last := send(producer, "last")[0]
	producer.Close()
	expect("the last id", position(last), storedPosition(must(admin.Topics().Terminate(parsed(topic)))))
	expectRefusal("a new producer", "TopicTerminated",
		failure(client.CreateProducer(pulsar.ProducerOptions{Topic: topic})))
	expectNext("what it holds", []string{"last"}, subscribe(topic))
}

func unloadAndCompact() {
	topic := topicCalled("compacted")
	producer := newProducer(topic)
	sendPairs(producer, "a=1", "b=1")
	check(admin.Topics().Unload(parsed(topic)))
	sendPairs(producer, "a=2")
	compact(topic)
	options := subscription(topic, pulsar.Exclusive)
	options.ReadCompacted = true
	expectOnly("a compacted read", []string{"b=1", "a=2"}, must(client.Subscribe(options)), topic)
}
