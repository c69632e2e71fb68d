#include <algorithm>
#include <array>
#include <deque>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "schemas/json_text.h"
#include "schemas/languages.h"

namespace braid::schemas {
namespace {

enum class Kind {
  null,
  boolean,
  int32,
  int64,
  float32,
  float64,
  bytes,
  string,
  record,
  enumeration,
  fixed,
  array,
  map,
  choice
};
constexpr std::array<std::string_view, 14> kKindNames{"null",   "boolean", "int",  "long",  "float", "double", "bytes",
                                                      "string", "record",  "enum", "fixed", "array", "map",    "union"};

std::string name_of(Kind kind) { return std::string(kKindNames.at(static_cast<std::size_t>(kind))); }

std::optional<Kind> kind_named(std::string_view name) {
  if (name == "error") return Kind::record;
  const auto* found = std::ranges::find(kKindNames, name);
  if (found == kKindNames.end() || name == "union") return std::nullopt;
  return static_cast<Kind>(found - kKindNames.begin());
}

bool is_primitive(std::optional<Kind> kind) { return kind && *kind <= Kind::string; }

bool promotes(Kind written, Kind read) {
  if (written >= Kind::int32 && written < read && read <= Kind::float64) return true;
  return (written == Kind::bytes && read == Kind::string) || (written == Kind::string && read == Kind::bytes);
}

std::string last_part(const std::string& name) { return name.substr(name.rfind('.') + 1); }
std::string space_of(const std::string& name) {
  return name.substr(0, name.find('.') == std::string::npos ? 0 : name.rfind('.'));
}

struct Type;

struct Field {
  std::string name;
  std::vector<std::string> aliases;
  const Type* type = nullptr;
  const Json* fallback = nullptr;
  std::string step = '.' + name;  // In a path.
};

struct Type {
  Kind kind = Kind::null;
  std::string name;  // In full. Empty unless it is a record, enum or fixed.
  std::set<std::string> aliases;
  std::vector<Field> fields;
  std::vector<const Type*> parts;  // A union's branches, or what an array or map holds.
  // Fields and symbols by name. Branches by key(), and by what else a writer may call them.
  std::map<std::string, std::size_t> index;
  std::multimap<std::string, std::size_t> other_names;
  bool has_default_symbol = false;
  std::int64_t size = 0;
  std::optional<std::pair<std::int64_t, std::int64_t>> decimal;  // Precision and scale.

  std::string key() const { return name.empty() ? name_of(kind) : '.' + name; }
  std::string shown() const { return name.empty() ? name_of(kind) : concat(name_of(kind), ' ', quote(name)); }
};

// Makes types of JSON, and rewrites that JSON in one spelling as it goes.
class TypeReader {
 public:
  TypeReader(std::deque<Type>& types, Budget& budget) : types_(types), budget_(budget) {
    for (int kind = 0; is_primitive(static_cast<Kind>(kind)); ++kind) types_.push_back({static_cast<Kind>(kind)});
  }

  const Type* read(Json& json, const std::string& space) {
    if (json.is_array()) return read_union(json, space);
    if (json.is_string()) return read_name(json, space);
    if (!json.is_object()) fail("a type is a name, an object or an array, not ", json.type_name());
    const std::string word = text(json, "type");
    const std::optional<Kind> kind = kind_named(word);
    if (!kind || (is_primitive(kind) && json.size() == 1)) {
      json = word;
      return read_name(json, space);
    }

    Type& type = types_.emplace_back(Type{*kind});
    if (kind == Kind::array || kind == Kind::map) {
      type.parts.push_back(read(required(json, kind == Kind::array ? "items" : "values"), space));
    } else if (!is_primitive(kind)) {
      const std::string outer = where_;
      define(type, json, space);
      if (kind == Kind::record) read_fields(type, list(json, "fields"));
      if (kind == Kind::enumeration) read_symbols(type, json);
      if (kind == Kind::fixed) type.size = whole(json, "size").value_or(-1);
      if (type.size < 0) fail("\"size\" must be a whole number from 0 up");
      where_ = outer;
    }
    if (kind == Kind::bytes || kind == Kind::fixed) read_decimal(type, json);
    return &type;
  }

