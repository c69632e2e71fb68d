package main

import (
	"slices"
	"time"

	"github.com/apache/pulsar-client-go/pulsaradmin/pkg/utils"
)

func backlog(topic, subscription string) int64 {
	return must(admin.Topics().GetStats(parsed(topic))).Subscriptions[subscription].MsgBacklog
}

func expectBacklog(when string, expected []string, topic string) {
	eventually("the backlog "+when, int64(len(expected)), func() int64 { return backlog(topic, "subscription") })
	consumer := subscribe(topic)
	defer consumer.Close()
	expectNext("the messages "+when, expected, consumer)
}

func lifeCycle() {
	api, topic := admin.Subscriptions(), topicCalled("subscribed")
	send(newProducer(topic), series(0, 5)...)
	check(api.Create(parsed(topic), "subscription", utils.Earliest))
	check(api.Create(parsed(topic), "latest", utils.Latest))
	expect("the list", []string{"latest", "subscription"}, slices.Sorted(slices.Values(must(api.List(parsed(topic))))))
	expect("their backlogs", []int64{5, 0}, []int64{backlog(topic, "subscription"), backlog(topic, "latest")})
	expectStatus("creating one again", 409, api.Create(parsed(topic), "latest", utils.Latest))
	subscribe(topic)
	expectStatus("deleting one in use", 412, api.Delete(parsed(topic), "subscription"))
	check(api.Delete(parsed(topic), "latest"))
	expect("the list after a deletion", []string{"subscription"}, must(api.List(parsed(topic))))
	expectStatus("deleting it again", 404, api.Delete(parsed(topic), "latest"))
}

func skipAndReset() {
	api, topic := admin.Subscriptions(), topicCalled("moved")
	producer := newProducer(topic)
	check(api.Create(parsed(topic), "subscription", utils.Earliest))
	second := send(producer, series(0, 5)...)[1]
	middle := timeBetweenMessages()
	send(producer, series(5, 10)...)

	check(api.SkipMessages(parsed(topic), "subscription", 3))
	expectBacklog("after a skip", series(3, 10), topic)
	check(api.ClearBacklog(parsed(topic), "subscription"))
	expectBacklog("after clearing", nil, topic)
	check(api.ResetCursorToTimestamp(parsed(topic), "subscription", middle.UnixMilli()))
	expectBacklog("after a reset to a time", series(5, 10), topic)
	id := must(utils.ParseMessageID(position(second)))
	check(api.ResetCursorToMessageID(parsed(topic), "subscription", *id))
	expectBacklog("after a reset to an id", series(1, 10), topic)
}

func expire() {
	topic := topicCalled("expired")
	producer := newProducer(topic)
	check(admin.Subscriptions().Create(parsed(topic), "subscription", utils.Earliest))
	send(producer, series(0, 3)...)
	old := time.Now()
	eventually("they have aged", true, func() bool { return time.Since(old) > 3*time.Second })
	send(producer, series(3, 5)...)
	check(admin.Subscriptions().ExpireMessages(parsed(topic), "subscription", 2))
	expectBacklog("after expiry", series(3, 5), topic)
}
