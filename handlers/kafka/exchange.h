#pragma once
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "kafka/session.h"
#include "kafka/wire.h"

namespace braid::kafka {

struct RequestHeader {
  Version version = 0;
  std::int32_t correlation_id = 0;
  std::string client_id;
  bool flexible = false;
  bool tagged_response_header = false;
};

inline std::int32_t to_throttle_ms(Duration time) {
  return static_cast<std::int32_t>(std::min<std::int64_t>(time.count(), std::numeric_limits<std::int32_t>::max()));
}

// One request, from its arrival until its response has left. It never outlives its session, whose
// end silences the core's callbacks, so these may refer to the exchange and to what it keeps.
class Exchange {
 public:
  // Before a login there is no session, and only requests that need none are served.
  Exchange(Session* session, RequestHeader header, const Task& on_finished)
      : session_(session), header_(std::move(header)), on_finished_(on_finished) {}

  Session& session() const { return *session_; }
  const RequestHeader& header() const { return header_; }
  Version version() const { return header_.version; }

  // Makes the one object that holds the request's state, and gives it this exchange first.
  template <typename State, typename... Args>
  State& keep(Args&&... args) {
    auto state = std::make_shared<State>(*this, std::forward<Args>(args)...);
    state_ = state;
    return *state;
  }

  // Exactly one of these three ends the request. The exchange lives until a later turn.
  template <typename Response>
  void respond(Response& response) {
    Wire wire = begin_response();
    wire(response);
    end_response();
  }
  void respond_with_nothing();
  void close_connection(std::string reason);

  // For a request that waits: how to answer at once with what it has, if the broker stops.
  void when_stopping(Task task) { on_stopping_ = std::move(task); }
  void on_stopping() {
    if (!finished_ && on_stopping_) on_stopping_();
  }

  bool finished() const { return finished_; }
  // Returns false if it closed the transport.
  bool send(Transport& transport);

 private:
  Wire begin_response();
  void end_response();

  Session* session_;
  RequestHeader header_;
  const Task& on_finished_;
  Task on_stopping_;
  std::shared_ptr<void> state_;
  Frame response_;
  std::string close_reason_;
  bool finished_ = false;
};

// A response whose parts arrive one by one. It leaves once arrived() has been called for each
// expect(), and once more by whoever started them.
template <typename Response>
class Gathering {
 public:
  explicit Gathering(Exchange& exchange) : exchange_(exchange) {}

  Exchange& exchange() const { return exchange_; }
  // Reserve each array before handing out references to its elements.
  Response& response() { return response_; }

  // Runs in place of sending the response as it stands.
  void when_complete(Task task) { on_complete_ = std::move(task); }

  void expect() { ++missing_; }
  void arrived() {
    if (--missing_ > 0) return;
    if (on_complete_) return on_complete_();
    exchange_.respond(response_);
  }

 private:
  Exchange& exchange_;
  Response response_;
  Task on_complete_;
  std::size_t missing_ = 1;
};

}  // namespace braid::kafka
