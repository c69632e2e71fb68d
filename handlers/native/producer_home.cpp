#include "native/producer_home.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "braid/text.h"
#include "braid/users.h"

namespace braid::native {
namespace {

// The keys of the Table: the epoch, and this before each producer's mailbox.
constexpr std::string_view kEpochKey = "e";
constexpr std::string_view kProducerPrefix = "p";
constexpr std::uint8_t kVersion = 1;

// Stored on disk: never renumber.
enum class Standing : std::uint8_t { queued, admitted, displaced };

Error fenced(std::string message) { return {Errc::fenced, std::move(message)}; }

ByteReader read_stored(std::string_view value) {
  ByteReader in(value);
  if (in.read<std::uint8_t>() != kVersion) throw std::runtime_error("its producers were stored by a later release");
  return in;
}

class ProducerHome final : public Home {
 public:
  ProducerHome(Broker& broker, HomeContext& context) : broker_(broker), context_(context), table_(context.table()) {
    if (const auto stored = table_.get(kEpochKey)) epoch_ = read_stored(*stored).varint();
    table_.scan(kProducerPrefix, [this](std::string_view key, std::string_view value) {
      ByteReader in = read_stored(value);
      Producer producer{read_terms(in), static_cast<Standing>(in.read<std::uint8_t>()), in.zigzag(), in.zigzag()};
      const std::string mailbox(key.substr(kProducerPrefix.size()));
      // The last owner may have gone before it told them.
      if (producer.terms.mode != AccessMode::shared || producer.standing != Standing::admitted)
        broker_.send(mailbox, {});
      insert(mailbox, std::move(producer));
    });
    if (epoch_ && producers_.empty() && topic_is_gone()) table_.clear();
    if (epoch_ && producers_.empty()) context_.retire();
  }

  void on_call(std::string_view request, Reply reply) override {
    ByteReader in(request);
    const auto verb = static_cast<ProducerVerb>(in.read<char>());
    const std::string mailbox(in.sized());
    Result<std::string> answer = std::string();
    if (verb == ProducerVerb::list) {
      answer = list();
    } else if (verb == ProducerVerb::release) {
      remove(mailbox);
    } else {
      const Status entered =
          verb == ProducerVerb::claim && !producers_.contains(mailbox) ? enter(mailbox, read_terms(in)) : Status();
      answer = entered ? standing_of(mailbox) : entered.error();
    }
    table_.commit([reply = std::move(reply), answer = std::move(answer)] { reply(answer); });
    if (producers_.empty()) context_.retire();
  }

 private:
  struct Producer {
    ProducerTerms terms;
    Standing standing = Standing::queued;
    std::int64_t turn = 0;
    Timestamp since = 0;
    std::unique_ptr<Watch> watch;
  };

  bool topic_is_gone() const {
    TopicId id{};
    std::copy_n(context_.key().begin(), id.size(), id.begin());
    return broker_.connect({std::string(kInternalUser), context_.space()}, nullptr)->find_topic(id).is(Errc::not_found);
  }

  // Who may write, if that is one alone.
  const std::string* exclusive() const {
    if (admitted_.size() != 1) return nullptr;
    const std::string& mailbox = admitted_.begin()->second;
    return producers_.at(mailbox).terms.mode == AccessMode::shared ? nullptr : &mailbox;
  }

  bool is_outdated(const ProducerTerms& terms) const {
    return terms.mode != AccessMode::shared && terms.topic_epoch && terms.topic_epoch < epoch_;
  }

  Status enter(const std::string& mailbox, ProducerTerms terms) {
    if (is_outdated(terms)) return fenced("a later exclusive producer has had the topic");
    if (const auto namesake = admitted_.find(terms.name); namesake != admitted_.end() && !terms.named_by_user) {
      displace(std::string(namesake->second));
    }
    const bool others = !admitted_.empty() || !queue_.empty();
    switch (terms.mode) {
      case AccessMode::shared:
        if (exclusive() != nullptr || !queue_.empty()) return Error{Errc::busy, "the topic has an exclusive producer"};
        if (admitted_.contains(terms.name)) {
          return Error{Errc::busy, concat("a producer named ", quote(terms.name), " is already connected")};
        }
        break;
      case AccessMode::exclusive:
        if (others) return fenced("the topic has another producer");
        break;
      case AccessMode::exclusive_with_fencing:
        for (const auto& other : producers_) displace(other.first);
        break;
      case AccessMode::wait_for_exclusive:
        break;
    }
    const bool waits = terms.mode == AccessMode::wait_for_exclusive && others;
    insert(mailbox, {std::move(terms), Standing::queued, broker_.unique_id(), broker_.loop().now()});
    waits ? store(mailbox) : admit(mailbox);
    admit_next();
    return {};
  }

