#pragma once
#include <protozero/pbf_writer.hpp>

#include "braid/bytes.h"
#include "native/replies.h"

// How every frame that the broker sends is put together.
namespace braid::native {

using protozero::pbf_writer;

// Writes what `fill` appends to `out` behind its size, which also counts `following` bytes.
template <typename Fill>
void write_sized(std::string& out, std::size_t following, Fill fill) {
  ByteWriter writer(out);
  const std::size_t start = out.size();
  writer.write<std::uint32_t>(0);
  fill();
  writer.patch<std::uint32_t>(start,
                              static_cast<std::uint32_t>(out.size() - start - sizeof(std::uint32_t) + following));
}

template <typename Fill>
void write_command(std::string& out, Command command, Fill fill) {
  write_sized(out, 0, [&] {
    pbf_writer envelope(out);
    envelope.add_uint32(field::Envelope::kType, static_cast<std::uint32_t>(command));
    pbf_writer body(envelope, static_cast<FieldNumber>(command));
    fill(body);
  });
}

template <typename Fill>
void write_frame(Transport& transport, Command command, Fill fill) {
  std::string& out = transport.output();
  write_sized(out, 0, [&] { write_command(out, command, fill); });
}

inline void add_text(pbf_writer& body, FieldNumber field, std::string_view text) {
  body.add_string(field, text.data(), text.size());
}

inline void add_refusal(pbf_writer& body, FieldNumber code, FieldNumber message, const Refusal& refusal) {
  body.add_uint32(code, static_cast<std::uint32_t>(refusal.code));
  body.add_string(message, refusal.message);
}

}  // namespace braid::native
