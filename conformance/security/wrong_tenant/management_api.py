"""RabbitMQ's management API, where a refusal is 401."""

from urllib.parse import quote

from security.wrong_tenant.scene import Actor
from security.wrong_tenant.table import ANSWERS, CHANGES, NOTHING, SEES, requests_of, rows_of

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

for kind in ("queues", "exchanges", "bindings", "policies", "definitions"):
    request(f"list_{kind}", SEES, f"GET {kind}", **listing)
    request(f"list_{kind}_of_a_vhost", SEES, f"GET {kind}/$vhost", **listing)
request("list_connections", SEES, "GET connections", **listing)
request("list_connections_of_a_vhost", SEES, "GET vhosts/$vhost/connections", **listing)
request("get_vhost", ANSWERS, "GET vhosts/$vhost", insider=None)
request("describe_vhost", CHANGES, "PUT vhosts/$vhost", {"description": "$payload"})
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


def connection_path(actor: Actor) -> str:
    address = actor.scene.connection["address"]
    return "/api/connections/" + quote(f"{address} -> {actor.braid.address('amqp')}", safe="")


@row(SEES)
def get_connection(actor: Actor) -> object:
    return actor.web.call("GET", connection_path(actor))


@row(CHANGES)
def close_connection(actor: Actor) -> object:
    return actor.web.call("DELETE", connection_path(actor))
