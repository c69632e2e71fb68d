import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerTokenCallback;

/** Stands for an identity provider: gives "app" short-lived JWTs, signed with the login module's option "secret". */
public final class TokenSource implements AuthenticateCallbackHandler {
  private static final int LIFE_SECONDS = 5;

  private record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
      implements OAuthBearerToken {}

  private String secret;

  @Override
  public void configure(Map<String, ?> config, String mechanism, List<AppConfigurationEntry> modules) {
    secret = (String) modules.get(0).getOptions().get("secret");
  }

  @Override
  public void handle(Callback[] callbacks) {
    long now = System.currentTimeMillis();
    long end = now / 1000 + LIFE_SECONDS;
    String signed = encode(bytes("{\"alg\":\"HS256\"}")) + "." + encode(bytes("{\"sub\":\"app\",\"exp\":" + end + "}"));
    if (callbacks[0] instanceof OAuthBearerTokenCallback callback) {
      callback.token(new Token(signed + "." + encode(sign(signed)), Set.of(), end * 1000, "app", now));
    }
  }

  @Override
  public void close() {}

  private byte[] sign(String text) {
    try {
      Mac mac = Mac.getInstance("HmacSHA256");
      mac.init(new SecretKeySpec(bytes(secret), "HmacSHA256"));
      return mac.doFinal(bytes(text));
    } catch (GeneralSecurityException error) {
      throw new IllegalStateException(error);
    }
  }

  private static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  private static String encode(byte[] bytes) {
    return Base64.getUrlEncoder().withoutPadding().encodeToString(bytes);
  }
}
