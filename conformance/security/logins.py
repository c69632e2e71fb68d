"""One set of users, through every mechanism."""

import base64
import hmac
import json
import time
from functools import partial

from confluent_kafka import admin
from frames.kafka import batch
from harness import kafka, mqtt, native
from harness.broker import SUPERUSER, Braid, own_braid, shared_braid
from harness.cases import add_case, case
from harness.checks import expect, refusal_of, require, wait_for
from harness.kafka_wire import KafkaWire
from harness.native_wire import NativeWire
from harness.users import SECRETS, User, new_secret, remember
from harness.web import Web
from harness.wire import CLOSED

from security.mechanisms import APIS, BY_NAME, MECHANISMS, TOPIC, Login, Mechanism

CLAUSE = "docs/security.md: one set of users, for every protocol"


def token_part(members: object) -> str:
    return base64.urlsafe_b64encode(json.dumps(members).encode()).decode().rstrip("=")


def bad_tokens(braid: Braid, user: User, other: User) -> dict[str, User]:
    short_lived = braid.token(user, life_ms=1000)
    header, claims, signature = braid.token(user).split(".")
    swapped = token_part(json.loads(base64.urlsafe_b64decode(claims + "==")) | {"sub": other.name})
    me = Web(braid.ports["http"], {"Authorization": f"Bearer {short_lived}"})
    wait_for("the token's expiry", lambda: refusal_of(lambda: me.v1("GET", "me")))
    return {
        "another signature": User(user.name, f"{header}.{claims}.{signature[::-1]}"),
        "another subject": User(other.name, f"{header}.{swapped}.{signature}"),
        "no signature": User(user.name, f"{token_part({'alg': 'none'})}.{claims}."),
        "an expired token": User(user.name, short_lived),
    }


def bad_passwords(user: User, other: User) -> dict[str, User]:
    return {
        "a wrong password": User(user.name),
        "the start of the password": User(user.name, user.password[:-1]),
        "another user's password": User(other.name, user.password),
        "an unknown user": User(f"un{user.name}", user.password),
    }


def written(braid: Braid, namespace: str) -> list[str]:
    return [each.decode() for each in braid.stored(namespace, TOPIC)]


def right_and_wrong(mechanism: Mechanism) -> None:
    braid = shared_braid()
    namespace = braid.add_namespace()
    user, other = (braid.add_user("app", namespace) for _ in range(2))
    for what, wrong in (
        bad_tokens(braid, user, other) if mechanism.takes_token else bad_passwords(user, other)
    ).items():
        refusal = refusal_of(partial(mechanism.write, Login(braid, namespace, wrong, what.encode())))
        expect(f"the answer to {what}", mechanism.refusal, refusal)
    right = User(user.name, braid.token(user)) if mechanism.takes_token else user
    mechanism.write(Login(braid, namespace, right, b"right"))
    expect("what is stored in the user's namespace", ["right"], written(braid, namespace))


for each in MECHANISMS:
    add_case("Logins", each.name, CLAUSE, partial(right_and_wrong, each))


@case("Logins", "docs/security.md: a JWT of another issuer is taken wherever the broker's own are")
def an_outside_token_works_everywhere() -> None:
    secret = new_secret() * 2
    braid = own_braid(f"auth.token_secret={secret}", "auth.token_audience=braid")
    namespace = braid.add_namespace()
    user = braid.add_user("app", namespace)

    def signed(key: str, audience: str) -> User:
        claims = {"sub": user.name, "aud": audience, "exp": int(time.time()) + 3600}
        text = f"{token_part({'alg': 'HS256', 'typ': 'JWT'})}.{token_part(claims)}"
        signature = base64.urlsafe_b64encode(hmac.digest(key.encode(), text.encode(), "sha256")).decode()
        return User(user.name, f"{text}.{remember(signature.rstrip('='))}")

    mechanisms = [each for each in MECHANISMS if each.takes_token]
    for mechanism in mechanisms:
        for wrong in (signed(secret[::-1], "braid"), signed(secret, "another")):
            refusal = refusal_of(partial(mechanism.write, Login(braid, namespace, wrong, b"wrong")))
            expect(f"the answer by {mechanism.name}", mechanism.refusal, refusal)
        mechanism.write(Login(braid, namespace, signed(secret, "braid"), mechanism.name.encode()))
    expect("what is stored", [each.name for each in mechanisms], written(braid, namespace))


@case("Logins", "docs/security.md: users, grants and the key of tokens are stored")
def all_outlive_a_crash() -> None:
    braid = own_braid()
    namespace = braid.add_namespace()
    first, deleted = braid.add_user("app", namespace), braid.add_user("deleted", namespace)
    user = User(first.name)
    braid.ops.v1("PATCH", f"users/{user.name}", {"password": user.password})
    tokens = {holder: User(holder.name, braid.token(holder)) for holder in (user, deleted)}
    braid.ops.v1("DELETE", f"users/{deleted.name}")
    braid.restart()
    for mechanism in MECHANISMS:
        right, *gone = tokens.values() if mechanism.takes_token else (user, first, deleted)
        mechanism.write(Login(braid, namespace, right, mechanism.name.encode()))
        for old in gone:
            refusal = refusal_of(partial(mechanism.write, Login(braid, namespace, old, b"old")))
            expect(f"the answer to old credentials by {mechanism.name}", mechanism.refusal, refusal)
    expect("what is stored", list(BY_NAME), written(braid, namespace))
    for path in (braid.log.parent / "data").rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        require(f"no password in {path}", all(each.password.encode() not in content for each in (first, user)), path)


