#pragma once
#include <stdexcept>
#include <string>
#include <utility>

#include "braid/result.h"
#include "braid/text.h"

namespace braid::admin {

// Pulsar's clients choose their exception by these.
enum class HttpStatus : int {
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  not_allowed = 405,
  not_acceptable = 406,
  conflict = 409,
  precondition_failed = 412,
  unprocessable = 422,
  too_many_requests = 429,
  internal_error = 500,
  not_implemented = 501,
  unavailable = 503,
};

// Thrown to answer {"reason": what()}.
class Failure : public std::runtime_error {
 public:
  Failure(HttpStatus status, const std::string& reason) : std::runtime_error(reason), status_(status) {}
  explicit Failure(const Error& error);

  HttpStatus status() const { return status_; }

 private:
  HttpStatus status_;
};

template <typename... Parts>
[[noreturn]] void fail(HttpStatus status, const Parts&... parts) {
  throw Failure(status, concat(parts...));
}

inline void require(const Status& status) {
  if (!status) throw Failure(status.error());
}

template <typename T>
T require(Result<T> result) {
  if (!result) throw Failure(result.error());
  return std::move(*result);
}

}  // namespace braid::admin
