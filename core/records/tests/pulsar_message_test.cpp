#include <lz4.h>
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include "records/tests/captures.h"
#include "records/tests/support.h"

namespace braid::test {
namespace {

constexpr std::array kBatches = {kPulsarBatchPlain, kPulsarBatchLz4, kPulsarBatchZlib, kPulsarBatchZstd,
                                 kPulsarBatchSnappy};
// Producer "p", sequence id 0, publish time 42.
constexpr std::string_view kRequired = "0a0170 1000 182a";

enum Codec : std::uint8_t { kLz4 = 1, kZlib, kZstd, kSnappy };

Result<Batch> accept(std::string bytes) { return accept_pulsar_message(SharedBytes(std::move(bytes))); }

// Metadata behind its size, then the payload: the shape of a message and of a batch's member alike.
std::string framed(std::string_view metadata_hex, std::string_view payload) {
  const std::string metadata = unhex(metadata_hex);
  std::string bytes;
  ByteWriter(bytes).write<std::uint32_t>(metadata.size());
  return concat(bytes, metadata, payload);
}

Result<Batch> accept_with(std::string_view fields_hex, std::string_view payload = "") {
  return accept(framed(concat(kRequired, fields_hex), payload));
}

Result<Batch> accept_compressed(Codec codec, std::size_t declared, std::string_view payload) {
  std::string fields = {'\x40', static_cast<char>(codec), '\x48'};
  ByteWriter(fields).varint(declared);
  return accept_with(to_hex(fields), payload);
}

std::string compressed(Codec codec, std::string_view plain) {
  std::string out(plain.size() + (1 << 17), '\0');
  if (codec == kLz4) out.resize(LZ4_compress_default(plain.data(), out.data(), plain.size(), out.size()));
  if (codec == kZstd) out.resize(ZSTD_compress(out.data(), out.size(), plain.data(), plain.size(), 1));
  if (codec == kSnappy) snappy::Compress(plain.data(), plain.size(), &out);
  if (codec == kZlib) {
    uLongf size = out.size();
    compress(reinterpret_cast<Bytef*>(out.data()), &size, reinterpret_cast<const Bytef*>(plain.data()), plain.size());
    out.resize(size);
  }
  return out;
}

TEST(PulsarMessage, ReadsARealClientsBatchesUnderEveryCodec) {
  const std::vector<Header> headers = {{"h", HeaderType::text, "text"}, {"pulsar-ordering-key", HeaderType::text, "o"}};
  constexpr std::array<Timestamp, 5> kPublished = {1798192390973, 1798192390974, 1798192390975, 1798192390976,
                                                   1798192390978};
  for (std::size_t i = 0; i < kBatches.size(); ++i) {
    SCOPED_TRACE(i);
    const Result<Batch> batch = accept(unhex(kBatches[i]));
    ASSERT_TRUE(batch) << batch.error().message;
    EXPECT_EQ(batch->min_timestamp, kTime);
    EXPECT_EQ(batch->max_timestamp, kPublished[i]);
    EXPECT_EQ(decoded(*batch),
              expected({{.timestamp = kTime, .key = "k", .value = repeat("ab", 100), .headers = headers},
                        {.timestamp = kPublished[i], .value = ""}}));
  }
}

TEST(PulsarMessage, ReadsARealClientsUnbatchedMessages) {
  constexpr Timestamp kPublished = 1798192390979;
  const std::vector<Header> headers = {{"h", HeaderType::text, "text"}};
  EXPECT_EQ(decoded(*accept(unhex(kPulsarSingleLz4))), expected({{.timestamp = kPublished,
                                                                  .key = "k",
                                                                  .value = repeat("ab", 100),
                                                                  .headers = headers,
                                                                  .deliver_at = kTime + 60'000}}));
  EXPECT_EQ(decoded(*accept(unhex(kPulsarEmptyLz4))), expected({{.timestamp = kPublished, .value = ""}}));
  EXPECT_TRUE(accept(unhex(kPulsarSingleLz4))->has_deadlines);
  EXPECT_FALSE(accept(unhex(kPulsarEmptyLz4))->has_deadlines);
}

TEST(PulsarMessage, ReadsAZlibStreamThatIsOnlyFlushed) {
  EXPECT_EQ(decoded(*accept_compressed(kZlib, 5, unhex("789c ca48cdc9c90700 0000ffff"))),
            expected({{.timestamp = 42, .value = "hello"}}));
}

TEST(PulsarMessage, KeepsNullApartFromEmpty) {
  EXPECT_EQ(decoded(*accept_with("3200")), expected({{.timestamp = 42, .key = "", .value = ""}}));
  EXPECT_EQ(decoded(*accept_with("3200 6007 c80101 f00101")), expected({{.timestamp = 7}}));
  EXPECT_EQ(decoded(*accept_with("5802", framed("1200 1800", "") + framed("1200 1800 4801 5001", ""))),
            expected({{.timestamp = 42, .key = "", .value = ""}, {.timestamp = 42}}));
}

TEST(PulsarMessage, DecodesKeysFlaggedAsBase64) {
  const auto key_of = [](std::string_view text) {
    const std::string field = concat('\x32', static_cast<char>(text.size()), text);
    return std::string(*(*decode(entry_of(*accept_with(to_hex(field) + "880101"))))->all()[0].key);
  };
  EXPECT_EQ(key_of(""), "");
  EXPECT_EQ(key_of("/w=="), "\xff");
  EXPECT_EQ(key_of("/w"), "\xff");
  EXPECT_EQ(key_of("Zm8="), "fo");
  EXPECT_EQ(key_of("Zm9vYmFy"), "foobar");
  EXPECT_EQ(key_of("not base64"), "not base64");
  EXPECT_EQ(key_of("Zm9vY"), "Zm9vY");
}

TEST(PulsarMessage, GivesOpaqueRecordsForWhatItCannotOpen) {
  const std::vector<Header> encrypted = {{"braid-opaque", HeaderType::text, "encrypted"}};
  const Batch batch = *accept_with("32016b 4001 4864 5803 6a06 0a016b 120178", "ciphertext");
  EXPECT_EQ(decoded(batch), expected(std::vector<Record>(3, {.timestamp = 42, .headers = encrypted})));
  expect_readable_everywhere(batch);

  const std::vector<Header> chunk = {{"braid-opaque", HeaderType::text, "chunk"}};
  EXPECT_EQ(decoded(*accept_with("4003 4864 d80102 e80100", "half")), expected({{.timestamp = 42, .headers = chunk}}));
  EXPECT_EQ(decoded(*accept_with("d80101 e80100", "whole")), expected({{.timestamp = 42, .value = "whole"}}));
}

TEST(PulsarMessage, ChunksAreOneRecordThatWasCompressedBeforeItWasCut) {
  const std::string whole = compressed(kZstd, "0123456789");
  // Key "k", zstd, 10 bytes, and chunk 0 or 1 of 2.
  const std::vector<SharedBytes> chunks{accept_with("32016b 4003 480a d80102 e80100", whole.substr(0, 5))->body,
                                        accept_with("32016b 4003 480a d80102 e80101", whole.substr(5))->body};
  const Batch batch = *join_pulsar_chunks(chunks);
  EXPECT_EQ(decoded(batch), expected({{.timestamp = 42, .key = "k", .value = "0123456789"}}));
  EXPECT_EQ(pulsar_chunks_of(batch).at(1).view(), chunks[1].view());
  EXPECT_TRUE(join_pulsar_chunks(std::span(chunks).first(1)).is(Errc::invalid_argument));
}

TEST(PulsarMessage, GetsTheChecksumThatItsClientLeftOut) {
  EXPECT_EQ(to_hex(accept(unhex(kPulsarBatchLz4).substr(6))->body.view()), kPulsarBatchLz4);
}

TEST(PulsarMessage, IsReadBackWithoutACopy) {
  const SharedBytes sent(unhex(kPulsarBatchZstd));
  const SharedBytes read = *to_pulsar_message(entry_of(*accept_pulsar_message(sent)));
  EXPECT_TRUE(read.view().data() == sent.view().data());
  EXPECT_EQ(read.size(), sent.size());
}

TEST(PulsarMessage, NamesWhatIsWrongWithIt) {
  constexpr Errc kInvalid = Errc::invalid_argument;
  const std::string member = framed("1801", "v");
  EXPECT_TRUE(fails(accept(unhex(kPulsarBatchPlain) + "!"), Errc::corrupt, "checksum"));
  EXPECT_TRUE(fails(accept(""), kInvalid, "cut short"));
  EXPECT_TRUE(fails(accept(unhex("ffffffff 00")), kInvalid, "cut short"));
  EXPECT_TRUE(fails(accept(framed("1000 182a", "")), kInvalid, "producer_name"));
  EXPECT_TRUE(fails(accept(framed("0a0170 182a", "")), kInvalid, "sequence_id"));
  EXPECT_TRUE(fails(accept(framed("0a0170 1000 1a00", "")), kInvalid, "publish_time"));
  EXPECT_TRUE(fails(accept_with("3205"), kInvalid, "protobuf"));
  EXPECT_TRUE(fails(accept_with("2203 0a0161"), kInvalid, "property"));
  EXPECT_TRUE(fails(accept_with("6a00"), kInvalid, "encryption key"));
  EXPECT_TRUE(accept_with("6a0e 0a016b 120178 1a06 0a016e 120176"));
  EXPECT_TRUE(fails(accept_with("6a0b 0a016b 120178 1a03 0a016e"), kInvalid, "encryption key"));
  // The framing that Kafka's clients put around snappy.
  const std::string xerial = unhex("82534e4150505900 00000001 00000001 00000003 010076");
  EXPECT_TRUE(fails(accept_compressed(kSnappy, 1, xerial), kInvalid, "snappy"));
  EXPECT_TRUE(fails(accept_with("4005"), Errc::unsupported, "compression type 5"));
  EXPECT_TRUE(fails(accept_with("5800"), kInvalid, "at least one"));
  EXPECT_TRUE(fails(accept_with("58c1843d"), Errc::too_large, "1000001"));
  EXPECT_TRUE(fails(accept_with("5802", member), kInvalid, "holds fewer"));
  EXPECT_TRUE(fails(accept_with("5801", member + member), kInvalid, "holds more"));
  EXPECT_TRUE(fails(accept_with("5801", framed("1802", "v")), kInvalid, "message 0 of the batch is cut short"));
  EXPECT_TRUE(fails(accept_with("5801", framed("", "")), kInvalid, "payload_size"));
  EXPECT_TRUE(fails(accept_with("5801", framed("0a00 1800", "")), kInvalid, "property"));
}

TEST(PulsarMessage, MustExpandToExactlyItsDeclaredSize) {
  for (const std::string& value : {repeat("abc", 10), repeat("abc", 1'500'000)}) {
    for (const Codec codec : {kLz4, kZlib, kZstd, kSnappy}) {
      SCOPED_TRACE(concat(static_cast<int>(codec), ' ', value.size()));
      const std::string payload = compressed(codec, value);
      EXPECT_TRUE((*decode(entry_of(*accept_compressed(codec, value.size(), payload))))->all()[0].value == value);
      for (const std::size_t declared : {std::size_t{0}, value.size() - 1, value.size() + 1, kMaxDecodedBytes}) {
        EXPECT_TRUE(fails(accept_compressed(codec, declared, payload), Errc::invalid_argument, " data ")) << declared;
      }
      EXPECT_TRUE(fails(accept_compressed(codec, kMaxDecodedBytes + 1, payload), Errc::too_large, "134217728"));
    }
  }
}

// Apache's Python client reads these bytes as the two messages of foreign_entry().
TEST(PulsarMessage, FromAForeignEntryIsABatchWithTextProperties) {
  const std::string message = unhex(
      "0e01 f83a08da 0000001d"
      "0a0a62726169642d6d717474 1064 1881d095ffbc31 488c01 5802 c00165"  // "braid-mqtt", 100, T+1, 140, 2, 101
      "00000076"
      "0a10 0a08622d626173653634 12042f77413d"        // b-base64=/wA=
      "0a13 0a0c636f6e74656e742d74797065 1203612f62"  // content-type=a/b
      "0a13 0a0e636f7272656c6174696f6e2d6964 120163"  // correlation-id=c
      "0a07 0a0169 12022d32"                          // i=-2
      "0a05 0a016e 1200"                              // n=
      "0a06 0a0172 120132"                            // r=2
      "0a0d 0a087265706c792d746f 120171"              // reply-to=q
      "12042f773d3d 1801 2880d095ffbc31 3001 4064"    // key "/w==", 1 byte, T, base64, 100
      "76"
      "0000000d 1800 28ffcf95ffbc31 4065 4801");  // 0 bytes, T-1, 101, null
  EXPECT_EQ(to_hex(to_pulsar_message(foreign_entry())->view()), to_hex(message));
}

TEST(PulsarMessage, FromAForeignEntryIsCompressedOnlyIfThatMakesItFit) {
  const auto converted_size = [](std::string_view value) {
    const Batch batch = *accept_pulsar_message(*to_pulsar_message(entry_of(batch_of({{.value = value}}))));
    EXPECT_TRUE((*decode(entry_of(batch)))->all()[0].value == value);
    return batch.body.size();
  };
  std::string value(kDefaultMaxMessageBytes, 'v');
  EXPECT_LT(converted_size(value), value.size() / 100);
  EXPECT_GT(converted_size(std::string_view(value).substr(100)), value.size() - 100);

  std::mt19937_64 random(3);
  for (std::size_t i = 0; i < value.size(); i += 8) ByteWriter(value).patch<std::uint64_t>(i, random());
  const std::size_t size = converted_size(value);
  EXPECT_GT(size, value.size());
  EXPECT_LT(size, value.size() + 100);
}

TEST(PulsarMessage, MutatedBytesAreRefusedOrReadableEverywhere) {
  std::mt19937_64 random(4);
  int accepted = 0;
  for (std::size_t round = 0; round < 6000; ++round) {
    const std::string_view capture = round % 6 == kBatches.size() ? kPulsarSingleLz4 : kBatches[round % 6];
    SCOPED_TRACE(round);
    if (const Result<Batch> batch = accept(mutate(unhex(capture).substr(6), 0, random))) {
      expect_readable_everywhere(*batch);
      ++accepted;
    } else {
      EXPECT_FALSE(batch.error().message.empty());
    }
  }
  EXPECT_GT(accepted, 300);
  EXPECT_LT(accepted, 5000);
}

}  // namespace
}  // namespace braid::test
