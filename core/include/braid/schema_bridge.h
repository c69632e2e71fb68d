#pragma once
#include <cstddef>
#include <vector>

#include "braid/entry.h"
#include "braid/topic.h"

// An Avro record names its schema in one of two ways: by Confluent's prefix of 5 bytes in its value, or by the version
// in a Pulsar message's metadata. These turn one into the other, for the Avro schemas of the subject "TOPIC-value" that
// the user may describe. Each looks at the store at most once, and leaves alone an entry that it cannot decode.
namespace braid {

class Schemas;

// Each part has a place for every offset, so an entry is recast only if its parts have no more places together.
inline constexpr std::size_t kMaxRecastPlaces = 4'000'000;

// Empty if nothing changes. Otherwise entries of Format::pulsar with the same id and offsets, without the prefixes:
// one for each run of records that share a version, or have none. The other records are missing from it.
std::vector<EntryPtr> recast_for_pulsar(const Schemas& schemas, const Topic& topic, const EntryPtr& entry);

// The entry itself if nothing changes. Otherwise one with the same id and offsets, whose values have the prefix.
EntryPtr recast_for_kafka(const Schemas& schemas, const Topic& topic, const EntryPtr& entry);

}  // namespace braid
