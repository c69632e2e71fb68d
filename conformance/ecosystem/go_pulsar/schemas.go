package main

import (
	"encoding/binary"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"google.golang.org/protobuf/types/known/timestamppb"
)

type user struct {
	Name string `json:"name" avro:"name"`
	Age  int    `json:"age" avro:"age"`
}

func userWith(fields string) string {
	return `{"type": "record", "name": "User", "fields": [` + fields + `]}`
}

var (
	withoutAge = userWith(`{"name": "name", "type": "string"}`)
	withAge    = userWith(`{"name": "name", "type": "string"}, {"name": "age", "type": "int", "default": 0}`)
)

func typedProducer(topic string, schema pulsar.Schema) (pulsar.Producer, error) {
	return client.CreateProducer(pulsar.ProducerOptions{Topic: topic, Schema: schema})
}

func typedConsumer(topic string, schema pulsar.Schema) pulsar.Consumer {
	options := subscription(topic, pulsar.Exclusive)
	options.Schema = schema
	return must(client.Subscribe(options))
}

func avroEvolution() {
	topic := topicCalled("avro")
	producer := must(typedProducer(topic, pulsar.NewAvroSchema(withoutAge, nil)))
	newer := pulsar.NewAvroSchema(withAge, nil)
	users := []user{{"Old", 0}, {"Ada", 36}}
	must(producer.Send(ctx, &pulsar.ProducerMessage{Value: users[0]}))
	must(producer.Send(ctx, &pulsar.ProducerMessage{Value: users[1], Schema: newer}))
	for version, message := range take(typedConsumer(topic, newer), 2) {
		var got user
		check(message.GetSchemaValue(&got))
		expect("the record", users[version], got)
		expect("its version", uint64(version), binary.BigEndian.Uint64(message.SchemaVersion()))
	}
	breaking := pulsar.NewAvroSchema(userWith(`{"name": "name", "type": "int"}`), nil)
	expectRefusal("a field's type changed", "IncompatibleSchema", failure(typedProducer(topic, breaking)))
}

func roundTrip(local string, schema pulsar.Schema, value, into any) {
	topic := topicCalled(local)
	must(must(typedProducer(topic, schema)).Send(ctx, &pulsar.ProducerMessage{Value: value}))
	check(take(typedConsumer(topic, schema), 1)[0].GetSchemaValue(into))
}

func otherSchemas() {
	var record user
	roundTrip("json", pulsar.NewJSONSchema(withAge, nil), user{"Ada", 36}, &record)
	expect("JSON", user{"Ada", 36}, record)

	var stamp timestamppb.Timestamp
	roundTrip("native", pulsar.NewProtoNativeSchemaWithMessage(&stamp, nil), timestamppb.New(time.Unix(1234, 0)),
		&stamp)
	expect("Protobuf", 1234, stamp.Seconds)

	var number int64
	roundTrip("int64", pulsar.NewInt64Schema(nil), int64(-64), &number)
	expect("an integer", -64, number)
	expectRefusal("a string among integers", "IncompatibleSchema",
		failure(typedProducer(topicCalled("int64"), pulsar.NewStringSchema(nil))))
}
