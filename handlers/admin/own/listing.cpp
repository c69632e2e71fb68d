#include "admin/own/listing.h"

#include <algorithm>

namespace braid::admin::own {
namespace {

constexpr std::int64_t kDefaultPageSize = 100;
constexpr std::int64_t kMaxPageSize = 1000;

std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

}  // namespace

std::vector<std::string> namespaces_asked(const Call& call) {
  const std::optional<std::string> space = call.query("namespace");
  if (!space) return call.client().list_namespaces();
  call.check_space(*space);
  return {*space};
}

std::vector<TopicPtr> topics_in(const Call& call, const std::vector<std::string>& spaces, bool with_private) {
  std::vector<TopicPtr> topics;
  for (const std::string& space : spaces) {
    for (const std::string_view owner : {"", "amqp", "kafka", "mqtt", "native"}) {
      const std::vector<TopicPtr> found = call.client().list_private_topics(space, owner);
      topics.insert(topics.end(), found.begin(), found.end());
      if (!with_private) break;
    }
  }
  return topics;
}

std::string key_of(const TopicName& name) { return concat(name.space, '\0', name.local, '\0', name.private_to); }

std::string descending(std::int64_t number) {
  const std::uint64_t rank = ~static_cast<std::uint64_t>(std::max<std::int64_t>(number, 0));
  std::string key;
  for (int shift = 56; shift >= 0; shift -= 8) key += static_cast<char>(rank >> shift);
  return key;
}

Search::Search(const Call& call) : wanted_(lowered(call.query("search").value_or(""))) {}

bool Search::finds(std::initializer_list<std::string_view> names) const {
  return wanted_.empty() || std::any_of(names.begin(), names.end(), [this](std::string_view name) {
           return lowered(name).find(wanted_) != std::string::npos;
         });
}

std::size_t page_size(const Call& call) {
  return static_cast<std::size_t>(call.query_number("limit", 1, kMaxPageSize).value_or(kDefaultPageSize));
}

// A page is named by the last key before it, so rows that come and go shift no other. Hex keeps the keys' order.
Page::Page(const Call& call, const std::vector<std::string>& keys) : total_(keys.size()) {
  const std::string after = call.query("after").value_or("");
  if (after.find_first_not_of("0123456789abcdef") != std::string::npos) {
    fail(HttpStatus::bad_request, "after must be the next of an earlier page, not ", quote(after));
  }
  for (std::size_t row = 0; row < keys.size(); ++row) {
    if (after.empty() || to_hex(keys[row]) > after) rows_.push_back(row);
  }
  std::sort(rows_.begin(), rows_.end(), [&keys](std::size_t a, std::size_t b) { return keys[a] < keys[b]; });
  const std::size_t size = page_size(call);
  if (rows_.size() <= size) return;
  rows_.resize(size);
  next_ = to_hex(keys[rows_.back()]);
}

Json Page::json(std::string_view name, const Json& list) const {
  return Json::object({{name, list}, {"total", total_}, {"next", next_}});
}

std::size_t choice_of(std::string_view what, std::string_view given, std::initializer_list<std::string_view> choices) {
  const auto* found = std::find(choices.begin(), choices.end(), given);
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  std::string listed;
  for (const std::string_view choice : choices) listed += concat(listed.empty() ? "" : ", ", choice);
  fail(HttpStatus::bad_request, what, " must be one of ", listed, ", not ", quote(given));
}

std::string percent_encoded(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  // Clients take "." and ".." for steps in the path.
  const std::string_view plain_marks = text == "." || text == ".." ? "" : "-._~";
  std::string encoded;
  for (const char next : text) {
    const bool plain = (next >= '0' && next <= '9') || (next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z') ||
                       plain_marks.find(next) != std::string_view::npos;
    const auto byte = static_cast<unsigned char>(next);
    encoded += plain ? std::string(1, next) : concat('%', kDigits[byte >> 4], kDigits[byte & 15]);
  }
  return encoded;
}

Done<> then_unless_busy(Call& call, std::string_view advice, Task next) {
  return call.on_result([advice, next = std::move(next)](const Status& outcome) {
    if (outcome.is(Errc::busy)) fail(HttpStatus::conflict, outcome.error().message, advice);
    require(outcome);
    next();
  });
}

}  // namespace braid::admin::own
