#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "admin/call.h"
#include "braid/operations.h"

// Topics and their readers of all protocols, summed over partitions.
namespace braid::admin::own {

enum class Kind : std::uint8_t {
  kafka_group,
  share_group,
  amqp_queue,
  mqtt_session,
  pulsar_subscription,
  pulsar_reader,
  other,
};

std::string_view name_of(Kind kind);
// Such as: Kafka group "billing".
std::string in_words(Kind kind, std::string_view short_name);
// Nothing for nothing.
std::optional<Kind> kind_named(const std::optional<std::string>& name);

// A reader's place in one partition.
struct Standing {
  std::optional<Offset> position;  // Unset where a group has committed none.
  std::int64_t lag = 0;
  std::int64_t lag_bytes = 0;
};

struct ReaderSummary {
  std::string name;
  std::string short_name;
  Kind kind = Kind::other;
  bool durable = true;
  std::int64_t lag = 0;
  std::int64_t lag_bytes = 0;
  std::int64_t held = 0;
  std::int64_t delayed = 0;
  std::int64_t consumers = 0;
  std::optional<Flow> sent;

  std::int64_t pinned_bytes = 0;  // What retention would remove but for this reader.
  // These two are what a backlog quota measures, in the worst partition. The age is a lower bound.
  std::int64_t span_bytes = 0;
  std::int64_t waited_ms = 0;
  std::int64_t missed = 0;  // Removed before a group had read them.

  // These two come with details only.
  std::vector<ConsumerReport> members;
  std::map<PartitionIndex, Standing> standings;

  bool is_group() const { return holder_of(name) == Holder::group; }
  bool is_called(std::string_view text) const { return name == text || short_name == text; }
};

struct TopicSummary {
  TopicPtr topic;
  Timestamp as_of = 0;
  std::int64_t messages = 0;
  std::int64_t bytes = 0;
  Flow appended;
  Flow sent;
  std::map<std::string, ReaderSummary> readers;  // By name.
  std::optional<Error> problem;                  // Why the numbers leave something out.

  // These two come with details only.
  std::map<PartitionIndex, PartitionStatus> partitions;
  std::vector<TopicWriter> writers;

  std::int64_t largest_lag() const;
  // By its name or short name. Fails for none, and for several.
  const ReaderSummary& reader(const std::string& name, std::optional<Kind> kind) const;
};

using SummaryPtr = std::shared_ptr<const TopicSummary>;
using Summaries = std::vector<SummaryPtr>;

// Anew and with details.
void measure(Call& call, const TopicPtr& topic, Callback<void(const SummaryPtr&)> next);
// The same, but any problem is the answer.
void measure_whole(Call& call, const TopicPtr& topic, Callback<void(const SummaryPtr&)> next);
// When the oldest was measured.
Timestamp as_of(const Call& call, const Summaries& summaries);
Json rate_json(const Flow& flow);

// Measures many topics. Large results are kept for a while, so that a dashboard which asks every few seconds does not
// keep every partition busy.
class Census {
 public:
  explicit Census(Loop& loop);

  // In the same order, without those that are deleted meanwhile.
  void take(Call& call, std::vector<TopicPtr> topics, bool details, Callback<void(const Summaries&)> next);

 private:
  // By user too, since not all may see the same groups.
  std::map<std::pair<std::string, TopicId>, SummaryPtr> kept_;
  std::unique_ptr<Timer> forget_;
};

}  // namespace braid::admin::own
