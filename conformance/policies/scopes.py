"""Makes a case for each protocol, and for each level at which a policy can be set."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from harness.cases import add_case

from policies.dialects import DIALECTS, Dialect

BOUND, FREE = TOPICS = "bound", "free"
Policies = Mapping[str, object]
Body = Callable[[Dialect], None]


def of_a_namespace(dialect: Dialect, strict: Policies, lax: Policies) -> None:
    dialect.limit(None, **strict)
    dialect.limit(FREE, **lax)


def of_a_topic(dialect: Dialect, strict: Policies, lax: Policies) -> None:
    dialect.limit(None, **lax)
    dialect.limit(BOUND, **strict)


def on_each_protocol(area: str, clause: str) -> Callable[[Body], None]:
    def add(body: Body) -> None:
        def run(speaker: Callable[[], Dialect]) -> None:
            body(speaker())

        for speaker in DIALECTS:
            add_case(area, f"{body.__name__}_on_{speaker.name}", clause, partial(run, speaker))

    return add


def at_each_level(
    area: str, clause: str, strict: Policies, lax: Policies, speakers: Iterable[type[Dialect]] = DIALECTS
) -> Callable[[Body], None]:
    """The body finds the topics BOUND and FREE. One overrides its namespace's policy, and the other inherits it."""

    def add(body: Body) -> None:
        def run(speaker: Callable[[], Dialect], level: Callable[[Dialect, Policies, Policies], None]) -> None:
            dialect = speaker()
            for topic in TOPICS:
                dialect.add_topic(topic)
            level(dialect, strict, lax)
            body(dialect)

        for speaker in speakers:
            for level in (of_a_namespace, of_a_topic):
                name = f"{body.__name__}_{level.__name__}_on_{speaker.name}"
                add_case(area, name, clause, partial(run, speaker, level))

    return add


def kilobytes(count: int, first: int = 0) -> list[bytes]:
    """Numbered messages of 1,000 bytes."""
    return [str(number).encode().ljust(1000, b".") for number in range(first, first + count)]


def numbers_of(messages: Iterable[bytes]) -> list[int]:
    return [int(message.rstrip(b".")) for message in messages]
