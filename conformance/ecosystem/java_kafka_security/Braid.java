import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.regex.Pattern;

/** The case's own broker. "ops" is its superuser, and "app" may read and write in acme/prod, which has topic "t". */
final class Braid {
  static final Path DIRECTORY = Path.of(System.getProperty("java.io.tmpdir"));
  static final String PASSWORD = "the password";

  private static final Path READY = DIRECTORY.resolve("ready.json");
  private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  private static Process process;

  static void start(String... further) throws Exception {
    List<String> settings = new ArrayList<>(Check.setting("BROKER_SETTINGS", "").lines().toList());
    settings.addAll(List.of("handlers=[\"kafka\",\"admin\"]", "kafka.listen=127.0.0.1:0", "http.listen=127.0.0.1:0"));
    settings.addAll(List.of("auth.superuser=ops", "auth.superuser_password=" + PASSWORD));
    settings.addAll(List.of(further));
    List<String> command = new ArrayList<>(List.of(Check.setting("BROKER", ""), "serve"));
    command.addAll(List.of("--data-dir", DIRECTORY.resolve("data").toString(), "--ready-file", READY.toString()));
    settings.forEach(setting -> command.addAll(List.of("--set", setting)));
    process = new ProcessBuilder(command).inheritIO().start();
    Check.eventually("whether the broker is ready or gone", true, () -> Files.exists(READY) || !process.isAlive());

    call("PUT", "tenants/acme", "{}");
    call("PUT", "namespaces/acme/prod", "{}");
    call("PUT", "topics/acme/prod/t", "{}");
    addUser("app", "produce", "consume");
  }

  static void stop() throws Exception {
    if (process != null) {
      process.destroy();
      Check.expect("the broker's exit status", 0, process.waitFor());
    }
  }

  static String address(String listener) throws Exception {
    var found = Pattern.compile('"' + Pattern.quote(listener) + "\":\\s*\"([^\"]+)").matcher(Files.readString(READY));
    Check.expect("whether there is a listener " + listener, true, found.find());
    return found.group(1);
  }

  /** With these rights in acme/prod. */
  static void addUser(String name, String... actions) throws Exception {
    call("PUT", "users/" + name, "{'password': '%s', 'namespace': 'acme/prod'}".formatted(PASSWORD));
    for (String action : actions) {
      String grant = "{'user': '%s', 'namespace': 'acme/prod', 'actions': ['%s']}".formatted(name, action);
      call("POST", "permissions/grant", grant);
    }
  }

  static void call(String method, String path, String json) throws Exception {
    var response = send(method, path, json);
    Check.expect(method + " " + path + " gave " + response.body(), 2, response.statusCode() / 100);
  }

  /** To the admin API, as "ops". Single quotes in `json` stand for double ones. */
  static HttpResponse<String> send(String method, String path, String json) throws Exception {
    String login = Base64.getEncoder().encodeToString(("ops:" + PASSWORD).getBytes(StandardCharsets.UTF_8));
    var request =
        HttpRequest.newBuilder(URI.create("http://" + address("http") + "/braid/v1/" + path))
            .headers("Authorization", "Basic " + login, "Content-Type", "application/json")
            .method(method, HttpRequest.BodyPublishers.ofString(json.replace('\'', '"')));
    return HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
  }
}
