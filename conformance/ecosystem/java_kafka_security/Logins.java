import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.SaslAuthenticationException;
import org.apache.kafka.common.errors.TopicAuthorizationException;

final class Logins {
  static void passwords() throws Exception {
    Braid.start();
    List<String> mechanisms = List.of("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512");
    for (String mechanism : mechanisms) {
      Login.of(mechanism, "app", Braid.PASSWORD).write("t", mechanism);
      expectRefusal(mechanism + " with a wrong password", Login.of(mechanism, "app", "a guess"));
      expectRefusal(mechanism + " as nobody", Login.of(mechanism, "nobody", Braid.PASSWORD));
    }
    Check.expect("the records", mechanisms, Login.of("app").read("g", "t", 3));
  }

  static void tokens() throws Exception {
    String secret = "what the provider and the broker both know";
    Braid.start("auth.token_secret=" + secret);
    try (var producer = withTokens(secret).producer()) {
      Check.eventually("whether it has logged in again twice", true, () -> {
        producer.send(new ProducerRecord<>("t", "value")).get();
        return Login.metric(producer.metrics(), "successful-reauthentication-total") >= 2;
      });
    }
    expectRefusal("a forged token", withTokens("what only the forger knows"));
  }

  static void certificates() throws Exception {
    certify("authority");
    certify("broker", "-CA", "authority.crt", "-CAkey", "authority.key", "-addext", "subjectAltName=IP:127.0.0.1");
    certify("app", "-CA", "authority.crt", "-CAkey", "authority.key");
    Braid.start(
        "kafka.tls.certificate=" + Braid.DIRECTORY.resolve("broker.crt"),
        "kafka.tls.key=" + Braid.DIRECTORY.resolve("broker.key"),
        "kafka.tls.client_ca=" + Braid.DIRECTORY.resolve("authority.crt"));
    Braid.addUser("reader", "consume");

    Login app = withCertificate(new Login(Map.of("bootstrap.servers", Braid.address("kafka"))), "SSL");
    app.write("t", "by certificate");
    Login reader = withCertificate(Login.of("SCRAM-SHA-512", "reader", Braid.PASSWORD), "SASL_SSL");
    Check.expect("the records", List.of("by certificate"), reader.read("g", "t", 1));
    Check.expectFailure(
        "a write as the SASL user",
        TopicAuthorizationException.class,
        () -> reader.with("enable.idempotence", false).write("t", "by password"));
  }

  static void expectRefusal(String what, Login login) {
    try (var admin = login.admin()) {
      Check.expectFailure(what, SaslAuthenticationException.class, () -> admin.listTopics().names().get());
    }
  }

  private static Login withTokens(String secret) throws Exception {
    return Login.sasl("OAUTHBEARER", "oauthbearer.OAuthBearerLoginModule required secret=\"" + secret + "\";")
        .with("sasl.login.callback.handler.class", TokenSource.class)
        .with("sasl.login.refresh.window.factor", 0.5)
        .with("sasl.login.refresh.min.period.seconds", (short) 0)
        .with("sasl.login.refresh.buffer.seconds", (short) 0);
  }

  private static Login withCertificate(Login login, String protocol) throws Exception {
    return login
        .with("security.protocol", protocol)
        .with("ssl.truststore.type", "PEM")
        .with("ssl.truststore.certificates", Files.readString(Braid.DIRECTORY.resolve("authority.crt")))
        .with("ssl.keystore.type", "PEM")
        .with("ssl.keystore.certificate.chain", Files.readString(Braid.DIRECTORY.resolve("app.crt")))
        .with("ssl.keystore.key", Files.readString(Braid.DIRECTORY.resolve("app.key")));
  }

  /** Writes NAME.crt and NAME.key. */
  private static void certify(String name, String... further) throws Exception {
    List<String> command = new ArrayList<>(List.of("openssl", "req", "-x509", "-nodes", "-subj", "/CN=" + name));
    command.addAll(List.of("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"));
    command.addAll(List.of("-keyout", name + ".key", "-out", name + ".crt"));
    command.addAll(List.of(further));
    Process openssl = new ProcessBuilder(command).directory(Braid.DIRECTORY.toFile()).inheritIO().start();
    Check.expect("openssl's exit status", 0, openssl.waitFor());
  }
}
