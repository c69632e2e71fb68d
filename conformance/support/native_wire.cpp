#include "support/native_wire.h"

#include "support/bytes.h"
#include "support/failure.h"

namespace conformance::native {
namespace {
enum WireType { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };
}

std::string number_field(int field, std::uint64_t number) { return varint(field << 3 | kVarint) + varint(number); }

std::string bytes_field(int field, std::string_view bytes) {
  return concat(varint(field << 3 | kSized), varint(bytes.size()), bytes);
}

Fields::Fields(std::string_view message) {
  Cursor cursor(message);
  while (!cursor.rest().empty()) {
    const std::uint64_t tag = cursor.varint();
    const int field = static_cast<int>(tag >> 3);
    switch (tag & 7) {
      case kVarint:
        numbers_[field].push_back(cursor.varint());
        break;
      case kSized:
        bytes_[field].emplace_back(cursor.take(cursor.varint()));
        break;
      case kFixed64:
      case kFixed32:
        bytes_[field].emplace_back(cursor.take((tag & 7) == kFixed64 ? 8 : 4));
        break;
      default:
        throw Failure("a protobuf message", show(message));
    }
  }
}

std::uint64_t Fields::number(int field) const {
  if (!numbers_.contains(field)) throw Failure(concat("a number in protobuf field ", field), "none");
  return numbers_.at(field).back();
}

std::vector<std::uint64_t> Fields::numbers(int field) const {
  std::vector<std::uint64_t> all = numbers_.contains(field) ? numbers_.at(field) : std::vector<std::uint64_t>{};
  for (const std::string& packed : repeated(field)) {
    for (Cursor cursor(packed); !cursor.rest().empty();) all.push_back(cursor.varint());
  }
  return all;
}

const std::string& Fields::bytes(int field) const {
  if (!bytes_.contains(field)) throw Failure(concat("bytes in protobuf field ", field), "none");
  return bytes_.at(field).back();
}

std::vector<std::string> Fields::repeated(int field) const {
  return bytes_.contains(field) ? bytes_.at(field) : std::vector<std::string>{};
}

std::string frame(int type, std::string_view command, std::string_view payload) {
  const std::string base = number_field(1, type) + bytes_field(type, command);
  return concat(big_endian(4 + base.size() + payload.size(), 4), big_endian(base.size(), 4), base, payload);
}

Frame receive_frame(Socket& socket) {
  const std::string bytes = socket.receive(Cursor(socket.receive(4)).big_endian(4));
  Cursor cursor(bytes);
  const Fields base(cursor.sized(4));
  const int type = static_cast<int>(base.number(1));
  return {type, base.has(type) ? base.message(type) : Fields(), std::string(cursor.rest())};
}

Frame receive_frame(Socket& socket, int expected_type) {
  while (true) {
    Frame got = receive_frame(socket);
    if (got.type == expected_type) return got;
    if (got.type != kPing) throw Failure(concat("a command of type ", expected_type), concat("type ", got.type));
    socket.send(frame(kPong, ""));
  }
}

Socket connect_raw(std::string_view features) {
  enum { kClientVersion = 1, kAuthData = 3, kProtocolVersion = 4, kAuthMethodName = 5, kFeatureFlags = 10 };
  const Endpoint broker = endpoint(Protocol::native);
  std::string connect = bytes_field(kClientVersion, "conformance") + number_field(kProtocolVersion, 19) +
                        bytes_field(kFeatureFlags, features);
  if (!broker.password.empty()) {
    connect += bytes_field(kAuthMethodName, "token") + bytes_field(kAuthData, broker.password);
  }
  Socket socket(broker);
  socket.send(frame(kConnect, connect));
  receive_frame(socket, kConnected);
  return socket;
}

}  // namespace conformance::native
