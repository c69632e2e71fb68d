#include "amqp/handshake.h"

#include "amqp/field_table.h"

namespace braid::amqp {
namespace {

constexpr std::string_view kCancelNotify = "consumer_cancel_notify";
constexpr std::string_view kBlocked = "connection.blocked";

// An optional name to act as, the user and the password, with NULs between them.
Credentials read_plain(std::string_view response) {
  const std::size_t first = response.find('\0');
  const std::size_t second = first == std::string_view::npos ? first : response.find('\0', first + 1);
  if (second == std::string_view::npos) refuse(Code::access_refused, "the PLAIN response is malformed");
  return {std::string(response.substr(first + 1, second - first - 1)), std::string(response.substr(second + 1))};
}

Credentials read_amqplain(std::string_view response) {
  const FieldTable table(response);
  const Header* login = table.find("LOGIN");
  const Header* password = table.find("PASSWORD");
  if (login == nullptr || password == nullptr) refuse(Code::access_refused, "AMQPLAIN needs LOGIN and PASSWORD");
  return {std::string(login->value), std::string(password->value)};
}

Credentials read_response(std::string_view mechanism, std::string_view response, bool certified) {
  if (mechanism == "PLAIN") return read_plain(response);
  if (mechanism == "AMQPLAIN") return read_amqplain(response);
  if (mechanism != "EXTERNAL") refuse(Code::command_invalid, "unknown authentication mechanism ", quote(mechanism));
  if (!certified) refuse(Code::access_refused, "EXTERNAL needs a client certificate that names a user");
  return {};
}

bool has_capability(const FieldTable& properties, std::string_view name) {
  const Header* capabilities = properties.find("capabilities");
  if (capabilities == nullptr || capabilities->type != HeaderType::map) return false;
  const Result<std::vector<Header>> members = parse_headers(capabilities->value);
  return members && is_true(find_header(*members, name));
}

}  // namespace

void write_connection_start(std::string& out, const std::string& cluster_name, bool certified) {
  std::string capabilities;
  for (const std::string_view name : std::initializer_list<std::string_view>{
           "publisher_confirms", "basic.nack", kCancelNotify, "exchange_exchange_bindings", "per_consumer_qos",
           "authentication_failure_close", "consumer_priorities", kBlocked, "direct_reply_to"}) {
    append_header(capabilities, {name, HeaderType::boolean, "\x01"});
  }
  std::string properties;
  write_field(properties, {"product", HeaderType::text, "Braid"});
  write_field(properties, {"version", HeaderType::text, BRAID_VERSION});
  write_field(properties, {"cluster_name", HeaderType::text, cluster_name});
  write_field(properties, {"capabilities", HeaderType::map, capabilities});
  Frame(out, 0, Method::connection_start)
      .u8(0)
      .u8(9)
      .long_string(properties)
      .long_string(certified ? "PLAIN AMQPLAIN EXTERNAL" : "PLAIN AMQPLAIN")
      .long_string("en_US")
      .end();
}

StartOk read_start_ok(Fields in, bool certified) {
  const std::string_view properties = in.long_string();
  const std::string_view mechanism = in.short_string();
  const std::string_view response = in.long_string();
  in.short_string();
  in.finish();
  Credentials credentials = read_response(mechanism, response, certified);
  const FieldTable table(properties);
  // Celery raises its prefetch for each task that waits for its time. Unless the server is named
  // RabbitMQ, it does so without `global`, and would stall if that bound only later consumers.
  const Header* product = table.find("product");
  const bool live_prefetch = product != nullptr && product->value == "py-amqp";
  const Header* name = table.find("connection_name");
  if (name == nullptr) name = product;
  return {std::move(credentials),          has_capability(table, kCancelNotify),
          has_capability(table, kBlocked), live_prefetch,
          std::string(properties),         std::string(name != nullptr && is_string(*name) ? name->value : "")};
}

}  // namespace braid::amqp
