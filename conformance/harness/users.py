"""Credentials, and every secret that this program has used."""

import base64
import secrets
from dataclasses import dataclass, field

SECRETS: set[str] = set()


def remember(secret: str) -> str:
    SECRETS.add(secret)
    return secret


def new_secret() -> str:
    return remember(f"pw{secrets.token_hex(8)}")


@dataclass(frozen=True)
class User:
    name: str
    password: str = field(default_factory=new_secret, repr=False)

    def basic(self) -> str:
        return "Basic " + remember(base64.b64encode(f"{self.name}:{self.password}".encode()).decode())

    def plain(self) -> bytes:
        """The message of SASL PLAIN."""
        return f"\0{self.name}\0{self.password}".encode()
