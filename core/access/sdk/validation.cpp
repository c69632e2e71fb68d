#include <algorithm>

#include "braid/pattern.h"
#include "braid/subject.h"
#include "braid/text.h"
#include "braid/topic.h"
#include "braid/users.h"
#include "foreign_hash.h"
#include "vocabulary.h"

namespace braid {
namespace {

constexpr std::size_t kMaxTags = 32;
constexpr std::size_t kMaxTagBytes = 255;
constexpr std::size_t kMaxSaltBytes = 256;
constexpr std::size_t kMaxKindBytes = 300;
constexpr std::size_t kMaxPatternBytes = 4096;
constexpr std::size_t kMaxOriginBytes = 8192;

template <typename... Parts>
Error invalid(const Parts&... parts) {
  return {Errc::invalid_argument, concat(parts...)};
}

bool is_printable(std::string_view text) {
  return is_utf8(text) && std::ranges::none_of(text, [](unsigned char byte) { return byte < 0x20 || byte == 0x7f; });
}

Status check_name(std::string_view name) {
  if (!name.empty() && name.size() <= kMaxUserNameBytes && is_printable(name) && name != kEveryUser) return {};
  return invalid(quote(name), " is no name for a user: that is 1 to ", kMaxUserNameBytes,
                 " bytes of UTF-8 with no control characters, other than \"*\"");
}

Status check_scram(const SaltedPassword& given) {
  if (given.iterations < kMinIterations) return invalid("SCRAM needs at least ", kMinIterations, " iterations");
  if (given.salt.empty() || given.salt.size() > kMaxSaltBytes) {
    return invalid("a salt needs 1 to ", kMaxSaltBytes, " bytes");
  }
  const std::size_t size = given.hash == ScramHash::sha256 ? 32 : 64;
  if (given.salted_password.size() != size) return invalid("the salted password must have ", size, " bytes");
  return {};
}

Status check_credentials(const UserChange& change) {
  if (change.password && change.foreign_hash) return invalid("give a password or its hash, not both");
  if (change.password && change.password->size() > kMaxPasswordBytes) {
    return invalid("a password may have ", kMaxPasswordBytes, " bytes");
  }
  if (change.foreign_hash) {
    if (const Result<access::HashParts> parts = access::parse_hash(*change.foreign_hash); !parts) return parts.error();
  }
  for (const SaltedPassword& given : change.set_scram) {
    if (Status valid = check_scram(given); !valid) return valid;
  }
  const bool has_secret = !change.password.value_or("").empty() || change.foreign_hash || !change.set_scram.empty();
  if (change.name == kAnonymousUser && (has_secret || change.superuser.value_or(false))) {
    return invalid("this name stands for clients that do not log in, so it cannot have a password or be a superuser");
  }
  return {};
}

Status check_details(const UserChange& change) {
  if (change.space && !change.space->empty() && !is_namespace_name(*change.space)) {
    return invalid(quote(*change.space), " is no name for a namespace; write TENANT/NAME");
  }
  const auto is_tag = [](const std::string& tag) { return tag.size() <= kMaxTagBytes && is_printable(tag); };
  if (change.tags && (change.tags->size() > kMaxTags || !std::ranges::all_of(*change.tags, is_tag))) {
    return invalid("a user may have ", kMaxTags, " tags, each of up to ", kMaxTagBytes, " printable bytes");
  }
  return check_credentials(change);
}

bool is_scope(const std::string& space) {
  if (space.ends_with("/*")) return is_namespace_name(space.substr(0, space.size() - 1) + 'x');
  return space == "*" || is_namespace_name(space);
}

Status check_kind(const Grant& grant) {
  const std::string_view word = std::string_view(grant.kind).substr(0, grant.kind.find(':'));
  if (grant.kind.size() > kMaxKindBytes || !is_printable(grant.kind) ||
      word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string_view::npos) {
    return invalid(quote(grant.kind), " is no kind of resource, such as \"topic\", \"subject\" or \"group\"");
  }
  if (grant.kind == access::kQueue) return invalid("a queue has the permissions of its topic: use the kind \"topic\"");
  if (grant.kind == access::kPersonal) return invalid("a user's own topics need no permission");
  if (grant.kind == access::kFilter || grant.kind == access::kWholeFilter) {
    return invalid("for MQTT's filters, use the kind \"subject\"");
  }
  if (grant.kind == access::kTenant) return invalid("for all of a tenant, use no kind and the namespace TENANT/*");
  if (grant.kind == access::kBroker && grant.space != "*") return invalid("the kind \"broker\" needs the namespace *");
  return {};
}

Status check_pattern(const Grant& grant) {
  if (grant.kind.empty() && !grant.pattern.empty()) return invalid("a pattern needs a kind, such as \"topic\"");
  if (grant.pattern.size() > kMaxPatternBytes) return invalid("a pattern may have ", kMaxPatternBytes, " bytes");
  if (access::is_nameless(grant.kind)) return {};
  if (grant.pattern.empty()) return invalid("the kind ", quote(grant.kind), " needs a pattern");
  if (grant.kind == access::kSubject) {
    if (grant.match == Match::filter ? is_filter(grant.pattern)
                                     : grant.match == Match::exact && is_subject(grant.pattern)) {
      return {};
    }
    return invalid(quote(grant.pattern), " cannot match subjects: that takes a filter, in which + and a last # each",
                   " stand alone between slashes");
  }
  if (grant.match == Match::filter) return invalid("a filter needs the kind \"subject\"");
  if (grant.match != Match::regex) return {};
  // By itself first: inside the wrapping, a stray bracket could pass.
  Result<Pattern> compiled = Pattern::compile(grant.pattern);
  if (compiled) compiled = Pattern::compile(access::found_anywhere(grant.pattern));
  return compiled ? Status() : compiled.error();
}

}  // namespace

Status validate(const UserChange& change) {
  if (Status valid = check_name(change.name); !valid) return valid;
  const Status valid = check_details(change);
  return valid ? valid : invalid("user ", quote(change.name), ": ", valid.error().message);
}

Status validate(const Grant& grant) {
  if (grant.user != kEveryUser) {
    if (Status valid = check_name(grant.user); !valid) return valid;
  }
  if (!is_scope(grant.space)) return invalid(quote(grant.space), " is not TENANT/NAME, TENANT/* or *");
  if (grant.actions == 0 || (grant.actions & ~access::kAllActions) != 0) return invalid("a permission needs an action");
  if (grant.match > Match::filter) return invalid("there is no such way to match");
  if (grant.origin.size() > kMaxOriginBytes) return invalid("an origin may have ", kMaxOriginBytes, " bytes");
  if (Status valid = check_kind(grant); !valid) return valid;
  return check_pattern(grant);
}

}  // namespace braid
