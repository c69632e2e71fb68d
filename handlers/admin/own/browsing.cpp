#include <algorithm>
#include <charconv>
#include <deque>

#include "admin/own/census.h"
#include "admin/own/listing.h"
#include "admin/own/messages.h"
#include "admin/own/routes.h"
#include "braid/formats.h"
#include "braid/offset_set.h"

namespace braid::admin::own {
namespace {

constexpr std::size_t kMaxLanes = 512;
constexpr std::size_t kPageBytes = std::size_t{8} << 20;
constexpr std::size_t kReadBytes = std::size_t{256} << 10;  // For all lanes together.
constexpr std::size_t kHeldBytes = std::size_t{32} << 20;
constexpr std::size_t kMaxRanges = 100'000;
constexpr std::size_t kShownHeaders = 1000;
constexpr std::int64_t kShownBytes = 64 << 10;
constexpr std::int64_t kMaxWaitMs = 30'000;
// Reads and entries for one page, which ends early in a long stretch without messages.
constexpr std::size_t kMaxSteps = 20'000;

// One partition. Its offsets here lie between messages: n is just before message n.
struct Lane {
  PartitionIndex index = 0;
  Reader* reader = nullptr;
  std::optional<Offset> start;  // Where the page began.
  Offset at = 0;
  OffsetRange visible;
  std::optional<OffsetSet> wanted;  // What waits for the subscription.
  bool wants_more = false;          // More waits than `wanted` holds.

  std::optional<Timestamp> next_time;  // Of the next entry, which need not be held.
  std::deque<EntryPtr> entries;
};

// Reads one page, merging the partitions by when their entries were stored.
class Browser {
 public:
  explicit Browser(Call& call)
      : call_(call),
        topic_(call.topic().topic),
        forward_(choice_of("direction", call.query("direction").value_or("forward"), {"forward", "backward"}) == 0),
        limit_(page_size(call)),
        cut_{max_bytes_asked(call, kShownBytes), kShownHeaders},
        wait_(call.query_number("wait_ms", 0, kMaxWaitMs).value_or(0)),
        time_(call.query_number("time", 0, kMaxNumber)) {
    if (!forward_ && (call.query("subscription") || wait_.count() > 0)) {
      fail(HttpStatus::bad_request, "subscription and wait_ms go forward only");
    }
    open_lanes();
    read_starting_point();
  }

  void start() {
    const std::optional<std::string> name = call_.query("subscription");
    if (!name) return look();
    measure_whole(call_, topic_, [this, name, kind = kind_named(call_.query("kind"))](const SummaryPtr& summary) {
      subscription_ = summary->reader(*name, kind);
      look();
    });
  }

 private:
  void open_lanes() {
    const TopicName& name = topic_->name;
    const std::optional<std::int64_t> only = call_.query_number("partition", 0, topic_->partitions - 1);
    if (!only && topic_->partitions > kMaxLanes) {
      fail(HttpStatus::precondition_failed, "topic ", quote(name.full()), " has over ", kMaxLanes,
           " partitions; name one");
    }
    lanes_.resize(only ? 1 : topic_->partitions);
    for (std::size_t number = 0; number < lanes_.size(); ++number) {
      lanes_[number].index = static_cast<PartitionIndex>(only.value_or(number));
      lanes_[number].reader = &call_.reader(topic_, lanes_[number].index);
    }
  }

  void read_starting_point() {
    const std::optional<std::string> from = call_.query("from");
    const std::optional<std::string> cursor = call_.query("cursor");
    const std::optional<Offset> offset = call_.query_number("offset", 0, kMaxNumber);
    if (from.has_value() + cursor.has_value() + offset.has_value() + time_.has_value() > 1) {
      fail(HttpStatus::bad_request, "give at most one of from, offset, time and cursor");
    }
    if (cursor) return read_cursor(*cursor);
    const bool earliest = from ? choice_of("from", *from, {"earliest", "latest"}) == 0 : forward_;
    for (Lane& lane : lanes_) lane.at = offset.value_or(earliest && !time_ ? kEarliest : kLatest);
  }

  // Partitions that are newer than the cursor stay at 0.
  void read_cursor(std::string_view cursor) {
    const char* next = cursor.data();
    const char* end = next + cursor.size();
    for (Lane& lane : lanes_) {
      const auto [stop, error] = std::from_chars(next, end, lane.at);
      if (error != std::errc() || lane.at < 0 || (stop != end && *stop != '.')) break;
      if (stop == end) return;
      next = stop + 1;
    }
    fail(HttpStatus::bad_request, "cursor must be the next or previous of an answer with the same partition");
  }

