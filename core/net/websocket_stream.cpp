#include "net/websocket_stream.h"

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

namespace braid::net {
namespace {

constexpr std::size_t kPayloadPerWrite = std::size_t{64} << 10;

CloseCode close_code_for(Ending ending) {
  if (ending == Ending::peer_at_fault) return CloseCode::policy_violation;
  return ending == Ending::broker_stops ? CloseCode::going_away : CloseCode::normal;
}

class WebSocketStream final : public Stream {
 public:
  WebSocketStream(Loop& loop, MessageKind kind, std::string answer, std::unique_ptr<Stream> inner, HeldInput early)
      : loop_(loop),
        kind_(kind),
        inner_(std::move(inner)),
        early_(std::move(early)),
        decoder_(kind),
        staged_(std::move(answer)) {
    send_control_frames();
  }

  Transfer read(std::span<char> into) override {
    if (phase_ != Phase::open) return inner_->read(into);
    HeldInput& texts = decoder_.texts();
    Transfer got;
    if (texts.empty() && !decoder_.end()) {
      got = early_.empty() ? inner_->read(into) : Transfer{take(early_, into)};
      got.bytes = decoder_.decode(into.first(got.bytes));
      send_control_frames();
    }
    if (!texts.empty()) return {take(texts, into)};  // If the stream has ended, a later read says so.
    if (const auto& end = decoder_.end()) return {.bytes = got.bytes, .ended = true, .fault = end->fault};
    return got;
  }

  // Payload counts as taken only once its copy has left, so none is lost with this stream.
  Transfer write(std::span<const std::string_view> pieces) override {
    std::size_t total = 0;
    for (;;) {
      if (staged_payload_ == 0) stage(pieces, total);
      if (staged_payload_ == 0) break;
      if (!flush() || link_broken_) return {.bytes = total, .ended = link_broken_};
      total += staged_payload_;
      taken_ += std::exchange(staged_payload_, 0);
    }
    send_control_frames();
    return {.bytes = total};
  }

  void begin_message_after(std::size_t queued_bytes) override {
    if (kind_ == MessageKind::text) return;
    if (starts_.empty() || starts_.back() < taken_ + queued_bytes) starts_.push_back(taken_ + queued_bytes);
  }

  void explain_end(std::string_view reason) override { reason_ = reason; }

  void finish_writing(Ending ending) override {
    phase_ = Phase::closing;
    early_.drop(early_.size());
    decoder_.texts() = {};
    const FrameDecoder::End end = decoder_.end().value_or(FrameDecoder::End{close_code_for(ending), reason_});
    // A binary protocol has its own words for a fault.
    staged_.append(decoder_.take_pongs()).append(close_frame(end.answer, kind_ == MessageKind::text ? end.fault : ""));
    send_control_frames();
  }

  void when_readable(Task task) override {
    const bool at_hand = !early_.empty() || !decoder_.texts().empty() || (phase_ == Phase::open && decoder_.end());
    if (!at_hand) return inner_->when_readable(std::move(task));
    loop_.post(lifetime_.guard(std::move(task)));
  }

  void when_writable(Task task) override { inner_->when_writable(std::move(task)); }
  const Endpoint& peer() const override { return inner_->peer(); }
  const Endpoint& local() const override { return inner_->local(); }
  std::size_t unfinished_input() const override { return decoder_.unfinished_text_bytes(); }

 private:
  enum class Phase : std::uint8_t { open, closing, closed };

  static std::size_t take(HeldInput& held, std::span<char> into) {
    const std::size_t count = held.view().copy(into.data(), into.size());
    held.drop(count);
    return count;
  }

  // Frames what follows the first `skip` bytes, as much as suits one write.
  void stage(std::span<const std::string_view> pieces, std::size_t skip) {
    for (std::string_view piece : pieces) {
      const std::size_t skipped = std::min(skip, piece.size());
      skip -= skipped;
      piece.remove_prefix(skipped);
      while (!piece.empty()) {
        if (staged_payload_ == kPayloadPerWrite) return;
        if (payload_left_ == 0 && kind_ == MessageKind::text) {
          stage_size_byte(piece.front());
          piece.remove_prefix(1);
          continue;
        }
        if (payload_left_ == 0) begin_frame(taken_ + staged_payload_, piece.size());
        const std::size_t count = std::min({piece.size(), payload_left_, kPayloadPerWrite - staged_payload_});
        staged_.append(piece.substr(0, count));
        piece.remove_prefix(count);
        payload_left_ -= count;
        staged_payload_ += count;
      }
    }
  }

  void begin_frame(std::uint64_t position, std::size_t at_hand) {
    while (!starts_.empty() && starts_.front() <= position) starts_.pop_front();
    payload_left_ = starts_.empty() ? at_hand : starts_.front() - position;
    stage_header();
  }

  // The size of a text message may be cut anywhere, like the rest.
  void stage_size_byte(char byte) {
    ++staged_payload_;
    text_size_ = text_size_ << 8 | static_cast<std::uint8_t>(byte);
    if (++text_size_bytes_ < kTextSizeBytes) return;
    text_size_bytes_ = 0;
    payload_left_ = text_size_;
    stage_header();
  }

  void stage_header() { staged_.append(decoder_.take_pongs()).append(message_header(kind_, payload_left_)); }

  // True if nothing is left of what was staged.
  bool flush() {
    if (staged_.empty()) return true;
    const Transfer written = inner_->write(std::array<std::string_view, 1>{staged_});
    link_broken_ = written.ended;
    staged_.erase(0, link_broken_ ? staged_.size() : written.bytes);
    if (staged_.empty()) staged_.shrink_to_fit();
    return staged_.empty();
  }

  // They cannot interrupt a frame; write() comes back here once it has ended.
  void send_control_frames() {
    if (staged_payload_ > 0 || payload_left_ > 0 || awaiting_writable_) return;
    if (flush()) {
      staged_ = decoder_.take_pongs();
      flush();
    }
    if (!staged_.empty()) {
      awaiting_writable_ = true;
      inner_->when_writable([this] {
        awaiting_writable_ = false;
        send_control_frames();
      });
    } else if (phase_ == Phase::closing) {
      phase_ = Phase::closed;
      inner_->finish_writing(Ending::orderly);
    }
  }

  Loop& loop_;
  MessageKind kind_;
  std::unique_ptr<Stream> inner_;
  HeldInput early_;
  FrameDecoder decoder_;
  // Positions count the payload that was ever offered to write().
  std::uint64_t taken_ = 0;
  std::deque<std::uint64_t> starts_;  // Where messages begin.
  std::string staged_;                // Frames on their way out; the last may go on.
  std::size_t staged_payload_ = 0;
  std::size_t payload_left_ = 0;  // How far it goes on.
  std::uint32_t text_size_ = 0;
  std::size_t text_size_bytes_ = 0;  // How much of it is known.
  std::string reason_;
  bool link_broken_ = false;
  Phase phase_ = Phase::open;
  bool awaiting_writable_ = false;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Stream> make_websocket_stream(Loop& loop, MessageKind kind, std::string answer,
                                              std::unique_ptr<Stream> inner, HeldInput early) {
  return std::make_unique<WebSocketStream>(loop, kind, std::move(answer), std::move(inner), std::move(early));
}

}  // namespace braid::net