 private:
  template <typename... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    refuse(where_.empty() ? "" : concat("in ", quote(where_), ": "), parts...);
  }

  Json& required(Json& object, const char* key) const {
    if (member(object, key) == nullptr) fail('"', key, "\" is missing");
    return object[key];
  }

  std::string text(Json& object, const char* key) const {
    if (!required(object, key).is_string()) fail('"', key, "\" must be a string");
    return object[key].get<std::string>();
  }

  Json& list(Json& object, const char* key) const {
    if (!required(object, key).is_array()) fail('"', key, "\" must be an array");
    return object[key];
  }

  std::vector<std::string> texts(Json& object, const char* key) const {
    std::vector<std::string> all;
    for (const Json& item : list(object, key)) {
      if (!item.is_string()) fail('"', key, "\" must hold strings");
      all.push_back(item.get<std::string>());
    }
    return all;
  }

  static std::optional<std::int64_t> whole(const Json& object, const char* key) {
    const Json* value = member(object, key);
    return value != nullptr && value->is_number_integer() ? std::optional(value->get<std::int64_t>()) : std::nullopt;
  }

  // Letters beyond ASCII pass, as in Avro's Java library.
  void check_name(const std::string& name) const {
    const auto is_letter = [](unsigned char c) {
      return c == '_' || c >= 0x80 || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
    };
    const auto is_part = [&](unsigned char c) { return is_letter(c) || (c >= '0' && c <= '9'); };
    if (name.size() > kMaxNameBytes) refuse_size("the name ", quote(name), " is over ", kMaxNameBytes, " bytes");
    if (name.empty() || !is_letter(name[0]) || !std::ranges::all_of(name, is_part)) {
      fail(quote(name), " is not a name: a letter or _, then letters, digits and _");
    }
  }

  std::string qualified(const std::string& name, const std::string& space) {
    std::string full = space.empty() || name.find('.') != std::string::npos ? name : concat(space, '.', name);
    if (name.starts_with('.')) full.erase(0, 1);
    budget_.spend(2 + full.size() / 32);
    if (full.size() > kMaxNameBytes) refuse_size("the name ", quote(full), " is over ", kMaxNameBytes, " bytes");
    return full;
  }

  static std::string relative(const std::string& name, const std::string& space) {
    return space_of(name) == space && !kind_named(last_part(name)) ? last_part(name) : '.' + name;
  }

  std::vector<std::string> take_aliases(Json& json) const {
    std::vector<std::string> aliases;
    if (json.contains("aliases")) aliases = texts(json, "aliases");
    json.erase("aliases");
    return aliases;
  }

  const Type* read_name(Json& json, const std::string& space) {
    const std::string name = json.get<std::string>();
    if (const auto kind = kind_named(name); is_primitive(kind)) return &types_[static_cast<std::size_t>(*kind)];
    auto found = named_.find(qualified(name, space));
    if (found == named_.end()) found = named_.find(name);
    if (found == named_.end()) fail("the type ", quote(name), " is not defined before its use, nor in a reference");
    json = relative(found->first, space);
    return found->second;
  }

  const Type* read_union(Json& json, const std::string& space) {
    Type& type = types_.emplace_back(Type{Kind::choice});
    for (Json& item : json) {
      const Type* branch = read(item, space);
      const std::size_t place = type.parts.size();
      if (branch->kind == Kind::choice) fail("a union may not hold a union");
      if (!type.index.emplace(branch->key(), place).second) fail("a union has ", branch->shown(), " twice");
      if (!branch->name.empty()) type.other_names.emplace(last_part(branch->name), place);
      for (const std::string& alias : branch->aliases) {
        budget_.spend(2 + alias.size() / 32);
        type.other_names.emplace('.' + alias, place);
      }
      type.parts.push_back(branch);
    }
    return &type;
  }