  Result<std::string> standing_of(const std::string& mailbox) const {
    const auto found = producers_.find(mailbox);
    if (found == producers_.end() || found->second.standing == Standing::displaced) {
      return fenced("another producer has taken the topic");
    }
    const Producer& producer = found->second;
    const auto answer = [](ClaimAnswer kind) { return std::string(1, static_cast<char>(kind)); };
    if (producer.standing == Standing::queued) return answer(ClaimAnswer::queued);
    if (producer.terms.mode == AccessMode::shared) return answer(ClaimAnswer::granted);
    // Those that it displaced may have messages on their way to disk.
    if (producers_.size() > admitted_.size() + queue_.size()) return answer(ClaimAnswer::not_yet);
    std::string granted = answer(ClaimAnswer::granted);
    ByteWriter(granted).varint(epoch_.value_or(0));
    return granted;
  }

  std::string list() const {
    std::string listed;
    for (const auto& [name, mailbox] : admitted_) {
      write_terms(listed, producers_.at(mailbox).terms);
      ByteWriter(listed).zigzag(producers_.at(mailbox).since);
    }
    return listed;
  }

  void insert(const std::string& mailbox, Producer producer) {
    producer.watch = broker_.watch(mailbox, [this, mailbox] {
      remove(std::string(mailbox));
      if (producers_.empty()) context_.retire();
    });
    list_under_standing(mailbox, producers_.insert_or_assign(mailbox, std::move(producer)).first->second);
  }

  void list_under_standing(const std::string& mailbox, const Producer& producer) {
    if (producer.standing == Standing::admitted) admitted_.emplace(producer.terms.name, mailbox);
    if (producer.standing == Standing::queued) queue_.emplace(producer.turn, mailbox);
  }

  void unlist(const Producer& producer) {
    if (producer.standing == Standing::admitted) admitted_.erase(producer.terms.name);
    if (producer.standing == Standing::queued) queue_.erase(producer.turn);
  }

  void set_standing(const std::string& mailbox, Standing standing) {
    Producer& producer = producers_.at(mailbox);
    unlist(producer);
    producer.standing = standing;
    list_under_standing(mailbox, producer);
    store(mailbox);
  }

  void store(const std::string& mailbox) {
    const Producer& producer = producers_.at(mailbox);
    std::string value(1, kVersion);
    write_terms(value, producer.terms);
    ByteWriter out(value);
    out.write<std::uint8_t>(static_cast<std::uint8_t>(producer.standing));
    out.zigzag(producer.turn);
    out.zigzag(producer.since);
    table_.put(concat(kProducerPrefix, mailbox), std::move(value));
  }

  void admit(const std::string& mailbox) {
    set_standing(mailbox, Standing::admitted);
    const ProducerTerms& terms = producers_.at(mailbox).terms;
    if (terms.mode == AccessMode::shared) return;
    epoch_ = terms.topic_epoch.value_or(epoch_ ? *epoch_ + 1 : 0);
    std::string value(1, kVersion);
    ByteWriter(value).varint(*epoch_);
    table_.put(kEpochKey, std::move(value));
  }

  void displace(const std::string& mailbox) {
    set_standing(mailbox, Standing::displaced);
    broker_.send(mailbox, {});
  }

  void admit_next() {
    while (admitted_.empty() && !queue_.empty()) {
      const std::string next = queue_.begin()->second;
      is_outdated(producers_.at(next).terms) ? displace(next) : admit(next);
    }
  }

  void remove(const std::string& mailbox) {
    const auto gone = producers_.extract(mailbox);
    if (!gone) return;
    unlist(gone.mapped());
    table_.erase(concat(kProducerPrefix, mailbox));
    admit_next();
    if (const std::string* holder = exclusive()) broker_.send(*holder, {});
  }

  Broker& broker_;
  HomeContext& context_;
  Table& table_;
  std::optional<std::uint64_t> epoch_;
  std::map<std::string, Producer> producers_;    // By mailbox.
  std::map<std::string, std::string> admitted_;  // Mailboxes by name.
  std::map<std::int64_t, std::string> queue_;    // Mailboxes by turn.
};

}  // namespace

std::string producer_home_key(const PartitionId& partition) {
  std::string key(partition.topic.begin(), partition.topic.end());
  ByteWriter(key).write<PartitionIndex>(partition.index);
  return key;
}

std::string encode_request(ProducerVerb verb, std::string_view mailbox) {
  std::string request(1, static_cast<char>(verb));
  ByteWriter(request).sized(mailbox);
  return request;
}

void write_terms(std::string& out, const ProducerTerms& terms) {
  ByteWriter writer(out);
  writer.sized(terms.name);
  writer.write<std::uint8_t>(terms.named_by_user ? 1 : 0);
  writer.write<std::uint8_t>(static_cast<std::uint8_t>(terms.mode));
  writer.write<std::uint8_t>(terms.topic_epoch ? 1 : 0);
  if (terms.topic_epoch) writer.varint(*terms.topic_epoch);
  writer.sized(terms.address);
}

ProducerTerms read_terms(ByteReader& in) {
  return {std::string(in.sized()), in.read<std::uint8_t>() != 0, static_cast<AccessMode>(in.read<std::uint8_t>()),
          in.read<std::uint8_t>() != 0 ? std::optional(in.varint()) : std::nullopt, std::string(in.sized())};
}

std::unique_ptr<Home> make_producer_home(Broker& broker, HomeContext& context) {
  return std::make_unique<ProducerHome>(broker, context);
}

}  // namespace braid::native
