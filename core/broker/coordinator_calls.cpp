#include "broker/coordinator_calls.h"

#include <algorithm>

#include "broker/stored_form.h"

namespace braid::broker {
namespace {

// Stored on disk: never change.
constexpr char kAcknowledgedIn = 'a';
constexpr char kHome = 'h';
constexpr char kPartition = 'p';

std::string zigzags(std::initializer_list<std::int64_t> fields) {
  std::string bytes;
  for (const std::int64_t field : fields) ByteWriter(bytes).zigzag(field);
  return bytes;
}

std::string encode_partition(char kind, const PartitionId& partition) {
  std::string bytes = concat(kind, bytes_of(partition.topic));
  ByteWriter(bytes).write<PartitionIndex>(partition.index);
  return bytes;
}

}  // namespace

std::vector<std::string> encode_participants(const Participants& participants) {
  std::vector<std::string> each;
  each.reserve(participants.partitions.size() + participants.acknowledged_in.size() + participants.homes.size());
  for (const PartitionId& partition : participants.partitions) each.push_back(encode_partition(kPartition, partition));
  for (const PartitionId& partition : participants.acknowledged_in)
    each.push_back(encode_partition(kAcknowledgedIn, partition));
  for (const HomeRef& home : participants.homes) each.push_back(concat(kHome, key_part(home.kind), key_part(home.key)));
  return each;
}

bool decode_participants(std::string_view bytes, Participants& participants) {
  ByteReader in(bytes);
  while (!in.empty()) {
    const auto kind = in.read<char>();
    if (kind == kHome) {
      participants.homes.push_back({std::string(in.sized()), std::string(in.sized())});
    } else if (kind == kPartition || kind == kAcknowledgedIn) {
      PartitionId& partition =
          (kind == kPartition ? participants.partitions : participants.acknowledged_in).emplace_back();
      const std::string_view topic = in.bytes(partition.topic.size());
      std::copy(topic.begin(), topic.end(), partition.topic.begin());
      partition.index = in.read<PartitionIndex>();
    } else {
      in.fail();
    }
  }
  return in.ok();
}

std::string CoordinatorCall::encode() const {
  std::string bytes = zigzags({static_cast<int>(kind), id, epoch, timeout.count(), static_cast<int>(verdict)});
  ByteWriter(bytes).sized(user);
  for (const std::string& participant : encode_participants(participants)) bytes += participant;
  return bytes;
}

CoordinatorCall CoordinatorCall::decode(std::string_view bytes) {
  ByteReader in(bytes);
  CoordinatorCall call{static_cast<Kind>(in.zigzag()), in.zigzag(), static_cast<std::int16_t>(in.zigzag()),
                       Duration(in.zigzag()), static_cast<Verdict>(in.zigzag())};
  call.user = in.sized();
  decode_participants(in.rest(), call.participants);
  return call;
}

std::string CoordinatorAnswer::encode() const {
  std::string bytes =
      zigzags({status.transactor.id, status.transactor.epoch, status.timeout.count(), static_cast<int>(status.phase),
               status.began_at, transaction.transactor, transaction.number});
  for (const PartitionId& partition : status.partitions) bytes += encode_partition(kPartition, partition);
  return bytes;
}

CoordinatorAnswer CoordinatorAnswer::decode(std::string_view bytes) {
  ByteReader in(bytes);
  CoordinatorAnswer answer{{{{}, in.zigzag(), static_cast<std::int16_t>(in.zigzag())},
                            Duration(in.zigzag()),
                            static_cast<TransactionPhase>(in.zigzag()),
                            in.zigzag()},
                           {in.zigzag(), in.zigzag()}};
  Participants participants;
  decode_participants(in.rest(), participants);
  answer.status.partitions = std::move(participants.partitions);
  return answer;
}

}  // namespace braid::broker
