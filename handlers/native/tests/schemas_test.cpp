#include "native/tests/wire_client.h"

namespace pulsar_wire {
namespace {

constexpr int kGetSchema = 34;
constexpr int kRegisterSchema = 39;
constexpr int kString = 1;
constexpr int kAvro = 4;

std::string schema(int type, const std::string& data, const std::string& more = "") {
  return str(1, "name") + str(3, data) + num(4, type) + more;
}

std::string record_of(const std::string& fields) {
  return R"({"type": "record", "name": "R", "fields": [)" + fields + "]}";
}

const std::string kOne = record_of(R"({"name":"a","type":"int"})");
const std::string kTwo = record_of(R"({"name":"a","type":"int"},{"name":"b","type":"int","default":0})");
// It reads what kOne writes, but not the reverse.
const std::string kWider = record_of(R"({"name":"a","type":"long"})");

std::string version(char number) { return std::string(7, '\0') + number; }

class NativeSchemas : public NativeTest {
 protected:
  Reply produce_with(const std::string& given) { return WireClient(broker).open_producer("t", str(7, given)); }
  Reply consume_with(const std::string& given) {
    return WireClient(broker).subscribe("t", kShared, str(12, given)).at(0);
  }
  Reply get(const std::string& topic, const std::string& more = "") {
    return WireClient(broker).ask(kGetSchema, num(1, 5) + str(2, full(topic)) + more);
  }
  Reply register_on(const std::string& topic, const std::string& given) {
    return WireClient(broker).ask(kRegisterSchema, num(1, 5) + str(2, full(topic)) + str(3, given));
  }
};

TEST_F(NativeSchemas, AProducerGetsItsVersionAndAReaderGetsTheSchemaBack) {
  const std::string property = str(1, "k") + str(2, "v");
  EXPECT_EQ(produce_with(schema(kAvro, kOne, str(5, property))).text(4), version(0));
  EXPECT_EQ(register_on("t", schema(kAvro, kTwo)).text(4), version(1));
  EXPECT_EQ(produce_with(schema(kAvro, kOne)).text(4), version(0));
  EXPECT_EQ(produce_with(schema(0, "")).text(4), "");

  EXPECT_EQ(get("t").text(5), version(1));
  const Proto first(get("t", str(3, version(0))).text(4));
  EXPECT_EQ(first.text(3), kOne);
  EXPECT_EQ(first.number(4), kAvro);
  EXPECT_EQ(first.texts.at(5), Strings{property});
}

TEST_F(NativeSchemas, PartitionsShareTheirTopicsSchemas) {
  create_partitioned("p", 2);
  EXPECT_EQ(register_on("p-partition-1", schema(kString, "")).text(4), version(0));
  for (const char* name : {"p", "p-partition-0"}) EXPECT_EQ(Proto(get(name).text(4)).number(4), kString);
}

TEST_F(NativeSchemas, WhatIsMissingOrWrongGetsACodeThatClientsGiveUpOn) {
  EXPECT_EQ(get("t").number(2), kTopicNotFound);
  EXPECT_EQ(register_on("t", schema(kAvro, kOne)).number(2), kTopicNotFound);
  ASSERT_EQ(produce_with(schema(kAvro, kOne)).type, kProducerSuccess);
  EXPECT_EQ(get("t", str(3, version(1))).number(2), kTopicNotFound);
  EXPECT_EQ(get("t", str(3, std::string(7, '\xff') + '\xfe')).number(2), kTopicNotFound);
  EXPECT_EQ(get("t", str(3, "")).number(2), kIncompatibleSchema);
  for (const std::string& bad : {schema(kAvro, kWider), schema(kAvro, "{"), schema(kString, ""), schema(260, kOne)}) {
    EXPECT_EQ(produce_with(bad).number(2), kIncompatibleSchema);
    EXPECT_EQ(register_on("t", bad).number(2), kIncompatibleSchema);
  }
}

TEST_F(NativeSchemas, AConsumerRegistersOnlyTheFirstSchemaAndThenNeedsOnlyToRead) {
  EXPECT_EQ(consume_with(schema(kAvro, kOne)).type, kSuccess);
  EXPECT_EQ(consume_with(schema(kAvro, kWider)).type, kSuccess);
  EXPECT_EQ(consume_with(schema(kAvro, record_of(R"({"name":"z","type":"int"})"))).number(2), kIncompatibleSchema);
  EXPECT_EQ(consume_with(schema(kString, "")).number(2), kIncompatibleSchema);
  EXPECT_EQ(get("t").text(5), version(0));
}

TEST_F(NativeSchemas, AConsumerCannotGiveASchemaToATopicWithRecords) {
  store({single("raw")});
  EXPECT_EQ(consume_with(schema(kAvro, kOne)).number(2), kIncompatibleSchema);
  EXPECT_EQ(consume_with(schema(21, "")).type, kSuccess);
  EXPECT_EQ(get("t").number(2), kTopicNotFound);
}

TEST_F(NativeSchemas, NorToOneWithAProducer) {
  WireClient producer(broker);
  ASSERT_EQ(producer.open_producer("t").type, kProducerSuccess);
  EXPECT_EQ(consume_with(schema(kAvro, kOne)).number(2), kIncompatibleSchema);
}

}  // namespace
}  // namespace pulsar_wire
