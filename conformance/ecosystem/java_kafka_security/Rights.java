import static org.apache.kafka.clients.admin.ScramMechanism.SCRAM_SHA_256;
import static org.apache.kafka.clients.admin.ScramMechanism.SCRAM_SHA_512;
import static org.apache.kafka.common.acl.AclOperation.DESCRIBE;
import static org.apache.kafka.common.acl.AclOperation.DESCRIBE_CONFIGS;
import static org.apache.kafka.common.acl.AclOperation.READ;
import static org.apache.kafka.common.acl.AclOperation.WRITE;
import static org.apache.kafka.common.acl.AclPermissionType.ALLOW;
import static org.apache.kafka.common.acl.AclPermissionType.DENY;
import static org.apache.kafka.common.resource.PatternType.LITERAL;
import static org.apache.kafka.common.resource.PatternType.PREFIXED;
import static org.apache.kafka.common.resource.ResourceType.GROUP;
import static org.apache.kafka.common.resource.ResourceType.TOPIC;
import static org.apache.kafka.common.resource.ResourceType.TRANSACTIONAL_ID;

import java.util.List;
import java.util.Set;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.DescribeTopicsOptions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.UserScramCredentialAlteration;
import org.apache.kafka.clients.admin.UserScramCredentialDeletion;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AccessControlEntryFilter;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.errors.ClusterAuthorizationException;
import org.apache.kafka.common.errors.GroupAuthorizationException;
import org.apache.kafka.common.errors.InvalidRequestException;
import org.apache.kafka.common.errors.ResourceNotFoundException;
import org.apache.kafka.common.errors.TopicAuthorizationException;
import org.apache.kafka.common.errors.TransactionalIdAuthorizationException;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourcePatternFilter;
import org.apache.kafka.common.resource.ResourceType;

final class Rights {
  private static final AclBindingFilter OF_NARROW =
      new AclBindingFilter(
          ResourcePatternFilter.ANY,
          new AccessControlEntryFilter("User:narrow", null, AclOperation.ANY, AclPermissionType.ANY));

  static void scramUsers() throws Exception {
    Braid.start();
    var sha256 = new ScramCredentialInfo(SCRAM_SHA_256, 4096);
    var sha512 = new ScramCredentialInfo(SCRAM_SHA_512, 8192);
    try (Admin ops = Login.of("ops").admin();
        Admin app = Login.of("app").admin()) {
      var first = new UserScramCredentialUpsertion("new", sha256, "first");
      Check.expectFailure("a user made by app", ClusterAuthorizationException.class, () -> alter(app, first));
      alter(ops, first, new UserScramCredentialUpsertion("new", sha512, "first"));
      Check.expect("the credentials", List.of(sha256, sha512), credentials(ops));
      Check.expect("the admin API's status for it", 200, Braid.send("GET", "users/new", "").statusCode());
      for (String mechanism : List.of("SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN")) {
        expectNoTopics(Login.of(mechanism, "new", "first"));
      }

      alter(ops, new UserScramCredentialDeletion("new", SCRAM_SHA_512));
      alter(ops, new UserScramCredentialUpsertion("new", sha256, "second"));
      Check.expect("the credentials", List.of(sha256), credentials(ops));
      expectNoTopics(Login.of("SCRAM-SHA-256", "new", "second"));
      Logins.expectRefusal("the former password", Login.of("SCRAM-SHA-256", "new", "first"));
      Logins.expectRefusal("the deleted credential", Login.of("SCRAM-SHA-512", "new", "first"));

      alter(ops, new UserScramCredentialDeletion("new", SCRAM_SHA_256));
      Check.expectFailure("describing no credential", ResourceNotFoundException.class, () -> credentials(ops));
    }
  }

  static void acls() throws Exception {
    Braid.start();
    Braid.addUser("keeper", "admin");
    Braid.addUser("narrow");
    Login narrow = Login.of("narrow");
    Set<AclBinding> acls =
        Set.of(
            acl(TOPIC, "t", PREFIXED, WRITE, ALLOW),
            acl(TOPIC, "t", PREFIXED, READ, ALLOW),
            acl(TOPIC, "t-secret", LITERAL, READ, DENY),
            acl(GROUP, "mine", LITERAL, READ, ALLOW),
            acl(TRANSACTIONAL_ID, "mine-", PREFIXED, WRITE, ALLOW));
    try (Admin keeper = Login.of("keeper").admin();
        Admin own = narrow.admin()) {
      keeper.createTopics(List.of(new NewTopic("t-secret", 1, (short) 1), new NewTopic("u", 1, (short) 1))).all().get();
      Check.expectFailure(
          "narrow's own ACLs", ClusterAuthorizationException.class, () -> own.createAcls(acls).all().get());
      keeper.createAcls(acls).all().get();
      Check.expect("the ACLs", acls, Set.copyOf(keeper.describeAcls(OF_NARROW).values().get()));
      var byHost =
          new AclBinding(
              new ResourcePattern(TOPIC, "u", LITERAL),
              new AccessControlEntry("User:narrow", "192.0.2.1", READ, ALLOW));
      Check.expectFailure(
          "an ACL for one host", InvalidRequestException.class, () -> keeper.createAcls(Set.of(byHost)).all().get());

      Check.expect("narrow's topics", Set.of("t", "t-secret"), own.listTopics().names().get());
      var described = own.describeTopics(List.of("t"), new DescribeTopicsOptions().includeAuthorizedOperations(true));
      Check.expect(
          "narrow's operations",
          Set.of(READ, WRITE, DESCRIBE, DESCRIBE_CONFIGS),
          described.allTopicNames().get().get("t").authorizedOperations());
      commit(narrow, "mine-1");
      Check.expect("the records", List.of("mine-1"), narrow.read("mine", "t", 1));
      Check.expectFailure("another topic", TopicAuthorizationException.class, () -> narrow.write("u", "value"));
      Check.expectFailure(
          "a denied topic", TopicAuthorizationException.class, () -> narrow.read("mine", "t-secret", 1));
      Check.expectFailure("another group", GroupAuthorizationException.class, () -> narrow.read("theirs", "t", 1));
      Check.expectFailure("another id", TransactionalIdAuthorizationException.class, () -> commit(narrow, "theirs"));

      Check.expect("the deleted ACLs", acls, Set.copyOf(keeper.deleteAcls(List.of(OF_NARROW)).all().get()));
      Check.expectFailure("a write afterwards", TopicAuthorizationException.class, () -> narrow.write("t", "value"));
    }
  }

  private static void alter(Admin admin, UserScramCredentialAlteration... changes) throws Exception {
    admin.alterUserScramCredentials(List.of(changes)).all().get();
  }

  private static List<ScramCredentialInfo> credentials(Admin admin) throws Exception {
    return admin.describeUserScramCredentials(List.of("new")).description("new").get().credentialInfos();
  }

  private static void expectNoTopics(Login login) throws Exception {
    try (Admin admin = login.admin()) {
      Check.expect("the topics of a user with no rights", Set.of(), admin.listTopics().names().get());
    }
  }

  private static void commit(Login login, String transactionalId) {
    try (var producer = login.with("transactional.id", transactionalId).producer()) {
      producer.initTransactions();
      producer.beginTransaction();
      producer.send(new ProducerRecord<>("t", transactionalId));
      producer.commitTransaction();
    }
  }

  private static AclBinding acl(
      ResourceType type, String name, PatternType pattern, AclOperation operation, AclPermissionType permission) {
    return new AclBinding(
        new ResourcePattern(type, name, pattern), new AccessControlEntry("User:narrow", "*", operation, permission));
  }
}
