#include "net/websocket_frames.h"

#include <wslay/wslay.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "braid/text.h"

namespace braid::net {
namespace {

constexpr std::size_t kLongestShortPayload = 125;
constexpr std::size_t kLongestMediumPayload = 0xffff;
constexpr std::size_t kMaxPongBytes = 4096;

std::string big_endian(std::uint64_t number, std::size_t size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
  return bytes;
}

std::string header(wslay_opcode opcode, std::size_t payload_bytes) {
  const auto final_frame = static_cast<char>(0x80 | opcode);
  if (payload_bytes <= kLongestShortPayload) return {final_frame, static_cast<char>(payload_bytes)};
  if (payload_bytes <= kLongestMediumPayload) return concat(final_frame, '\x7e', big_endian(payload_bytes, 2));
  return concat(final_frame, '\x7f', big_endian(payload_bytes, 8));
}

// With its masking key. The parser accepts only the shortest form of a length.
std::uint64_t client_header_bytes(std::uint64_t payload_bytes) {
  if (payload_bytes <= kLongestShortPayload) return 6;
  return payload_bytes <= kLongestMediumPayload ? 8 : 14;
}

bool may_be_sent(unsigned code) {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) || (code >= 3000 && code <= 4999);
}

}  // namespace

std::string message_header(MessageKind kind, std::size_t payload_bytes) {
  return header(kind == MessageKind::text ? WSLAY_TEXT_FRAME : WSLAY_BINARY_FRAME, payload_bytes);
}

std::string close_frame(CloseCode code, std::string_view reason) {
  if (code == CloseCode::none_given) return header(WSLAY_CONNECTION_CLOSE, 0);
  reason = reason.substr(0, kLongestShortPayload - 2);
  while (!is_utf8(reason)) reason.remove_suffix(1);
  return concat(header(WSLAY_CONNECTION_CLOSE, 2 + reason.size()), big_endian(static_cast<std::uint64_t>(code), 2),
                reason);
}

void FrameDecoder::FreeParser::operator()(wslay_frame_context* parser) const { wslay_frame_context_free(parser); }

std::string FrameDecoder::take_pongs() { return std::exchange(pongs_, {}); }

// The parser copies its input before it hands out a payload, so the output never overtakes the input.
std::size_t FrameDecoder::decode(std::span<char> bytes) {
  if (bytes.empty()) return 0;
  if (!parser_) make_parser();
  unparsed_ = {bytes.data(), bytes.size()};
  unfinished_bytes_ += bytes.size();
  std::size_t size = 0;
  while (!end_) {
    wslay_frame_iocb frame{};
    const ssize_t outcome = wslay_frame_recv(parser_.get(), &frame);
    if (outcome == WSLAY_ERR_WANT_READ) break;
    if (outcome < 0) {
      fail(CloseCode::protocol_error,
           "it sent a WebSocket frame with an illegal length, or a fragmented control frame");
      break;
    }
    if (payload_left_ == 0 && !begin_frame(frame)) break;

    const bool control = wslay_is_ctrl_frame(frame.opcode) != 0;
    if (control) {
      control_payload_.append(frame.data, frame.data + frame.data_length);
    } else if (kind_ == MessageKind::text) {
      unfinished_text_.append(frame.data, frame.data + frame.data_length);
    } else {
      std::memcpy(bytes.data() + size, frame.data, frame.data_length);
      size += frame.data_length;
    }
    payload_left_ -= frame.data_length;
    if (payload_left_ > 0) continue;
    unfinished_bytes_ -= client_header_bytes(frame.payload_length) + frame.payload_length;
    if (control) {
      end_control_frame(frame.opcode);
    } else if (kind_ == MessageKind::text && !inside_message_) {
      end_text();
    }
  }
  if (unfinished_bytes_ == 0) parser_.reset();  // It takes 4 KiB.
  return size;
}

