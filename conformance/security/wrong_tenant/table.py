"""Makes a case of each row."""

import enum
import functools
import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from harness.broker import SUPERUSER, Braid, shared_braid
from harness.cases import add_case
from harness.checks import Code, Refused, expect, require, wait_for
from harness.users import User

from security.wrong_tenant.scene import ABSENT, MARK, NEXT_SCHEMA, SCHEMA, Actor, Scene

CLAUSE = "docs/security.md: permissions are checked in the core, and deny by default"
NOTHING = "no refusal, and nothing of the tenant's"

Attempt = Callable[[Actor], object]
Outcomes = Code | tuple[Code, ...]


class Proof(enum.Enum):
    """How the attempt shows that it works, when one who may makes it."""

    SEES = enum.auto()  # Its result has the mark.
    CHANGES = enum.auto()  # The scene's state is another afterwards.
    WRITES = enum.auto()  # Its payload is in the scene's state afterwards.
    ANSWERS = enum.auto()  # It is not refused. That proves something only if the others are.


SEES, CHANGES, WRITES, ANSWERS = Proof


@dataclass(frozen=True)
class Row:
    proof: Proof
    # What an administrator of another tenant gets.
    outsider: Outcomes
    # What a user of the same namespace gets, who has all rights to the topics `%u-*` and the subjects `sensors/%u/#`.
    # None where that user may see what the row asks for.
    insider: Outcomes | None
    confined_in: Collection[str] = ()  # Further kinds in which the insider has only `%u-*`.
    superuser_only: bool = False  # The tenant's administrator must then be refused too.
    stirs: bool = False  # The attempt has the owner write something, so states cannot be compared.
    prepare: Callable[[Scene], object] = lambda scene: None


def add_outsider(braid: Braid) -> User:
    namespace = braid.add_namespace("globex")
    user = braid.add_user("outsider", namespace)
    braid.ops.v1("PATCH", f"tenants/{namespace.partition('/')[0]}", {"admins": [user.name]})
    return user


def add_insider(scene: Scene, kinds: Collection[str]) -> User:
    user = scene.braid.add_user("insider", scene.namespace, actions=())
    for kind in ("topic", *kinds):
        scene.braid.grant(user, scene.namespace, kind=kind, match="glob", pattern="%u-*")
    subjects = {"kind": "subject", "match": "filter", "pattern": "sensors/%u/#"}
    scene.braid.grant(user, scene.namespace, ["produce", "consume"], **subjects)
    return user


def outcome_of(attempt: Attempt, actor: Actor) -> Code:
    try:
        outcome: Code = NOTHING
        seen = attempt(actor)
    except Refused as refusal:
        outcome, seen = refusal.code, refusal
    require(f"that {actor.user.name} learns nothing", MARK not in repr(seen), seen)
    return outcome


def check_refused(attempt: Attempt, actor: Actor, allowed: Outcomes) -> None:
    allowed = allowed if isinstance(allowed, tuple) else (allowed,)
    outcome = outcome_of(attempt, actor)
    require(f"that {actor.user.name} gets {' or '.join(map(str, allowed))}", outcome in allowed, outcome)
    if outcome != NOTHING and actor.user != actor.scene.owner:
        blind = outcome_of(attempt, Actor(actor.scene, actor.user, ABSENT))
        expect(f"what {actor.user.name} gets for a topic that does not exist", outcome, blind)


def run(row: Row, attempt: Attempt) -> None:
    scene = Scene(shared_braid())
    insider = add_insider(scene, row.confined_in)
    row.prepare(scene)
    wrong = [(Actor(scene, add_outsider(scene.braid)), row.outsider)]
    if row.insider is not None:
        wrong.append((Actor(scene, insider), row.insider))
    if row.superuser_only:
        wrong.append((Actor(scene, scene.owner), row.outsider))

    before = scene.state(insider.name)
    for actor, allowed in wrong:
        check_refused(attempt, actor, allowed)
    after = scene.state(insider.name)
    for part in () if row.stirs else before | after:
        expect(f"{part} after the refusals", before.get(part), after.get(part))

    right = Actor(scene, SUPERUSER if row.superuser_only else scene.owner)
    seen = attempt(right)
    if row.proof == SEES:
        require("that one who may sees the data", MARK in repr(seen), seen)
    if row.proof in (CHANGES, WRITES):

        def has_effect(state: object) -> bool:
            return state != after and (row.proof == CHANGES or right.payload.decode() in repr(state))

        # What comes late, such as a will, would have come before the owner's.
        last = wait_for("a change by one who may", lambda: scene.state(insider.name), has_effect)
        for actor, _ in wrong:
            require(f"nothing that {actor.user.name} wrote", actor.payload.decode() not in repr(last), last)


def add_row(area: str, name: str, row: Row, attempt: Attempt) -> None:
    if row.proof == ANSWERS and NOTHING in repr((row.outsider, row.insider)):
        raise ValueError(f"the row {area}.{name} could not fail")
    add_case(f"Wrong{area}", name, CLAUSE, functools.partial(run, row, attempt))


def rows_of(area: str, usual: Outcomes, insiders: Outcomes | None = None) -> Callable[..., Callable[[Attempt], None]]:
    """A decorator that takes the fields of a Row, and makes the function its attempt."""

    def row(proof: Proof, **fields: Any) -> Callable[[Attempt], None]:
        made = replace(Row(proof, usual, insiders or usual), **fields)
        return lambda attempt: add_row(area, attempt.__name__, made, attempt)

    return row


def requests_of(area: str, usual: Outcomes, root: str) -> Callable[..., None]:
    """The same for rows that are one HTTP request. In its path and body, `$name` stands for a name of the scene."""

    def request(name: str, proof: Proof, line: str, body: object = None, **fields: Any) -> None:
        def attempt(actor: Actor) -> object:
            method, path = spelled(line, actor).split(" ")
            text = body if isinstance(body, str) else json.dumps(body)
            return actor.web.call(method, root + path, None if body is None else spelled(text, actor).encode())

        add_row(area, name, replace(Row(proof, usual, usual), **fields), attempt)

    return request


def spelled(text: str, actor: Actor) -> str:
    scene = actor.scene
    values = vars(actor.names) | {
        "tenant": scene.tenant,
        "namespace": scene.namespace,
        "vhost": scene.vhost,
        "owner": scene.owner.name,
        "connection": str(scene.connection["id"]),
        "user": actor.user.name,
        "payload": actor.payload.decode(),
        "schema": json.dumps(SCHEMA)[1:-1],
        "next_schema": json.dumps(NEXT_SCHEMA)[1:-1],
    }
    return re.sub(r"\$([a-z_]+)", lambda found: values[found[1]], text)
