#include "login.h"

#include <algorithm>

#include "braid/text.h"
#include "failure.h"
#include "input.h"
#include "terminal.h"

namespace braid::cli {
namespace {

bool is_loopback(std::string_view url) {
  const std::string_view host = url.substr(url.find("://") + 3);
  const std::string_view name = host.substr(0, host.find_first_of(":/"));
  return name == "localhost" || host.starts_with("[::1]") ||
         (name.starts_with("127.") && name.find_first_not_of("0123456789.") == std::string_view::npos);
}

std::string secret_in_environment(const char* variable, const char* file_variable) {
  const std::string secret = environment_variable(variable);
  const std::string file = environment_variable(file_variable);
  if (!secret.empty() && !file.empty()) {
    throw Failure(Exit::usage, concat("both ", variable, " and ", file_variable, " are set; unset one"));
  }
  return file.empty() ? secret : read_secret(file);
}

std::string bearer(std::string token) {
  std::erase(token, ' ');
  if (!std::ranges::all_of(token, [](char each) { return each > ' ' && each <= '~'; })) {
    throw Failure(Exit::usage, "the token has characters that no JWT has; make one with braid tokens create");
  }
  return "Bearer " + token;
}

std::string password_of(const std::string& user, const Arguments& arguments, bool may_ask) {
  if (arguments.has("--password-file")) return read_secret(arguments.text("--password-file"));
  // The environment's password is for the environment's user.
  const std::string usual = environment_variable("BRAID_USER");
  if (usual.empty() || usual == user) {
    std::string password = secret_in_environment("BRAID_PASSWORD", "BRAID_PASSWORD_FILE");
    if (!password.empty()) return password;
  }
  if (may_ask && can_ask()) return ask_secret(concat("Password of ", user));
  throw Failure(Exit::usage, concat("there is no password for ", quote(user),
                                    ", and no terminal to ask on; give --password-file or BRAID_PASSWORD_FILE"));
}

std::string authorization(const Arguments& arguments, bool may_ask) {
  arguments.allow_one_of({"--token-file", "--user"});
  arguments.allow_one_of({"--token-file", "--password-file"});
  if (arguments.has("--token-file")) return bearer(read_secret(arguments.text("--token-file")));
  if (!arguments.has("--user") && !arguments.has("--password-file")) {
    const std::string token = secret_in_environment("BRAID_TOKEN", "BRAID_TOKEN_FILE");
    if (!token.empty()) return bearer(token);
  }
  const std::string user = arguments.text_or_variable("--user", "BRAID_USER");
  if (user.empty() && arguments.has("--password-file")) {
    throw Failure(Exit::usage,
                  "--password-file is for logging in, and needs --user; a new password is read from stdin");
  }
  if (user.empty()) return {};
  if (user.find(':') != std::string::npos) {
    throw Failure(Exit::usage,
                  "HTTP cannot log in a name with a colon by password; give the name alone, or use --token-file");
  }
  return "Basic " + to_base64(concat(user, ':', password_of(user, arguments, may_ask)));
}

}  // namespace

std::string broker_url(const Arguments& arguments) {
  std::string url = arguments.text_or_variable("--url", "BRAID_URL");
  if (url.empty() && arguments.has("--url")) throw Failure(Exit::usage, "--url is empty");
  if (url.empty()) return "http://127.0.0.1:8080";
  if (url.find('@') != std::string::npos) {
    throw Failure(Exit::usage, "the URL may hold no user or password; use --user and --password-file");
  }
  if (url.find("://") == std::string::npos) url = "http://" + url;
  if ((!url.starts_with("http://") && !url.starts_with("https://")) || url.find_first_of("?#") != std::string::npos ||
      url.ends_with("://")) {
    throw Failure(
        Exit::usage,
        concat(quote(url), " is not the broker's HTTP listener; write http://HOST:PORT or https://HOST:PORT"));
  }
  return url.ends_with('/') ? url.substr(0, url.size() - 1) : url;
}

HttpOptions connection_options(const Arguments& arguments, const std::string& url, bool may_ask) {
  return {.authorization = authorization(arguments, may_ask),
          .ca_file = arguments.text_or_variable("--tls-ca", "BRAID_TLS_CA"),
          .certificate_file = arguments.text_or_variable("--tls-cert", "BRAID_TLS_CERT"),
          .key_file = arguments.text_or_variable("--tls-key", "BRAID_TLS_KEY"),
          .direct = is_loopback(url)};
}

}  // namespace braid::cli
