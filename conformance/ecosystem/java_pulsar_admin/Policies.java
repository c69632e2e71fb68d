import java.util.List;
import java.util.Map;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.client.admin.PulsarAdminException.NotFoundException;
import org.apache.pulsar.client.admin.PulsarAdminException.PreconditionFailedException;
import org.apache.pulsar.common.policies.data.AutoTopicCreationOverride;
import org.apache.pulsar.common.policies.data.BacklogQuota;
import org.apache.pulsar.common.policies.data.BacklogQuota.BacklogQuotaType;
import org.apache.pulsar.common.policies.data.DispatchRate;
import org.apache.pulsar.common.policies.data.PublishRate;
import org.apache.pulsar.common.policies.data.RetentionPolicies;

/** The policies of a namespace, and a topic's own. */
final class Policies {
  private static final String NAMESPACE = Pulsar.NAMESPACE;

  static void retention() throws Exception {
    var namespaces = Main.admin.namespaces();
    var topics = Main.admin.topicPolicies();
    String topic = Pulsar.topic("retained");
    Main.admin.topics().createNonPartitionedTopic(topic);
    var hour = new RetentionPolicies(60, 100);
    var forever = new RetentionPolicies(-1, -1);

    namespaces.setRetention(NAMESPACE, hour);
    Check.expect("the namespace's", hour, namespaces.getRetention(NAMESPACE));
    Check.expect("among its policies", hour, namespaces.getPolicies(NAMESPACE).retention_policies);
    Check.expect("the topic's own", null, topics.getRetention(topic));
    Check.expect("what applies to the topic", hour, topics.getRetention(topic, true));
    topics.setRetention(topic, forever);
    Check.eventually("what applies once it has its own", forever, () -> topics.getRetention(topic, true));
    topics.removeRetention(topic);
    Check.eventually("what applies once that is removed", hour, () -> topics.getRetention(topic, true));

    Check.expectFailure("a time with no size", PulsarAdminException.class,
        () -> namespaces.setRetention(NAMESPACE, new RetentionPolicies(60, 0)));
    Check.expectFailure("an unknown namespace", NotFoundException.class,
        () -> namespaces.setRetention(NAMESPACE + "-absent", hour));
    namespaces.removeRetention(NAMESPACE);
    Check.expect("the namespace's, removed", null, namespaces.getRetention(NAMESPACE));
  }

  static void timeToLive() throws Exception {
    var namespaces = Main.admin.namespaces();
    Check.expect("at first", null, namespaces.getNamespaceMessageTTL(NAMESPACE));
    namespaces.setNamespaceMessageTTL(NAMESPACE, 3600);
    Check.expect("once set", 3600, namespaces.getNamespaceMessageTTL(NAMESPACE));
    Check.expectFailure("a negative one", PreconditionFailedException.class,
        () -> namespaces.setNamespaceMessageTTL(NAMESPACE, -2));

    String topic = Pulsar.topic("expiring");
    Main.admin.topics().createNonPartitionedTopic(topic);
    Main.admin.topicPolicies().setMessageTTL(topic, 60);
    Check.eventually("a topic's own", 60, () -> Main.admin.topicPolicies().getMessageTTL(topic));
    namespaces.removeNamespaceMessageTTL(NAMESPACE);
    Check.expect("once removed", null, namespaces.getNamespaceMessageTTL(NAMESPACE));
  }

  static void deduplication() throws Exception {
    var namespaces = Main.admin.namespaces();
    Check.expect("at first", null, namespaces.getDeduplicationStatus(NAMESPACE));
    namespaces.setDeduplicationStatus(NAMESPACE, true);
    Check.expect("once set", true, namespaces.getDeduplicationStatus(NAMESPACE));
    String topic = Pulsar.topic("deduplicated");
    var producer = Pulsar.producer(topic).create();
    for (String value : List.of("first", "repeated")) {
      producer.newMessage().sequenceId(1).value(value).send();
    }
    Pulsar.expectOnly("the messages", List.of("first"), Pulsar.consumer(topic).subscribe());
    Check.expect("in the topic's stats", "Enabled", Main.admin.topics().getStats(topic).getDeduplicationStatus());
    namespaces.removeDeduplicationStatus(NAMESPACE);
    Check.expect("once removed", null, namespaces.getDeduplicationStatus(NAMESPACE));
  }

  static void quotas() throws Exception {
    var namespaces = Main.admin.namespaces();
    var topics = Main.admin.topicPolicies();
    String space = NAMESPACE + "-quotas";
    String topic = "persistent://" + space + "/limited";
    namespaces.createNamespace(space);
    Main.admin.topics().createNonPartitionedTopic(topic);
    var publishing = new PublishRate(100, 1 << 20);
    var dispatching = DispatchRate.builder().dispatchThrottlingRateInMsg(200).build();
    var age = BacklogQuota.builder().limitTime(60).retentionPolicy(BacklogQuota.RetentionPolicy.producer_exception).build();
    var creation = AutoTopicCreationOverride.builder().allowAutoTopicCreation(true).topicType("non-partitioned").build();

    namespaces.setPublishRate(space, publishing);
    namespaces.setDispatchRate(space, dispatching);
    namespaces.setBacklogQuota(space, age, BacklogQuotaType.message_age);
    namespaces.setAutoTopicCreation(space, creation);
    namespaces.setMaxTopicsPerNamespace(space, 10);
    Check.expect("the publish rate", publishing, namespaces.getPublishRate(space));
    Check.expect("the dispatch rate", dispatching, namespaces.getDispatchRate(space));
    Check.expect("the backlog quotas", Map.of(BacklogQuotaType.message_age, age), namespaces.getBacklogQuotaMap(space));
    Check.expect("auto-creation", creation, namespaces.getAutoTopicCreation(space));
    Check.expect("the limit on topics", 10, namespaces.getMaxTopicsPerNamespace(space));
    Check.expect("among its policies", List.of(publishing),
        List.copyOf(namespaces.getPolicies(space).publishMaxMessageRate.values()));

    Check.expect("what applies to the topic", dispatching, topics.getDispatchRate(topic, true));
    var own = new PublishRate(5, -1);
    topics.setPublishRate(topic, own);
    Check.eventually("the topic's own", own, () -> topics.getPublishRate(topic));
    namespaces.removeBacklogQuota(space, BacklogQuotaType.message_age);
    Check.expect("the backlog quotas, removed", Map.of(), namespaces.getBacklogQuotaMap(space));
  }
}
