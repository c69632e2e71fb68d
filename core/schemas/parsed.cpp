#include "schemas/parsed.h"

#include "braid/pulsar_schemas.h"
#include "schemas/languages.h"

namespace braid::schemas {
namespace {

class Opaque final : public Parsed {
 public:
  explicit Opaque(std::string_view bytes) { canonical = text = bytes; }

  std::vector<std::string> cannot_read(const Parsed& writer, Budget& /*budget*/) const override {
    if (writer.canonical == canonical) return {};
    return {"the definitions differ"};
  }
};

// Editors put one in, and clients that fetch the text cannot parse it.
std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  while (text.starts_with(kMark)) text.remove_prefix(kMark.size());
  return text;
}

std::unique_ptr<Parsed> parse_within(Budget& budget, SchemaLanguage language, std::string_view text,
                                     std::span<const Import> imports, std::string_view encoding) {
  if (text.size() > kMaxSchemaBytes)
    refuse_size("the schema has ", text.size(), " bytes; the limit is ", kMaxSchemaBytes);
  budget.spend(text.size() / 8);
  for (const Import& import : imports) budget.spend(8 + (import.name.size() + import.text.size()) / 16);
  switch (language) {
    case SchemaLanguage::avro:
      return parse_avro(without_byte_order_mark(text), imports, budget);
    case SchemaLanguage::json_schema:
      return parse_json_schema(without_byte_order_mark(text), imports, budget);
    case SchemaLanguage::protobuf:
      return parse_protobuf(without_byte_order_mark(text), imports, budget);
    case SchemaLanguage::opaque:
      return parse_opaque(encoding, text, budget);
  }
  refuse("the schema's language is unknown");
}

}  // namespace

std::unique_ptr<Parsed> parse_opaque(std::string_view encoding, std::string_view text, Budget& budget) {
  if (encoding == kKeyValueEncoding) return parse_key_value(text, budget);
  if (encoding == kProtobufNativeEncoding) return parse_protobuf_native(text, budget);
  return std::make_unique<Opaque>(text);
}

void Budget::spend(std::size_t steps) {
  spent_ += steps;
  if (spent_ > steps_) refuse_size(failure_, " within ", steps_, " steps");
}

Result<std::unique_ptr<Parsed>> parse(SchemaLanguage language, std::string_view text, std::span<const Import> imports,
                                      std::string_view encoding) {
  try {
    // A registration parses the schema, its equal and the latest version, and must still be able to compare.
    Budget budget(Budget::kSteps / 4, "the schema and its references have too many parts to be parsed");
    std::unique_ptr<Parsed> parsed = parse_within(budget, language, text, imports, encoding);
    parsed->steps = budget.spent();
    return parsed;
  } catch (const Error& error) {
    return error;
  }
}

std::vector<std::string> reasons_against(const Parsed& reader, const Parsed& writer, Budget& budget) {
  try {
    std::vector<std::string> reasons = reader.cannot_read(writer, budget);
    if (reasons.size() > kMaxReasons) reasons.resize(kMaxReasons);
    return reasons;
  } catch (const Error& error) {
    return {error.message};
  }
}

}  // namespace braid::schemas
