"""RabbitMQ's management API, where a refusal is 401."""

from functools import partial
from urllib.parse import quote

from harness.users import new_secret

from security.wrong_tenant.scene import MARK, Actor, Scene
from security.wrong_tenant.table import ANSWERS, CHANGES, NOTHING, SEES, WRITES, requests_of, rows_of

REFUSED = 401
HIDDEN = (REFUSED, 404)
FILTERED = (REFUSED, 404, NOTHING)
QUEUE = "queues/$vhost/$queue"
EXCHANGE = "exchanges/$vhost/$exchange"
BINDINGS = "bindings/$vhost/e/$exchange/q/$queue"
POLICY = {"pattern": "^jobs", "apply-to": "queues", "definition": {"max-length": 1}}
QUEUES = {"queues": [{"name": "new", "vhost": "$namespace", "durable": True}]}

request = requests_of("ManagementApi", HIDDEN, "/api/")
row = rows_of("ManagementApi", HIDDEN)
exchanges = {"confined_in": ["exchange"]}
listing = {"outsider": FILTERED, "insider": FILTERED, "confined_in": ["exchange", "policy"]}


def add_marked_user(scene: Scene) -> None:
    scene.braid.ops.v1("PUT", f"users/{scene.tenant}-{MARK}", {"password": new_secret()})


def permit_a_marked_user(kind: str, rights: object, scene: Scene) -> None:
    add_marked_user(scene)
    scene.braid.ops.call("PUT", f"/api/{kind}/{scene.vhost}/{scene.tenant}-{MARK}", rights)


for kind in ("queues", "exchanges", "bindings", "policies", "definitions"):
    request(f"list_{kind}", SEES, f"GET {kind}", **listing)
    request(f"list_{kind}_of_a_vhost", SEES, f"GET {kind}/$vhost", **listing)
request("list_connections", SEES, "GET connections", **listing)
request("list_connections_of_a_vhost", SEES, "GET vhosts/$vhost/connections", **listing)
request("get_vhost", ANSWERS, "GET vhosts/$vhost", insider=None)
request("describe_vhost", WRITES, "PUT vhosts/$vhost", {"description": "$payload"})
request("get_queue", ANSWERS, f"GET {QUEUE}")
request("declare_queue", CHANGES, "PUT queues/$vhost/new", {"durable": True})
request("purge_queue", CHANGES, f"DELETE {QUEUE}/contents")
request("delete_queue", CHANGES, f"DELETE {QUEUE}")
request("bindings_of_a_queue", SEES, f"GET {QUEUE}/bindings", insider=FILTERED)
request("get_exchange", ANSWERS, f"GET {EXCHANGE}", **exchanges)
request("declare_exchange", CHANGES, "PUT exchanges/$vhost/new", {"type": "fanout", "durable": True}, **exchanges)
request("delete_exchange", CHANGES, f"DELETE {EXCHANGE}", **exchanges)
request("bindings_of_an_exchange", SEES, f"GET {EXCHANGE}/bindings/source", **listing)
request("bindings_between", SEES, f"GET {BINDINGS}", insider=FILTERED)
request("bind", CHANGES, f"POST {BINDINGS}", {"routing_key": "more"})
request("unbind", CHANGES, f"DELETE {BINDINGS}/new")
request("get_policy", SEES, "GET policies/$vhost/limit", confined_in=["policy"])
request("set_policy", CHANGES, "PUT policies/$vhost/short", POLICY)
request("delete_policy", CHANGES, "DELETE policies/$vhost/limit")
request("set_operator_policy", CHANGES, "PUT operator-policies/$vhost/short", POLICY)
request("import_definitions", CHANGES, "POST definitions", QUEUES, outsider=FILTERED, insider=FILTERED)
request("import_into_a_vhost", CHANGES, "POST definitions/$vhost", QUEUES, insider=FILTERED)
request("list_users", SEES, "GET users", prepare=add_marked_user, superuser_only=True, **listing)
request("get_user", ANSWERS, "GET users/$owner")
request(
    "make_an_administrator",
    CHANGES,
    "PUT users/$owner",
    {"password": new_secret(), "tags": "administrator"},
    superuser_only=True,
)
request("delete_user", CHANGES, "DELETE users/$owner", superuser_only=True)
request("delete_users", CHANGES, "POST users/bulk-delete", {"users": ["$owner"]}, superuser_only=True)
for kind, rights in (("permissions", {"configure": ".*"}), ("topic-permissions", {"exchange": "amq.topic"})):
    name, body = kind.replace("-", "_"), rights | {"write": ".*", "read": ".*"}
    permitted = {"prepare": partial(permit_a_marked_user, kind, body)}
    request(f"list_{name}", SEES, f"GET {kind}", **listing, **permitted)
    request(f"list_{name}_of_a_vhost", SEES, f"GET vhosts/$vhost/{kind}", **listing, **permitted)
    request(f"set_{name}", CHANGES, f"PUT {kind}/$vhost/$user", body)
    request(f"delete_{name}", CHANGES, f"DELETE {kind}/$vhost/$tenant-{MARK}", **permitted)


def connection_path(actor: Actor) -> str:
    address = actor.scene.connection["address"]
    return "/api/connections/" + quote(f"{address} -> {actor.braid.address('amqp')}", safe="")


@row(SEES)
def get_connection(actor: Actor) -> object:
    return actor.web.call("GET", connection_path(actor))


@row(CHANGES)
def close_connection(actor: Actor) -> object:
    return actor.web.call("DELETE", connection_path(actor))