@case("Logins", "docs/native.md: a transaction is of the user who began it")
def a_transaction_keeps_its_user_across_a_crash() -> None:
    braid, new_transaction, end_transaction = own_braid(), 50, 56
    namespace = braid.add_namespace()
    user, other = (braid.add_user("app", namespace) for _ in range(2))
    begun = dict(NativeWire(braid, user).call(new_transaction, {1: 1, 2: 600_000, 3: 0}))
    braid.restart()

    def commit(caller: User) -> object:
        return NativeWire(braid, caller).call(end_transaction, {1: 2, 2: begun[2], 3: begun[3], 4: 0})

    expect("the answers", ["AuthorizationError", None], [refusal_of(partial(commit, each)) for each in (other, user)])


@case("Logins", "docs/security.md: a secured broker refuses a client with no credentials")
def no_credentials_get_nowhere() -> None:
    braid = shared_braid()
    topic = native.full_name("public/default", "anonymous")
    expect("Kafka's answer", CLOSED, refusal_of(lambda: KafkaWire(braid, None).produce(topic, batch(b"x"))))
    expect("MQTT's answer", mqtt.NOT_AUTHORIZED, refusal_of(lambda: mqtt.Client(braid, None)))
    expect("Pulsar's answer", "AuthenticationError", refusal_of(lambda: NativeWire(braid, None)))
    path = "producer/persistent/public/default/anonymous"
    expect("the WebSocket API's answer", 401, refusal_of(lambda: native.WebSocket(braid, path, {})))
    web = Web(braid.ports["http"])
    for path in ("/metrics", *(each.replace("NAMESPACE", "public/default") for each in APIS.values())):
        expect(f"the answer to {path}", 401, refusal_of(partial(web.call, "GET", path)))
    expect("the answers to probes", ["ok", "ok"], [web.call("GET", path).strip() for path in ("/health", "/ready")])
    expect("the topics", [], braid.ops.v1("GET", "topics?namespace=public/default")["topics"])


@case("Logins", "docs/security.md: with allow_anonymous, a client with no credentials is the user `anonymous`")
def the_anonymous_user_has_only_its_grants() -> None:
    braid = own_braid("allow_anonymous=true")
    braid.grant(User("anonymous"), "public/default", kind="topic", match="exact", pattern="open")
    mqtt.Client(braid, None).publish("open", [b"mqtt"])
    KafkaWire(braid, None).produce("open", batch(b"kafka"))
    expect("what is stored", [b"mqtt", b"kafka"], braid.stored("public/default", "open"))
    expect("MQTT's answer", mqtt.NOT_AUTHORIZED, refusal_of(lambda: mqtt.Client(braid, None).publish("shut", [b"x"])))
    expect(
        "the answer to a wrong password",
        mqtt.NOT_AUTHORIZED,
        refusal_of(lambda: mqtt.Client(braid, User(SUPERUSER.name))),
    )


@case("Logins", "docs/security.md: permissions deny by default")
def a_user_without_grants_can_write_nothing() -> None:
    braid = shared_braid()
    namespace = braid.add_namespace()
    user = braid.add_user("idle", namespace, actions=())
    braid.ops.v1("PUT", f"topics/{namespace}/{TOPIC}", {})
    expect("who the user is", user.name, braid.web(user).v1("GET", "me")["name"])
    for name, code in {
        "kafka_plain": "TOPIC_AUTHORIZATION_FAILED",
        "amqp_plain": 530,
        "mqtt_5_password": mqtt.NOT_AUTHORIZED,
        "native_basic": "AuthorizationError",
        "web_socket_basic": 403,
        "own_api_basic": 403,
    }.items():
        expect(
            f"the answer by {name}", code, refusal_of(partial(BY_NAME[name].write, Login(braid, namespace, user, b"x")))
        )
    expect("what is stored", [], written(braid, namespace))


@case("Logins", "KIP-554: a SCRAM credential that Kafka's admin client sets is the user's everywhere")
def a_scram_user_made_through_kafka() -> None:
    braid = shared_braid()
    namespace = braid.add_namespace()
    user = User(braid.add_user("scram", namespace).name)
    info = admin.ScramCredentialInfo(admin.ScramMechanism.SCRAM_SHA_512, 4096)
    client = kafka.admin(kafka.config(braid, SUPERUSER))
    upsertion = admin.UserScramCredentialUpsertion(user.name, info, user.password.encode())
    kafka.outcome(client.alter_user_scram_credentials([upsertion]))
    for name in ("kafka_scram_512", "mqtt_scram_512"):
        BY_NAME[name].write(Login(braid, namespace, user, name.encode()))
    expect("what is stored", ["kafka_scram_512", "mqtt_scram_512"], written(braid, namespace))


@case("Logins", "docs/security.md: secrets never reach a log")
def are_logged_without_their_secrets() -> None:
    braid = shared_braid()
    namespace = braid.add_namespace()
    # Every case ends with a search of both logs for SECRETS. This one makes sure that there is something to search.
    guesser = User(f"guesser{time.time_ns()}")
    require("that the password is searched for", guesser.password in SECRETS, None)
    braid.ops.v1("PUT", f"users/{guesser.name}", {"password": new_secret()})
    for mechanism in MECHANISMS:
        expect(
            mechanism.name,
            mechanism.refusal,
            refusal_of(partial(mechanism.write, Login(braid, namespace, guesser, b""))),
        )
    for body in ({"password": guesser.password, "unknown": 1}, f'{{"password": "{guesser.password}'.encode()):
        expect(
            "the answer to a bad body", 400, refusal_of(partial(braid.ops.v1, "PATCH", f"users/{guesser.name}", body))
        )
    wait_for("a line about the failed logins", lambda: guesser.name in braid.log.read_text(errors="replace"))
