#include "amqp/wire.h"

#include <algorithm>

namespace braid::amqp {
namespace {

std::string_view name_of(Code code) {
  switch (code) {
    case Code::no_route:
      return "NO_ROUTE";
    case Code::connection_forced:
      return "CONNECTION_FORCED";
    case Code::access_refused:
      return "ACCESS_REFUSED";
    case Code::not_found:
      return "NOT_FOUND";
    case Code::resource_locked:
      return "RESOURCE_LOCKED";
    case Code::precondition_failed:
      return "PRECONDITION_FAILED";
    case Code::frame_error:
      return "FRAME_ERROR";
    case Code::syntax_error:
      return "SYNTAX_ERROR";
    case Code::command_invalid:
      return "COMMAND_INVALID";
    case Code::channel_error:
      return "CHANNEL_ERROR";
    case Code::unexpected_frame:
      return "UNEXPECTED_FRAME";
    case Code::resource_error:
      return "RESOURCE_ERROR";
    case Code::not_allowed:
      return "NOT_ALLOWED";
    case Code::not_implemented:
      return "NOT_IMPLEMENTED";
    case Code::internal_error:
      break;
  }
  return "INTERNAL_ERROR";
}

Code code_for(Errc errc) {
  switch (errc) {
    case Errc::denied:
    case Errc::busy:
      return Code::access_refused;
    case Errc::not_found:
      return Code::not_found;
    case Errc::invalid_argument:
    case Errc::too_large:
    case Errc::limit_reached:
    case Errc::over_quota:
      return Code::precondition_failed;
    case Errc::unsupported:
      return Code::not_implemented;
    default:
      return Code::internal_error;
  }
}

// Clients decode the text as UTF-8, so it is cut between characters.
std::string reply_text(Code code, std::string_view reason) {
  std::string text = concat(name_of(code), " - ", reason);
  if (!is_utf8(text))
    std::replace_if(
        text.begin(), text.end(), [](char c) { return (c & 0x80) != 0; }, '?');
  if (text.size() > kMaxShortString) {
    std::size_t size = kMaxShortString;
    while ((text[size] & 0xc0) == 0x80) --size;
    text.resize(size);
  }
  return text;
}

}  // namespace

std::string describe(Method method) {
  return concat(class_of(method), '.', static_cast<std::uint32_t>(method) & 0xffff);
}

Refusal::Refusal(Code code, std::string_view reason) : std::runtime_error(reply_text(code, reason)), code_(code) {}

Refusal::Refusal(const Error& error) : Refusal(code_for(error.code), error.message) {}

Frame& Frame::count(std::int64_t value) { return u32(std::clamp<std::int64_t>(value, 0, UINT32_MAX)); }

Frame& Frame::refusal(const Refusal& refusal, Method cause) {
  return u16(static_cast<std::uint16_t>(refusal.code()))
      .short_string(refusal.what())
      .u32(static_cast<std::uint32_t>(cause));
}

}  // namespace braid::amqp
