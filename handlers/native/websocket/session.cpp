#include "native/websocket/session.h"

#include "braid/http_credentials.h"
#include "braid/text.h"

namespace braid::native::websocket {
namespace {

constexpr int kUnauthorized = 401;

int status_for(Errc code) {
  switch (code) {
    case Errc::invalid_argument:
    case Errc::too_large:
    case Errc::unsupported:
      return 400;
    case Errc::denied:
      return 403;
    case Errc::not_found:
      return 404;
    case Errc::busy:
    case Errc::conflict:
    case Errc::fenced:
      return 409;
    case Errc::limit_reached:
      return 429;
    default:
      return 503;
  }
}

// A browser cannot set a header, so the token may be in the query.
Result<Credentials> credentials_in(const HttpRequest& request) {
  constexpr std::string_view kBearer = "Bearer ";
  const auto token = request.query.find("token");
  if (token == request.query.end() || token->second.empty()) return credentials_of(request);
  return Credentials{.secret = token->second.substr(token->second.starts_with(kBearer) ? kBearer.size() : 0),
                     .host = request.peer.host};
}

}  // namespace

void open_topic(Client& client, const TopicName& name, Done<PulsarTopic> done) {
  Result<PulsarTopic> found = find_pulsar_topic(client, name);
  // The clients of a deleted partitioned topic must not bring its partitions back as topics.
  if (!found.is(Errc::not_found) || names_a_partition(name)) return done(std::move(found));
  client.open_topic(pulsar_topic_spec(name), [done = std::move(done)](Result<TopicPtr> made) {
    made ? done(PulsarTopic{*made}) : done(made.error());
  });
}

void Session::open(const HttpRequest& request) {
  transport_.pause_reading();
  Result<Credentials> credentials = credentials_in(request);
  if (!credentials) return refuse(kUnauthorized, credentials.error().message);
  broker_.authenticate(std::move(*credentials), lifetime_.guard([this](Result<Identity> identity) {
    if (identity) return connect(std::move(*identity));
    identity.is(Errc::denied) ? refuse(kUnauthorized, identity.error().message) : fail(identity.error());
  }));
}

void Session::connect(Identity identity) {
  client_ = broker_.connect(std::move(identity), &transport_);
  const Status admitted = client_->admit({"WebSocket", [this](const Error& why) { fail(why); }});
  if (!admitted) return fail(admitted.error());
  open_topic(*client_, localized(topic_name_),
             [this](Result<PulsarTopic> topic) { topic ? attach(std::move(*topic)) : fail(topic.error()); });
}

TopicName Session::localized(TopicName name) const {
  if (name.space == kDefaultNamespace) name.space = client_->identity().space;
  return name;
}

std::size_t Session::on_bytes(std::string_view bytes) {
  ByteReader reader(bytes);
  const std::string_view text = reader.bytes(reader.read<std::uint32_t>());
  return reader.ok() && on_message(text) ? bytes.size() - reader.rest().size() : 0;
}

void Session::opened() {
  open_ = true;
  transport_.resume_reading();
}

void Session::fail(const Error& error) {
  open_ ? transport_.close(error.message) : refuse(status_for(error.code), error.message);
}

void Session::refuse(int status, std::string_view reason) { transport_.close(concat(status, ' ', reason)); }

void Session::send(std::string text) {
  ByteWriter(transport_.output()).write<std::uint32_t>(static_cast<std::uint32_t>(text.size()));
  transport_.send(SharedBytes(std::move(text)));
}

}  // namespace braid::native::websocket
