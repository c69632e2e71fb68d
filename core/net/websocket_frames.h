#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "net/buffers.h"

struct wslay_frame_context;
struct wslay_frame_iocb;

// The frames of RFC 6455, as a server reads and writes them.
namespace braid::net {

enum class CloseCode : std::uint16_t {
  normal = 1000,
  going_away = 1001,
  protocol_error = 1002,
  unsupported_data = 1003,
  none_given = 1005,  // Stands for a close frame with no payload.
  invalid_text = 1007,
  policy_violation = 1008,
  too_large = 1009,
};

enum class MessageKind : std::uint8_t { binary, text };

// Fits 16 MiB in base64, with room to describe it.
inline constexpr std::size_t kMaxTextMessageBytes = std::size_t{24} << 20;
// What a Connection has before each text message.
inline constexpr std::size_t kTextSizeBytes = sizeof(std::uint32_t);

std::string message_header(MessageKind kind, std::size_t payload_bytes);
// A reason that does not fit is shortened.
std::string close_frame(CloseCode code, std::string_view reason);

// Turns a client's frames into its messages, which must be of one kind. It holds back no binary payload, and between
// messages no memory.
class FrameDecoder {
 public:
  explicit FrameDecoder(MessageKind kind) : kind_(kind) {}

  struct End {
    CloseCode answer;
    std::string_view fault;  // Empty if the client closed in order.
  };

  // Overwrites the start of `bytes` with their binary payload, and returns its size. What follows the end is ignored.
  std::size_t decode(std::span<char> bytes);
  // Whole text messages, each behind its size. The caller drops what it has used.
  HeldInput& texts() { return texts_; }
  std::size_t unfinished_text_bytes() const { return unfinished_text_.size(); }

  const std::optional<End>& end() const { return end_; }
  // The frames that answer the pings so far; of very many, the latest.
  std::string take_pongs();

 private:
  struct FreeParser {
    void operator()(wslay_frame_context* parser) const;
  };

  void make_parser();
  bool begin_frame(const wslay_frame_iocb& frame);
  void end_text();
  void end_control_frame(std::uint8_t opcode);
  void read_close(std::string_view payload);
  bool fail(CloseCode code, std::string_view fault);

  MessageKind kind_;
  std::unique_ptr<wslay_frame_context, FreeParser> parser_;
  std::string_view unparsed_;
  std::uint64_t unfinished_bytes_ = 0;  // Given to the parser since the last whole frame.
  std::uint64_t payload_left_ = 0;
  bool inside_message_ = false;
  std::string unfinished_text_;
  HeldInput texts_;
  std::string control_payload_;
  std::string pongs_;
  std::optional<End> end_;
};

}  // namespace braid::net
