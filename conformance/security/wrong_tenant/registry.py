"""The schema registry. Subjects are of the caller's own namespace, but ids are of the whole broker."""

from security.wrong_tenant.scene import MARK, SCHEMA, Actor
from security.wrong_tenant.table import ANSWERS, CHANGES, NOTHING, SEES, requests_of, rows_of

FORBIDDEN, NOT_FOUND = 403, 404
HIDDEN = (FORBIDDEN, NOT_FOUND)
SUBJECT = "subjects/$topic-value"

request = requests_of("Registry", FORBIDDEN, "/")
row = rows_of("Registry", HIDDEN)
absent_at_home = {"outsider": NOT_FOUND}
done_at_home = {"outsider": NOTHING}

request("list_schemas", SEES, "GET schemas", outsider=NOTHING, insider=NOTHING)
request("list_versions", ANSWERS, f"GET {SUBJECT}/versions", **absent_at_home)
request("get_version", SEES, f"GET {SUBJECT}/versions/latest", **absent_at_home)
request("get_text", SEES, f"GET {SUBJECT}/versions/1/schema", **absent_at_home)
request("referenced_by", ANSWERS, f"GET {SUBJECT}/versions/1/referencedby", **absent_at_home)
request("look_up", SEES, f"POST {SUBJECT}", {"schema": "$schema"}, **absent_at_home)
request("register", CHANGES, f"POST {SUBJECT}/versions", {"schema": "$next_schema"}, **done_at_home)
request("delete_version", CHANGES, f"DELETE {SUBJECT}/versions/1", **absent_at_home)
request("delete_subject", CHANGES, f"DELETE {SUBJECT}", **absent_at_home)
request(
    "test_compatibility", ANSWERS, f"POST compatibility/{SUBJECT}/versions/1", {"schema": '"int"'}, **absent_at_home
)
request("set_subject_config", CHANGES, "PUT config/$topic-value", {"compatibility": "NONE"}, **done_at_home)
request("set_config", CHANGES, "PUT config", {"compatibility": "NONE"}, **done_at_home)


def schema_id(actor: Actor) -> int:
    found: int = actor.braid.web(actor.scene.owner).call("POST", "/subjects/orders-value", {"schema": SCHEMA})["id"]
    return found


@row(SEES)
def get_by_id(actor: Actor) -> object:
    return actor.web.call("GET", f"/schemas/ids/{schema_id(actor)}")


@row(SEES)
def get_text_by_id(actor: Actor) -> object:
    return actor.web.call("GET", f"/schemas/ids/{schema_id(actor)}/schema")


@row(ANSWERS)
def subjects_by_id(actor: Actor) -> object:
    return actor.web.call("GET", f"/schemas/ids/{schema_id(actor)}/subjects")


@row(SEES, outsider=NOTHING, insider=NOTHING)
def list_subjects(actor: Actor) -> object:
    actor.braid.web(actor.scene.owner).call("POST", f"/subjects/{MARK}-value/versions", {"schema": SCHEMA})
    return actor.web.call("GET", "/subjects")


@row(ANSWERS, outsider=(*HIDDEN, 422), insider=(*HIDDEN, 422))
def refer_to_anothers_schema(actor: Actor) -> object:
    references = [{"name": "Order", "subject": f"{actor.names.topic}-value", "version": 1}]
    body = {"schema": '["null", "Order"]', "references": references}
    return actor.web.call("POST", f"/subjects/{actor.own}-value/versions", body)


@row(SEES, outsider=NOTHING, insider=FORBIDDEN)
def set_mode(actor: Actor) -> object:
    actor.web.call("PUT", "/mode", {"mode": "READONLY"})
    return MARK if actor.braid.web(actor.scene.owner).call("GET", "/mode")["mode"] == "READONLY" else None
