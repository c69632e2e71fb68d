#include "admin/own/messages.h"

#include <array>
#include <deque>

#include "admin/own/listing.h"
#include "admin/own/routes.h"
#include "admin/topics.h"
#include "braid/formats.h"
#include "braid/hash.h"
#include "braid/subject.h"

namespace braid::admin::own {
namespace {

constexpr std::size_t kMaxPublishBytes = std::size_t{32} << 20;
constexpr std::size_t kMaxPublishMessages = 10'000;
constexpr std::int64_t kShownBytes = 1 << 20;

// In the order of HeaderType.
constexpr std::array kHeaderTypes{"",        "",        "null",    "boolean",   "int8",  "uint8",
                                  "int16",   "uint16",  "int32",   "uint32",    "int64", "uint64",
                                  "float32", "float64", "decimal", "timestamp", "list",  "map"};

Json bytes_json(std::optional<std::string_view> bytes, std::size_t most) {
  if (!bytes) return {};
  const bool is_text = is_utf8(*bytes);
  std::size_t size = std::min(bytes->size(), most);
  while (is_text && size > 0 && size < bytes->size() && ((*bytes)[size] & 0xc0) == 0x80) --size;
  const std::string_view shown = bytes->substr(0, size);
  return Json::object({{is_text ? "text" : "base64", is_text ? Json(shown) : Json(to_base64(shown))},
                       {"size", bytes->size()},
                       {"truncated", size < bytes->size() ? Json(true) : Json()}});
}

Json header_json(const Header& header, std::size_t most) {
  return Json::object({{"name", bytes_json(header.name, most)},
                       {"value", header.type == HeaderType::null ? Json() : bytes_json(header_text(header), most)},
                       {"type", unless_empty(kHeaderTypes.at(static_cast<std::size_t>(header.type)))}});
}

Json pairs_json(const RecordView::Pairs& pairs, std::size_t most) {
  Json list = Json::list();
  for (const auto& [name, value] : pairs) list.push(header_json({.name = name, .value = value}, most));
  return list;
}

Json view_json(const RecordView& view, std::size_t most) {
  return Json::object({{"protocol", view.protocol},
                       {"withheld", unless_empty(view.withheld)},
                       {"fields", pairs_json(view.fields, most)},
                       {"headers", pairs_json(view.headers, most)},
                       {"payload", view.payload ? bytes_json(*view.payload, most) : Json()}});
}

void show_message(Call& call) {
  const TopicPtr topic = call.topic().topic;
  const auto partition = static_cast<PartitionIndex>(call.number("partition", 0, kMaxPartitions));
  const Offset offset = call.number("offset", 0, kMaxNumber);
  const std::size_t most = max_bytes_asked(call, kShownBytes);
  const auto on_read = [&call, topic, partition, offset, most](Result<ReadResult> read) {
    const std::vector<EntryPtr> entries =
        read.is(Errc::out_of_range) ? std::vector<EntryPtr>() : require(std::move(read)).entries;
    const RecordsPtr records = entries.empty() ? nullptr : require(decode(entries.front()));
    const Record* record = records ? records->at(offset) : nullptr;
    if (record == nullptr) {
      fail(HttpStatus::not_found, "partition ", partition, " has no committed message at offset ", offset);
    }
    Json views = Json::list();
    for (const RecordView& view :
         require(call.client().operations().views_of(topic, partition, entries.front(), offset))) {
      views.push(view_json(view, most));
    }
    const Json message = message_json(call, *topic, partition, *entries.front(), *record, {most, SIZE_MAX});
    call.answer(Json::object({{"message", message}, {"views", views}}));
  };
  call.reader(topic, partition).read(offset, 1, call.on_result<ReadResult>(on_read));
}

std::string read_bytes(const JsonInput& given) {
  if (given.is_text()) return given.text();
  if (!given.is_object()) fail(HttpStatus::bad_request, "bytes are given as text, or as an object with text or base64");
  if (given.only({"text", "base64", "size", "truncated"}).flag("truncated")) {
    fail(HttpStatus::precondition_failed,
         "bytes that were cut short cannot be published; read them with a larger max_bytes");
  }
  const std::optional<JsonInput> text = given.find("text");
  if (text.has_value() == given.find("base64").has_value()) fail(HttpStatus::bad_request, "give either text or base64");
  if (text) return text->text();
  std::optional<std::string> bytes = from_base64(given.at("base64").text());
  if (!bytes) fail(HttpStatus::bad_request, "\"base64\" is not base64 in the standard alphabet");
  return std::move(*bytes);
}

// A request's message, and the memory that its record views.
class NewMessage {
 public:
  NewMessage(const JsonInput& given, Timestamp now) {
    given.only({"key", "value", "headers", "subject", "retain", "partition", "timestamp"});
    const std::optional<JsonInput> timestamp = given.find("timestamp");
    record.timestamp = timestamp ? timestamp->integer(0, kMaxNumber) : now;
    record.key = keep(given.find("key"));
    record.value = keep(given.find("value"));
    record.retain = given.flag("retain");
    if (const auto subject = given.find("subject")) record.subject = texts_.emplace_back(subject->text());
    const std::optional<JsonInput> headers = given.find("headers");
    for (const JsonInput& header : headers ? headers->items() : std::vector<JsonInput>()) {
      const std::string_view name = *keep(header.only({"name", "value"}).at("name"));
      const std::optional<std::string_view> value = keep(header.find("value"));
      headers_.push_back({name, type_of(value), value.value_or("")});
    }
    record.headers = headers_;
  }
  NewMessage(const NewMessage&) = delete;
  NewMessage& operator=(const NewMessage&) = delete;

