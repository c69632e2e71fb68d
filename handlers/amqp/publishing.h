#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "amqp/field_table.h"
#include "amqp/message.h"
#include "amqp/session.h"

namespace braid::amqp {

// One channel's publishes: puts their frames together, holds them for a commit, and returns and confirms them.
class Publishing final : private Outbox::Sender {
 public:
  explicit Publishing(Link& link) : link_(link) {}

  void on_publish(Fields in);
  void on_header(std::string_view payload);
  void on_body(std::string_view payload);
  void on_confirm_select(Fields in);

  bool confirms() const { return confirm_after_.has_value(); }
  // Stores what the transaction holds. `done` runs once that is durable, perhaps at once.
  void commit(Done<> done);
  void roll_back();

  bool expects_content() const { return expected_ != FrameType::method; }
  // Forgets a message that has not arrived whole.
  void discard_content();
  bool idle() const { return settled_ == published_; }

 private:
  // A message that is routed and not yet stored.
  struct Held {
    Destinations to;
    std::string exchange;
    std::string routing_key;
    bool mandatory = false;
    std::string header;
    std::string body;
  };

  void make_bridge_topic();
  void parse_header();
  void fill_in_reply_address();
  Record record_of(std::string_view body);
  void route(std::string_view body);
  Held hold(const Destinations& to, std::string_view body) const;
  void await_delay_topic(Held message);
  void add_to_transaction(Held message);
  void store(const Destinations& to, Record& record);
  void store(Held message);
  void add_keys_from(std::string_view header_name);
  void send_return(std::string_view body) const;
  void on_settled(std::uint64_t messages, const Status& outcome) override;

  Link& link_;
  std::uint64_t published_ = 0;
  std::uint64_t settled_ = 0;
  std::optional<std::uint64_t> confirm_after_;  // How many were published before confirm.select.

  std::vector<Held> transaction_;
  std::size_t transaction_bytes_ = 0;
  Done<> on_committed_;
  std::uint64_t commit_after_ = 0;  // How many were published before the commit that is under way.
  Status commit_outcome_;

  // The message that is arriving. Its buffers serve the next one too.
  FrameType expected_ = FrameType::method;
  std::string exchange_;
  std::string routing_key_;
  bool mandatory_ = false;
  std::string header_;
  Properties properties_;
  FieldTable table_;
  std::uint64_t body_size_ = 0;
  std::string body_;  // Only for a body of several frames.
  std::vector<std::string_view> keys_;
  std::string origin_data_;
};

}  // namespace braid::amqp
