#pragma once
#include <string>

#include "arguments.h"
#include "http/http_client.h"

// Where the broker is and who calls it, from the options or else the environment.
namespace braid::cli {

// With its scheme, and without a last slash.
std::string broker_url(const Arguments& arguments);
// With `may_ask`, a missing password is asked for on the terminal.
HttpOptions connection_options(const Arguments& arguments, const std::string& url, bool may_ask);

}  // namespace braid::cli
