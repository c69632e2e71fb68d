#pragma once
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "braid/schemas.h"

namespace braid::schemas {

inline constexpr std::size_t kMaxSchemaBytes = std::size_t{1} << 20;

// A text that a schema can name.
struct Import {
  std::string_view name;
  std::string_view text;
};

// The steps that one request may spend on parsing and comparing, as it holds up a shard's thread. Each kind
// of work is priced so that a step takes at most about a fifth of a microsecond.
class Budget {
 public:
  static constexpr std::size_t kSteps = 4'000'000;

  explicit Budget(std::size_t steps = kSteps, const char* failure = "compatibility could not be shown")
      : steps_(steps), failure_(failure) {}

  // Throws Error once there are none left.
  void spend(std::size_t steps = 1);
  std::size_t spent() const { return spent_; }

 private:
  std::size_t steps_;
  const char* failure_;
  std::size_t spent_ = 0;
};

// A valid schema, with all that it imports.
class Parsed {
 public:
  virtual ~Parsed() = default;

  // Why this schema cannot read all that `writer`, of the same language and encoding, can write: "PATH: cause".
  virtual std::vector<std::string> cannot_read(const Parsed& writer, Budget& budget) const = 0;
  // Empty but for Protobuf.
  virtual std::string descriptor() const { return {}; }

  std::string text;                                  // For storing and showing.
  std::string canonical;                             // The same for schemas that differ only in spelling.
  std::size_t steps = 0;                             // That parsing took.
  RecordNames record_names = RecordNames::compared;  // When it is the reader.
};

// Each of `imports` comes after those that it needs. Nothing else is ever read or fetched.
Result<std::unique_ptr<Parsed>> parse(SchemaLanguage language, std::string_view text,
                                      std::span<const Import> imports = {}, std::string_view encoding = {});

// Empty if `reader` can read all that `writer` can write. Running out of budget is a reason too.
std::vector<std::string> reasons_against(const Parsed& reader, const Parsed& writer, Budget& budget);

}  // namespace braid::schemas
