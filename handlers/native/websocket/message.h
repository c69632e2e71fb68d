#pragma once
#include <optional>
#include <string_view>

#include "braid/types.h"
#include "native/websocket/json.h"

namespace braid::native::websocket {

// What a producer says and a consumer is told. Its texts are UTF-8.
struct Message {
  std::string_view payload;
  TextMap properties;
  std::optional<std::string> key;
  bool key_is_base64 = false;
  std::optional<std::string_view> ordering_key;
  Timestamp event_time = 0;  // 0 for none.
  Timestamp deliver_at = 0;  // 0 for at once.
};

// The fields of Pulsar's MessageMetadata, and of a KeyValue, that hold them.
struct MetadataField {
  enum : std::uint32_t {
    kProducer = 1,
    kSequence = 2,
    kPublishTime = 3,
    kProperty = 4,
    kKey = 6,
    kUncompressedSize = 9,
    kEventTime = 12,
    kKeyIsBase64 = 17,
    kOrderingKey = 18,
    kDeliverAt = 19,
  };
  enum : std::uint32_t { kPropertyName = 1, kPropertyValue = 2 };
};

}  // namespace braid::native::websocket
