#include "access/stored_form.h"

#include <algorithm>
#include <stdexcept>

#include "braid/bytes.h"
#include "braid/text.h"

namespace braid::access {
namespace {

constexpr char kVersion = 1;
constexpr std::uint8_t kSuperuserFlag = 1;

void require(bool readable) {
  if (readable) return;
  throw std::runtime_error(
      "the table of users and permissions is damaged or was written by a later release. Nothing was changed; run the "
      "release that wrote it, or restore a good copy");
}

template <typename Enum>
Enum read_enum(ByteReader& reader, Enum last) {
  const auto number = reader.read<std::uint8_t>();
  require(number <= static_cast<std::uint8_t>(last));
  return static_cast<Enum>(number);
}

}  // namespace

const Verifier* Account::verifier(ScramHash hash) const {
  const auto found = std::ranges::find(verifiers, hash, &Verifier::hash);
  return found == verifiers.end() ? nullptr : &*found;
}

std::string secret_key() { return {kSecretRow}; }

std::string user_key(std::string_view name) { return concat(kUserRow, name); }

std::string grant_keys_of(std::string_view user) {
  std::string prefix{kGrantRow};
  ByteWriter(prefix).sized(user);
  return prefix;
}

std::string grant_key(const Grant& grant) {
  std::string key = grant_keys_of(grant.user);
  ByteWriter writer(key);
  writer.sized(grant.space);
  writer.sized(grant.kind);
  writer.write<std::uint8_t>(static_cast<std::uint8_t>(grant.match));
  writer.sized(grant.pattern);
  writer.write<std::uint8_t>(grant.actions);
  writer.write<std::uint8_t>(grant.denies ? 1 : 0);
  writer.sized(grant.origin);
  return key;
}

std::string secret_value(std::string_view secret) { return concat(kVersion, secret); }

std::string grant_value() { return {kVersion}; }

std::string user_value(const Account& account) {
  std::string value{kVersion};
  ByteWriter writer(value);
  writer.write<std::uint8_t>(account.superuser ? kSuperuserFlag : 0);
  writer.sized(account.space);
  writer.sized(account.stamp);
  writer.varint(account.tags.size());
  for (const std::string& tag : account.tags) writer.sized(tag);
  writer.varint(account.verifiers.size());
  for (const Verifier& verifier : account.verifiers) {
    writer.write<std::uint8_t>(static_cast<std::uint8_t>(verifier.hash));
    writer.varint(static_cast<std::uint64_t>(verifier.iterations));
    writer.sized(verifier.salt);
    writer.sized(verifier.stored_key);
    writer.sized(verifier.server_key);
  }
  writer.write<std::uint8_t>(static_cast<std::uint8_t>(account.foreign.kind));
  writer.sized(account.foreign.text);
  writer.sized(account.imported);
  return value;
}

std::string_view read_value(std::string_view value) {
  require(value.starts_with(kVersion));
  return value.substr(1);
}

Account read_account(std::string_view value) {
  ByteReader reader(read_value(value));
  Account account;
  account.superuser = (reader.read<std::uint8_t>() & kSuperuserFlag) != 0;
  account.space = reader.sized();
  account.stamp = reader.sized();
  for (std::uint64_t left = reader.varint(); left > 0 && reader.ok(); --left) account.tags.emplace_back(reader.sized());
  for (std::uint64_t left = reader.varint(); left > 0 && reader.ok(); --left) {
    Verifier& verifier = account.verifiers.emplace_back();
    verifier.hash = read_enum(reader, ScramHash::sha512);
    verifier.iterations = static_cast<std::int32_t>(reader.varint());
    verifier.salt = reader.sized();
    verifier.stored_key = reader.sized();
    verifier.server_key = reader.sized();
  }
  account.foreign.kind = read_enum(reader, ForeignHashKind::mosquitto);
  account.foreign.text = reader.sized();
  account.imported = reader.sized();
  require(reader.ok() && reader.empty());
  return account;
}

Grant read_grant(std::string_view key) {
  require(key.starts_with(kGrantRow));
  ByteReader reader(key.substr(1));
  Grant grant;
  grant.user = reader.sized();
  grant.space = reader.sized();
  grant.kind = reader.sized();
  grant.match = read_enum(reader, Match::filter);
  grant.pattern = reader.sized();
  grant.actions = reader.read<std::uint8_t>();
  grant.denies = reader.read<std::uint8_t>() != 0;
  grant.origin = reader.sized();
  require(reader.ok() && reader.empty());
  return grant;
}

}  // namespace braid::access
