"""Pulsar's admin API."""

from security.wrong_tenant.scene import Scene
from security.wrong_tenant.table import ANSWERS, CHANGES, NOTHING, SEES, WRITES, requests_of

FORBIDDEN = 403
FILTERED = (FORBIDDEN, NOTHING)
NAMESPACE = "namespaces/$namespace"
TOPIC = "persistent/$namespace/$topic"
SUBSCRIPTION = f"{TOPIC}/subscription/$subscription"
SCHEMAS = "schemas/$namespace/$topic"
TENANT = {"adminRoles": ["$user"], "allowedClusters": ["standalone"]}
RETENTION = {"retentionTimeInMinutes": 600, "retentionSizeInMB": 600}
QUOTA = {"limitSize": 1 << 30, "policy": "producer_exception"}
PUBLISH_RATE = {"publishThrottlingRateInMsg": 1000, "publishThrottlingRateInByte": -1}
DISPATCH_RATE = {"dispatchThrottlingRateInMsg": 1000, "dispatchThrottlingRateInByte": -1, "ratePeriodInSecond": 1}
AVRO = {"type": "AVRO", "schema": "$next_schema", "properties": {}}

request = requests_of("AdminApi", FORBIDDEN, "/admin/v2/")
lookup = requests_of("AdminApi", FORBIDDEN, "/lookup/v2/")


def add_partitioned_topic(scene: Scene) -> None:
    scene.braid.ops.v1("PUT", f"topics/{scene.namespace}/wide", {"partitions": 2})


def grant_on_the_topic(scene: Scene) -> None:
    scene.braid.ops.call("POST", f"/admin/v2/persistent/{scene.namespace}/orders/permissions/classified", ["consume"])


wide = {"prepare": add_partitioned_topic}
broker_only = {"superuser_only": True}

request("get_tenant", SEES, "GET tenants/$tenant", insider=None)
request("update_tenant", CHANGES, "POST tenants/$tenant", TENANT, **broker_only)
request("create_tenant", ANSWERS, "PUT tenants/$tenant-more", TENANT, **broker_only)
request("create_cluster", ANSWERS, "PUT clusters/$tenant", {"serviceUrl": "http://127.0.0.1:1"}, **broker_only)
request("list_namespaces", ANSWERS, "GET namespaces/$tenant", insider=None)
request("create_namespace", ANSWERS, "PUT namespaces/$tenant/more", {})
request("get_namespace", ANSWERS, f"GET {NAMESPACE}", insider=None)
request("delete_namespace", CHANGES, f"DELETE {NAMESPACE}?force=true")
request("namespace_topics", SEES, f"GET {NAMESPACE}/topics", insider=FILTERED)
request("unload_namespace", ANSWERS, f"PUT {NAMESPACE}/unload")
request("clear_backlog", CHANGES, f"POST {NAMESPACE}/clearBacklog", insider=FILTERED)
request("clear_one_backlog", CHANGES, f"POST {NAMESPACE}/clearBacklog/$subscription", insider=FILTERED)
request("unsubscribe_everywhere", CHANGES, f"POST {NAMESPACE}/unsubscribe/$subscription", insider=FILTERED)
request("get_namespace_retention", ANSWERS, f"GET {NAMESPACE}/retention", insider=None)
request("set_namespace_retention", CHANGES, f"POST {NAMESPACE}/retention", RETENTION)
request("remove_namespace_retention", CHANGES, f"DELETE {NAMESPACE}/retention")
request("set_namespace_ttl", CHANGES, f"POST {NAMESPACE}/messageTTL", 3600)
request("set_namespace_deduplication", CHANGES, f"POST {NAMESPACE}/deduplication", True)
request("set_auto_creation", CHANGES, f"POST {NAMESPACE}/autoTopicCreation", {"allowAutoTopicCreation": False})
request("set_namespace_backlog_quota", CHANGES, f"POST {NAMESPACE}/backlogQuota", QUOTA, **broker_only)
request("set_namespace_publish_rate", CHANGES, f"POST {NAMESPACE}/publishRate", PUBLISH_RATE, **broker_only)
request("set_namespace_dispatch_rate", CHANGES, f"POST {NAMESPACE}/dispatchRate", DISPATCH_RATE, **broker_only)
request("set_max_topics", CHANGES, f"POST {NAMESPACE}/maxTopicsPerNamespace", 100, **broker_only)
request("set_namespace_strategy", CHANGES, f"PUT {NAMESPACE}/schemaCompatibilityStrategy", '"FORWARD"')
request("get_namespace_permissions", SEES, f"GET {NAMESPACE}/permissions", insider=FILTERED)
request("grant_on_a_namespace", CHANGES, f"POST {NAMESPACE}/permissions/$user-friend", ["consume"])
request("revoke_on_a_namespace", CHANGES, f"DELETE {NAMESPACE}/permissions/$owner")

