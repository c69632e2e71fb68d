#include "native/websocket/routes.h"

#include "native/websocket/consumer.h"
#include "native/websocket/producer.h"

namespace braid::native::websocket {
namespace {

template <typename Parse, typename Make>
void add_route(Broker& broker, std::string path, Parse parse, Make make) {
  const auto accept = [parse, make](const HttpRequest& request, Transport& transport) {
    std::unique_ptr<Session> session = make(transport, *parse(request));
    session->open(request);
    return session;
  };
  const auto refuse = [parse](const HttpRequest& request) -> std::optional<HttpResponse> {
    const auto parsed = parse(request);
    if (parsed) return std::nullopt;
    return HttpResponse{.status = 400, .content_type = "text/plain", .body = parsed.error().message + '\n'};
  };
  broker.add_websocket_route(std::move(path), {.accept = accept, .text_messages = true, .refuse = refuse});
}

}  // namespace

void add_routes(Broker& broker, WriteSettings settings) {
  const auto producer = [&broker, settings](Transport& transport, ProducerRequest request) {
    return make_producer(broker, transport, settings, std::move(request));
  };
  const auto consumer = [&broker](Transport& transport, ConsumerRequest request) {
    return make_consumer(broker, transport, std::move(request));
  };
  add_route(broker, "/ws/v2/producer/{scheme}/{tenant}/{namespace}/{topic}", parse_producer_request, producer);
  add_route(broker, "/ws/v2/reader/{scheme}/{tenant}/{namespace}/{topic}", parse_reader_request, consumer);
  add_route(broker, "/ws/v2/consumer/{scheme}/{tenant}/{namespace}/{topic}/{subscription}", parse_consumer_request,
            consumer);
}

}  // namespace braid::native::websocket
