#pragma once
#include <string>
#include <vector>

#include "braid/topic.h"

namespace braid {

// A connected writer.
struct TopicWriter {
  PartitionIndex partition = 0;
  std::string name;
  std::string address;
  std::string access_mode;  // In its protocol's words.
  Timestamp since = 0;
};

// Those users of a topic that the core does not know by itself.
struct TopicUsers {
  std::vector<TopicWriter> writers;
};

// What an operator asks about a topic, and does to it, whichever protocols use it.
class Operations {
 public:
  virtual ~Operations() = default;

  // From every handler's source.
  virtual void users_of(const TopicPtr& topic, Done<TopicUsers> done) = 0;
};

}  // namespace braid