  void define(Type& type, Json& json, const std::string& outer_space) {
    const Json* own_space = member(json, "namespace");
    const bool has_space = own_space != nullptr && !own_space->is_null();
    type.name = qualified(text(json, "name"), has_space ? text(json, "namespace") : outer_space);
    check_name(last_part(type.name));
    if (is_primitive(kind_named(type.name))) fail(quote(type.name), " is the name of a primitive type");
    if (!named_.emplace(type.name, &type).second) fail(quote(type.name), " is defined twice");
    where_ = type.name;

    const std::string space = space_of(type.name);
    for (const std::string& alias : take_aliases(json)) type.aliases.insert(qualified(alias, space));
    for (const std::string& alias : type.aliases) json["aliases"].push_back(relative(alias, space));
    json["name"] = relative(type.name, outer_space);
    json.erase("namespace");
  }

  void read_fields(Type& type, Json& fields) {
    const std::string space = space_of(type.name);
    for (Json& json : fields) {
      where_ = type.name;
      Field field{text(json, "name")};
      check_name(field.name);
      if (!type.index.emplace(field.name, type.fields.size()).second) fail("two fields are named ", quote(field.name));
      where_ = concat(type.name, '.', field.name);
      field.aliases = take_aliases(json);
      std::ranges::sort(field.aliases);
      for (const std::string& alias : field.aliases) json["aliases"].push_back(alias);
      if (json.contains("order")) {
        std::string order = text(json, "order");
        for (char& letter : order) letter |= 0x20;
        if (order != "ascending" && order != "descending" && order != "ignore") fail(quote(order), " is not an order");
        if (order == "ascending") json.erase("order");
      }
      field.type = read(required(json, "type"), space);
      field.fallback = member(json, "default");
      type.fields.push_back(std::move(field));
    }
  }

  void read_symbols(Type& type, Json& json) const {
    for (const std::string& symbol : texts(json, "symbols")) {
      check_name(symbol);
      if (!type.index.emplace(symbol, type.index.size()).second) fail("the symbol ", quote(symbol), " comes twice");
    }
    type.has_default_symbol = json.contains("default") && !json["default"].is_null();
    if (type.has_default_symbol && !type.index.contains(text(json, "default"))) fail("the default is not a symbol");
  }

  // A logical type that is not valid counts as none.
  static void read_decimal(Type& type, const Json& json) {
    const Json* logical = member(json, "logicalType");
    const std::int64_t precision = whole(json, "precision").value_or(0);
    const std::int64_t scale = whole(json, "scale").value_or(0);
    if (logical != nullptr && *logical == "decimal" && precision > 0 && scale >= 0 && scale <= precision) {
      type.decimal = {precision, scale};
    }
  }

  std::deque<Type>& types_;  // The primitives come first.
  Budget& budget_;
  std::map<std::string, const Type*> named_;
  std::string where_;
};

// The specification's schema resolution. It visits each pair of types once, nearest to the root first.
class Resolution {
 public:
  Resolution(Budget& budget, RecordNames record_names) : budget_(budget), record_names_(record_names) {}

  std::vector<std::string> run(const Type& reader, const Type& writer) {
    const std::string root = last_part(reader.name);
    visit(reader, writer, root);
    for (; current_ < pairs_.size() && reasons_.size() < kMaxReasons; ++current_) {
      resolve(*pairs_[current_].reader, *pairs_[current_].writer);
    }
    return std::move(reasons_);
  }

 private:
  struct Pair {
    const Type* reader;
    const Type* writer;
    std::size_t parent;
    std::string_view step;
  };

