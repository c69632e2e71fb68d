#include "testkit/memory_transport.h"

#include <algorithm>
#include <exception>

namespace braid::testing {

void MemoryTransport::open(const Accept& accept) {
  connection_ = accept(*this);
  if (!connection_) close("the handler takes no connections");
}

void MemoryTransport::receive(std::string_view bytes) {
  input_ += bytes;
  offer_soon();
}

std::string MemoryTransport::take_output() {
  if (closed_) output_.resize(std::exchange(final_output_size_, 0));
  return std::exchange(output_, {});
}

void MemoryTransport::end_output() {
  if (!std::exchange(closed_, true)) final_output_size_ = output_.size();
}

void MemoryTransport::offer_soon() {
  loop_.post(lifetime_.guard([this] {
    try {
      // A copy, so that a handler that keeps the view is caught by a sanitizer.
      const std::string offered = input_;
      std::string_view rest = offered;
      while (!rest.empty() && !closed_ && !reading_paused()) {
        const std::size_t used = std::min(connection_->on_bytes(rest), rest.size());
        if (used == 0) break;
        rest.remove_prefix(used);
      }
      input_.erase(0, offered.size() - rest.size());
    } catch (const std::exception& failure) {
      close(failure.what());
    }
  }));
}

void MemoryTransport::resume_reading() {
  if (--pauses_ == 0) offer_soon();
}

void MemoryTransport::set_congested(bool congested) {
  congested_ = congested;
  drain_soon();
}

void MemoryTransport::when_drained(Task task) {
  on_drained_.push_back(std::move(task));
  drain_soon();
}

void MemoryTransport::drain_soon() {
  loop_.post(lifetime_.guard([this] {
    if (congested_) return;
    for (const Task& task : std::exchange(on_drained_, {})) {
      if (!closed_) task();
    }
  }));
}

void MemoryTransport::close(std::string_view reason) {
  if (closed_) return;
  end_output();
  close_reason_ = reason;
  loop_.post(lifetime_.guard([this] { hang_up(); }));
}

void MemoryTransport::hang_up() {
  end_output();
  connection_.reset();
  on_drained_.clear();
  lifetime_.renew();
}

}  // namespace braid::testing
