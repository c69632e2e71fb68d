"""Braid's own admin API, and the metrics."""

from harness.users import new_secret

from security.wrong_tenant.scene import MARK, Actor, Scene
from security.wrong_tenant.table import ANSWERS, CHANGES, NOTHING, SEES, WRITES, requests_of, rows_of

FORBIDDEN = 403
FILTERED = (FORBIDDEN, NOTHING)
HIDDEN = (FORBIDDEN, 404)
TOPIC = "topics/$namespace/$topic"
GRANT = {"user": "$user", "namespace": "$namespace", "actions": ["consume"], "kind": "topic", "pattern": "$topic"}
RABBITMQ = {"permissions": [{"user": "$user", "vhost": "$namespace", "configure": ".*", "write": ".*", "read": ".*"}]}

request = requests_of("OwnApi", FORBIDDEN, "/braid/v1/")
row = rows_of("OwnApi", FORBIDDEN)
listing = {"outsider": NOTHING, "insider": NOTHING}
filtered = {"outsider": FILTERED, "insider": FILTERED}
broker_only = {"superuser_only": True}


def add_empty_tenant(scene: Scene) -> None:
    scene.braid.ops.v1("PUT", f"tenants/{scene.tenant}-empty", {})


def add_marked_namespace(scene: Scene) -> None:
    scene.braid.ops.v1("PUT", f"namespaces/{scene.tenant}/{MARK}", {})


def add_marked_user(scene: Scene) -> None:
    scene.braid.add_user(MARK, scene.namespace)


def reach_a_quota(scene: Scene) -> None:
    quota = {"backlog_bytes": 1, "backlog_bytes_action": "refuse"}
    scene.braid.ops.v1("PATCH", f"topics/{scene.namespace}/orders/policies", quota)


request("list_tenants", SEES, "GET tenants", outsider=NOTHING, insider=None)
request("get_tenant", SEES, "GET tenants/$tenant", insider=None)
request("create_tenant", ANSWERS, "PUT tenants/$tenant-more", {}, **broker_only)
request("set_tenant_admins", CHANGES, "PATCH tenants/$tenant", {"admins": ["$user"]}, **broker_only)
request("delete_tenant", ANSWERS, "DELETE tenants/$tenant-empty", prepare=add_empty_tenant, **broker_only)
request("list_namespaces", SEES, "GET namespaces", prepare=add_marked_namespace, **listing)
request("get_namespace", ANSWERS, "GET namespaces/$namespace", insider=None)
request("create_namespace", CHANGES, "PUT namespaces/$tenant/more", {})
request(
    "create_namespace_with_a_quota",
    CHANGES,
    "PUT namespaces/$tenant/more",
    {"policies": {"max_topics": -1}},
    **broker_only,
)
request("delete_namespace", CHANGES, "DELETE namespaces/$namespace?force=true")
request("get_namespace_policies", ANSWERS, "GET namespaces/$namespace/policies", insider=None)
request("set_namespace_policy", CHANGES, "PATCH namespaces/$namespace/policies", {"message_ttl_ms": 3_600_000})
request("set_namespace_quota", CHANGES, "PATCH namespaces/$namespace/policies", {"max_topics": 100}, **broker_only)

