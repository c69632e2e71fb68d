#include "broker/topic_directory.h"

#include "braid/text.h"

namespace braid::broker {

TopicPtr TopicDirectory::find(const TopicName& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : *found;
}

TopicPtr TopicDirectory::find(const TopicId& id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

TopicPtr TopicDirectory::find_staged(const TopicId& id) const {
  const auto found = staged_.find(id);
  return found == staged_.end() ? find(id) : found->second;
}

std::vector<TopicPtr> TopicDirectory::select(const NameIndex& index, std::string_view space,
                                             std::string_view private_to) {
  std::vector<TopicPtr> topics;
  for (auto at = index.lower_bound(TopicName{std::string(space)}); at != index.end() && (*at)->name.space == space;
       ++at) {
    if ((*at)->name.private_to == private_to) topics.push_back(*at);
  }
  return topics;
}

std::vector<TopicPtr> TopicDirectory::list(std::string_view space, std::string_view private_to) const {
  return select(by_name_, space, private_to);
}

std::vector<TopicPtr> TopicDirectory::list_with_subjects(std::string_view space) const {
  return select(with_subjects_, space, {});
}

void TopicDirectory::commit(const TopicId& id, const TopicPtr& topic) {
  staged_.erase(id);
  if (const TopicPtr old = find(id)) {
    by_id_.erase(id);
    by_name_.erase(old);
    with_subjects_.erase(old);
    if (old->made_for_subjects) --made_for_subjects_;
    if (--counts_[old->name.space] == 0) counts_.erase(old->name.space);
  }
  if (!topic) return;
  by_id_.emplace(id, topic);
  by_name_.insert(topic);
  if (topic->has_subjects) with_subjects_.insert(topic);
  if (topic->made_for_subjects) ++made_for_subjects_;
  ++counts_[topic->name.space];
}

std::int64_t TopicDirectory::count_in(std::string_view space) const {
  const auto found = counts_.find(space);
  return found == counts_.end() ? 0 : found->second;
}

Error no_such_topic(const TopicName& name) {
  return {Errc::not_found, concat("topic ", quote(name.full()), " does not exist")};
}

}  // namespace braid::broker
