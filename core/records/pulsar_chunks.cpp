// A chunked Pulsar message: stored as its chunks were sent, and decoded as one record.
#include "braid/pulsar_format.h"
#include "records/decode.h"
#include "records/pulsar_wire.h"

namespace braid {
namespace {

namespace pulsar = records::pulsar;

// What would follow the checksum, had the message been sent in one piece. It was compressed before it was cut.
std::string in_one_piece(std::span<const SharedBytes> chunks, std::size_t size) {
  using pulsar::Outer;
  const std::string metadata =
      pulsar::metadata_without(pulsar_metadata_of(chunks.back().view()),
                               {Outer::uuid, Outer::num_chunks_from_msg, Outer::total_chunk_msg_size, Outer::chunk_id});
  std::string message;
  message.reserve(size);
  ByteWriter out(message);
  out.write<std::uint32_t>(static_cast<std::uint32_t>(metadata.size()));
  out.bytes(metadata);
  for (const SharedBytes& chunk : chunks) out.bytes(pulsar::payload_of(chunk.view()));
  return message;
}

}  // namespace

Result<Batch> join_pulsar_chunks(std::span<const SharedBytes> chunks) {
  std::size_t size = 0;
  for (const SharedBytes& chunk : chunks) size += sizeof(std::uint32_t) + chunk.size();
  const Result<records::Tally> tally = records::read_pulsar_message(in_one_piece(chunks, size), nullptr);
  if (!tally) return tally.error();
  if (tally->records != 1) return Error{Errc::invalid_argument, "a batch cannot be sent in chunks"};

  std::string body;
  body.reserve(size);
  ByteWriter out(body);
  for (const SharedBytes& chunk : chunks) {
    out.write<std::uint32_t>(static_cast<std::uint32_t>(chunk.size()));
    out.bytes(chunk.view());
  }
  return tally->to_batch(Format::pulsar_chunks, SharedBytes(std::move(body)));
}

std::vector<SharedBytes> pulsar_chunks_of(const Batch& batch) {
  std::vector<SharedBytes> chunks;
  for (ByteReader rest(batch.body.view()); !rest.empty();) {
    chunks.push_back(batch.body.slice(rest.bytes(rest.read<std::uint32_t>())));
  }
  return chunks;
}

Status records::decode_pulsar_chunks(const Batch& batch, DecodedRecords& out) {
  const Result<Tally> tally =
      read_pulsar_message(out.keep(in_one_piece(pulsar_chunks_of(batch), batch.body.size())), &out);
  if (!tally) return tally.error();
  return {};
}

}  // namespace braid