  void for_lanes(std::vector<Lane*> lanes, void (Browser::*work)(Lane&, Done<>)) {
    const std::size_t count = lanes.size();
    call_.each(
        count,
        [this, lanes = std::move(lanes), work](std::size_t number, Done<> done) {
          (this->*work)(*lanes[number], std::move(done));
        },
        [this] { merge(); });
  }

  void look() {
    std::vector<Lane*> all;
    all.reserve(lanes_.size());
    for (Lane& lane : lanes_) all.push_back(&lane);
    for_lanes(std::move(all), &Browser::place);
  }

  // Finds what there is to read, and brings the lane inside it.
  void place(Lane& lane, Done<> done) {
    auto on_status = [this, &lane, done = std::move(done)](const PartitionStatus& status) mutable {
      lane.visible = {status.start, std::max(status.start, status.stable)};
      const Offset highest = forward_ && lane.at != kLatest ? status.end : lane.visible.end;
      lane.at = std::clamp(lane.at, status.start, highest);
      if (lane.start || !time_) return find_wanted(lane, std::move(done));
      auto on_time = [this, &lane, done = std::move(done)](const std::optional<TimedOffset>& found) mutable {
        if (found) lane.at = std::min(lane.at, found->offset);
        find_wanted(lane, std::move(done));
      };
      lane.reader->find_time(*time_, call_.then<std::optional<TimedOffset>>(std::move(on_time)));
    };
    lane.reader->status(call_.then<PartitionStatus>(std::move(on_status)));
  }

  void find_wanted(Lane& lane, Done<> done) {
    if (!lane.start) lane.start = lane.at;
    if (!subscription_) return done({});
    if (subscription_->is_group()) {
      const std::optional<Offset> position = subscription_->standings.at(lane.index).position;
      want(lane, {{position.value_or(kEndlessOffset), kEndlessOffset}});
      return done({});
    }
    using Ranges = std::vector<OffsetRange>;
    auto on_backlog = [&lane, done = std::move(done)](const Result<Ranges>& ranges) {
      want(lane, ranges.is(Errc::not_found) ? Ranges() : require(ranges));
      done({});
    };
    call_.client().operations().backlog(topic_, lane.index, subscription_->name, kMaxRanges,
                                        call_.on_result<Ranges>(std::move(on_backlog)));
  }

  static void want(Lane& lane, const std::vector<OffsetRange>& ranges) {
    OffsetSet wanted;
    for (const OffsetRange range : ranges) {
      if (!range.empty()) wanted.add(range);
    }
    lane.wanted = std::move(wanted);
    lane.wants_more = ranges.size() == kMaxRanges && ranges.back().end < lane.visible.end;
    if (lane.wants_more) lane.visible.end = ranges.back().end;
    if (lane.wants_more && lane.at >= lane.visible.end) {
      fail(HttpStatus::precondition_failed, "only the first ", kMaxRanges, " stretches of a backlog can be browsed");
    }
    pass_unwanted(lane);
  }

  static void pass_unwanted(Lane& lane) {
    if (lane.wanted) lane.at = std::max(lane.at, std::min(lane.wanted->first_from(lane.at).begin, lane.visible.end));
  }

  bool has_more(const Lane& lane) const { return forward_ ? lane.at < lane.visible.end : lane.at > lane.visible.begin; }

  // A Reader only goes forward, so backward it is one entry at a time.
  void fill(Lane& lane, Done<> done) {
    ++steps_;
    auto on_read = [this, &lane, done = std::move(done)](Result<ReadResult> read) mutable {
      lane.next_time.reset();
      if (read.is(Errc::out_of_range)) return place(lane, std::move(done));
      const std::vector<EntryPtr> entries = require(std::move(read)).entries;
      if (entries.empty()) lane.visible = {lane.at, lane.at};
      if (!entries.empty()) lane.next_time = entries.front()->append_time;
      for (const EntryPtr& entry : entries) {
        if (held_bytes_ > kHeldBytes && &lane != chosen_) break;
        held_bytes_ += entry->batch.body.size();
        lane.entries.push_back(entry);
        if (!forward_) break;
      }
      done({});
    };
    lane.reader->read(forward_ ? lane.at : lane.at - 1, forward_ ? kReadBytes / lanes_.size() : 1,
                      call_.on_result<ReadResult>(std::move(on_read)));
  }

