#include "admin/failure.h"

namespace braid::admin {
namespace {

HttpStatus status_for(Errc code) {
  switch (code) {
    case Errc::not_found:
      return HttpStatus::not_found;
    case Errc::already_exists:
    case Errc::conflict:
      return HttpStatus::conflict;
    case Errc::denied:
      return HttpStatus::forbidden;
    case Errc::invalid_argument:
    case Errc::busy:
    case Errc::too_large:
    case Errc::limit_reached:
    case Errc::out_of_range:
    case Errc::fenced:
      return HttpStatus::precondition_failed;
    case Errc::over_quota:
      return HttpStatus::too_many_requests;
    case Errc::unsupported:
      return HttpStatus::not_implemented;
    case Errc::moved:
    case Errc::outcome_unknown:
    case Errc::unavailable:
      return HttpStatus::unavailable;
    default:
      return HttpStatus::internal_error;
  }
}

}  // namespace

Failure::Failure(const Error& error) : Failure(status_for(error.code), error.message) {}

}  // namespace braid::admin
