#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "braid/text.h"
#include "broker_process.h"
#include "net/endpoint.h"
#include "net_tests/client_socket.h"

namespace braid {
namespace {

namespace fs = std::filesystem;
using net::ClientSocket;
using Texts = std::vector<std::string>;

bool contains(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

std::string ask(const ClientSocket& probe) {
  probe.send("?");
  return probe.receive_through("\n");
}

std::string http_get(const Endpoint& server, std::string_view path) {
  const ClientSocket client(server);
  client.send(concat("GET ", path, " HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n"));
  return client.receive_all();
}

class ServeTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(directory.data()), nullptr); }

  void TearDown() override {
    broker.reset();
    fs::remove_all(directory);
  }

  std::string path(std::string_view name) const { return concat(directory, '/', name); }

  // The probe and admin handlers on free ports; `more` overrides that.
  Texts serve_arguments(std::string_view ready_file, const Texts& more) const {
    Texts arguments{"serve", "--data-dir", path("data"), "--ready-file", path(ready_file)};
    for (const std::string& setting :
         Texts{"handlers=probe,admin", "probe.listen=127.0.0.1:0", "http.listen=127.0.0.1:0", "shards=2",
               concat("plugin_dirs=['", directory, "','" PROBE_DIRECTORY "']")}) {
      arguments.insert(arguments.end(), {"--set", setting});
    }
    arguments.insert(arguments.end(), more.begin(), more.end());
    return arguments;
  }

  void start(const Texts& more = {}, const Texts& environment = {}) {
    broker.emplace(path("output"), serve_arguments("ready.json", more), environment);
    wait_until([&] { return fs::exists(path("ready.json")) || !broker->running(); });
    if (!broker->running()) throw std::runtime_error(broker->output());
    addresses = nlohmann::json::parse(read_file(path("ready.json"))).get<decltype(addresses)>();
  }

  Endpoint address(const std::string& listener) const { return net::parse_endpoint(addresses.at(listener)).value(); }

  // Start-up must fail with one line that holds every one of `parts`, and leave nothing behind.
  void expect_refusal(const Texts& more, const Texts& parts, const Texts& environment = {}) {
    std::ofstream(path("stale.json")) << "{}";
    const bool had_data = fs::exists(path("data"));
    BrokerProcess refused(path("refusal"), serve_arguments("stale.json", more), environment);
    EXPECT_EQ(refused.wait(), 1);
    const std::string output = refused.output();
    EXPECT_EQ(output.find('\n'), output.size() - 1) << output;
    for (const std::string& part : parts) EXPECT_TRUE(contains(output, part)) << part << " is not in " << output;
    EXPECT_FALSE(fs::exists(path("stale.json"))) << output;
    EXPECT_EQ(fs::exists(path("data")), had_data) << output;
  }

  std::string directory = ::testing::TempDir() + "braid-serve-XXXXXX";
  std::optional<BrokerProcess> broker;
  std::map<std::string, std::string> addresses;
};

TEST_F(ServeTest, PrintsItsVersionAndHelp) {
  BrokerProcess version(path("version"), {"--version"});
  EXPECT_EQ(version.wait(), 0);
  EXPECT_EQ(version.output(), "braid " BRAID_VERSION "\n");
  BrokerProcess help(path("help"), {"serve", "--help"});
  EXPECT_EQ(help.wait(), 0);
  EXPECT_TRUE(contains(help.output(), "--ready-file FILE"));
  BrokerProcess misspelt(path("misspelt"), {"serve", "--datadir"});
  EXPECT_EQ(misspelt.wait(), 2);
  EXPECT_TRUE(contains(misspelt.output(), "--datadir; did you mean --data-dir? See braid serve --help\n"))
      << misspelt.output();
}

TEST_F(ServeTest, AnswersAtTheAddressesInTheReadyFile) {
  start();
  EXPECT_EQ(addresses.size(), 2);
  EXPECT_TRUE(ask(ClientSocket(address("probe"))).starts_with(addresses["probe"] + " public/default "));
  for (const char* route : {"/admin/v2/brokers/health", "/health"}) {
    const std::string reply = http_get(address("http"), route);
    EXPECT_TRUE(reply.starts_with("HTTP/1.1 200 OK\r\n") && contains(reply, "Content-Type: text/plain\r\n") &&
                reply.ends_with("\r\n\r\nok"))
        << reply;
  }
  EXPECT_TRUE(http_get(address("http"), "/nothing").starts_with("HTTP/1.1 404 "));
}

