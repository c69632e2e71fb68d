#include "broker/compacted_view.h"

#include <unordered_map>

#include "braid/formats.h"
#include "braid/logging.h"
#include "broker/partition.h"
#include "broker/shard.h"
#include "broker/stored_form.h"

namespace braid::broker {
namespace {

// Keys in the partition's state.
constexpr std::string_view kStateKey = "vh";
constexpr const char* kPagesPrefix = "vp";

constexpr std::size_t kReadBytes = std::size_t{1} << 20;
constexpr std::int64_t kBytesAroundKey = 160;

// Pulsar's clients delete a key with an empty payload too.
bool deletes_its_key(const Entry& entry, const Record& record) {
  return !record.value || (record.value->empty() && entry.batch.format == Format::pulsar);
}

}  // namespace

struct CompactedView::Pass {
  OffsetRange left;
  std::int64_t key_bytes = 0;  // How many it may still learn. The records of other keys all stay.
  std::unordered_map<std::string, Offset> newest;
  OffsetSet hidden;
};

CompactedView::CompactedView(Partition& partition) : partition_(partition) {}

CompactedView::~CompactedView() = default;

void CompactedView::enter(State state) {
  state_ = state;
  partition_.state().put(kStateKey, versioned() + static_cast<char>(state));
}

void CompactedView::build() {
  enter(State::building);
  if (pass_) pass_->left.end = partition_.status().stable;
  maintain();
}

void CompactedView::maintain() {
  if (state_ != State::building || pass_) return;
  const PartitionStatus status = partition_.status();
  pass_ = std::make_unique<Pass>(
      Pass{{status.start, status.stable}, partition_.shard().commons.options.compaction_key_bytes});
  read_on();
}

void CompactedView::read_on() {
  if (!partition_.serving()) return pass_.reset();
  pass_->left.begin = std::max(pass_->left.begin, partition_.status().start);
  if (pass_->left.empty()) return finish();
  partition_.log().read(pass_->left.begin, kReadBytes, [this](const Result<std::vector<EntryPtr>>& entries) {
    if (entries.is(Errc::out_of_range)) return read_on();
    if (!entries) {
      write_log(LogLevel::warning,
                concat(partition_.describe(), " has no new compacted view yet: ", entries.error().message));
      return pass_.reset();
    }
    for (const EntryPtr& entry : *entries) {
      if (entry->first_offset < pass_->left.end) take_in(entry);
    }
    read_on();
  });
}

void CompactedView::take_in(const EntryPtr& entry) {
  Pass& pass = *pass_;
  const OffsetRange offsets{pass.left.begin, entry->end_offset()};
  pass.left.begin = offsets.end;
  if (partition_.transactions().is_aborted(*entry)) return pass.hidden.add(offsets);
  const Result<RecordsPtr> records = decode(entry);
  if (!records) return;  // Its consumers meet the same fault, and report it.
  pass.hidden.add(offsets);
  for (const Record& record : (*records)->all()) {
    if (record.offset < offsets.begin) continue;
    auto newest = record.key ? pass.newest.find(std::string(*record.key)) : pass.newest.end();
    if (newest != pass.newest.end()) {
      const Offset replaced = std::exchange(newest->second, record.offset);
      pass.hidden.add({replaced, replaced + 1});
    } else if (record.key && pass.key_bytes > 0) {
      pass.key_bytes -= std::ssize(*record.key) + kBytesAroundKey;
      newest = pass.newest.emplace(*record.key, record.offset).first;
    }
    if (newest == pass.newest.end() || !deletes_its_key(*entry, record))
      pass.hidden.remove({record.offset, record.offset + 1});
  }
}

void CompactedView::finish() {
  hidden_.remove({0, kEndlessOffset});
  for (const auto& [begin, end] : pass_->hidden.ranges()) hidden_.add({begin, end});
  hidden_.save(partition_.state(), kPagesPrefix);
  enter(State::built);
  pass_.reset();
  partition_.save_soon();
}

bool CompactedView::load() {
  const auto stored = partition_.state().items().find(kStateKey);
  if (stored == partition_.state().items().end()) return true;
  ByteReader in = read_versioned(stored->second);
  state_ = static_cast<State>(in.read<std::uint8_t>());
  return in.ok() && state_ <= State::built && hidden_.load(partition_.state(), kPagesPrefix);
}

}  // namespace braid::broker
