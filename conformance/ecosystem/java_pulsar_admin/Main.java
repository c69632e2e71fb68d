import static java.util.Map.entry;

import java.util.List;
import java.util.Map;
import org.apache.pulsar.client.admin.PulsarAdmin;
import org.apache.pulsar.client.api.AuthenticationFactory;

/** Apache's Java admin client, on which pulsar-admin is built. */
public final class Main {
  static PulsarAdmin admin;

  public static void main(String[] arguments) throws Exception {
    var builder = PulsarAdmin.builder().serviceHttpUrl(Pulsar.HTTP_URL);
    String token = Check.setting("HTTP_PASSWORD", "");
    admin = (token.isEmpty() ? builder : builder.authentication(AuthenticationFactory.token(token))).build();
    Pulsar.runCase(
        arguments,
        Map.ofEntries(
            entry("Tenancy", List.of(Tenancy::brokers, Tenancy::clusters, Tenancy::tenants, Tenancy::namespaces)),
            entry("Policies", List.of(Policies::retention, Policies::timeToLive, Policies::deduplication,
                Policies::quotas)),
            entry("Topics", List.of(Topics::plain, Topics::partitioned, Topics::terminate, Topics::unload,
                Topics::compaction)),
            entry("Inspection", List.of(Inspection::stats, Inspection::partitionedStats, Inspection::internalStats,
                Inspection::messages, Inspection::batches)),
            entry("Subscriptions", List.of(Subscriptions::lifeCycle, Subscriptions::skipAndReset,
                Subscriptions::expire, Subscriptions::partitioned)),
            entry("Schemas", List.of(Schemas::versions, Schemas::fromProducers))));
  }
}
