#include <algorithm>
#include <limits>
#include <memory>

#include "admin/backlog.h"
#include "admin/entries.h"
#include "admin/routes.h"
#include "braid/formats.h"
#include "braid/pulsar_positions.h"

namespace braid::admin {
namespace {

constexpr std::int64_t kMaxLong = std::numeric_limits<std::int64_t>::max();
// Finding an entry by its position reads all before it.
constexpr std::int64_t kMaxPosition = 10'000;
constexpr std::size_t kMaxRanges = 100'000;
constexpr std::size_t kReadBytes = std::size_t{256} << 10;

[[noreturn]] void no_message() { fail(HttpStatus::not_found, "there is no such message"); }

// The parts of `wanted` at which the entry has records.
std::vector<OffsetRange> records_among(const EntryPtr& entry, std::span<const OffsetRange> wanted) {
  std::vector<OffsetRange> found;
  if (!entry->batch.has_records()) return found;
  const RecordsPtr records = entry->batch.missing > 0 ? require(decode(entry)) : nullptr;
  auto range = std::ranges::upper_bound(wanted, entry->first_offset, {}, &OffsetRange::end);
  for (; range != wanted.end() && range->begin < entry->end_offset(); ++range) {
    const OffsetRange part{std::max(range->begin, entry->first_offset), std::min(range->end, entry->end_offset())};
    if (!records) found.push_back(part);
    for (Offset offset = part.begin; records && offset < part.end; ++offset) {
      if (records->at(offset) == nullptr) continue;
      if (found.empty() || found.back().end != offset) found.push_back({offset, offset});
      ++found.back().end;
    }
  }
  return found;
}

// Answers with the entry that is number `position`, from 1, of those that have committed records among `wanted`.
void send_nth(Call& call, Reader& reader, std::vector<OffsetRange> wanted, Offset from, std::int64_t position) {
  const auto next = std::ranges::upper_bound(wanted, from, {}, &OffsetRange::end);
  if (next == wanted.end()) no_message();
  from = std::max(from, next->begin);
  auto on_read = [&call, &reader, wanted = std::move(wanted), position](const ReadResult& read) mutable {
    if (read.entries.empty()) no_message();
    for (const EntryPtr& entry : read.entries) {
      const std::vector<OffsetRange> offsets = records_among(entry, wanted);
      if (!offsets.empty() && --position == 0) return call.send(message_response(entry, offsets));
    }
    send_nth(call, reader, std::move(wanted), read.entries.back()->end_offset(), position);
  };
  reader.set_isolation(Isolation::committed);
  reader.read(from, kReadBytes, call.then<ReadResult>(std::move(on_read)));
}

// The same from the end, among all.
void send_nth_last(Call& call, Reader& reader, OffsetRange left, std::int64_t position) {
  if (left.empty()) no_message();
  auto on_read = [&call, &reader, left, position](const ReadResult& read) mutable {
    if (read.entries.empty()) no_message();
    const EntryPtr& entry = read.entries.front();
    const std::vector<OffsetRange> offsets = records_among(entry, {&left, 1});
    if (!offsets.empty() && --position == 0) return call.send(message_response(entry, offsets));
    send_nth_last(call, reader, {left.begin, entry->first_offset}, position);
  };
  reader.read(left.end - 1, 0, call.then<ReadResult>(on_read));
}

void peek(Call& call) {
  const Place place = one_place(call);
  const std::int64_t position = call.number("position", 1, kMaxPosition);
  find_backlog(call, place, call.parameter("subscription"), kMaxRanges,
               call.then<Backlog>([&call, place, position](Backlog backlog) {
                 send_nth(call, call.reader(place.topic, place.index), std::move(backlog.oldest), 0, position);
               }));
}

void examine(Call& call) {
  const Place place = one_place(call);
  const std::string end = call.query("initialPosition").value_or("latest");
  if (end != "latest" && end != "earliest") {
    fail(HttpStatus::bad_request, "initialPosition must be latest or earliest, not ", quote(end));
  }
  const std::int64_t position = call.query_number("messagePosition", 1, kMaxPosition).value_or(1);
  Reader& reader = call.reader(place.topic, place.index);
  reader.status(call.then<PartitionStatus>([&call, &reader, end, position](const PartitionStatus& status) {
    const OffsetRange all{status.start, status.stable};
    end == "latest" ? send_nth_last(call, reader, all, position) : send_nth(call, reader, {all}, 0, position);
  }));
}

void get_by_id(Call& call) {
  const Place place = one_place(call);
  const EntryId id{call.number("ledger", -1, kMaxLong), call.number("entry", -1, kMaxLong)};
  call.reader(place.topic, place.index)
      .find_entry(entry_of(id), call.then<EntryPtr>([&call, id](const EntryPtr& entry) {
        if (!entry || entry->id != entry_of(id)) no_message();
        const OffsetRange named = offsets_named(id, entry->offsets());
        const std::vector<OffsetRange> offsets = records_among(entry, {&named, named.empty() ? 0U : 1U});
        if (offsets.empty()) no_message();
        call.send(message_response(entry, offsets));
      }));
}

void find_last_id(Call& call, const Place& place, Callback<void(const LastPosition&)> next) {
  find_last(call.reader(place.topic, place.index), {0, kEndlessOffset}, call.then<LastPosition>(std::move(next)));
}

void send_last_id(Call& call, const Place& place) {
  find_last_id(call, place, [&call, place](const LastPosition& position) {
    call.answer(message_id(place, position.last, position.batch_index));
  });
}

// Past the newest message, it is the id that would follow that one.
void id_by_time(Call& call) {
  const Place place = one_place(call);
  Reader& reader = call.reader(place.topic, place.index);
  find_publish_time(
      reader, call.number("time", -kMaxLong, kMaxLong), call.then<Offset>([&call, &reader, place](Offset offset) {
        read_entry(call, reader, offset, [&call, &reader, place, offset](const EntryPtr& entry) {
          if (entry) return call.answer(message_id(place, entry->id));
          read_entry(call, reader, offset - 1, [&call, place](const EntryPtr& last) {
            call.answer(message_id(place, last ? EntryId{last->id.ledger, last->id.entry + 1} : EntryId{}));
          });
        });
      }));
}

void id_by_index(Call& call) {
  const Place place = one_place(call);
  const std::optional<Offset> offset = call.query_number("index", 0, kMaxLong);
  if (!offset) fail(HttpStatus::bad_request, "name the message with ?index=");
  read_entry(call, call.reader(place.topic, place.index), *offset, [&call, place](const EntryPtr& entry) {
    if (!entry) no_message();
    call.answer(message_id(place, entry->id));
  });
}

void terminate_then(Call& call, const TopicPtr& topic, Task next) {
  check_persistent(*topic, "end");
  call.client().alter_topic(topic, {.terminate = true},
                            call.then<TopicPtr>([next = std::move(next)](const TopicPtr& /*topic*/) { next(); }));
}

// Reports wait for the appends under way, which may still be the last.
void after_appends(Call& call, const Place& place, Task next) {
  call.client().operations().report(
      place.topic, place.index,
      call.then<PartitionReport>([next = std::move(next)](const PartitionReport& /*report*/) { next(); }));
}

void terminate(Call& call) {
  const Place place{call.topic().topic};
  if (place.topic->partitioned) {
    fail(HttpStatus::not_allowed, "a partitioned topic ends as a whole, with /terminate/partitions after its name");
  }
  terminate_then(call, place.topic,
                 [&call, place] { after_appends(call, place, [&call, place] { send_last_id(call, place); }); });
}

void terminate_partitioned(Call& call) {
  const TopicPtr topic = partitioned_topic(call, HttpStatus::not_allowed);
  const auto ids = std::make_shared<Json>(Json::object());
  const auto add_id = [&call, ids](const Place& place, Done<> done) {
    after_appends(call, place, [&call, ids, place, done = std::move(done)]() mutable {
      find_last_id(call, place, [ids, place, done = std::move(done)](const LastPosition& position) {
        ids->add(concat(place.index), message_id(place, position.last, position.batch_index));
        done({});
      });
    });
  };
  terminate_then(call, topic, [&call, topic, ids, add_id] {
    for_places(call, places_of({topic}), add_id, [&call, ids] { call.answer(*ids); });
  });
}

}  // namespace

void add_message_routes(Api& api) {
  api.topic_route("GET", "/subscription/{subscription}/position/{position}", peek);
  api.topic_route("GET", "/examinemessage", examine);
  api.topic_route("GET", "/ledger/{ledger}/entry/{entry}", get_by_id);
  api.topic_route("GET", "/lastMessageId",
                  [](Call& call) { send_last_id(call, one_place(call, HttpStatus::not_found)); });
  api.topic_route("GET", "/messageid/{time}", id_by_time);
  api.topic_route("GET", "/getMessageIdByIndex", id_by_index);
  api.topic_route("POST", "/terminate", terminate);
  api.topic_route("POST", "/terminate/partitions", terminate_partitioned);
}

}  // namespace braid::admin
