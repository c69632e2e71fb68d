#pragma once
#include <array>
#include <bitset>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "mqtt/fifo.h"
#include "mqtt/grants.h"
#include "mqtt/session_calls.h"
#include "mqtt/session_context.h"

namespace braid::mqtt {

// Stores what the client publishes, and answers in arrival order once it is durable.
//
// In a persistent session a QoS 2 publish carries the token (packet id, generation), so the core
// leaves out a repeat even after a crash. PUBREL starts the id's next generation, and PUBCOMP waits
// until that is saved, since only then may the client use the id for another message. A PUBREC that
// refuses the message frees the id too, so it does the same.
class Inbound {
 public:
  Inbound(const SessionContext& context, const Grants& grants) : context_(context), grants_(grants) {}

  Status restore(const std::vector<StateItem>& state);

  // Throws a Violation.
  void on_publish(Publish publish);
  void on_release(PacketId id);
  // Sends the answers that are due.
  void proceed();

  // The outcome of every publish is known.
  bool settled() const { return settled_ == published_; }

  bool needs_save() const { return !changed_pages_.empty(); }
  // Call these two around every save of the session, one save at a time.
  void begin_save(std::vector<StateItem>& changes);
  void end_save() { ++saves_ended_; }

 private:
  static constexpr std::size_t kIdsPerPage = 128;

  struct Page {
    std::array<std::uint32_t, kIdsPerPage> generations{};
    std::bitset<kIdsPerPage> unused;  // This connection started the generation, and no publish has it yet.
    bool changed = false;
  };

  enum class Cause : std::uint8_t {
    published,  // The ticket is its own.
    repeated,
    reserved,  // A publish to a topic of the broker's.
    released,
    unknown_release,
  };

  struct Answer {
    Ticket ticket = 0;
    std::uint64_t save = 0;
    std::uint32_t generation = 0;  // The one that it ends.
    PacketId id = 0;
    PacketType type{};
    Cause cause{};
  };

  // Publishes that the core is sure not to have stored.
  struct Refusal {
    Ticket first = 0;
    Ticket last = 0;
    std::uint64_t unanswered = 0;
    Error error{};
  };

  void resolve_alias(Publish& publish);
  Cause store(const Publish& publish, std::optional<Token> token);
  void end_generation(Answer& answer);
  bool send(Answer& answer);
  bool send_refusal(Answer& answer, const Error& error);
  void pass_refusals(Ticket end);
  void on_settled(Ticket first, Ticket last, const Status& outcome);
  void count_lost(Ticket last, const Status& outcome);
  void enqueue(Answer answer);
  bool set_unreleased(PacketId id, bool unreleased);
  Publisher& publisher();

  const SessionContext& context_;
  const Grants& grants_;
  std::unique_ptr<Publisher> publisher_;
  Ticket published_ = 0;
  Ticket settled_ = 0;
  Ticket decided_ = 0;  // Stays behind settled_ for good once a failure closes the connection.
  bool failed_ = false;
  Fifo<Answer> answers_;
  Fifo<Refusal> refusals_;
  Fifo<std::pair<Ticket, Ticket>> unheard_;  // The first and last of each run of unsettled publishes at QoS 0.
  std::vector<bool> unreleased_;             // By packet id: QoS 2 publishes seen on this connection.
  std::size_t unreleased_count_ = 0;
  std::set<PacketId> refused_;  // Exchanges that a PUBREC has ended, whose repeats get no answer.
  std::vector<std::string> aliases_;
  std::string origin_data_;
  std::map<std::size_t, Page> pages_;
  std::vector<std::size_t> changed_pages_;
  std::uint64_t saves_begun_ = 0;
  std::uint64_t saves_ended_ = 0;
};

}  // namespace braid::mqtt