request("list_topics", SEES, "GET topics", **listing)
request("list_topics_of_a_namespace", SEES, "GET topics?namespace=$namespace", **filtered)
request("get_topic", SEES, f"GET {TOPIC}")
request("create_topic", CHANGES, "PUT topics/$namespace/new", {})
request(
    "create_topic_with_a_quota",
    CHANGES,
    "PUT topics/$namespace/new",
    {"policies": {"backlog_bytes": -1}},
    **broker_only,
)
request("grow_topic", CHANGES, f"PATCH {TOPIC}", {"partitions": 2})
request("delete_topic", CHANGES, f"DELETE {TOPIC}?force=true")
request("purge", CHANGES, f"POST {TOPIC}/purge")
request("get_topic_policies", ANSWERS, f"GET {TOPIC}/policies")
request("set_topic_policy", CHANGES, f"PATCH {TOPIC}/policies", {"message_ttl_ms": 3_600_000})
request("set_topic_quota", CHANGES, f"PATCH {TOPIC}/policies", {"publish_messages_per_second": -1}, **broker_only)
request(
    "lift_topic_quota",
    CHANGES,
    f"PATCH {TOPIC}/policies",
    {"backlog_bytes": None},
    prepare=reach_a_quota,
    **broker_only,
)
request("browse", SEES, f"GET {TOPIC}/messages?from=earliest")
request("browse_a_backlog", SEES, f"GET {TOPIC}/messages?subscription=$subscription")
request("browse_subjects", SEES, "GET topics/$namespace/$mqtt_topic/messages?from=earliest")
request("view_a_message", SEES, f"GET {TOPIC}/messages/0/0")
request("publish", WRITES, f"POST {TOPIC}/messages", {"messages": [{"value": "$payload"}]})
request(
    "publish_that_creates",
    WRITES,
    "POST topics/$namespace/new/messages?create=true",
    {"messages": [{"value": "$payload"}]},
)
request(
    "publish_to_a_subject",
    WRITES,
    "POST topics/$namespace/$mqtt_topic/messages",
    {"messages": [{"value": "$payload", "subject": "$mqtt_topic/hall/state"}]},
)

request("list_subscriptions", SEES, "GET subscriptions?details=true", **listing)
request("list_subscriptions_of_a_topic", SEES, "GET subscriptions?namespace=$namespace&topic=$topic", **filtered)
request("create_subscription", CHANGES, f"POST {TOPIC}/subscriptions/create", {"name": "new"})
request("delete_subscription", CHANGES, f"POST {TOPIC}/subscriptions/delete", {"name": "$subscription"})
request("seek", CHANGES, f"POST {TOPIC}/subscriptions/seek", {"name": "$subscription", "to": "latest"})
request("seek_a_group", CHANGES, f"POST {TOPIC}/subscriptions/seek", {"name": "$group", "to": "earliest"})
request("skip", CHANGES, f"POST {TOPIC}/subscriptions/skip", {"name": "$subscription", "count": 1})
request(
    "skip_a_session",
    CHANGES,
    "POST topics/$namespace/$mqtt_topic/subscriptions/skip",
    {"name": "$session", "all": True},
)
request(
    "acknowledge",
    CHANGES,
    f"POST {TOPIC}/subscriptions/acknowledge",
    {"name": "$subscription", "through": [{"partition": 0, "offset": 1}]},
)

request("doctor", SEES, "GET doctor?fresh=true", prepare=reach_a_quota, **filtered)
request("list_connections", SEES, "GET connections", **listing)
request("close_a_connection", CHANGES, "DELETE connections/$connection", outsider=HIDDEN, insider=HIDDEN)

request("list_users", SEES, "GET users", prepare=add_marked_user, **listing, **broker_only)
request("get_user", ANSWERS, "GET users/$owner", outsider=HIDDEN, insider=HIDDEN)
request("create_user", ANSWERS, "PUT users/$tenant-new", {"namespace": "$namespace"}, **broker_only)
request("set_a_password", ANSWERS, "PATCH users/$owner", {"password": new_secret()})
request("become_a_superuser", CHANGES, "PATCH users/$owner", {"superuser": True}, **broker_only)
request("move_to_another_namespace", CHANGES, "PATCH users/$owner", {"namespace": "public/default"}, **broker_only)
request("delete_user", CHANGES, "DELETE users/$owner", **broker_only)
request("token_of_another", ANSWERS, "POST tokens", {"user": "$owner"})
request("list_permissions", SEES, "GET permissions", **listing)
request("grant", CHANGES, "POST permissions/grant", GRANT)
request("grant_in_every_namespace", ANSWERS, "POST permissions/grant", GRANT | {"namespace": "*"}, **broker_only)
request("revoke", CHANGES, "POST permissions/revoke", {"user": "$owner", "namespace": "$namespace"}, **filtered)
request("import_rabbitmq", CHANGES, "POST imports/rabbitmq", RABBITMQ, **broker_only)
request("import_mosquitto_acl", CHANGES, "POST imports/mosquitto-acl?namespace=$namespace", "user $user\ntopic #\n")


@row(SEES, superuser_only=True)
def metrics(actor: Actor) -> object:
    return MARK if "braid_topics" in actor.web.call("GET", "/metrics") else None
