#pragma once
#include <cstddef>
#include <utility>
#include <vector>

namespace braid::mqtt {

// A queue that, unlike std::deque, holds next to no memory while it is empty: most connections are idle.
template <typename T>
class Fifo {
 public:
  bool empty() const { return items_.empty(); }
  std::size_t size() const { return items_.size() - head_; }
  T& front() { return items_[head_]; }
  T& back() { return items_.back(); }
  T& operator[](std::size_t index) { return items_[head_ + index]; }

  void push(T item) { items_.push_back(std::move(item)); }

  void pop() {
    items_[head_++] = T{};
    if (head_ * 2 < items_.size()) return;
    items_.erase(items_.begin(), items_.begin() + static_cast<std::ptrdiff_t>(head_));
    head_ = 0;
    if (items_.empty() && items_.capacity() * sizeof(T) > kKeptBytes) items_ = std::vector<T>();
  }

 private:
  static constexpr std::size_t kKeptBytes = 512;

  std::vector<T> items_;
  std::size_t head_ = 0;
};

}  // namespace braid::mqtt
