#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "braid/pattern.h"
#include "native/fields.h"
#include "native/link.h"

// The lists of a namespace's topics that pattern subscriptions rest on.
namespace braid::native {

void answer_list_topics(Link& link, const Fields& command);

// The patterns that one connection watches.
class TopicWatchers {
 public:
  explicit TopicWatchers(Link& link) : link_(link) {}

  void watch(const Fields& command);
  void unwatch(const Fields& command);

 private:
  struct Watcher {
    std::string space;
    Pattern pattern;
    std::vector<std::string> names;  // As the client knows them, sorted.
  };

  void look_again();

  Link& link_;
  std::map<std::uint64_t, Watcher> watchers_;
  std::unique_ptr<Timer> timer_;
};

}  // namespace braid::native
