#pragma once
#include <optional>
#include <string>

#include "braid/transport.h"

namespace braid::broker_tests {

// A transport that only notes what is done to it.
class Line final : public Transport {
 public:
  std::string& output() override { return output_; }
  void send(SharedBytes /*bytes*/) override {}
  bool congested() const override { return false; }
  void when_drained(Task /*task*/) override {}
  void pause_reading() override { ++pauses_; }
  void resume_reading() override { --pauses_; }
  bool reading_paused() const override { return pauses_ > 0; }
  void close(std::string_view reason) override { closed_for = reason; }
  const Endpoint& peer() const override { return peer_; }
  const Endpoint& advertised() const override { return peer_; }
  void trust() override { trusted = true; }

  std::optional<std::string> closed_for;
  bool trusted = false;

 private:
  std::string output_;
  Endpoint peer_{"192.0.2.1", 1234};
  int pauses_ = 0;
};

}  // namespace braid::broker_tests