TEST_F(ServeTest, TakesSettingsFromAFileTheEnvironmentAndFlags) {
  std::ofstream(path("braid.toml")) << "kafka.anything = 1\n[probe]\nnamespace = 'from/file'\nadvertise = 'inside'\n"
                                       "[probe.listeners.outside]\nlisten = 'localhost:0'\nadvertise = 'outside:7'\n";
  start({"--config", path("braid.toml"), "--set", "http.listen=off"},
        {"BRAID_PROBE_NAMESPACE=from/variable", "BRAID_PROBE_LISTEN=overridden", "BRAID_PORT=tcp://10.0.0.1:9092"});
  EXPECT_FALSE(addresses.contains("http"));
  EXPECT_TRUE(
      ask(ClientSocket(address("probe"))).starts_with(concat("inside:", address("probe").port, " from/variable ")));
  EXPECT_TRUE(ask(ClientSocket(address("probe.outside"))).starts_with("outside:7 from/variable "));
}

TEST_F(ServeTest, StopsCleanlyOnASignalAndStartsAgainWithItsData) {
  const Texts fixed_address{"--set", "probe.advertise=host:1"};
  Texts answers;
  for (const int signal : {SIGTERM, SIGINT}) {
    start(fixed_address);
    const ClientSocket client(address("probe"));
    answers.push_back(ask(client));
    EXPECT_EQ(broker->stop(signal), 0) << broker->output();
    EXPECT_EQ(client.receive_all(), "");
    EXPECT_FALSE(fs::exists(path("ready.json")));
  }
  EXPECT_EQ(answers[0], answers[1]);  // They hold the cluster's id.
}

TEST_F(ServeTest, BadBytesCloseOnlyTheirConnection) {
  start();
  const ClientSocket bystander(address("probe"));
  for (const char* listener : {"probe", "http"}) {
    const ClientSocket vandal(address(listener));
    vandal.send(std::string(1000, '\xff'));
    EXPECT_NO_THROW(vandal.receive_all());
  }
  EXPECT_NE(ask(bystander), "");
  EXPECT_TRUE(http_get(address("http"), "/health").ends_with("ok"));
}

TEST_F(ServeTest, WarnsAboutUnsyncedStorageAtEveryLogLevel) {
  start({"--set", "storage.sync=false", "--set", "log.level=error"});
  EXPECT_EQ(broker->stop(SIGTERM), 0);
  EXPECT_TRUE(contains(broker->output(), "storage.sync=false"));
  EXPECT_FALSE(contains(broker->output(), "listens on"));
}

TEST_F(ServeTest, KeepsValuesFromFilesOutOfItsLogAndItsErrors) {
  std::ofstream(path("password")) << "open \"sesame\"\n";
  start({}, {"BRAID_PROBE_PASSWORD_FILE=" + path("password")});
  EXPECT_TRUE(contains(broker->output(), R"(carelessly logging <hidden> and "<hidden>")")) << broker->output();

  std::ofstream(path("directory")) << path("password/sesame");
  BrokerProcess refused(path("refusal"), {"serve", "--set", "handlers=[]", "--set", "http.listen=off", "--set",
                                          "data_dir.file=" + path("directory")});
  EXPECT_EQ(refused.wait(), 1);
  EXPECT_TRUE(contains(refused.output(), "<hidden>")) << refused.output();
  EXPECT_FALSE(contains(broker->output() + refused.output(), "sesame"));
}

TEST_F(ServeTest, TakesTheProxyProtocolOnTheListenersThatAskForIt) {
  start({"--set", "http.proxy_protocol=true", "--set",
         "probe.listeners.outside={listen='127.0.0.1:0',proxy_protocol=true}"});
  const std::string header = "PROXY TCP4 192.0.2.1 192.0.2.2 1000 2000\r\n";
  EXPECT_TRUE(ask(ClientSocket(address("probe"))).starts_with(addresses["probe"]));
  const ClientSocket proxied(address("probe.outside"));
  proxied.send(header);
  EXPECT_TRUE(ask(proxied).starts_with("192.0.2.2:2000 "));
  const ClientSocket web(address("http"));
  web.send(header + "GET /health HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n");
  EXPECT_TRUE(web.receive_all().ends_with("\r\n\r\nok"));

  const ClientSocket undecided(address("http"));
  undecided.send("PROX");
  EXPECT_EQ(broker->stop(SIGTERM), 0) << broker->output();
}

