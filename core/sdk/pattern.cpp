#include "braid/pattern.h"

#include <re2/re2.h>

#include <cstdint>

#include "braid/text.h"

namespace braid {
namespace {

// For a compiled pattern and what it caches while matching.
constexpr std::int64_t kMaxMemory = std::int64_t{2} << 20;

}  // namespace

Result<Pattern> Pattern::compile(std::string_view text) {
  if (text.size() > kMaxBytes) return Error{Errc::invalid_argument, concat("a pattern may have ", kMaxBytes, " bytes")};
  re2::RE2::Options options(re2::RE2::Quiet);
  options.set_never_capture(true);
  options.set_max_mem(kMaxMemory);
  Pattern pattern;
  pattern.compiled_ = std::make_shared<const re2::RE2>(text, options);
  if (pattern.compiled_->ok()) return pattern;
  return Error{Errc::invalid_argument,
               concat(quote(text), " is no regular expression: ", quote(pattern.compiled_->error()))};
}

bool Pattern::matches_whole(std::string_view text) const { return re2::RE2::FullMatch(text, *compiled_); }

}  // namespace braid
