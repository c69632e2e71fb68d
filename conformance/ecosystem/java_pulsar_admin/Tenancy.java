import java.net.URI;
import java.util.List;
import java.util.Set;
import org.apache.pulsar.client.admin.PulsarAdminException.ConflictException;
import org.apache.pulsar.client.admin.PulsarAdminException.NotFoundException;
import org.apache.pulsar.client.admin.PulsarAdminException.PreconditionFailedException;
import org.apache.pulsar.common.policies.data.ClusterData;
import org.apache.pulsar.common.policies.data.TenantInfo;

/** Brokers, clusters, tenants and namespaces. */
final class Tenancy {
  static void brokers() throws Exception {
    var brokers = Main.admin.brokers();
    brokers.healthcheck();
    List<String> active = brokers.getActiveBrokers(cluster());
    Check.expect("the brokers, with no cluster named", active, brokers.getActiveBrokers());
    Check.expect("the leader is among " + active, true, active.contains(brokers.getLeaderBroker().getBrokerId()));
    Check.expect("there is a version", false, brokers.getVersion().isBlank());
    String owner = Main.admin.lookups().lookupTopic(Pulsar.topic("any"));
    Check.expect("the scheme of a topic's owner", "pulsar", URI.create(owner).getScheme());
  }

  static void clusters() throws Exception {
    var clusters = Main.admin.clusters();
    String name = Pulsar.NAME;
    Check.expect("the broker's own is listed", true, clusters.getClusters().contains(cluster()));
    var data = ClusterData.builder().serviceUrl(Pulsar.HTTP_URL);
    clusters.createCluster(name, data.build());
    try {
      Check.expectFailure("creating it again", ConflictException.class,
          () -> clusters.createCluster(name, data.build()));
      String url = "pulsar://" + Check.setting("NATIVE", "");
      clusters.updateCluster(name, data.brokerServiceUrl(url).build());
      ClusterData stored = clusters.getCluster(name);
      Check.expect("its URLs", List.of(Pulsar.HTTP_URL, url),
          List.of(stored.getServiceUrl(), stored.getBrokerServiceUrl()));
      Check.expect("it is listed", true, clusters.getClusters().contains(name));
    } finally {
      clusters.deleteCluster(name);
    }
    Check.expectFailure("a deleted cluster", NotFoundException.class, () -> clusters.getCluster(name));
  }

  static void tenants() throws Exception {
    var tenants = Main.admin.tenants();
    String name = Pulsar.NAME;
    Check.expectFailure("an unknown cluster", PreconditionFailedException.class,
        () -> tenants.createTenant(name, tenant("ada", "nowhere")));
    tenants.createTenant(name, tenant("ada", cluster()));
    try {
      Check.expect("the tenant", tenant("ada", cluster()), tenants.getTenantInfo(name));
      Check.expect("it is listed", true, tenants.getTenants().containsAll(List.of("public", name)));
      Check.expectFailure("creating it again", ConflictException.class,
          () -> tenants.createTenant(name, tenant("ada", cluster())));
      tenants.updateTenant(name, tenant("grace", cluster()));
      Check.expect("the updated tenant", tenant("grace", cluster()), tenants.getTenantInfo(name));
    } finally {
      tenants.deleteTenant(name);
    }
    Check.expectFailure("a deleted tenant", NotFoundException.class, () -> tenants.getTenantInfo(name));
    Check.expectFailure("deleting it again", NotFoundException.class, () -> tenants.deleteTenant(name));
  }

  static void namespaces() throws Exception {
    var namespaces = Main.admin.namespaces();
    String tenant = Pulsar.NAME + "-owner";
    String name = tenant + "/space";
    String topic = "persistent://" + name + "/topic";
    Check.expectFailure("one with no tenant", NotFoundException.class, () -> namespaces.createNamespace(name));
    Main.admin.tenants().createTenant(tenant, tenant("ada", cluster()));
    namespaces.createNamespace(name);
    Main.admin.topics().createNonPartitionedTopic(topic);
    try {
      Check.expect("the tenant's namespaces", List.of(name), namespaces.getNamespaces(tenant));
      Check.expect("its topics", List.of(topic), namespaces.getTopics(name));
      Check.expectFailure("creating it again", ConflictException.class, () -> namespaces.createNamespace(name));
      Check.expectFailure("deleting it with a topic", ConflictException.class, () -> namespaces.deleteNamespace(name));
      Check.expectFailure("deleting its tenant", ConflictException.class,
          () -> Main.admin.tenants().deleteTenant(tenant));
    } finally {
      Main.admin.topics().delete(topic);
      namespaces.deleteNamespace(name);
      Main.admin.tenants().deleteTenant(tenant);
    }
    Check.expectFailure("a deleted namespace", NotFoundException.class, () -> namespaces.getPolicies(name));
  }

  private static String cluster() throws Exception {
    return Main.admin.namespaces().getNamespaceReplicationClusters(Pulsar.NAMESPACE).get(0);
  }

  private static TenantInfo tenant(String role, String cluster) {
    return TenantInfo.builder().adminRoles(Set.of(role)).allowedClusters(Set.of(cluster)).build();
  }
}