TEST_F(ServeTest, ListsPluginsWithTheReasonsThatAnyCannotBeUsed) {
  fs::copy_file(PROBE_DIRECTORY "/libbraid-probe.so", path("libbraid-probe.so"));
  std::ofstream(path("libbraid-junk.so")) << std::string(5000, 'x');
  std::ofstream(path("libbraid-\xff.so")) << "";
  std::ofstream(path("libother.so")) << "";
  std::ofstream(path("braid.toml")) << concat("plugin_dirs = ['", directory, "', '" PROBE_DIRECTORY "', '", directory,
                                              "/.', '", path("absent"), "']");
  BrokerProcess listing(path("json"),
                        {"plugins", "--json", "--config", path("braid.toml"), "--set", "handlers=probe,gone"});
  EXPECT_EQ(listing.wait(), 1);
  const auto report = nlohmann::json::parse(listing.output());
  Texts rows;
  std::map<std::string, std::string> reasons;
  for (const auto& plugin : report.at("plugins")) {
    const std::string name = plugin.at("name");
    rows.push_back(concat(name, ' ', plugin.at("state").get<std::string>(), ' ', plugin.at("version").dump(), ' ',
                          plugin.at("abi").dump(), ' ', plugin.at("in_handlers").dump()));
    reasons[name] = plugin.at("reason").dump();
  }
  const std::uint32_t abi = report.at("abi");
  for (const std::string& row :
       Texts{concat("kafka usable \"" BRAID_VERSION "\" ", abi, " false"), concat("probe usable \"1\" ", abi, " true"),
             concat("probe shadowed \"1\" ", abi, " true"), concat("future refused null ", abi + 1000, " false"),
             concat("alien refused \"1\" ", abi, " false"), "junk refused null null false",
             "gone missing null null true", "\uFFFD refused null null false"}) {
    EXPECT_EQ(std::ranges::count(rows, row), 1) << row << " in " << report;
  }
  for (const auto& [name, part] : std::map<std::string, std::string>{{"probe", path("libbraid-probe.so")},
                                                                     {"future", "ABI version"},
                                                                     {"alien", "not a protocol handler"},
                                                                     {"junk", "invalid ELF header"},
                                                                     {"gone", "plugin_dirs"}}) {
    EXPECT_TRUE(contains(reasons[name], part)) << reasons[name];
  }
  EXPECT_FALSE(contains(listing.output(), "libother"));
  ASSERT_EQ(report.at("directories").size(), 4);
  EXPECT_EQ(report["directories"][2].at("problem"), "No such file or directory");

  BrokerProcess table(path("table"), {"plugins", "--set", "plugin_dirs=" PROBE_DIRECTORY});
  EXPECT_EQ(table.wait(), 0);
  EXPECT_TRUE(contains(table.output(), "yes          usable   /")) << table.output();
  EXPECT_TRUE(contains(table.output(), "libbraid-future.so is refused: it has ABI version")) << table.output();
}

TEST_F(ServeTest, RaisesItsOpenFileLimit) {
  rlimit inherited{};
  getrlimit(RLIMIT_NOFILE, &inherited);
  const rlimit lowered{inherited.rlim_max / 2, inherited.rlim_max};
  setrlimit(RLIMIT_NOFILE, &lowered);
  start();
  setrlimit(RLIMIT_NOFILE, &inherited);
  EXPECT_EQ(broker->open_file_limit().rlim_cur, inherited.rlim_max);
}

TEST_F(ServeTest, KeepsServingWhileOutOfDescriptors) {
  start();
  const ClientSocket early(address("probe"));
  const std::string answer = ask(early);
  broker->limit_open_files(3);
  const ClientSocket late(address("probe"));
  wait_until([&] { return contains(broker->output(), "ulimit -n"); });
  EXPECT_EQ(ask(early), answer);
  broker->limit_open_files(1000);
  EXPECT_EQ(ask(late), answer);
}

TEST_F(ServeTest, ExitsWithAnErrorWhenStorageFails) {
  start({"--set", "log.level=error"});
  broker->limit_file_size(1000);
  ClientSocket(address("probe")).send("+");
  EXPECT_EQ(broker->wait(), 1);
  EXPECT_TRUE(contains(broker->output(), "the storage failed")) << broker->output();
  EXPECT_FALSE(fs::exists(path("ready.json")));
}

TEST_F(ServeTest, RefusesAMissingPlugin) {
  expect_refusal({"--set", "handlers=absent"}, {"libbraid-absent.so", PROBE_DIRECTORY, "lib/braid", "plugin_dirs"});
}

