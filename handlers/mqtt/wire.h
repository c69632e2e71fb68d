#pragma once
#include <string>
#include <utility>
#include <vector>

#include "braid/transport.h"

namespace braid::mqtt {

// A Transport that outlives the real one and then discards what it is given. It lets a Client stay
// to see its calls complete after the peer has gone.
class Wire final : public Transport {
 public:
  explicit Wire(Transport& transport) : transport_(&transport) {}

  bool open() const { return transport_ != nullptr; }
  void detach() { transport_ = nullptr; }

  // While held, it counts as congested whatever the peer does.
  void hold(bool held) {
    if (!std::exchange(held_, held) || held) return;
    for (Task& task : std::exchange(after_hold_, {})) when_drained(std::move(task));
  }

  std::string& output() override {
    if (open()) return transport_->output();
    discarded_.clear();
    return discarded_;
  }

  void send(SharedBytes bytes) override {
    if (open()) transport_->send(std::move(bytes));
  }

  bool congested() const override { return held_ || (open() && transport_->congested()); }

  void when_drained(Task task) override {
    if (held_) {
      after_hold_.push_back(std::move(task));
    } else if (open()) {
      transport_->when_drained(std::move(task));
    }
  }

  void pause_reading() override {
    if (open()) transport_->pause_reading();
  }

  void resume_reading() override {
    if (open()) transport_->resume_reading();
  }

  bool reading_paused() const override { return open() && transport_->reading_paused(); }

  void close(std::string_view reason) override {
    if (open()) std::exchange(transport_, nullptr)->close(reason);
  }

  const Endpoint& peer() const override { return open() ? transport_->peer() : kNowhere; }
  const Endpoint& advertised() const override { return open() ? transport_->advertised() : kNowhere; }
  TransportFacts facts() const override { return open() ? transport_->facts() : TransportFacts{}; }

  void trust() override {
    if (open()) transport_->trust();
  }

 private:
  static inline const Endpoint kNowhere{};

  Transport* transport_;
  std::string discarded_;
  bool held_ = false;
  std::vector<Task> after_hold_;
};

}  // namespace braid::mqtt
