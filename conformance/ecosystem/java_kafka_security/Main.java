import java.util.Map;

/** Apache's Java client on a Braid that has users. */
public final class Main {
  public static void main(String[] arguments) {
    Check.runCase(
        arguments[0],
        Map.of(
            "Passwords", Logins::passwords,
            "Tokens", Logins::tokens,
            "Certificates", Logins::certificates,
            "ScramUsers", Rights::scramUsers,
            "Acls", Rights::acls,
            "Quotas", Operation::quotas,
            "Rewind", Operation::rewind),
        Braid::stop);
  }
}