TEST_F(ServeTest, RefusesABrokenPlugin) {
  const std::string probe = read_file(PROBE_DIRECTORY "/libbraid-probe.so");
  const auto expect_refusal_of = [&](const std::string& content, const std::string& cause) {
    std::ofstream(path("libbraid-broken.so"), std::ios::binary) << content;
    expect_refusal({"--set", "handlers=broken"}, {path("libbraid-broken.so"), cause});
  };
  expect_refusal_of("", "rebuild");
  expect_refusal_of(std::string(5000, 'x'), "invalid ELF header");
  expect_refusal_of(probe.substr(0, 5000), "cut short");
  expect_refusal_of(probe, R"(calls itself "probe")");
  expect_refusal_of(read_file(NOT_A_PLUGIN), "exports no braid_plugin");
  expect_refusal({"--set", "probe.throws=true"}, {"probe", "told to throw"});
}

TEST_F(ServeTest, RefusesAPluginOfAnotherAbiOrKind) {
  expect_refusal({"--set", "handlers=future"}, {"libbraid-future.so", "ABI version 100", "rebuild"});
  expect_refusal({"--set", "handlers=alien"}, {"libbraid-alien.so", "not a protocol handler"});
}

TEST_F(ServeTest, RefusesATakenPortAndADataDirectoryInUse) {
  start();
  expect_refusal({"--set", "http.listen=" + addresses["probe"], "--data-dir", path("other")},
                 {addresses["probe"], "in use", "http.listen"});
  EXPECT_FALSE(fs::exists(path("other")));
  expect_refusal({}, {path("data"), "in use", "--data-dir"});
  EXPECT_NE(ask(ClientSocket(address("probe"))), "");
}

TEST_F(ServeTest, RefusesPathsThatItCannotUse) {
  std::ofstream(path("file")) << "text";
  expect_refusal({"--data-dir", path("file")}, {path("file"), "--data-dir"});
  expect_refusal({"--config", path("absent.toml")}, {"absent.toml", "No such file", "--config"});
  expect_refusal({"--config", path("file")}, {path("file"), "line 1"});
  for (const char* ready_file : {"absent/ready.json", "."}) {
    BrokerProcess refused(path("refusal"), serve_arguments(ready_file, {}));
    EXPECT_EQ(refused.wait(), 1);
    EXPECT_TRUE(contains(refused.output(), "--ready-file")) << refused.output();
  }
  EXPECT_FALSE(fs::exists(path("data")));
}

TEST_F(ServeTest, RefusesAMisspeltSetting) {
  expect_refusal({"--set", "probe.lisen=127.0.0.1:0"}, {"probe.lisen", "--set", R"(did you mean "probe.listen")"});
  expect_refusal({}, {"BRAID_STORAGE_SINC", R"(did you mean "BRAID_STORAGE_SYNC")"}, {"BRAID_STORAGE_SINC=false"});
  expect_refusal({"--set", "shards"}, {"shards", "KEY=VALUE"});
}

TEST_F(ServeTest, RefusesABadValue) {
  for (const std::string& assignment : Texts{
           "shards=0", "shards=257", "storage.sync=no", "storage.segment_size=1", "log.level=loud", "probe.listen=9092",
           "http.listen=127.0.0.1:65536", "probe.advertise=0.0.0.0:1", "probe.namespace=plain", "handlers=probe,probe",
           "handlers=../probe", "handlers=http", "handlers=[probe]", "memory.limit=1MiB", "http.proxy_timeout=0"}) {
    expect_refusal({"--set", assignment},
                   {"bad value", concat(" for ", assignment.substr(0, assignment.find('=')), ' ')});
  }
}

TEST_F(ServeTest, RefusesAListenerOffLoopbackUnlessAnonymousAccessIsAllowed) {
  // A misspelt setting comes along, so that no outcome opens such a port.
  for (const std::string& key : Texts{"probe.listen", "http.listen", "probe.listeners.outside.listen"}) {
    for (const char* host : {"0.0.0.0", "[::]", "192.0.2.1"}) {
      expect_refusal({"--set", concat(key, '=', host, ":0"), "--set", "misspelt=1"}, {key, "allow_anonymous=true"});
    }
  }
  expect_refusal({"--set", "probe.listen=0.0.0.0:0", "--set", "misspelt=1", "--set", "allow_anonymous=true"},
                 {R"(unknown setting "misspelt")"});
}

}  // namespace
}  // namespace braid