  bool is_full() const { return count_ >= limit_ || messages_.text().size() >= kPageBytes; }

  void merge() {
    while (!is_full() && steps_ < kMaxSteps) {
      std::vector<Lane*> unread;
      chosen_ = nullptr;
      for (Lane& lane : lanes_) {
        if (!has_more(lane)) continue;
        if (!lane.next_time) {
          unread.push_back(&lane);
        } else if (chosen_ == nullptr || (lane.next_time < chosen_->next_time) == forward_) {
          chosen_ = &lane;
        }
      }
      if (!unread.empty()) return for_lanes(std::move(unread), &Browser::fill);
      if (chosen_ == nullptr) return count_ == 0 && wait_.count() > 0 && !more() ? wait() : answer();
      if (chosen_->entries.empty()) return for_lanes({chosen_}, &Browser::fill);
      take(*chosen_);
    }
    answer();
  }

  // As much of the lane's next entry as the page has room for.
  void take(Lane& lane) {
    ++steps_;
    const EntryPtr entry = lane.entries.front();
    const RecordsPtr decoded = require(decode(entry));
    const std::span<const Record> records = decoded->all();
    Offset reached = forward_ ? entry->end_offset() : entry->first_offset;
    for (std::size_t number = 0; number < records.size(); ++number) {
      const Record& record = records[forward_ ? number : records.size() - 1 - number];
      if ((record.offset >= lane.at) != forward_ || record.offset < lane.visible.begin) continue;
      if (lane.wanted && !lane.wanted->contains(record.offset)) continue;
      if (is_full()) {
        reached = forward_ ? record.offset : record.offset + 1;
        break;
      }
      messages_.push(message_json(call_, *topic_, lane.index, *entry, record, cut_));
      ++count_;
    }
    // What is wanted is known only up to the visible end.
    lane.at = lane.wanted ? std::min(reached, lane.visible.end) : reached;
    pass_unwanted(lane);
    while (!lane.entries.empty() && (!forward_ || lane.entries.front()->end_offset() <= lane.at)) {
      held_bytes_ -= lane.entries.front()->batch.body.size();
      lane.entries.pop_front();
    }
    lane.next_time = lane.entries.empty() ? std::nullopt : std::optional(lane.entries.front()->append_time);
  }

  void wait() {
    if (rounds_ == 0) call_.after(wait_, [this] { answer(); });
    const std::size_t round = ++rounds_;
    for (Lane& lane : lanes_) {
      Done<> woken = call_.then([this, round] {
        if (round != rounds_) return;
        ++rounds_;
        ++steps_;
        look();
      });
      lane.reader->wait_for(lane.at, [woken = std::move(woken)] { woken({}); });
    }
  }

  bool more() const {
    return std::any_of(lanes_.begin(), lanes_.end(),
                       [this](const Lane& lane) { return has_more(lane) || lane.wants_more; });
  }

  void answer() {
    std::string next;
    std::string previous;
    for (const Lane& lane : lanes_) {
      next += concat(next.empty() ? "" : ".", lane.at);
      previous += concat(previous.empty() ? "" : ".", lane.start.value_or(0));
    }
    call_.answer(Json::object({{"messages", messages_}, {"more", more()}, {"next", next}, {"previous", previous}}));
  }

  Call& call_;
  TopicPtr topic_;
  bool forward_;
  std::size_t limit_;
  Cut cut_;
  Duration wait_;
  std::optional<Timestamp> time_;
  std::optional<ReaderSummary> subscription_;
  std::vector<Lane> lanes_;

  Lane* chosen_ = nullptr;  // The lane whose entry is next.
  std::size_t held_bytes_ = 0;
  std::size_t steps_ = 0;
  std::size_t rounds_ = 0;
  Json messages_ = Json::list();
  std::size_t count_ = 0;
};

}  // namespace

void add_browsing_route(Api& api) {
  api.own_route("GET", concat(kTopicPath, "/messages"), [](Call& call) {
    auto browser = std::make_unique<Browser>(call);
    call.keep(std::move(browser)).start();
  });
}

}  // namespace braid::admin::own