  void visit(const Type& reader, const Type& writer, std::string_view step) {
    budget_.spend(2);
    if (!seen_.emplace(&reader, &writer).second) return;
    budget_.spend(6 + (reader.name.size() + writer.name.size()) / 128);
    pairs_.push_back({&reader, &writer, current_, step});
  }

  template <typename... Parts>
  void object(std::string path, const Parts&... cause) {
    if (reasons_.size() >= kMaxReasons) return;
    std::size_t at = current_;
    for (; at != 0 && path.size() < kMaxNameBytes; at = pairs_[at].parent) path.insert(0, pairs_[at].step);
    path.insert(0, at == 0 ? pairs_[0].step : "...");
    reasons_.push_back(concat(path.empty() ? "(root)" : path, ": ", cause...));
  }

  bool ignores_name_of(const Type& type) const {
    return type.kind == Kind::record && record_names_ == RecordNames::ignored;
  }

  bool names_match(const Type& reader, const Type& writer) const {
    if (ignores_name_of(reader)) return true;
    return last_part(reader.name) == last_part(writer.name) || reader.aliases.contains(writer.name);
  }

  const Type* branch_for(const Type& reader, const Type& writer) {
    const auto matches = [&](const Type& branch) { return branch.kind == writer.kind && branch.size == writer.size; };
    if (const auto same = reader.index.find(writer.key()); same != reader.index.end()) {
      if (matches(*reader.parts[same->second])) return reader.parts[same->second];
    }
    for (const std::string& name : {writer.key(), last_part(writer.name)}) {
      for (auto [at, end] = reader.other_names.equal_range(name); at != end; ++at) {
        budget_.spend();
        if (matches(*reader.parts[at->second])) return reader.parts[at->second];
      }
    }
    for (const Kind kind : {Kind::int64, Kind::float32, Kind::float64, Kind::bytes, Kind::string}) {
      const auto wider = reader.index.find(name_of(kind));
      if (wider != reader.index.end() && promotes(writer.kind, kind)) return reader.parts[wider->second];
    }
    if (!ignores_name_of(writer)) return nullptr;
    // Among several records, only a name says which is meant.
    budget_.spend(reader.parts.size());
    const auto is_match = [&](const Type* branch) { return matches(*branch); };
    return std::ranges::count_if(reader.parts, is_match) == 1 ? *std::ranges::find_if(reader.parts, is_match) : nullptr;
  }

  void resolve(const Type& reader, const Type& writer) {
    if (writer.kind == Kind::choice) {
      for (const Type* branch : writer.parts) visit(reader, *branch, "");
    } else if (reader.kind == Kind::choice) {
      const Type* branch = branch_for(reader, writer);
      if (branch == nullptr) return object("", "the reader's union has no branch for the writer's ", writer.shown());
      visit(*branch, writer, "");
    } else if (reader.kind != writer.kind ? !promotes(writer.kind, reader.kind) : !names_match(reader, writer)) {
      object("", "the writer's ", writer.shown(), " cannot be read as ", reader.shown());
    } else if (reader.size != writer.size) {
      object("", "the writer's size is ", writer.size, " and the reader's ", reader.size);
    } else if (reader.decimal && writer.decimal && reader.decimal != writer.decimal) {
      object("", "the decimals differ in precision or scale");
    } else if (reader.kind == Kind::array || reader.kind == Kind::map) {
      visit(*reader.parts[0], *writer.parts[0], reader.kind == Kind::array ? "[]" : "{}");
    } else if (reader.kind == Kind::enumeration && !reader.has_default_symbol) {
      budget_.spend(writer.index.size());
      for (const auto& [symbol, place] : writer.index) {
        if (!reader.index.contains(symbol)) object("", "the reader lacks the symbol ", symbol, " and has no default");
      }
    } else if (reader.kind == Kind::record) {
      for (const Field& field : reader.fields) resolve_field(field, writer);
    }
  }

