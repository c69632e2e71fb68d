#include "avro_inlining.h"

#include <algorithm>
#include <array>
#include <deque>
#include <nlohmann/json.hpp>
#include <set>

#include "braid/text.h"

namespace braid {
namespace {

using Json = nlohmann::json;

constexpr int kMaxTypeDepth = 256;
constexpr std::array<std::string_view, 8> kPrimitives{"null",  "boolean", "int",   "long",
                                                      "float", "double",  "bytes", "string"};

bool is_named(const std::string& kind) {
  return kind == "record" || kind == "error" || kind == "enum" || kind == "fixed";
}

std::string space_of(const std::string& name) {
  const std::size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : name.substr(0, dot);
}

std::string qualified(const std::string& name, const std::string& space) {
  if (name.starts_with('.')) return name.substr(1);
  return space.empty() || name.find('.') != std::string::npos ? name : concat(space, '.', name);
}

// The store has checked every text, and bounds their sizes and nesting. Failures are thrown as Error.
class Inliner {
 public:
  Inliner(const Schemas& schemas, const Schema& root) : schemas_(schemas), space_(root.space) { load(root); }

  std::string text() {
    Json& root = documents_.back();
    expand(root, "", 0);
    return root.dump();
  }

 private:
  // As in the store, where two references have one name, the first counts.
  void load(const Schema& schema) {
    for (const SchemaReference& reference : schema.references) {
      if (!loaded_.insert(reference.name).second) continue;
      const Result<SchemaVersionPtr> target =
          schemas_.version({space_, reference.subject}, reference.version, Deleted::shown);
      if (!target) throw Error{target.error().code, target.error().message};
      load(*(*target)->schema);
    }
    extract(documents_.emplace_back(Json::parse(schema.text)), "");
  }

  template <typename Visit>
  static void visit_members(Json& type, Visit visit) {
    if (type.is_array()) {
      for (Json& branch : type) visit(branch);
    } else if (const auto& kind = type["type"].get_ref<const std::string&>(); kind == "array" || kind == "map") {
      visit(type[kind == "array" ? "items" : "values"]);
    } else if (kind == "record" || kind == "error") {
      for (Json& field : type["fields"]) visit(field["type"]);
    } else if (!is_named(kind) && std::ranges::find(kPrimitives, kind) == kPrimitives.end()) {
      type = std::string(kind);
      visit(type);
    }
  }

  // Moves each definition to definitions_, and leaves its name.
  void extract(Json& type, const std::string& space) {
    if (type.is_string()) return;
    if (!type.is_object() || !is_named(type["type"])) {
      return visit_members(type, [&](Json& member) { extract(member, space); });
    }
    const std::string name = qualified(type["name"], type["namespace"].is_string() ? type["namespace"] : Json(space));
    type["name"] = name.substr(name.rfind('.') + 1);
    type["namespace"] = space_of(name);
    visit_members(type, [&](Json& member) { extract(member, space_of(name)); });
    definitions_.emplace(name, std::move(type));
    type = '.' + name;
  }

  // Moves each definition back, to where its name first comes.
  void expand(Json& type, std::string space, int depth) {
    if (depth > kMaxTypeDepth) {
      throw Error{Errc::too_large, concat("with its references, the schema has types over ", kMaxTypeDepth, " deep")};
    }
    if (type.is_string()) {
      const std::string spelt = type;
      if (std::ranges::find(kPrimitives, spelt) != kPrimitives.end()) return;
      auto found = definitions_.find(qualified(spelt, space));
      if (found == definitions_.end()) found = definitions_.find(spelt);
      if (found == definitions_.end()) return;
      if (found->second.is_null()) {
        type = found->first;
        return;
      }
      type = std::exchange(found->second, nullptr);
      space = space_of(found->first);
    }
    visit_members(type, [&](Json& member) { expand(member, space, depth + 1); });
  }

  const Schemas& schemas_;
  std::string space_;
  std::set<std::string> loaded_;
  std::deque<Json> documents_;               // The root is last.
  std::map<std::string, Json> definitions_;  // By full name. Null once it has been written.
};

}  // namespace

Result<std::string> inline_avro_references(const Schemas& schemas, const Schema& schema) {
  try {
    return Inliner(schemas, schema).text();
  } catch (const Error& error) {
    return error;
  } catch (const Json::exception& failure) {
    return Error{Errc::corrupt, concat("schema ", schema.id, " or a reference of it is not Avro: ", failure.what())};
  }
}

}  // namespace braid
