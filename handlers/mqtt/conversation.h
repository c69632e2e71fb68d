#pragma once
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "braid/broker.h"
#include "mqtt/home_call.h"
#include "mqtt/options.h"
#include "mqtt/scram_login.h"
#include "mqtt/session_calls.h"
#include "mqtt/session_context.h"
#include "mqtt/wire.h"

namespace braid::mqtt {

// One client from its first byte to the end of its work, which may be after its socket has closed:
// the mailbox stays open until every publish, save and change of filters has completed. The session's
// Home waits for that before it publishes the will or admits the next connection.
class Conversation final : private Coordinator {
 public:
  // `on_finished` may destroy the conversation.
  Conversation(Broker& broker, const Options& options, Statistics& statistics, Transport& transport,
               Callback<void(Conversation*)> on_finished);
  ~Conversation() override;

  // As Connection::on_bytes().
  std::size_t on_bytes(std::string_view bytes);
  // The transport is about to be destroyed.
  void on_hangup();
  void on_stopping();

 private:
  enum class Phase : std::uint8_t { awaiting_connect, authenticating, attaching, serving, leaving, finished };
  struct Session;

  // What CONNECT asked for, until its user is known.
  struct Applicant {
    Connect connect;
    std::string welcome;  // The properties of the CONNACK.
    std::size_t packet_size = 0;
  };

  void proceed() override;
  void fail(Reason reason, std::string_view explanation) override;

  // These throw a Violation.
  void read_packets(std::string_view& bytes);
  void check_admissible(const FixedHeader& header) const;
  void on_packet(const FixedHeader& header, std::string_view body, Properties& properties);
  void on_connect(const FixedHeader& header, std::string_view body);
  void on_disconnect(const Disconnect& packet);
  void on_auth(const Auth& packet);

  std::string negotiate(Connect& connect);
  void on_scram_step(Result<ScramLogin::Step> step);
  void on_login(Result<Identity> identity);
  void refuse_login(const Error& error);
  Status admit(const Connect& connect, Identity identity);
  void attach(Applicant applicant);
  void on_attached(const Result<std::string>& answer, std::string_view welcome);
  Status open_session(std::string_view answer);
  void count_received(std::size_t bytes);
  void save();
  void call_session(std::string request, Done<std::string> done);
  void on_timer();
  void set_paused(bool paused);
  void leave();
  void finish();

  Broker& broker_;
  const Options& options_;
  Statistics& statistics_;
  Counters* counters_ = nullptr;
  Callback<void(Conversation*)> on_finished_;
  Wire wire_;
  Wire intake_{static_cast<Transport&>(wire_)};
  PacketWriter writer_;
  Phase phase_ = Phase::awaiting_connect;
  bool paused_ = false;
  bool has_will_ = false;
  bool must_drop_will_ = false;
  bool must_save_expiry_ = false;
  bool save_failed_ = false;
  Seconds expiry_ = 0;
  std::string client_id_;
  Duration silence_limit_{0};
  Duration last_heard_{0};
  std::unique_ptr<Timer> timer_;
  std::unique_ptr<Applicant> applicant_;
  std::unique_ptr<ScramLogin> scram_;
  std::unique_ptr<Mailbox> mailbox_;
  std::unique_ptr<Client> client_;
  std::unique_ptr<HomeCall> call_;  // One at a time, so that repeating it cannot reorder anything.
  std::unique_ptr<Session> session_;
  Lifetime lifetime_;
};

}  // namespace braid::mqtt
