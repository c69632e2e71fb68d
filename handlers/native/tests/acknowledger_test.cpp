#include "native/acknowledger.h"

#include "native/tests/wire_client.h"

namespace braid::native {
namespace {

// A partition of one entry, which counts the searches for it.
class Surroundings final : public Transport, public Consumer, public Reader {
 public:
  explicit Surroundings(EntryPtr entry) : entry_(std::move(entry)) {}

  // Answers the searches, and returns how many there were.
  int answer_searches() {
    int searches = 0;
    for (; found_; ++searches) std::exchange(found_, {})(entry_);
    return searches;
  }

  void status(Done<PartitionStatus> done) override { done(PartitionStatus{}); }
  void find_entry(EntryId, Done<EntryPtr> done) override { found_ = std::move(done); }
  void acknowledge(const PartitionId&, OffsetRange offsets) override { acknowledged.add(offsets); }

  OffsetSet acknowledged;

 private:
  void read(Offset, std::size_t, Done<ReadResult>) override {}
  void wait_for(Offset, Task) override {}
  void set_isolation(Isolation) override {}
  void writers(Done<PartitionWriters>) override {}
  void find_time(Timestamp, Done<std::optional<TimedOffset>>) override {}
  void add_credit(std::int64_t) override {}
  void release(const PartitionId&, OffsetRange, Release) override {}
  void reject(const PartitionId&, OffsetRange) override {}
  void acknowledge_in(const Transactor&, const PartitionId&, std::vector<OffsetRange>, Done<>) override {}
  void release_all() override {}
  void take(std::int64_t, Done<std::vector<Delivery>>) override {}
  void stop() override {}
  void sync(Done<>) override {}
  std::string& output() override { return output_; }
  void send(SharedBytes) override {}
  bool congested() const override { return false; }
  void when_drained(Task) override {}
  void pause_reading() override {}
  void resume_reading() override {}
  bool reading_paused() const override { return false; }
  void close(std::string_view) override {}
  const Endpoint& peer() const override { return endpoint_; }
  const Endpoint& advertised() const override { return endpoint_; }

  EntryPtr entry_;
  Done<EntryPtr> found_;
  std::string output_;
  Endpoint endpoint_;
};

using Acknowledging = pulsar_wire::NativeTest;

TEST_F(Acknowledging, ABatchNamedOnceForEachMessageIsSearchedForAtMostOnce) {
  using pulsar_wire::num;
  store_foreign({"a", "b", "c"});
  const EntryPtr entry = broker.entries("t").at(0);
  const std::string whole = num(1, entry->id.ledger) + num(2, entry->id.entry);
  const std::string first = whole + num(5, 6);
  const std::string second = whole + num(5, 4);
  for (const bool delivered : {true, false}) {
    Surroundings around(entry);
    Acknowledger acknowledger(around, around, around, {});
    if (delivered) acknowledger.note_delivered(entry->id, entry->offsets());
    acknowledger.apply(Acknowledger::Verb::acknowledge, {whole, first, second}, {});
    EXPECT_EQ(around.answer_searches(), delivered ? 0 : 1);
    EXPECT_EQ(around.acknowledged.within({0, 10}), (std::vector<OffsetRange>{{0, 3}}));
  }
}

}  // namespace
}  // namespace braid::native