  void resolve_field(const Field& field, const Type& writer) {
    budget_.spend(1 + field.aliases.size());
    auto written = writer.index.find(field.name);
    for (const std::string& alias : field.aliases) {
      if (written == writer.index.end()) written = writer.index.find(alias);
    }
    if (written != writer.index.end()) {
      visit(*field.type, *writer.fields[written->second].type, field.step);
    } else if (field.fallback == nullptr) {
      object(field.step, "the writer lacks this field, and the reader has no default for it");
    } else if (!fits(*field.fallback, *field.type)) {
      object(field.step, "the writer lacks this field, and the reader's default is no ", field.type->shown());
    }
  }

  bool fits(const Json& value, const Type& type) {
    budget_.spend(5);
    const auto [known, fresh] = fitting_.try_emplace({&value, &type}, false);
    if (fresh) known->second = has_type(value, type);
    return known->second;
  }

  bool has_type(const Json& value, const Type& type) {
    const auto is_within = [&]<typename Integer>(Integer most) {
      if (value.is_number_unsigned()) return value.get<std::uint64_t>() <= static_cast<std::uint64_t>(most);
      return value.is_number_integer() && value.get<std::int64_t>() >= std::numeric_limits<Integer>::min();
    };
    switch (type.kind) {
      case Kind::null:
        return value.is_null();
      case Kind::boolean:
        return value.is_boolean();
      case Kind::int32:
        return is_within(std::numeric_limits<std::int32_t>::max());
      case Kind::int64:
        return is_within(std::numeric_limits<std::int64_t>::max());
      case Kind::float32:
      case Kind::float64:
        return value.is_number() || value == "NaN" || value == "Infinity" || value == "-Infinity";
      case Kind::bytes:
      case Kind::string:
      case Kind::fixed:
        return value.is_string();
      case Kind::enumeration:
        return value.is_string() && type.index.contains(value.get_ref<const std::string&>());
      case Kind::array:
      case Kind::map:
        return (type.kind == Kind::array ? value.is_array() : value.is_object()) &&
               std::all_of(value.begin(), value.end(), [&](const Json& item) { return fits(item, *type.parts[0]); });
      case Kind::choice:
        return std::ranges::any_of(type.parts, [&](const Type* branch) { return fits(value, *branch); });
      case Kind::record:
        budget_.spend(type.fields.size());
        return value.is_object() && std::ranges::all_of(type.fields, [&](const Field& field) {
                 const Json* given = member(value, field.name);
                 return given != nullptr ? fits(*given, *field.type) : field.fallback != nullptr;
               });
    }
    return false;
  }

  Budget& budget_;
  RecordNames record_names_;
  std::deque<Pair> pairs_;
  std::size_t current_ = 0;
  std::set<std::pair<const Type*, const Type*>> seen_;
  std::map<std::pair<const Json*, const Type*>, bool> fitting_;
  std::vector<std::string> reasons_;
};

class Avro final : public Parsed {
 public:
  Avro(std::string_view source, std::span<const Import> imports, Budget& budget) {
    TypeReader reader(types_, budget);
    std::set<std::string_view> known;
    for (const Import& import : imports) {
      if (known.insert(import.text).second) reader.read(documents_.emplace_back(read_json(import.text, budget)), "");
    }
    root_ = reader.read(documents_.emplace_back(read_json(source, budget)), "");
    text = without_spaces(source);
    canonical = write_json(documents_.back());
  }

  std::vector<std::string> cannot_read(const Parsed& writer, Budget& budget) const override {
    return Resolution(budget, record_names).run(*root_, *dynamic_cast<const Avro&>(writer).root_);
  }

 private:
  std::deque<Json> documents_;
  std::deque<Type> types_;
  const Type* root_;
};

}  // namespace

std::unique_ptr<Parsed> parse_avro(std::string_view text, std::span<const Import> imports, Budget& budget) {
  return std::make_unique<Avro>(text, imports, budget);
}

}  // namespace braid::schemas
