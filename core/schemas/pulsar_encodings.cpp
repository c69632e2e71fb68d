// The two encodings of the opaque language whose versions can differ and be compatible.
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "braid/pulsar_schemas.h"
#include "schemas/json_text.h"
#include "schemas/languages.h"

namespace braid::schemas {
namespace {

namespace pb = google::protobuf;

const std::string& text_member(const Json& object, const char* key) {
  const Json* value = member(object, key);
  if (value == nullptr || !value->is_string()) refuse('"', key, "\" is missing, or is not a string");
  return value->get_ref<const std::string&>();
}

// `path` is a message's name after those of the messages around it.
bool has_message(const pb::RepeatedPtrField<pb::DescriptorProto>& messages, std::string_view path) {
  const std::string_view name = path.substr(0, path.find('.'));
  const auto found =
      std::find_if(messages.begin(), messages.end(), [&](const auto& message) { return message.name() == name; });
  return found != messages.end() && (name == path || has_message(found->nested_type(), path.substr(name.size() + 1)));
}

// As in Pulsar, the fields are not compared.
class ProtobufNative final : public Parsed {
 public:
  ProtobufNative(std::string_view source, Budget& budget) {
    const Json json = read_json(source, budget);
    root_ = text_member(json, "rootMessageTypeName");
    const std::string& root_file = text_member(json, "rootFileDescriptorName");
    const std::optional<std::string> bytes = from_base64(text_member(json, "fileDescriptorSet"));
    pb::FileDescriptorSet files;
    if (!bytes || !files.ParseFromString(*bytes)) refuse("\"fileDescriptorSet\" is no FileDescriptorSet in base64");
    const auto holds_root = [&](const pb::FileDescriptorProto& file) {
      const std::string package = file.package().empty() ? "" : file.package() + '.';
      return file.name() == root_file && root_.starts_with(package) &&
             has_message(file.message_type(), std::string_view(root_).substr(package.size()));
    };
    if (std::none_of(files.file().begin(), files.file().end(), holds_root)) {
      refuse("no file named ", quote(root_file), " has the message ", quote(root_));
    }
    text = without_spaces(source);
    canonical = write_json(json);
  }

  std::vector<std::string> cannot_read(const Parsed& writer, Budget& /*budget*/) const override {
    const std::string& written = dynamic_cast<const ProtobufNative&>(writer).root_;
    if (written == root_) return {};
    return {concat("(root): the writer's message is ", quote(written), " and the reader's ", quote(root_))};
  }

 private:
  std::string root_;
};

class KeyValue final : public Parsed {
 public:
  KeyValue(std::string_view source, Budget& budget, int depth) {
    if (depth >= kMaxKeyValueDepth) refuse_size("key-value schemas are nested more than ", kMaxKeyValueDepth, " deep");
    const Json json = read_json(source, budget);
    canonical = text_member(json, "layout");
    for (Part& part : parts_) {
      try {
        read(part, member(json, part.side), budget, depth);
      } catch (const Error& error) {
        throw Error{error.code, concat("the ", part.side, ": ", error.message)};
      }
      canonical += concat(',', part.kind, ',', part.parsed->canonical.size(), ',', part.parsed->canonical);
    }
    text = source;
  }

  std::vector<std::string> cannot_read(const Parsed& writer, Budget& budget) const override {
    std::vector<std::string> reasons;
    for (std::size_t at = 0; at < parts_.size(); ++at) {
      const Part& read = parts_.at(at);
      const Part& written = dynamic_cast<const KeyValue&>(writer).parts_.at(at);
      if (read.kind != written.kind) {
        reasons.push_back(concat(read.side, ": the writer's is ", written.kind, " and the reader's ", read.kind));
        continue;
      }
      for (const std::string& reason : read.parsed->cannot_read(*written.parsed, budget)) {
        reasons.push_back(concat(read.side, ": ", reason));
      }
    }
    return reasons;
  }

 private:
  struct Part {
    const char* side;
    std::string kind;  // Parts of one kind are of one class.
    std::unique_ptr<Parsed> parsed;
  };

  static void read(Part& part, const Json* json, Budget& budget, int depth) {
    if (json == nullptr) refuse("it is missing");
    const std::string& encoding = text_member(*json, "encoding");
    const std::string& source = text_member(*json, "text");
    const Json* avro = member(*json, "avro");
    if (avro != nullptr && *avro == true) {
      part.kind = encoding.empty() ? "Avro" : concat("Avro as ", quote(encoding));
      part.parsed = parse_avro(source, {}, budget);
      part.parsed->record_names = RecordNames::ignored;
    } else {
      part.kind = quote(encoding);
      part.parsed = encoding == kKeyValueEncoding ? std::make_unique<KeyValue>(source, budget, depth + 1)
                                                  : parse_opaque(encoding, source, budget);
    }
  }

  std::array<Part, 2> parts_{{{"key"}, {"value"}}};
};

}  // namespace

std::unique_ptr<Parsed> parse_protobuf_native(std::string_view text, Budget& budget) {
  const pb::LogSilencer silence;
  return std::make_unique<ProtobufNative>(text, budget);
}

std::unique_ptr<Parsed> parse_key_value(std::string_view text, Budget& budget) {
  return std::make_unique<KeyValue>(text, budget, 0);
}

}  // namespace braid::schemas
