#include "native/topic_lists.h"

#include <algorithm>
#include <iterator>

#include "braid/hash.h"
#include "braid/pulsar_names.h"
#include "braid/text.h"
#include "native/frames.h"

namespace braid::native {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t kMaxWatchers = 1000;
// Watchers look this often, and longer apart for each name that they looked at, so that their cost stays a small share.
constexpr Duration kShortestLookInterval{250};
constexpr std::size_t kNamesPerMillisecond = 10;

std::string_view without_scheme(std::string_view text) {
  const std::size_t scheme_end = text.find("://");
  return scheme_end == std::string_view::npos ? text : text.substr(scheme_end + 3);
}

struct Listing {
  Names names;  // Of partitions, sorted.
  std::size_t looked_at = 0;
};

Result<Listing> list(const Link& link, const std::string& spelt_space, std::uint64_t mode, const Pattern* pattern) {
  using F = field::ListTopics;
  const std::string& space = spelt_space == kDefaultNamespace ? link.client->identity().space : spelt_space;
  if (const Status allowed = link.client->authorize(Action::describe, {"namespace", space}); !allowed) {
    return allowed.error();
  }
  if (!link.broker.has_namespace(space)) {
    return Error{Errc::not_found, concat("namespace ", quote(space), " does not exist")};
  }
  std::vector<TopicPtr> topics;
  if (mode != F::kNonPersistent) topics = link.client->list_topics(space);
  if (mode != F::kPersistent) {
    std::ranges::move(link.client->list_private_topics(space, kNonPersistentOwner), std::back_inserter(topics));
  }

  constexpr std::size_t kBytesAroundName = 3;
  Listing listing;
  std::size_t bytes = 0;
  for (const TopicPtr& topic : topics) {
    const TopicName name{spelt_space, topic->name.local, topic->name.private_to};
    if (pattern != nullptr && !pattern->matches_whole(without_scheme(name.full()))) continue;
    for (PartitionIndex index = 0; index < topic->partitions; ++index) {
      listing.names.push_back(pulsar_name(name, topic->partitioned ? std::optional(index) : std::nullopt));
      bytes += listing.names.back().size() + kBytesAroundName;
      if (bytes > link.options.max_message_bytes) {
        return Error{Errc::too_large, concat("the topic names of ", quote(space), " exceed native.max_message_bytes")};
      }
    }
  }
  std::ranges::sort(listing.names);
  listing.looked_at = topics.size() + listing.names.size();
  return listing;
}

// The CRC-32C of the names joined by commas, in hex, low byte first.
std::string hash_of(const Names& names) {
  std::uint32_t crc = 0;
  for (const std::string& name : names) crc = crc32c(name, &name == names.data() ? crc : crc32c(",", crc));
  std::string bytes;
  ByteWriter(bytes).write<std::uint32_t>(crc);
  std::ranges::reverse(bytes);
  return to_hex(bytes);
}

void add_names(pbf_writer& body, FieldNumber field, const Names& names) {
  for (const std::string& name : names) body.add_string(field, name);
}

Names only_in(const Names& these, const Names& others) {
  Names rest;
  std::ranges::set_difference(these, others, std::back_inserter(rest));
  return rest;
}

}  // namespace

void answer_list_topics(Link& link, const Fields& command) {
  using F = field::ListTopics;
  using R = field::ListTopicsResponse;
  const std::uint64_t request = command.number(F::kRequest);
  // The client applies a pattern that RE2 does not know by itself.
  const Result<Pattern> pattern = Pattern::compile(without_scheme(command.text_or_empty(F::kPattern)));
  const bool filtered = command.has_text(F::kPattern) && pattern;
  const Result<Listing> listing = list(link, std::string(command.text(F::kNamespace)),
                                       command.number(F::kMode, F::kPersistent), filtered ? &*pattern : nullptr);
  if (!listing) return link.replies.error(request, listing.error());
  const std::string hash = hash_of(listing->names);
  const bool changed = hash != command.text_or_empty(F::kHash);
  write_frame(link.transport, Command::list_topics_response, [&](pbf_writer& body) {
    body.add_uint64(R::kRequest, request);
    if (changed) add_names(body, R::kTopics, listing->names);
    body.add_bool(R::kFiltered, filtered);
    body.add_string(R::kHash, hash);
    body.add_bool(R::kChanged, changed);
  });
}

void TopicWatchers::watch(const Fields& command) {
  using F = field::Watch;
  using R = field::WatchSuccess;
  const std::uint64_t request = command.number(F::kRequest);
  const std::uint64_t id = command.number(F::kWatcher);
  if (watchers_.size() >= kMaxWatchers && !watchers_.contains(id)) {
    return link_.replies.error(
        request, Error{Errc::limit_reached, concat("a connection may watch ", kMaxWatchers, " patterns")});
  }
  const std::string space(command.text(F::kNamespace));
  const Result<Pattern> pattern = Pattern::compile(without_scheme(command.text(F::kPattern)));
  Result<Listing> listing = pattern ? list(link_, space, field::ListTopics::kPersistent, &*pattern) : pattern.error();
  if (!listing) return link_.replies.error(request, listing.error());

  const std::string hash = hash_of(listing->names);
  write_frame(link_.transport, Command::watch_topics_success, [&](pbf_writer& body) {
    body.add_uint64(R::kRequest, request);
    body.add_uint64(R::kWatcher, id);
    if (hash != command.text_or_empty(F::kHash)) add_names(body, R::kTopics, listing->names);
    body.add_string(R::kHash, hash);
  });
  watchers_.insert_or_assign(id, Watcher{space, *pattern, std::move(listing->names)});
  if (!timer_) timer_ = link_.broker.loop().make_timer([this] { look_again(); });
  if (!timer_->armed()) timer_->arm(kShortestLookInterval);
}

void TopicWatchers::unwatch(const Fields& command) {
  watchers_.erase(command.number(field::Watch::kWatcher));
  link_.replies.success(command.number(field::Watch::kRequest));
}

void TopicWatchers::look_again() {
  using R = field::WatchUpdate;
  std::size_t looked_at = 0;
  for (auto& [id, watcher] : watchers_) {
    Result<Listing> listing = list(link_, watcher.space, field::ListTopics::kPersistent, &watcher.pattern);
    if (listing.is(Errc::not_found) || listing.is(Errc::denied)) listing = Listing{};
    // Past the limit, the client's own next listing is refused with the reason.
    looked_at += listing ? listing->looked_at : link_.options.max_message_bytes / kMaxTopicNameBytes;
    if (!listing || listing->names == watcher.names) continue;
    const Names known = std::exchange(watcher.names, listing->names);
    write_frame(link_.transport, Command::watch_topics_update, [&, watcher_id = id](pbf_writer& body) {
      body.add_uint64(R::kWatcher, watcher_id);
      add_names(body, R::kAdded, only_in(listing->names, known));
      add_names(body, R::kRemoved, only_in(known, listing->names));
      body.add_string(R::kHash, hash_of(listing->names));
    });
  }
  if (!watchers_.empty()) timer_->arm(kShortestLookInterval + Duration(looked_at / kNamesPerMillisecond));
}

}  // namespace braid::native
