#include "testkit/memory_transport.h"

#include "broker/tests/harness.h"

namespace braid::broker_tests {
namespace {

// Echoes one byte per call, and closes at a full stop.
class Echo final : public Connection {
 public:
  explicit Echo(Transport& transport) : transport_(transport) {}

  std::size_t on_bytes(std::string_view bytes) override {
    std::string& output = transport_.output();
    if (bytes.front() == '.') transport_.close("");
    output += bytes.front();
    return 1;
  }

 private:
  Transport& transport_;
};

class EchoHandler final : public Handler {
 public:
  std::unique_ptr<Connection> accept(Transport& transport) override { return std::make_unique<Echo>(transport); }
};

TEST(MemoryTransports, OfferWhileThereIsProgressAndDropOutputAfterTheClose) {
  Probe probe;
  TestBroker broker({.plugins = {Probe::plugin()}});
  EchoHandler handler;
  testing::MemoryTransport transport(probe.on(0).loop(), {});
  transport.open([&handler](Transport& opened) { return handler.accept(opened); });
  transport.receive("abc.def");
  broker.run();
  EXPECT_TRUE(transport.closed());
  EXPECT_EQ(transport.take_output(), "abc");
}

}  // namespace
}  // namespace braid::broker_tests