  Record record;

 private:
  static HeaderType type_of(std::optional<std::string_view> value) {
    if (!value) return HeaderType::null;
    return is_utf8(*value) ? HeaderType::text : HeaderType::bytes;
  }
  std::optional<std::string_view> keep(const std::optional<JsonInput>& given) {
    if (!given) return std::nullopt;
    return texts_.emplace_back(read_bytes(*given));
  }

  std::deque<std::string> texts_;
  std::vector<Header> headers_;
};

// The header gives a subject only to a record of the topic that the subject leads to, which is the rule here too.
void check_subject(const Call& call, const Topic& topic, std::string_view subject) {
  const Header header{.name = kSubjectHeader, .value = subject};
  if (!is_subject(subject)) fail(HttpStatus::precondition_failed, quote(subject), " is no MQTT topic name");
  if (call.broker().subject_of(topic, {.headers = {&header, 1}}) == subject) return;
  fail(HttpStatus::precondition_failed, "the subject ", quote(subject), " is not stored in topic ",
       quote(topic.name.local), "; as a rule, a subject's first level is its topic");
}

// One request's messages: a batch for each partition.
class Publication {
 public:
  Publication(Call& call, TopicPtr topic)
      : call_(call),
        topic_(std::move(topic)),
        keyless_partition_(murmur3(std::to_string(call.broker().unique_id())) % topic_->partitions) {}

  void add(const JsonInput& given) {
    try {
      place(given);
    } catch (const Failure& failure) {
      fail(failure.status(), "message ", places_.size() + 1, ": ", failure.what());
    }
  }

  void send() {
    for (auto& [index, lane] : lanes_) lane.producer = require(call_.client().producer(topic_, index));
    awaited_ = lanes_.size();
    for (auto& [index, lane] : lanes_) {
      auto on_appended = [this, &first = lane.first](const Result<Appended>& appended) {
        if (appended) first = appended->offsets.begin;
        if (!appended && !refusal_) refusal_ = appended.error();
        if (--awaited_ == 0) answer();
      };
      lane.producer->append(lane.batch.finish(), {}, call_.on_result<Appended>(on_appended));
    }
  }

 private:
  struct Lane {
    BatchBuilder batch;
    std::unique_ptr<Producer> producer;
    std::optional<Offset> first;
  };

  void place(const JsonInput& given) {
    NewMessage message(given, call_.broker().loop().now());
    Record& record = message.record;
    const bool has_subject = given.find("subject").has_value();
    if (record.retain && !has_subject) record.subject = call_.broker().subject_of(*topic_, record);
    if (record.retain || has_subject) check_subject(call_, *topic_, record.subject);
    const std::size_t limit = topic_->max_message_bytes();
    if (const std::size_t size = record.value.value_or("").size(); size > limit) {
      fail(HttpStatus::precondition_failed, "its value of ", size, " bytes exceeds the topic's limit of ", limit);
    }
    const PartitionIndex index = partition_of(given, record);
    BatchBuilder& batch = lanes_[index].batch;
    batch.add(record);
    if (batch.size() > limit + kMessageOverheadBytes) {
      fail(HttpStatus::precondition_failed, "a request may bring ", limit + kMessageOverheadBytes,
           " bytes for one partition of this topic; send fewer messages at once");
    }
    places_.emplace_back(index, batch.count() - 1);
  }

