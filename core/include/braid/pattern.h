#pragma once
#include <cstddef>
#include <memory>
#include <string_view>

#include "braid/result.h"

namespace re2 {
class RE2;
}

namespace braid {

// A client's regular expression, in RE2's syntax. Matching takes linear time.
class Pattern {
 public:
  static constexpr std::size_t kMaxBytes = 32'767;

  // Fails as invalid_argument, with the reason.
  static Result<Pattern> compile(std::string_view text);
  bool matches_whole(std::string_view text) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace braid