lookup("lookup", ANSWERS, f"GET topic/{TOPIC}")
request("list_topics", SEES, "GET persistent/$namespace", insider=FILTERED)
request("list_partitioned_topics", ANSWERS, "GET persistent/$namespace/partitioned", insider=None, **wide)
request("create_topic", CHANGES, "PUT persistent/$namespace/new")
request("create_partitioned_topic", CHANGES, "PUT persistent/$namespace/new/partitions", 2)
request("grow_topic", CHANGES, "POST persistent/$namespace/wide/partitions", 3, **wide)
request("delete_partitioned_topic", CHANGES, "DELETE persistent/$namespace/wide/partitions", **wide)
request("partitioned_stats", ANSWERS, "GET persistent/$namespace/wide/partitioned-stats", **wide)
request("partitioned_internal_stats", ANSWERS, "GET persistent/$namespace/wide/partitioned-internalStats", **wide)
request("get_partitions", ANSWERS, f"GET {TOPIC}/partitions")
request("delete_topic", CHANGES, f"DELETE {TOPIC}?force=true")
request("get_properties", SEES, f"GET {TOPIC}/properties")
request("set_properties", WRITES, f"PUT {TOPIC}/properties", {"by": "$payload"})
request("remove_property", CHANGES, f"DELETE {TOPIC}/properties?key=note")
request("terminate", CHANGES, f"POST {TOPIC}/terminate")
request("truncate", CHANGES, f"DELETE {TOPIC}/truncate")
request("unload", ANSWERS, f"PUT {TOPIC}/unload")
request("compact", CHANGES, f"PUT {TOPIC}/compaction")
request("compaction_status", ANSWERS, f"GET {TOPIC}/compaction")
request("last_message_id", ANSWERS, f"GET {TOPIC}/lastMessageId")
request("message_id_by_time", ANSWERS, f"GET {TOPIC}/messageid/1")
request("message_id_by_index", ANSWERS, f"GET {TOPIC}/getMessageIdByIndex?index=0")
request("examine_message", SEES, f"GET {TOPIC}/examinemessage?initialPosition=earliest&messagePosition=1")
request("stats", SEES, f"GET {TOPIC}/stats")
request("internal_stats", SEES, f"GET {TOPIC}/internalStats")
request("get_topic_retention", ANSWERS, f"GET {TOPIC}/retention?applied=true")
request("set_topic_retention", CHANGES, f"POST {TOPIC}/retention", RETENTION)
request("set_topic_ttl", CHANGES, f"POST {TOPIC}/messageTTL?messageTTL=3600")
request("set_topic_deduplication", CHANGES, f"POST {TOPIC}/deduplicationEnabled", True)
request("set_max_message_size", CHANGES, f"POST {TOPIC}/maxMessageSize", 4096)
request("set_topic_backlog_quota", CHANGES, f"POST {TOPIC}/backlogQuota", QUOTA, **broker_only)
request("set_topic_publish_rate", CHANGES, f"POST {TOPIC}/publishRate", PUBLISH_RATE, **broker_only)
request("set_topic_dispatch_rate", CHANGES, f"POST {TOPIC}/dispatchRate", DISPATCH_RATE, **broker_only)
request("set_topic_strategy", CHANGES, f"PUT {TOPIC}/schemaCompatibilityStrategy", '"FORWARD"')
request("get_topic_permissions", SEES, f"GET {TOPIC}/permissions", prepare=grant_on_the_topic)
request("grant_on_a_topic", CHANGES, f"POST {TOPIC}/permissions/$user", ["consume"])

request("list_subscriptions", SEES, f"GET {TOPIC}/subscriptions")
request("create_subscription", CHANGES, f"PUT {TOPIC}/subscription/new")
request("delete_subscription", CHANGES, f"DELETE {SUBSCRIPTION}?force=true")
request("peek", SEES, f"GET {SUBSCRIPTION}/position/1")
request("skip", CHANGES, f"POST {SUBSCRIPTION}/skip/1")
request("skip_all", CHANGES, f"POST {SUBSCRIPTION}/skip_all")
request("expire", CHANGES, f"POST {SUBSCRIPTION}/expireMessages/0")
request("expire_everywhere", CHANGES, f"POST {TOPIC}/all_subscription/expireMessages/0")
request("reset_cursor", CHANGES, f"POST {SUBSCRIPTION}/resetcursor/99999999999999")

request("get_schema", SEES, f"GET {SCHEMAS}/schema")
request("get_schema_version", SEES, f"GET {SCHEMAS}/schema/0")
request("get_all_schemas", SEES, f"GET {SCHEMAS}/schemas")
request("upload_schema", CHANGES, f"POST {SCHEMAS}/schema", AVRO)
request("test_schema", ANSWERS, f"POST {SCHEMAS}/compatibility", AVRO)
request("find_schema_version", ANSWERS, f"POST {SCHEMAS}/version", AVRO | {"schema": "$schema"})
request("delete_schema", CHANGES, f"DELETE {SCHEMAS}/schema")
