#pragma once
#include <cstddef>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "braid/bytes.h"
#include "net/stream.h"

namespace braid::net {

// Memory that a shard's connections borrow while they are busy, so that an idle one holds none.
class SharedBuffers {
 public:
  static constexpr std::size_t kReadBytes = std::size_t{512} << 10;
  static constexpr std::size_t kMaxSpareBytes = std::size_t{8} << 20;

  explicit SharedBuffers(std::size_t max_spare_bytes = kMaxSpareBytes) : max_spare_bytes_(max_spare_bytes) {}

  // Its content lasts until the next read on this shard.
  std::span<char> read_buffer() { return {read_buffer_.get(), kReadBytes}; }
  // An empty string, with room if some is spare.
  std::string borrow();
  void give_back(std::string buffer);

 private:
  std::unique_ptr<char[]> read_buffer_ = std::make_unique_for_overwrite<char[]>(kReadBytes);
  std::size_t max_spare_bytes_;
  std::vector<std::string> spare_;
  std::size_t spare_bytes_ = 0;
};

// Input that a connection has not used yet. Each byte is copied a constant number of times on average.
class HeldInput {
 public:
  std::string_view view() const { return std::string_view(bytes_).substr(start_); }
  std::size_t size() const { return bytes_.size() - start_; }
  bool empty() const { return size() == 0; }

  void append(std::string_view bytes) { bytes_.append(bytes); }
  void drop(std::size_t count);

 private:
  std::string bytes_;
  std::size_t start_ = 0;
};

// Output that the stream has not taken yet: shared pieces, and then a tail that is appended to.
class OutputQueue {
 public:
  explicit OutputQueue(SharedBuffers& buffers) : buffers_(buffers) {}

  std::size_t size() const { return piece_bytes_ + tail_.size(); }
  bool empty() const { return size() == 0; }

  std::string& tail();
  void append(SharedBytes bytes);
  // Drops what was appended to the tail since the queue had this size.
  void truncate(std::size_t size);
  void clear() { drop(size()); }
  // Writes until the queue is empty or the stream is full. If the stream has ended, drops all and says so.
  Transfer write_to(Stream& stream);

 private:
  void seal_tail(std::size_t from);
  void drop(std::size_t count);
  void release_tail();

  SharedBuffers& buffers_;
  std::list<SharedBytes> pieces_;  // An empty std::deque would hold over 500 bytes.
  std::size_t piece_bytes_ = 0;
  std::string tail_;
  bool tail_borrowed_ = false;
};

}  // namespace braid::net
