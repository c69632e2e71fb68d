#include <gtest/gtest.h>
#include <malloc.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <csignal>
#include <deque>

#include "braid/text.h"
#include "net/tls_context.h"
#include "net_tests/client_socket.h"
#include "net_tests/loopback_server.h"

namespace braid::net {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMiB = 1 << 20;

template <typename Write>
std::string written_by(Write write) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> memory(BIO_new(BIO_s_mem()), BIO_free);
  write(memory.get());
  char* data = nullptr;
  const auto size = static_cast<std::size_t>(BIO_get_mem_data(memory.get(), &data));
  return {data, size};
}

// A fresh key, and a certificate that it signs itself.
struct Identity {
  Identity() {
    const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> pair(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
                                                                   EVP_PKEY_free);
    const std::unique_ptr<X509, decltype(&X509_free)> made(X509_new(), X509_free);
    X509_gmtime_adj(X509_getm_notBefore(made.get()), 0);
    X509_gmtime_adj(X509_getm_notAfter(made.get()), 3600);
    X509_set_pubkey(made.get(), pair.get());
    X509_sign(made.get(), pair.get(), EVP_sha256());
    certificate = written_by([&](BIO* out) { PEM_write_bio_X509(out, made.get()); });
    key =
        written_by([&](BIO* out) { PEM_write_bio_PrivateKey(out, pair.get(), nullptr, nullptr, 0, nullptr, nullptr); });
  }

  std::string certificate;
  std::string key;
};

// A blocking client that trusts any server.
class TlsClient {
 public:
  explicit TlsClient(const Endpoint& server, int version = TLS1_3_VERSION, std::string_view preamble = "")
      : socket(server) {
    static SSL_CTX* const context = SSL_CTX_new(TLS_client_method());
    std::signal(SIGPIPE, SIG_IGN);
    socket.send(preamble);
    session.reset(SSL_new(context));
    SSL_set_max_proto_version(session.get(), version);
    SSL_set_fd(session.get(), socket.descriptor());
    if (SSL_connect(session.get()) != 1) throw std::runtime_error(take_tls_error());
  }

  void send(std::string_view bytes) const {
    ASSERT_GT(SSL_write(session.get(), bytes.data(), static_cast<int>(bytes.size())), 0);
  }

  // Less only if the session ends.
  std::string receive(std::size_t size) const {
    std::string bytes(size, '\0');
    std::size_t total = 0;
    for (std::size_t got = 0; total < size && SSL_read_ex(session.get(), &bytes[total], size - total, &got) == 1;)
      total += got;
    return bytes.substr(0, total);
  }

  bool gets_close_notify() const {
    return receive(1).empty() && (SSL_get_shutdown(session.get()) & SSL_RECEIVED_SHUTDOWN) != 0;
  }

  ClientSocket socket;
  TlsSession session;
};

// A server whose connections give each line to on_line. All its state belongs to the loop.
class TlsTest : public ::testing::TestWithParam<int> {
 protected:
  class LineConnection final : public Connection {
   public:
    LineConnection(TlsTest& test, Transport& transport) : test_(test), transport_(transport) {}
    ~LineConnection() override { ++test_.destroyed; }

    std::size_t on_bytes(std::string_view bytes) override {
      const std::string_view line = bytes.substr(0, bytes.find('\n') + 1);
      if (line.empty()) return 0;
      ++test_.lines;
      test_.on_line(transport_, line);
      return line.size();
    }

   private:
    TlsTest& test_;
    Transport& transport_;
  };

  const Endpoint& start(TransportLimits limits = {}, bool proxy_protocol = false) {
    const auto accept = [this](std::size_t, Transport& transport) {
      latest = &transport;
      return std::make_unique<LineConnection>(*this, transport);
    };
    const Identity identity;
    server.emplace(Service{
        .name = "test",
        .accept = accept,
        .limits = limits,
        .proxy_protocol = proxy_protocol,
        .tls = [context = *TlsContext::create({"c", identity.certificate}, {"k", identity.key})] { return context; }});
    return server->address();
  }

  std::function<void(Transport&, std::string_view)> on_line = [](Transport& transport, std::string_view line) {
    transport.output() += line;
  };
  Transport* latest = nullptr;
  int lines = 0;
  int destroyed = 0;
  std::optional<LoopbackServer> server;
};

INSTANTIATE_TEST_SUITE_P(Versions, TlsTest, ::testing::Values(TLS1_2_VERSION, TLS1_3_VERSION));