void FrameDecoder::make_parser() {
  const wslay_frame_callbacks callbacks{.recv_callback = [](std::uint8_t* into, std::size_t room, int, void* decoder) {
    std::string_view& unparsed = static_cast<FrameDecoder*>(decoder)->unparsed_;
    const std::size_t count = std::min(room, unparsed.size());
    std::memcpy(into, unparsed.data(), count);
    unparsed.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }};
  wslay_frame_context* parser = nullptr;
  if (wslay_frame_context_init(&parser, &callbacks, this) != 0) throw std::bad_alloc();
  parser_.reset(parser);
}

bool FrameDecoder::begin_frame(const wslay_frame_iocb& frame) {
  if (frame.mask == 0) return fail(CloseCode::protocol_error, "it sent a WebSocket frame without a mask");
  if (frame.rsv != 0) return fail(CloseCode::protocol_error, "it sent a WebSocket frame with a reserved bit set");
  payload_left_ = frame.payload_length;
  switch (frame.opcode) {
    case WSLAY_CONNECTION_CLOSE:
    case WSLAY_PING:
    case WSLAY_PONG:
      return true;
    case WSLAY_CONTINUATION_FRAME:
      if (!inside_message_)
        return fail(CloseCode::protocol_error, "it continued a WebSocket message that it had not begun");
      break;
    case WSLAY_TEXT_FRAME:
    case WSLAY_BINARY_FRAME:
      if (inside_message_) return fail(CloseCode::protocol_error, "it began a WebSocket message inside another");
      if ((frame.opcode == WSLAY_TEXT_FRAME) == (kind_ == MessageKind::text)) break;
      return fail(CloseCode::unsupported_data,
                  kind_ == MessageKind::text ? "it sent a WebSocket binary message, and only text ones are accepted"
                                             : "it sent a WebSocket text message, and only binary ones are accepted");
    default:
      return fail(CloseCode::protocol_error, "it sent a WebSocket frame with an unknown opcode");
  }
  if (kind_ == MessageKind::text && frame.payload_length > kMaxTextMessageBytes - unfinished_text_.size()) {
    return fail(CloseCode::too_large, "it sent a WebSocket text message of over 24 MiB");
  }
  inside_message_ = frame.fin == 0;
  return true;
}

void FrameDecoder::end_text() {
  std::string text;
  text.swap(unfinished_text_);
  if (!is_utf8(text)) {
    fail(CloseCode::invalid_text, "it sent a WebSocket text message that is not UTF-8");
    return;
  }
  texts_.append(big_endian(text.size(), kTextSizeBytes));
  texts_.append(text);
}

void FrameDecoder::end_control_frame(std::uint8_t opcode) {
  const std::string payload = std::exchange(control_payload_, {});
  if (opcode == WSLAY_CONNECTION_CLOSE) return read_close(payload);
  if (opcode != WSLAY_PING) return;
  if (pongs_.size() > kMaxPongBytes) pongs_.clear();
  pongs_.append(header(WSLAY_PONG, payload.size())).append(payload);
}

void FrameDecoder::read_close(std::string_view payload) {
  const auto byte = [payload](std::size_t index) -> unsigned { return static_cast<unsigned char>(payload[index]); };
  const unsigned code = payload.size() < 2 ? 0 : byte(0) << 8 | byte(1);
  if (payload.empty()) {
    end_ = End{CloseCode::none_given};
  } else if (!may_be_sent(code)) {
    fail(CloseCode::protocol_error, "it sent a WebSocket close frame with an illegal code");
  } else if (!is_utf8(payload.substr(2))) {
    fail(CloseCode::invalid_text, "it sent a WebSocket close frame whose reason is not UTF-8");
  } else {
    end_ = End{static_cast<CloseCode>(code)};
  }
}

bool FrameDecoder::fail(CloseCode code, std::string_view fault) {
  end_ = End{code, fault};
  return false;
}

}  // namespace braid::net
