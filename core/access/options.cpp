#include "access/options.h"

#include "access/realm.h"
#include "access/stored_form.h"
#include "braid/plugin.h"
#include "braid/text.h"

namespace braid::access {
namespace {

constexpr std::int64_t kMaxIterations = 1'000'000;
constexpr std::size_t kMinTokenSecretBytes = 32;

// Pulsar's settings spell a key's bytes as a data URL.
std::string read_key(Settings& settings, std::string_view key) {
  std::string text = settings.text(key, "");
  for (const std::string_view scheme : {"data:;base64,", "data:base64,"}) {
    if (!text.starts_with(scheme)) continue;
    const std::optional<std::string> bytes = from_base64(text.substr(scheme.size()));
    if (!bytes || bytes->empty()) settings.reject(key, "what follows the comma is not base64");
    return bytes.value_or("");
  }
  return text;
}

OutsideIssuer read_issuer(Settings& settings) {
  OutsideIssuer issuer{.secret = read_key(settings, "auth.token_secret"),
                       .name = settings.text("auth.token_issuer", ""),
                       .audience = settings.text("auth.token_audience", ""),
                       .subject_claim = settings.text("auth.token_subject_claim", "sub")};
  if (!issuer.secret.empty() && issuer.secret.size() < kMinTokenSecretBytes) {
    settings.reject("auth.token_secret", concat("it needs at least ", kMinTokenSecretBytes, " bytes"));
  }
  if (issuer.secret.find("-----BEGIN") != std::string::npos) {
    settings.reject("auth.token_secret", "this is a PEM key; a public one belongs in auth.token_public_key");
  }
  if (issuer.subject_claim.empty()) settings.reject("auth.token_subject_claim", "it must name a claim");
  if (const std::string text = read_key(settings, "auth.token_public_key"); !text.empty()) {
    Result<std::vector<std::string>> keys = read_public_keys(text);
    if (!keys) settings.reject("auth.token_public_key", keys.error().message);
    if (keys) issuer.public_keys = std::move(*keys);
  }
  return issuer;
}

void read_superuser(Settings& settings, Options& options) {
  const std::string name = settings.text("auth.superuser", "");
  const std::string password = settings.text("auth.superuser_password", "");
  if (name.empty() && password.empty()) return;
  if (name.empty()) return settings.reject("auth.superuser", "auth.superuser_password is set, so name its user");
  if (password.empty()) return settings.reject("auth.superuser", "set auth.superuser_password too");
  if (const Status valid = validate(UserChange{.name = name, .superuser = true, .password = password}); !valid) {
    return settings.reject("auth.superuser", valid.error().message);
  }
  options.superuser = name;
  // The stamp is the same at the next start, so tokens last until the password changes.
  options.superuser_account = user_value({.superuser = true,
                                          .stamp = digest(Digest::sha256, password),
                                          .verifiers = make_verifiers(password, options.iterations)});
}

}  // namespace

std::shared_ptr<const Options> read_options(Settings& settings) {
  auto options = std::make_shared<Options>();
  options->allow_anonymous = settings.flag("allow_anonymous", false);
  options->allow_unlisted = settings.flag("auth.allow_unlisted", false);
  options->iterations = static_cast<std::int32_t>(
      settings.integer("auth.password_iterations", kMinIterations, kMinIterations, kMaxIterations));
  options->outside = read_issuer(settings);
  options->hash_on_shards = settings.flag("testing.hash_on_shards", false);
  options->process_key = random_bytes(32);
  read_superuser(settings, *options);
  return options;
}

}  // namespace braid::access