TEST_P(TlsTest, AnswersAllThatCameBeforeACloseNotifyAndThenSendsItsOwn) {
  const TlsClient client(start(), GetParam());
  EXPECT_EQ(SSL_version(client.session.get()), GetParam());
  client.send("one\ntw");
  client.send("o\n");
  SSL_shutdown(client.session.get());
  EXPECT_EQ(client.receive(8), "one\ntwo\n");
  EXPECT_TRUE(client.gets_close_notify());
  EXPECT_EQ(client.socket.receive_all(), "");
}

TEST_P(TlsTest, SendsMixedPiecesInOrderToASlowReaderAndEndsCleanly) {
  std::string source;
  while (source.size() < 200'000) source += concat(source.size(), ' ');
  const SharedBytes shared(source);
  std::string expected;
  on_line = [&](Transport& transport, std::string_view) {
    for (std::size_t i = 0; i < 300; ++i) {
      const std::string_view part = shared.view().substr(i, i * i * 997 % 150'000);
      transport.output() += concat('<', i, '>');
      transport.send(shared.slice(part));
      expected += concat('<', i, '>', part);
    }
    transport.close("");
  };
  const TlsClient client(start(), GetParam());
  client.send("go\n");
  server->wait_until([this] { return destroyed == 1; });
  server->take_turns();
  EXPECT_TRUE(client.receive(expected.size()) == expected);
  EXPECT_TRUE(client.gets_close_notify());
}

TEST_P(TlsTest, CarriesLinesLargerThanTheReadBufferBothWays) {
  const TlsClient client(start(), GetParam());
  for (const std::size_t size : {SharedBuffers::kReadBytes - 1, SharedBuffers::kReadBytes, 16 * kMiB}) {
    const std::string line = std::string(size, 'x') + '\n';
    client.send(line);
    EXPECT_TRUE(client.receive(line.size()) == line) << size;
  }
}

TEST_P(TlsTest, OffersAllThatAPeerSentBeforeItVanished) {
  on_line = [this](Transport& transport, std::string_view line) {
    if (lines == 1) transport.pause_reading();
    transport.output() += line;
  };
  {
    const TlsClient client(start(), GetParam());
    client.send("1\n2\n");
    EXPECT_EQ(client.receive(2), "1\n");
    client.send("3\n");
  }
  server->take_turns();
  server->loop().call([this] { latest->resume_reading(); });
  server->wait_until([this] { return destroyed == 1; });
  EXPECT_EQ(lines, 3);
}

TEST_P(TlsTest, StartsAfterTheProxyHeader) {
  on_line = [](Transport& transport, std::string_view) { transport.output() += transport.peer().host; };
  const TlsClient client(start({}, true), GetParam(), "PROXY TCP4 192.0.2.7 192.0.2.1 40000 8883\r\n");
  client.send("who\n");
  EXPECT_EQ(client.receive(9), "192.0.2.7");
}

TEST_P(TlsTest, ClosesOnARecordThatWasTamperedWith) {
  const TlsClient client(start(), GetParam());
  client.socket.send(std::string("\x17\x03\x03\x00\x20", 5) + std::string(32, '\n'));
  EXPECT_EQ(client.receive(1), "");
  server->wait_until([this] { return destroyed == 1; });
  EXPECT_EQ(lines, 0);
}

TEST_P(TlsTest, AnIdleConnectionKeepsNoRecordBuffers) {
  start();
  std::deque<TlsClient> clients;
  const auto heap_with_clients = [&](std::size_t count) {
    while (clients.size() < count) {
      TlsClient& client = clients.emplace_back(server->address(), GetParam());
      client.send("a\n");
      EXPECT_EQ(client.receive(2), "a\n");
      client.session.reset();  // Only the server's memory is to count.
    }
    server->take_turns();
    return mallinfo2().uordblks;
  };
  const std::size_t before = heap_with_clients(10);
  EXPECT_LT(heap_with_clients(110), before + std::size_t{100} * 24 * 1024);
}

TEST_F(TlsTest, GivesNoConnectionToPlaintextOrAStalledHandshake) {
  start({.tls_timeout = 50ms});
  for (const char* bytes : {"", "\x16\x03\x01", "A"}) {
    const ClientSocket client(server->address());
    client.send(bytes);
    EXPECT_EQ(client.receive_all(), "");
  }
  server->loop().call([this] { EXPECT_EQ(latest, nullptr); });
}

}  // namespace
}  // namespace braid::net
