#pragma once
#include <memory>
#include <string>
#include <vector>

#include "braid/plugin.h"

namespace braid::testing {

// A Transport that keeps its promises without a socket.
class MemoryTransport final : public Transport {
 public:
  using Accept = Callback<std::unique_ptr<Connection>(Transport&)>;

  MemoryTransport(Loop& loop, Endpoint advertised) : loop_(loop), advertised_(std::move(advertised)) {}
  ~MemoryTransport() override { hang_up(); }

  // The peer's side.
  void open(const Accept& accept);
  void receive(std::string_view bytes);
  std::string take_output();
  void set_congested(bool congested);
  void hang_up();
  bool closed() const { return closed_; }
  const std::string& close_reason() const { return close_reason_; }

  std::string& output() override { return output_; }
  void send(SharedBytes bytes) override { output() += bytes.view(); }
  bool congested() const override { return congested_; }
  void when_drained(Task task) override;
  void pause_reading() override { ++pauses_; }
  void resume_reading() override;
  bool reading_paused() const override { return pauses_ > 0; }
  void close(std::string_view reason) override;
  const Endpoint& peer() const override { return peer_; }
  const Endpoint& advertised() const override { return advertised_; }

 private:
  void offer_soon();
  void drain_soon();
  void end_output();

  Loop& loop_;
  Endpoint advertised_;
  Endpoint peer_{"127.0.0.1", 50000};
  std::string input_;
  std::string output_;
  std::size_t final_output_size_ = 0;  // What follows it was written after the close.
  std::string close_reason_;
  std::vector<Task> on_drained_;
  int pauses_ = 0;
  bool congested_ = false;
  bool closed_ = false;
  Lifetime lifetime_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace braid::testing