  PartitionIndex partition_of(const JsonInput& given, const Record& record) const {
    if (const auto index = given.find("partition")) {
      return static_cast<PartitionIndex>(index->integer(0, topic_->partitions - 1));
    }
    if (!record.key && record.subject.empty()) return keyless_partition_;
    return partition_for_key(record.key.value_or(record.subject), topic_->partitions);
  }

  void answer() {
    Json positions = Json::list();
    std::size_t stored = 0;
    for (const auto& [index, place] : places_) {
      const std::optional<Offset>& first = lanes_.at(index).first;
      if (!first) continue;
      ++stored;
      positions.push(Json::object({{"partition", index}, {"offset", *first + place}}));
    }
    if (!refusal_) return call_.answer(Json::object({{"messages", positions}}));
    if (stored > 0)
      refusal_->message += concat("; other partitions stored ", stored, " of the ", places_.size(), " messages");
    throw Failure(*refusal_);
  }

  Call& call_;
  TopicPtr topic_;
  PartitionIndex keyless_partition_;
  std::map<PartitionIndex, Lane> lanes_;
  std::vector<std::pair<PartitionIndex, std::uint32_t>> places_;  // Of each message, in its batch.
  std::size_t awaited_ = 0;
  std::optional<Error> refusal_;
};

void publish(Call& call) {
  const TopicName name = call.topic_name();
  std::vector<JsonInput> messages =
      JsonInput::parse(call.request().body, kMaxPublishBytes).only({"messages"}).at("messages").items();
  if (messages.empty() || messages.size() > kMaxPublishMessages) {
    fail(HttpStatus::precondition_failed, "a request needs 1 to ", kMaxPublishMessages, " messages");
  }
  auto send = [&call, messages = std::move(messages)](const TopicPtr& topic) {
    Publication& publication = call.keep(std::make_unique<Publication>(call, topic));
    for (const JsonInput& message : messages) publication.add(message);
    publication.send();
  };
  const Result<TopicPtr> found = call.client().find_topic(name);
  if (!call.flag("create") || !found.is(Errc::not_found)) return send(require(found));
  call.client().open_topic(new_topic_spec(name), call.then<TopicPtr>(std::move(send)));
}

}  // namespace

std::size_t max_bytes_asked(const Call& call, std::int64_t otherwise) {
  return static_cast<std::size_t>(call.query_number("max_bytes", 0, kMaxDecodedBytes).value_or(otherwise));
}

Json message_json(const Call& call, const Topic& topic, PartitionIndex partition, const Entry& entry,
                  const Record& record, Cut cut) {
  Json headers = Json::list();
  std::size_t count = 0;
  const auto add = [&](const Header& header) {
    if (++count <= cut.headers) headers.push(header_json(header, cut.bytes));
  };
  if (record.content_type) add({.name = "content-type", .value = *record.content_type});
  if (record.correlation_id) add({.name = "correlation-id", .value = *record.correlation_id});
  if (record.reply_to) add({.name = "reply-to", .value = *record.reply_to});
  for (const Header& header : record.headers) add(header);
  return Json::object({{"partition", partition},
                       {"offset", record.offset},
                       {"timestamp", record.timestamp},
                       {"stored_at", entry.append_time},
                       {"protocol", entry.origin},
                       {"subject", call.broker().subject_of(topic, record)},
                       {"key", bytes_json(record.key, cut.bytes)},
                       {"value", bytes_json(record.value, cut.bytes)},
                       {"headers", headers},
                       {"header_count", count},
                       {"retain", record.retain ? Json(true) : Json()},
                       {"priority", unless_zero(record.priority)},
                       {"deliver_at", unless_zero(record.deliver_at)},
                       {"expires_at", unless_zero(record.expires_at)}});
}

void add_message_routes(Api& api) {
  api.own_route("POST", concat(kTopicPath, "/messages"), publish);
  api.own_route("GET", concat(kTopicPath, "/messages/{partition}/{offset}"), show_message);
}

}  // namespace braid::admin::own
